import json

import pytest

from publications.subjects import mutes
from tests.support.clients import Person, event, ok, pointers, problem
from tests.support.maintenance import maintain
from tests.support.threads import mute, threads, watch
from tests.support.world import configure


def causes(backend, sent, person="ada"):
    [item] = backend.all(f"{backend.tenant}/trace", person=person, id=sent["id"])
    return {channel: said["cause"] for channel, said in item["channels"].items()}


def test_an_actor_is_left_out_unless_named(comment, billing, backend, ada, grace):
    [to_group] = comment("Ada", groups=["finance"])
    assert (ada.titles(), len(grace.titles()), billing.delivery(to_group)["audience"]) == ([], 1, 1)
    assert causes(backend, to_group)["inbox"] == "actor"
    comment("Ada", groups=["finance"], people=["ada"])
    assert [item["actor"] for item in ada.items()] == [{"id": "ada", "name": "Ada"}]


def test_an_actor_who_is_found_later_in_a_missing_group_is_still_left_out(comment, backend, workers, clock, ada, grace):
    comment("Ada", groups=["ops"])
    for id in ("ada", "grace"):
        backend.put_person(id, groups=["ops"])
    clock.advance(minutes=1)
    workers.drain()
    assert (len(ada.items()), len(grace.items())) == (0, 1)


def test_watchers_are_those_of_the_subject_and_the_tenant_at_discovery(comment, billing, backend, rival, ada, grace):
    [to_nobody] = comment("Ann", watchers=True)
    assert (billing.delivery(to_nobody)["state"], billing.delivery(to_nobody)["audience"]) == ("complete", 0)
    assert watch(backend, add=["ada", "ada"]) == {"subject": "task/42", "added": 1, "removed": 0}
    assert watch(backend, add=["ada"], remove=["nobody"])["added"] == 0
    watch(backend, "task/7", add=["grace"])
    watch(rival, add=["ada"])

    [sent] = comment("Ann", watchers=True)
    assert (len(ada.items()), grace.items(), Person("ada", "globex").items()) == (1, [], [])
    assert causes(backend, sent, "grace")["inbox"] == "not_watching"
    assert causes(backend, to_nobody)["inbox"] == "too_late"
    assert watch(backend, add=["grace"], remove=["ada"]) == {"subject": "task/42", "added": 1, "removed": 1}
    assert [each["person"] for each in backend.all(f"{backend.tenant}/watchers", subject="task/42")] == ["grace"]


def test_a_guest_who_watches_is_reached(comment, billing, backend):
    backend.put_person("visitor", email="visitor@example.org", guest=True)
    [early] = comment("Ann", watchers=True)
    watch(backend, add=["visitor"])

    assert billing.delivery(comment("Ann", watchers=True)[0])["audience"] == 1
    assert causes(backend, early, "visitor")["email"] == "too_late"


def test_a_large_audience_of_watchers_with_some_who_muted(comment, billing, backend):
    watch(backend, add=backend.add_people(1100))
    for id in ("p0", "p1099"):
        mute(Person(id))
    for name in ("P5", "P6"):
        [sent] = comment(name, watchers=True)
        assert billing.outcomes(sent)["inbox"] == {"unread": 1097, "muted": 2}
    assert len(backend.all(f"{backend.tenant}/watchers", subject="task/42")) == 1100


def test_an_event_for_watchers_needs_a_subject(billing):
    assert pointers(billing.publish(event(watchers=True))) == ["/subject"]


def test_bad_changes_of_watchers_are_refused_whole(backend, billing, rival, ada):
    path = f"{backend.tenant}/watchers"
    assert pointers(backend.post(path, {"subject": "s", "add": ["ada", "nobody"]})) == ["/add/1"]
    problem(backend.post(path, {"subject": "s", "add": ["ada"], "remove": ["ada"]}), 422)
    assert backend.all(path, subject="s") == []
    for outsider in (billing, rival, ada):
        assert outsider.post(path, {"subject": "s", "add": ["ada"]}).status_code in (401, 403)


def test_a_mute_stops_what_waits_and_what_comes_and_unmuting_releases_nothing(comment, backend, workers, ada, grace):
    [waiting] = comment("Ann", groups=["finance"])
    assert mute(ada) == mute(ada) == {"subject": "task/42", "muted": True}
    [later], [other] = comment("Ben", groups=["finance"]), comment("Ben", subject="task/7")
    assert [(each["count"], each["muted"]) for each in threads(ada)] == [(1, False), (1, True)]
    assert len(grace.items()) == 2
    mute(ada, muted=False)
    workers.drain()

    assert causes(backend, waiting) == {"inbox": "unread", "email": "muted"}
    assert causes(backend, later) == {"inbox": "muted", "email": "muted"}
    assert causes(backend, other) == causes(backend, comment("Cy")[0]) == {"inbox": "unread", "email": "buffered"}


@pytest.mark.parametrize(
    ("category", "data", "expected"),
    [
        ({}, {"priority": "urgent"}, {"inbox": "unread", "email": "pending"}),
        ({"priority": "urgent"}, {}, {"inbox": "unread", "email": "pending"}),
        ({"ignores_mute": True}, {}, {"inbox": "unread", "email": "buffered"}),
        ({"email": "daily", "locked": True}, {}, {"inbox": "muted", "email": "buffered"}),
        ({"email": "off"}, {}, {"inbox": "muted", "email": "tenant_category"}),
    ],
)
def test_what_passes_a_mute(comment, backend, ada, category, data, expected):
    configure(categories={"note": category})
    mute(ada)
    assert causes(backend, comment("Ann", **data)[0]) == expected


def test_muted_comes_before_no_address(comment, backend, ada):
    backend.put_person("ada", email="")
    mute(ada)
    assert causes(backend, comment("Ann")[0])["email"] == "muted"


def test_a_backend_has_the_same_mutes_and_they_are_bounded(backend, ada, grace, monkeypatch):
    monkeypatch.setattr(mutes, "MOST_MUTES", 2)
    path = f"{backend.tenant}/preferences/mutes"
    ok(backend.put(path, {"subject": "a", "muted": True}, person="ada"))
    mute(ada, "b")
    assert pointers(ada.put("/preferences/mutes", {"subject": "c", "muted": True})) == ["/subject"]
    listed = ada.all("/preferences/mutes")
    assert ([each["subject"] for each in listed], backend.all(path, person="ada")) == (["b", "a"], listed)
    assert grace.all("/preferences/mutes") == []
    problem(backend.get(path, person="nobody"), 404)


def test_they_are_exported_and_erased_with_their_person(comment, backend, ada, superuser):
    comment("Ann", "Ben")
    watch(backend, add=["ada"])
    mute(ada)
    shown = json.loads(maintain("people", "show", "acme", "ada"))
    assert [each["subject"] for each in shown["watching"] + shown["mutes"]] == ["task/42"] * 2
    maintain("erase", "--tenant=acme", "--person=ada")
    for table in ("publications_mute", "publications_watcher", "inbox_thread"):
        assert not superuser.execute(f"TABLE {table}").fetchall()
