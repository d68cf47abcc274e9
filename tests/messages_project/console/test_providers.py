import subprocess

import pytest
import yaml

from audiences.models import Suppression
from digests.models import Digest
from messages_project.launcher.postgres import free_port
from tests.messages_project.monitoring.test_metrics import scrape
from tests.support import needs
from tests.support.clients import ok
from tests.support.console import mail_at_once, operator, page_of, words
from tests.support.environment import ROOT
from tests.support.mail import HANG_UP, MailServer
from tests.support.providers import SECRET, provide, run_for, states, suppressed

PAGE, SUPPRESSIONS = "/admin/providers/", "/admin/audiences/suppression/"


@pytest.fixture
def root(instant):
    return operator("root", is_superuser=True)


def act(console, action, provider="relay", **fields):
    return words(console.post(PAGE, {"action": action, "provider": provider, **fields}, follow=True).text)


def test_an_outage_shows_and_retry_now_ends_the_wait(root, billing, backend, workers):
    provide(kind="smtp", url=f"smtp://127.0.0.1:{(port := free_port())}", rate="100/s", feedback_secret=SECRET)
    billing.send(people=backend.add_people(3))
    workers.drain()

    page = words(root.read(PAGE))
    assert "relay paused" in page and "3 due, and 0 waiting for a retry" in page and "Connection refused" in page
    assert SECRET not in page
    assert (
        scrape().items() >= {"provider_paused relay": 1, "provider_backlog relay": 3, "provider_pace relay": 95}.items()
    )

    with MailServer(port):
        asked = root.post(PAGE, {"action": "retry", "provider": "relay"})
        assert "Retry relay now?" in asked.text and "relay paused" in words(root.read(PAGE))
        assert "with 3 messages that waited" in (page := words(root.confirm(asked)))
        assert "Provider retried by operator root" in page
        workers.drain()
    assert states() == {"sent": 3} and "relay sending" in words(root.read(PAGE))


def test_a_tenants_operator_sees_an_outage_and_sends_all_that_it_held_or_failed(
    billing, backend, rival, workers, clock, smtp, instant, settings
):
    for tenant in ("acme", "globex"):
        mail_at_once(tenant)
    smtp.answer = HANG_UP
    billing.send(groups=["finance"]), rival.send(tenant="globex")
    workers.drain()
    smtp.answer = "452 4.2.2 Mailbox full"
    billing.send()
    workers.drain()
    smtp.answer, settings.EMAIL_URL = "250 Queued", f"smtp://127.0.0.1:{free_port()}"
    billing.send(people=backend.add_people(12)), rival.send(tenant="globex")
    run_for(800, workers, clock, step=400)

    olive = operator("olive", tenants=["acme"])
    page = words(olive.read("/admin/"))
    assert "The provider default is paused. 12 messages wait for it. 2 messages failed at it." in page
    assert "Check that the workers" not in page

    settings.EMAIL_URL = smtp.url
    asked = olive.post(PAGE, {"action": "retry", "provider": "default"})
    assert "12 messages wait for it" in words(asked.text) and "2 may have arrived already" in words(asked.text)
    assert "with 12 messages that waited and 2 that had failed" in words(olive.confirm(asked))
    assert "that had failed" not in words(olive.confirm(asked))
    workers.drain()
    assert len(smtp.accepted) == 12 + 2 + 1 and "The provider" not in words(olive.read("/admin/"))

    provide(tenant="globex", kind="smtp", url=f"smtp://127.0.0.1:{free_port()}")
    rival.send(tenant="globex")
    workers.drain()
    assert "relay" not in olive.read("/admin/")
    assert olive.post(PAGE, {"action": "retry", "provider": "relay"}).status_code == 404


def test_the_overview_blames_a_slow_provider_while_it_sends_and_otherwise_the_workers(
    root, billing, backend, workers, clock, smtp, settings
):
    settings.MAIL_RATE = "4/h"
    billing.send(people=backend.add_people(4))
    run_for(800, workers, clock, step=400)
    page = words(root.read("/admin/"))
    assert "3 messages have waited over five minutes for a turn at the provider default" in page
    assert "Check that the workers" not in page

    clock.advance(hours=1)
    assert "Check that the workers" in words(root.read("/admin/"))


def test_one_digest_can_be_retried_from_its_page(root, billing, workers, smtp):
    smtp.answer = "451 Later"
    billing.send()
    workers.drain()
    smtp.answer, digest = "250 Queued", Digest.objects.get()
    assert 'value="retry_now"' in root.read(page_of(digest))

    asked = root.choose("/admin/digests/digest/", "retry_now", [digest])
    assert "Retried early by operator root" in words(root.confirm(asked))
    workers.drain()
    assert states() == {"sent": 1}


def test_a_test_mail_shows_the_servers_words_and_suppresses_nobody(root, backend, smtp):
    provide(kind="smtp", url=smtp.url)
    assert "250 Queued" in act(root, "test", address="me@example.org", tenant="acme")
    assert (smtp.only().to, smtp.only()["From"]) == ("me@example.org", "Acme <notifications@acme.example>")

    smtp.answer = "550 5.1.1 Nobody"
    assert "550 5.1.1 Nobody" in act(root, "test", address="me@example.org", tenant="acme")
    assert "Nothing was sent" in act(root, "test", address="me@example.org\r\nDATA", tenant="acme")
    assert "Provider tested by operator root" in words(root.read(PAGE))
    assert (len(smtp.calls), suppressed(backend), states()) == (2, [], {})


def test_only_an_operator_of_all_tenants_sees_providers(root):
    olive, reader = operator("olive", tenants=["acme"]), operator("reader", all_tenants=True, role="viewer")
    retry = {"action": "retry", "provider": "default"}

    assert [olive.get(PAGE).status_code, olive.post(PAGE, retry | {"action": "test"}).status_code] == [403, 403]
    assert [reader.get(PAGE).status_code, reader.post(PAGE, retry).status_code] == [200, 403]


def test_bounces_are_rated_counted_and_lifted(root, billing, backend, rival, workers, smtp):
    smtp.on_recipient = lambda sender, address: address.startswith("ada@") and "550 5.1.1 Nobody"
    billing.send(people=["ada", *backend.add_people(2)])
    rival.send(tenant="globex")
    workers.drain()
    token = backend.digest(person="p0")["send_token"]
    ok(backend.post(f"{backend.tenant}/feedback", {"send_token": token, "kind": "complained", "detail": "Junked"}))

    assert "latest 4 messages, 50.00% bounced and 25.00% drew a complaint" in words(root.read(PAGE))
    assert "Junked" in root.read(page_of(Digest.objects.get(send_token=token)))
    assert scrape().items() >= {"feedback_total email bounced": 2, "feedback_total email complained": 1}.items()

    olive = operator("olive", tenants=["acme"])
    assert [row.address for row in olive.rows(SUPPRESSIONS, q="ADA@example.org")] == ["ada@example.org"]
    olive.confirm(olive.choose(SUPPRESSIONS, "lift", Suppression.objects.all()))
    assert (suppressed(backend), suppressed(rival)) == ([], ["ada@globex.example"])


@pytest.mark.parametrize(("bounced", "complained", "paused", "firing"), [(1, 0, 0, 0), (5, 1, 1, 1)])
def test_promtool_accepts_the_alerts_and_they_fire_only_when_they_should(tmp_path, bounced, complained, paused, firing):
    series = {
        'messages_send_attempts_total{channel="email", outcome="sent"}': "0+100x60",
        'messages_feedback_total{channel="email", kind="bounced"}': f"0+{bounced}x60",
        'messages_feedback_total{channel="email", kind="complained"}': f"0+{complained}x60",
        'messages_provider_paused{provider="relay"}': f"{paused}+0x60",
        'messages_provider_paused_tenants{provider="relay"}': f"{paused}+0x60",
        'messages_provider_backlog{provider="relay"}': "9+0x60",
    }
    names = "TooMuchMailBounces|TooManyComplaints|ProviderIsPaused|ATenantIsBeingRefused"
    count = f'count(ALERTS{{alertname=~"{names}", alertstate="firing"}}) or vector(0)'
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {"expr": count, "eval_time": "1h", "exp_samples": [{"labels": "{}", "value": 4 * firing}]}
        ],
    }
    rules = ROOT / "examples" / "alerts.yaml"
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(rules)], "tests": [case]}))

    for command in (["check", "rules", rules], ["test", "rules", tmp_path / "test.yaml"]):
        result = subprocess.run([needs.program("promtool"), *command], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
