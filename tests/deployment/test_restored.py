"""What becomes of the ids and cursors that callers kept from before a restore."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from messages_project.core.database.restores import mark_restored
from messages_project.core.database.sql import fetch
from messages_project.launcher.postgres import OWNER
from tests.deployment.databases import RELEASES, Database, dump_as_documented, restore_as_documented
from tests.support import environment
from tests.support.activity import Observer
from tests.support.clients import Follower, Person, ok, problem
from tests.support.console import operator
from tests.support.visiting import Visitor, titles_on

pytestmark = pytest.mark.long


def deliver(billing, workers, *titles, **options):
    for title in titles:
        billing.send(title, **options)
    workers.drain()


def kept_cursors(backend, ada):
    """For each cursor that the API hands out, a call that uses it."""

    def next_page(caller, path, **query):
        cursor = ok(caller.get(path, limit=1, **query))["next"]
        assert cursor
        return lambda: caller.get(path, cursor=cursor, **query)

    changes = ok(ada.get("/inbox/items"))["changes_cursor"]
    (observer := Observer()).follow()
    return [
        lambda: observer.get("/activity", cursor=observer.cursor),
        lambda: ada.get("/inbox/changes", cursor=changes),
        lambda: ada.post("/inbox/mark", {"as": "seen", "up_to": changes}),
        next_page(ada, "/inbox/items"),
        next_page(backend, "/tenants/acme/people"),
        next_page(backend, "/tenants/acme/digests"),
        next_page(backend, "/tenants/acme/trace", person="ada"),
    ]


def test_after_each_restore_of_one_backup_kept_cursors_get_410_and_lost_ids_404(
    billing, backend, ada, workers, tmp_path
):
    ada.prefer(default={"email": "instant"})
    deliver(billing, workers, "Backed up")
    [survivor], backed_up = ada.items(), Observer().follow()
    dump_as_documented(tmp_path, environment.postgres.url(OWNER))
    deliver(billing, workers, "Lost", "Lost too")
    lost_items, lost_digests, cursors = ada.items()[:-1], backend.digests()[1:], kept_cursors(backend, ada)

    for _ in range(2):
        with restore_as_documented(tmp_path).in_use():
            deliver(billing, workers, "One", "Two", "Three")

            for use in cursors:
                problem(use(), 410, "cursor-expired")
            assert len(lost_items) >= 2 and len(lost_digests) >= 2
            for item in lost_items:
                problem(ada.get(f"/inbox/items/{item['id']}"), 404)
            for digest in lost_digests:
                problem(backend.get(f"/tenants/acme/digests/{digest['id']}"), 404)
            assert ok(ada.get(f"/inbox/items/{survivor['id']}")) == survivor
            assert [each["item"]["title"] for each in Follower(ada).catch_up()] == ["Backed up", "One", "Two", "Three"]
            problem(ada.get("/inbox/changes", cursor="nonsense"), 422)
            assert (records := Observer().follow())[:2] == backed_up and len(records) == 8

            lost_items += ada.items()[:-1]
            lost_digests += backend.digests()[1:]
            fresh = kept_cursors(backend, ada)
            assert {use().status_code for use in fresh} == {200}
            cursors += fresh


def test_a_person_who_is_added_again_after_a_restore_is_told_to_start_again(backend, tmp_path):
    dump_as_documented(tmp_path, environment.postgres.url(OWNER))
    backend.put_person("newcomer")
    cursor = ok(Person("newcomer").get("/inbox/items"))["changes_cursor"]

    with restore_as_documented(tmp_path).in_use():
        backend.put_person("newcomer")

        problem(Person("newcomer").get("/inbox/changes", cursor=cursor), 410, "cursor-expired")
        problem(Person("newcomer").get("/inbox/stream", headers={"Last-Event-ID": cursor}), 410, "cursor-expired")


def test_a_bookmarked_page_of_older_items_or_events_leads_back_to_the_newest(billing, backend, ada, workers, tmp_path):
    deliver(billing, workers, "First", "Second")
    reader, root = Visitor(), operator("root", all_tenants=True)
    reader.sign_in("ada")
    items = ok(ada.get("/inbox/items", limit=1))["next"]
    events = ok(backend.get("/tenants/acme/trace", person="ada", limit=1))["next"]
    dump_as_documented(tmp_path, environment.postgres.url(OWNER))

    with restore_as_documented(tmp_path).in_use():
        assert titles_on(reader.get("/inbox/", {"cursor": items}, follow=True)) == ["Second", "First"]
        assert "Search again" in root.read("/admin/why/", person="ada@example.org", cursor=events)


def test_a_backup_of_the_first_release_is_migrated_and_its_cursors_expire(superuser, tmp_path):
    frozen, released = json.loads((RELEASES / "0.1.0.json").read_text()), Database()
    released.thaw(frozen)
    dump_as_documented(tmp_path, released.environment["MIGRATION_DATABASE_URL"])

    with restore_as_documented(tmp_path).in_use():
        problem(Person("ada").get("/inbox/changes", cursor=frozen["answers"]["cursor"]), 410, "cursor-expired")
        assert [item["id"] for item in Person("ada").items()] == [item["id"] for item in frozen["answers"]["items"][0]]


def test_ids_still_rise_when_the_clock_is_behind_an_earlier_restore(superuser):
    database, ids = Database(), []
    database.migrate()

    with database.in_use(OWNER):
        for now in (timezone.now(), timezone.now() - timedelta(days=1)):
            mark_restored(now=now)
            ids += fetch("SELECT nextval('inbox_item_id_seq')")[0]
        left_behind = fetch("SELECT sequencename FROM pg_sequences WHERE start_value = 1")

    assert ids[0] + 10**9 < ids[1] < 2**53
    assert {name.partition("_")[0] for (name,) in left_behind} == {"auth", "django"}


@pytest.mark.parametrize("argument", ["--plan", "inbox"])
def test_a_partial_migration_cannot_pass_for_the_step_after_a_restore(superuser, argument):
    refusal = Database().run("migrate", "--restored", argument)

    assert refusal.returncode == 1 and "needs a whole migration" in refusal.stderr
