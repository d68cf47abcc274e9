"""A thread shows its items as they have been corrected and resolved."""

import pytest

from messages_project.privacy import actors
from publications.delivery.amending import amend
from tests.publications.subjects.test_watchers_and_mutes import causes
from tests.support.amending import correction, resolution
from tests.support.clients import event, ok
from tests.support.maintenance import maintain
from tests.support.threads import assert_threads_equal_items, mute, threads
from tests.support.world import configure


def names(person):
    [thread] = threads(person)
    return [actor["name"] for actor in thread["actors"]], thread["actor_count"]


def test_a_thread_keeps_its_place_and_shows_and_finds_the_new_content(comment, billing, workers, ada):
    first, last = comment("Ann", "Ben", actions=[{"label": "Approve", "url": "https://example.org"}])
    comment("Cy", subject="task/7")
    billing.send_all([correction(first, "Mended first"), correction(last, "Mended last"), resolution(last)])
    workers.drain()

    _, thread = threads(ada)
    latest = thread["latest"]
    assert (thread["count"], thread["unread"], latest["title"], latest["actions"]) == (2, 2, "Mended last", [])
    assert latest["resolved"]["title"] == "Approved by Cy"
    assert [each["count"] for each in threads(ada, q="mended")] == [2]
    assert threads(ada, q="Ann on") == []


def test_a_correction_that_names_another_actor_is_counted(comment, billing, workers, clock, ada, smtp):
    first, _ = comment("Ann", "Ben")
    for actor, expected in [("Ben", (["Ben"], 1)), ("Cy", (["Ben", "Cy"], 2)), (None, (["Ben", "Cy"], 2))]:
        ok(billing.publish(correction(first, actor=actor and {"id": actor.lower(), "name": actor})), 202)
        workers.drain()
        assert names(ada) == expected
        assert_threads_equal_items(ada)

    ok(billing.publish(correction(first, actor={"id": "di", "name": "Di"})), 202)
    workers.drain()
    clock.advance(days=1)
    workers.drain()
    assert "Ben and Di · 2 notifications" in smtp.only().text


def test_an_item_that_arrives_corrected_is_counted_by_the_new_actor(comment, billing, workers, clock, ada):
    comment("Ben")
    sent = billing.send(subject="task/42", deliver_at="2027-03-01T13:00:00Z")
    ok(billing.publish(correction(sent, actor={"id": "ann", "name": "Ann"})), 202)
    workers.drain()
    clock.advance(hours=2)
    workers.drain()
    assert names(ada) == (["Ann", "Ben"], 2)


def test_a_thread_is_listed_between_an_erasure_that_hides_an_actor_and_its_walk(
    billing, backend, workers, ada, monkeypatch
):
    first = event(subject="task/42")
    billing.send_all([first, event(subject="task/42"), correction(first, actor={"id": "ann", "name": "Ann"})])
    workers.drain()
    backend.put_person("ann")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(actors, "remove_copies", lambda *_, **__: 1 / 0)
        maintain("erase", "--tenant=acme", "--person=ann")

    assert names(ada)[0] == []
    maintain("erase", "--tenant=acme", "--person=ann")
    assert names(ada) == ([], 0)


@pytest.mark.parametrize(("mode", "cause"), [("daily", "resolved"), ("off", "tenant_category")])
def test_off_and_resolved_come_before_muted(billing, backend, workers, clock, ada, mode, cause):
    configure(categories={"note": {"email": mode}})
    mute(ada)
    sent = event(subject="task/42")
    billing.send_all([sent, resolution(sent)])
    amend(now=clock.now)
    workers.drain()
    assert causes(backend, sent) == {"inbox": "muted", "email": cause}


def test_a_thread_is_urgent_while_an_urgent_item_in_it_waits(comment, billing, workers, clock, ada):
    def urgent(**query):
        assert_threads_equal_items(ada, **query)
        return [each["urgent_item"] and each["urgent_item"]["title"] for each in threads(ada, **query)]

    configure(categories={"alarm": {"priority": "urgent"}})
    billing.send("Alone", type="alarm")
    [resolved] = comment("Ann", type="alarm")
    _, retracted, _ = comment("Ben", "Cy", "Di", priority="urgent")
    comment("Ed")
    assert (urgent(), urgent(q="Ed on"), urgent(q="Ben")) == (["Di on task/42", "Alone"], [None], ["Ben on task/42"])

    ada.change(threads(ada)[0]["urgent_item"], read=True)
    ok(billing.retract(retracted))
    assert urgent() == ["Ben on task/42", "Alone"]
    ada.change(threads(ada)[0]["urgent_item"], archived=True)
    assert (urgent(), urgent(status="archived")) == (["Ann on task/42", "Alone"], ["Ben on task/42"])

    ok(billing.publish(resolution(resolved, resolves=["alarm"])), 202)
    amend(now=clock.now)
    for _ in ("before its walk", "after"):
        assert urgent() == [None, "Alone"]
        workers.drain()


def test_a_thread_has_the_title_of_the_first_item_that_its_reader_still_has(comment, billing, workers, ada, grace):
    def title(person, **query):
        return [each["title"] for each in threads(person, **query)]

    first, second = comment("Ann", "Ben")
    comment("Cy", "Di", people=["ada", "grace"])
    ada.change(ada.items()[-1], archived=True)
    assert (title(ada), title(ada, q="Di on"), title(grace)) == (["Ann on task/42"],) * 2 + (["Cy on task/42"],)

    ok(billing.retract(first))
    assert title(ada) == ["Ben on task/42"]
    ok(billing.publish(correction(second, "Mended", translations={"de": {"title": "Berichtigt"}})), 202)
    workers.drain()
    assert title(ada) == ["Mended"]
    ada.prefer(language="de")
    assert title(ada) == ["Berichtigt"]
