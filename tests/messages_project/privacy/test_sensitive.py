from datetime import timedelta
from threading import Event

import pytest

from digests.models import Digest
from messages_project.monitoring.backlog import needing_attention
from messages_project.privacy import maintenance
from tests.support.clients import ok, problem
from tests.support.console import page_of
from tests.support.maintenance import maintain
from tests.support.sensitive import CONTENT, SECRET, mark, remove
from tests.support.visiting import Visitor
from tests.support.workers import in_background
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("sensitive_categories")


def test_content_and_mail_go_a_day_after_the_send(billing, grace, workers, clock, tables_holding, settings, tmp_path):
    settings.EMAIL_URL = f"filemail://{tmp_path}"
    sent = billing.send(**CONTENT)
    billing.send("Plain", people=["grace"])
    workers.drain()
    billing.send(**CONTENT, replaces=sent["id"], audience=None)
    workers.drain()
    configure(categories={}, retention={"content": "730d"})
    before, online = billing.outcomes(sent), f"/inbox/digests/{Digest.objects.get(mode='instant').send_token}"

    clock.advance(hours=23)
    assert (remove(), len(list(tmp_path.glob("*.eml")))) == ([], 1)
    assert SECRET in Visitor().sign_in("ada").get(online).text
    clock.advance(hours=2)
    assert remove() == ["sensitive: removed 2 contents, 1 stored messages"]

    assert (tables_holding(SECRET), list(tmp_path.glob("*.eml")), remove()) == (set(), [], [])
    assert (billing.outcomes(sent), grace.titles()) == (before, ["Plain"])
    assert Visitor().sign_in("ada").get(online).status_code == 404
    ok(billing.publish(sent))


def test_what_is_scheduled_or_waits_for_a_retry_keeps_its_content(billing, workers, clock, smtp, tables_holding):
    configure(digests={"all": {"max_send_attempts": 2, "backoff": ["3d"]}})
    billing.send(**CONTENT, deliver_at="2027-03-04T12:00:00Z")
    for smtp.answer in ("451 Later", "250 Queued"):
        clock.advance(days=3, hours=1)
        assert remove() == []
        workers.drain()

    assert (SECRET in smtp.only().text, remove()) == (True, [])
    clock.advance(hours=25)
    assert remove()
    assert tables_holding(SECRET) == set()


def test_a_scheduled_one_that_is_retracted_does_not_wait_for_its_time(billing, workers, clock, tables_holding):
    billing.retract(billing.send(**CONTENT, deliver_at="2027-04-01T12:00:00Z"))
    workers.drain()
    clock.advance(days=1)

    assert remove()
    assert tables_holding(SECRET) == set()


def test_an_item_keeps_the_content_but_not_the_mail(billing, ada, workers, clock, tables_holding):
    mark(inbox="instant")
    for _ in range(2):
        billing.send(**CONTENT, expires_at="2027-03-05T12:00:00Z")
    workers.drain()
    clock.advance(days=3)
    remove()
    assert (ada.titles(), "digests_render" in tables_holding(SECRET)) == ([CONTENT["title"]] * 2, False)

    clock.advance(days=1)
    workers.drain()
    assert remove() == []
    clock.advance(days=1)
    assert remove()
    assert tables_holding(SECRET) == set()


def test_a_failed_digest_keeps_nothing_and_is_never_sent_empty(root, billing, backend, workers, clock, smtp):
    smtp.answer = "451 Later"
    billing.send(**CONTENT)
    workers.drain()
    failed = needing_attention(Digest.objects.all()).get()
    assert "Send again" in root.read(page_of(failed))
    clock.advance(hours=25)

    assert remove() == ["sensitive: removed 1 contents, 1 stored messages"]

    refusal = problem(backend.post("/tenants/acme/digests/carry-over", {"ids": [str(failed.pk)]}), 409)
    assert "has been removed" in refusal["detail"]
    assert ok(backend.post("/tenants/acme/digests/carry-over", {"since": "2027-01-01T00:00:00Z"}))["digests"] == 0
    [item] = ok(backend.get("/tenants/acme/trace", person="ada"))["items"]
    assert "has been removed since" in item["channels"]["email"]["explanation"]
    assert (list(needing_attention(Digest.objects.all())), "Send again" in root.read(page_of(failed))) == ([], False)
    configure(retention={"digests": "1d"})
    clock.advance(days=1)
    assert maintain("prune") == "acme: pruned 1 digests\n"


def test_a_routine_that_fails_is_tried_again_before_its_interval(monkeypatch):
    monkeypatch.setattr(maintenance, "OFTEN", timedelta(0))
    stopping, lines, answers = Event(), [], iter([0, 1])

    def sweep(*, now):
        yield str(1 / next(answers))
        stopping.set()

    routine = maintenance.Routine("Dividing", sweep, timedelta(days=1))
    in_background(lambda: maintenance.repeat(routine, lines.append, stopping)).result(60)

    assert lines == ["1.0"]
