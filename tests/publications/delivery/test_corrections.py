from functools import partial

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from audiences.locks import lock_people
from audiences.models import Person as PersonRow
from digests.providers.smtp.adapter import SmtpAdapter
from messages_project.core.caching import forget_configuration
from messages_project.core.queue.wakeups import Queue
from messages_project.monitoring.audit import audit
from publications.delivery import amending, announcing, discovery, fanout
from publications.models import Publication
from tests.support.amending import correction, resolution
from tests.support.clients import Follower, Person, event, ok
from tests.support.maintenance import maintain
from tests.support.workers import Gate, in_background, send_once
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")

PAY = [{"label": "Pay", "url": "https://example.org/pay"}]


def test_an_item_keeps_its_place_and_state_and_shows_the_new_content(billing, send, ada, workers, clock, smtp):
    configure(default={"email": "instant"})
    actor = {"id": "cy", "name": "Cy"}
    original = billing.send("Tpyo", body="Old", actions=PAY, actor=actor, priority="urgent", people=["ada", "grace"])
    billing.send("Newer")
    workers.drain()
    before, follower = ada.change(ada.items()[1], read=True), Follower(ada)
    follower.catch_up()
    clock.advance(minutes=5)

    fix = send(correction(original, "Typo", url="https://example.org/", attributes={"n": 1}))
    assert billing.delivery(fix)["already_sent"] == {} and ada.titles() == ["Newer", "Tpyo"]
    workers.fan_out()

    changed = {"title": "Typo", "body": None, "url": "https://example.org/", "actions": [], "attributes": {"n": 1}}
    after = before | changed | {"body_html": None, "body_text": None, "revised_at": "2027-03-01T12:05:00Z"}
    assert billing.delivery(fix)["state"] == "delivering" and ada.items()[1] == after
    assert (ada.titles(q="typo"), ada.titles(q="tpyo"), ada.titles(words="old")) == (["Typo"], [], [])
    workers.drain()
    assert follower.catch_up() == [{"op": "upsert", "item": after}]
    assert (ada.counts()["unread"], len(smtp.accepted)) == (1, 3)
    assert billing.delivery(fix).items() >= {"state": "complete", "already_sent": {"email": 2}}.items()
    assert "already_sent" not in billing.delivery(original)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_of_two_that_race_the_last_accepted_wins_and_a_replay_changes_nothing(
    billing, send, ada, workers, make_hold, order
):
    original = billing.send("First")
    workers.drain()
    fixes = [send(correction(original, title)) for title in ("Second", "Third")]

    for place in order:
        make_hold(fixes[place])
    ok(billing.publish(fixes[0]))
    workers.drain()

    assert ada.titles() == ["Third"]
    assert {billing.delivery(fix)["state"] for fix in fixes} == {"complete"}


def test_it_holds_during_a_batch_of_its_original_which_then_goes_on(billing, send, ada, workers, clock, monkeypatch):
    monkeypatch.setattr(discovery, "BATCH_SIZE", 1)
    original = billing.send("Old", people=["ada", "grace"])
    workers.drain(Queue.UPKEEP)
    while discovery.discover(now=clock.now) + discovery.discover_large(now=clock.now):
        pass
    gate = Gate(monkeypatch, fanout, "save_progress")
    batch = gate.hold(partial(fanout.deliver, now=clock.now))

    fix = send(correction(original, "New"))
    assert amending.amend(now=clock.now) == announcing.announce(now=clock.now) == 1
    gate.open()
    batch.result(60)

    assert (billing.delivery(fix)["state"], billing.delivery(original)["state"]) == ("complete", "delivering")
    workers.drain()
    assert ada.titles() == Person("grace").titles() == ["New"]


def test_those_reached_later_get_the_new_content(billing, backend, send, ada, workers, clock):
    scheduled, incomplete = billing.send(deliver_at="2027-03-01T12:30:00Z"), billing.send(people=["bob"])
    workers.drain()
    send(correction(scheduled, "For Ada"))
    send(correction(incomplete, "For Bob"))
    workers.drain()
    assert [billing.delivery(each)["state"] for each in (scheduled, incomplete)] == ["scheduled", "incomplete"]

    backend.put_person("bob")
    clock.advance(minutes=31)
    workers.drain()

    assert (ada.titles(), Person("bob").titles()) == (["For Ada"], ["For Bob"])


@pytest.mark.parametrize("amend", [correction, resolution])
@pytest.mark.parametrize("fate", ["expired", "retracted", "pruned"])
def test_amending_what_is_gone_is_accepted_and_shows_nothing(billing, send, ada, workers, clock, fate, amend):
    configure(retention={"content": "1d"}, default={"email": "off"})
    original = billing.send(subject="task/1", expires_at="2027-03-01T12:10:00Z" if fate == "expired" else None)
    workers.drain()
    if fate == "retracted":
        ok(billing.retract(original))
    clock.advance(days=2)
    workers.drain()
    if fate == "pruned":
        maintain("prune")
        assert Publication.objects.get().pruned_at
    (follower := Follower(Person("ada"))).catch_up()

    late = send(amend(original))
    workers.drain()

    assert billing.delivery(late)["state"] == "complete"
    assert follower.catch_up() == ada.items() == []


@pytest.mark.parametrize("which", range(3))
def test_retracting_any_retracts_all(billing, send, ada, workers, which):
    family = [billing.send()]
    family.append(send(correction(family[0])))
    workers.drain()
    family.append(send(correction(family[1])))

    assert ok(billing.retract(family[which]))["delivery"]["state"] == "retracted"

    assert ada.items() == []
    workers.drain()
    assert {billing.delivery(each)["state"] for each in family} == {"retracted"}


def test_a_summary_shows_it_and_is_found_by_it(billing, send, ada, workers, clock):
    ada.prefer(default={"inbox": "batched", "email": "off"})
    original = billing.send("Old", subject="task/1")
    for _ in range(2):
        workers.drain()
        clock.advance(minutes=20)
    (follower := Follower(ada)).catch_up()

    fix = send(correction(original, "Fresh"))
    send(resolution(original))
    workers.drain()

    [summary] = ada.items(q="fresh")
    assert [(each["title"], each["resolved"]["title"]) for each in summary["entries"]] == [("Fresh", "Approved by Cy")]
    assert follower.catch_up() == [{"op": "upsert", "item": summary}] and ada.items(q="old") == []
    assert billing.delivery(fix)["already_sent"] == {}


def test_a_mail_that_is_rendered_but_not_begun_leaves_with_the_new_text(billing, send, workers, smtp):
    configure(default={"email": "instant"})
    original = billing.send("Tpyo")
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)

    fix = send(correction(original, "Typo"))
    workers.drain(Queue.DELIVERY, Queue.MAIL)
    workers.drain()

    assert smtp.only()["Subject"] == "Typo" and "Tpyo" not in smtp.only().everything
    assert billing.delivery(fix)["already_sent"] == {}
    again = send(correction(original, "Typo!"))
    workers.drain()
    assert billing.delivery(again)["already_sent"] == {"email": 1}


@pytest.mark.parametrize(("answer", "subject"), [("250 Queued", "Tpyo"), ("451 Later", "Typo")])
def test_a_mail_being_sent_is_counted_and_a_retry_has_the_new_text(
    billing, send, workers, clock, smtp, monkeypatch, answer, subject
):
    configure(default={"email": "instant"})
    original, smtp.answer = billing.send("Tpyo"), answer
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)
    gate = Gate(monkeypatch, SmtpAdapter, "send")
    call = gate.hold(partial(send_once, clock.now))

    fix = send(correction(original, "Typo"))
    workers.drain(Queue.DELIVERY, Queue.UPKEEP)
    gate.open()
    call.result(60)
    smtp.answer = "250 Queued"
    clock.advance(minutes=30)
    workers.drain()

    assert (smtp.only()["Subject"], billing.delivery(fix)["already_sent"]) == (subject, {"email": 1})


def test_only_those_whose_mail_showed_it_and_arrived_are_counted(billing, backend, send, workers, clock, smtp):
    configure(default={"email": "batched"}, digests={"all": {"max_buffer_events": 1}})
    billing.send("Fills Grace's mail", people=["grace"])
    original = billing.send(people=["ada", "grace", *backend.add_people(1)])
    for _ in range(2):
        workers.drain()
        clock.advance(hours=1)
    token = backend.digest(person="p0")["send_token"]
    ok(backend.post(f"{backend.tenant}/feedback", {"send_token": token, "kind": "bounced"}))

    fix = send(correction(original))
    workers.drain()

    assert billing.outcomes(original)["email"] == {"sent": 2, "bounced": 1}
    assert billing.delivery(fix)["already_sent"] == {"email": 1}


def test_the_walk_reaches_every_batch_once_and_steps_around_held_people(billing, backend, send, workers, clock):
    configure(default={"email": "off"})
    backend.add_people(3100)
    large, small = billing.send(everyone=True), billing.send(people=["p3099"])
    workers.drain()
    followers = [Follower(Person(id)) for id in ("ada", "p1500", "p3098")]
    assert all(follower.catch_up() for follower in followers)
    fixes = [send(correction(large)), send(correction(small))]

    with transaction.atomic():
        lock_people(PersonRow.objects.filter(external_id="ada").values_list("pk", flat=True))
        in_background(partial(workers.drain, Queue.DELIVERY, Queue.UPKEEP)).result(60)
    assert [billing.delivery(fix)["state"] for fix in fixes] == ["delivering", "complete"]
    workers.drain()

    assert [[change["item"]["title"] for change in each.catch_up()] for each in followers] == [["Corrected"]] * 3


def test_a_page_takes_one_more_query_however_many_items_are_amended(billing, send, ada, workers):
    def queries():
        workers.drain()
        forget_configuration()
        with CaptureQueriesContext(connection) as made:
            ok(ada.get("/inbox/items"))
            ok(ada.get("/inbox/changes"))
        return len(made)

    originals = billing.send_all([event(subject=f"task/{number}") for number in range(5)])
    plain = queries()
    for original in originals:
        send(correction(original))
        send(correction(send(resolution(original))))

    assert queries() == plain + 2


def test_pruning_keeps_amendments_as_long_as_their_original(billing, send, ada, workers, clock):
    configure(retention={"content": "1d"}, default={"email": "off"})
    original = billing.send(subject="task/1")
    send(correction(original, "Kept"))
    send(correction(send(resolution(original)), "Approved by Di"))
    workers.drain()
    ada.change(ada.items()[0], snoozed_until="2027-03-10T00:00:00Z")
    clock.advance(days=3)

    maintain("prune")
    [item] = Person("ada").items(status="snoozed")
    assert (item["title"], item["resolved"]["title"]) == ("Kept", "Approved by Di")

    clock.advance(days=30)
    workers.drain()
    maintain("prune")
    assert Person("ada").titles() == ["Kept"]  # It has only just come back.

    clock.advance(days=2)
    maintain("prune")
    assert list(Publication.objects.values_list("title", flat=True)) == [""] * 4


@pytest.mark.parametrize(
    ("damage", "broken"),
    [
        ("UPDATE publications_amended SET correction_id = NULL", "the last of its corrections"),
        ("UPDATE publications_amended SET resolution_id = correction_id", "amended only by"),
        ("UPDATE publications_amended SET resolution_id = NULL", "ends as resolved"),
    ],
)
def test_the_audit_finds_a_wrong_pointer(billing, send, workers, superuser, damage, broken):
    original = billing.send(subject="task/1")
    workers.drain()
    billing.send_all([correction(original), resolution(original)])
    workers.drain()
    sound = superuser.execute("SELECT correction_id, resolution_id FROM publications_amended").fetchone()

    superuser.execute(damage)
    found = audit()
    superuser.execute("UPDATE publications_amended SET correction_id = %s, resolution_id = %s", sound)

    assert broken in str(found)


def test_erasing_a_tenant_forgets_amendments_in_every_step(billing, send, workers):
    original = billing.send(subject="task/1")
    send(correction(original))
    send(resolution(original))
    workers.fan_out()
    send(correction(original))

    maintain("erase", "--tenant=acme", "--yes")

    assert list(Publication.objects.values_list("title", flat=True)) == [""] * 4


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_one_that_names_no_actor_keeps_the_last_that_was_named(
    billing, send, ada, workers, make_hold, order, clock, smtp
):
    ann, ben = ({"id": name.lower(), "name": name} for name in ("Ann", "Ben"))
    _, original = (billing.send(subject="task/1", actor=ann) for _ in range(2))
    workers.drain()
    both = [send(correction(original, actor=ben)), send(correction(original, "Mended"))]

    for place in order:
        make_hold(both[place])
    clock.advance(days=1)
    workers.drain()

    [thread] = ada.all("/inbox/threads")
    assert (thread["latest"]["title"], thread["latest"]["actor"], thread["actors"]) == ("Mended", ben, [ben, ann])
    assert "Ben and Ann" in smtp.only().text
