import re

import pytest
import yaml
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from digests.models import Digest
from messages_project.core.queue.wakeups import Queue
from tests.support.clients import event, problem
from tests.support.console import mail_at_once
from tests.support.environment import ROOT
from tests.support.mail import HANG_UP
from tests.support.world import configure


def request(authorization="Bearer metrics-token"):
    return Client().get("/metrics", headers={"Authorization": authorization})


def samples():
    response = request()
    assert response["Content-Type"].startswith("text/plain; version=0.0.4")
    return [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]


def scrape(*, of_tokens=False):
    """The samples that are not zero, as `name label label`. Any call by a publisher leaves some of its token."""
    some = (each for each in samples() if each.value and ("publisher_token" in each.name) == of_tokens)
    return {" ".join([each.name.removeprefix("messages_"), *each.labels.values()]): each.value for each in some}


def counters():
    return {name: value for name, value in scrape().items() if "_total" in name}


@pytest.fixture
def three_outcomes(clock, billing, workers, smtp):
    mail_at_once()
    for smtp.answer in ("250 Queued", "451 Not now", HANG_UP):
        billing.send()
        workers.drain()
    return {
        "digests_finished_total email sent": 1,
        "digests_finished_total email failed": 2,
        **{f"send_attempts_total email {outcome}": 1 for outcome in ("sent", "failed", "unknown")},
    }


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Basic metrics-token", "Bearer é"])
def test_only_the_token_opens_the_metrics(authorization):
    problem(request(authorization), 401)


def test_with_no_token_set_nothing_opens_them(settings):
    settings.METRICS_TOKEN = ""
    problem(request("Bearer "), 401)


def test_gauges_follow_the_work_that_waits(clock, billing, workers):
    assert scrape() == {}
    billing.send(people=["ada", "grace", "nobody"])
    billing.send(deliver_at="2027-04-01T00:00:00Z")
    clock.advance(seconds=90)
    assert scrape() == {"deliveries pending": 1, "deliveries scheduled": 1, "delivery_lag_seconds": 90}

    workers.drain()
    clock.set("2027-03-02T08:01:30Z")
    Digest.objects.filter(person__external_id="ada").update(failures=1)
    assert scrape() == {
        "deliveries incomplete": 1,
        "deliveries scheduled": 1,
        "digests email buffering": 2,
        "buffer_age_seconds email daily": 20 * 3600,
        "digest_overdue_seconds email buffering": 90,
        "raising_rows digest": 1,
    }


def test_outcomes_are_counted_and_a_carry_over_clears_only_the_gauge(three_outcomes, backend):
    assert scrape() == three_outcomes | {"failed_digests": 2}
    backend.post("/tenants/acme/digests/carry-over", {"since": "2027-01-01T00:00:00Z"})
    assert scrape() == three_outcomes | {"digests email closed": 2}


def test_spilled_and_quarantined_entries_are_counted(clock, billing, workers, smtp, broken_template):
    configure(digests={"daily": {"max_buffer_events": 2}})
    billing.send(type="broken")
    billing.send_all([event() for _ in range(4)])
    workers.drain()
    clock.advance(days=1)
    workers.drain()
    assert scrape().items() >= {"spilled_events_total email": 3, "quarantined_entries": 1}.items()


@pytest.mark.breaks_a_promise
def test_the_counts_outlive_their_rows(three_outcomes, clock, superuser, olive):
    clock.advance(days=3)
    superuser.execute("TRUNCATE digests_digest CASCADE")
    clock.advance(days=1)
    assert counters() == three_outcomes
    sent, failed, _ = olive.get("/admin/").context_data["charts"]
    assert ([bar.value for bar in sent.bars], failed.total) == ([0] * 9 + [1] + [0] * 4, 2)


def test_what_is_summed_and_what_is_pending_add_up(three_outcomes, clock, billing, workers, smtp):
    smtp.answer = "250 Queued"
    for sent in range(2, 6):
        clock.advance(minutes=20)
        billing.send()
        workers.drain(*(() if sent % 2 else (Queue.DELIVERY, Queue.DIGESTS, Queue.MAIL)))
        assert counters()["digests_finished_total email sent"] == counters()["send_attempts_total email sent"] == sent


def test_the_alerts_and_the_manual_name_the_metrics_that_exist(db):
    series = {(sample.name, *label) for sample in samples() for label in sample.labels.items()}
    names = {
        family.name + "_total" * (family.type == "counter") for family in text_string_to_metric_families(request().text)
    }
    [group] = yaml.safe_load((ROOT / "examples" / "alerts.yaml").read_text())["groups"]
    used = [found for rule in group["rules"] for found in re.findall(r"(messages_\w+)(\{.*?\})?", rule["expr"])]

    assert len(used) > 5
    for name, selector in used:
        assert name in names
        assert {(name, *label) for label in re.findall(r'(\w+)!?="(\w+)"', selector)} <= series
    assert (
        set(re.findall(r"^\| `(messages_\w+)`", (ROOT / "docs/reference/metrics.md").read_text(), re.MULTILINE))
        == names
    )
