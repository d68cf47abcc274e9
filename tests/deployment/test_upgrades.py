"""Every release's data comes through to the present, and no process works on a schema that it does not know."""

import json
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from digests.models import Digest
from messages_project.monitoring.audit import audit
from publications.delivery.announcing import announce
from publications.models import Delivery
from tests.deployment import sample, second_sample
from tests.deployment.__main__ import freeze_release
from tests.deployment.databases import RELEASES, Database, migrate_beyond_this_release
from tests.support.clients import Follower, Person
from tests.support.services import Webhook
from tests.support.threads import assert_threads_equal_items, threads
from tests.support.workers import Workers

pytestmark = pytest.mark.long

RELEASED = ["0.1.0", "0.2.0"]

# For each kind of work, a table and what one of its rows must hold: a value, or a test of the value.
STATES = {
    "an open mail buffer": ("digests_digest", {"state": "buffering", "channel": "email"}),
    "an open inbox buffer": ("digests_digest", {"state": "buffering", "channel": "inbox"}),
    "a retry": ("digests_digest", {"state": "send_pending", "attempts_made": 1, "lease_until": None}),
    "an attempt with no result": ("digests_digest", {"state": "send_pending", "lease_until": bool}),
    **{
        f"a {state} digest": ("digests_digest", {"state": state})
        for state in ("closed", "rendered", "deferred", "sent", "failed")
    },
    "a spill": ("digests_spill", {"count": 1}),
    "a quarantined entry": ("digests_entry", {"outcome": "quarantined"}),
    **{
        f"a delivery that is {state}": ("publications_delivery", {"state": state, "step": bool})
        for state in ("scheduled", "pending", "incomplete")
    },
    "an unswept retraction": ("publications_delivery", {"state": "retracted", "step": "sweep"}),
    "a swept retraction": ("publications_delivery", {"state": "retracted", "step": None}),
    "a broadcast with no children yet": ("publications_delivery", {"step": "make-children"}),
    "a broadcast's child": ("publications_publication", {"parent_id": bool}),
    "an event with a subject": ("publications_publication", {"subject": bool}),
    "an unprocessed batch": ("publications_batch", {"processed_at": None}),
    **{
        f"a skip for {reason}": ("publications_batch", {reason: bool})
        for reason in ("ineligible", "inbox_off", "email_off", "no_address")
    },
    "a summary": ("inbox_summary", {}),
    **{
        f"an item that is {status}": ("inbox_item", {"status": status})
        for status in ("unread", "read", "snoozed", "archived", "removed")
    },
}


def holds(row, columns):
    return all(wanted(row[name]) if callable(wanted) else row[name] == wanted for name, wanted in columns.items())


def test_the_first_releases_database_has_work_in_every_state():
    tables = json.loads((RELEASES / "0.1.0.json").read_text())["tables"]

    lacking = [
        state for state, (table, columns) in STATES.items() if not any(holds(row, columns) for row in tables[table])
    ]

    assert lacking == []


@pytest.mark.parametrize("release", RELEASED)
def test_a_releases_database_is_never_frozen_again(release):
    before = (RELEASES / f"{release}.json").read_bytes()

    with pytest.raises(SystemExit, match="is already frozen"):
        freeze_release(release)

    assert (RELEASES / f"{release}.json").read_bytes() == before


@pytest.mark.parametrize("release", RELEASED)
def test_a_database_of_each_release_is_whole_after_migrating(superuser, release):
    frozen, database = json.loads((RELEASES / f"{release}.json").read_text()), Database()
    database.thaw(frozen)

    database.migrate()

    with database.in_use():
        sample.assert_whole(frozen["answers"])


@pytest.mark.parametrize("release", RELEASED[1:])
def test_so_is_one_with_amendments_channels_and_languages(superuser, release):
    frozen, database = json.loads((RELEASES / f"{release}.json").read_text())["second"], Database()
    with Webhook() as chat:
        frozen = second_sample.with_chat_at(frozen, chat.url)
        database.thaw(frozen)

        database.migrate()

        with database.in_use():
            second_sample.assert_whole(frozen["answers"], chat)


def test_items_that_a_release_stored_join_their_threads(superuser):
    frozen, database = json.loads((RELEASES / "0.1.0.json").read_text()), Database()
    for publication in frozen["tables"]["publications_publication"]:
        publication |= {"subject": "task/1", "priority": "urgent"}
    database.thaw(frozen)

    database.migrate()

    with database.in_use():
        assert not any(audit().values())
        assert any(each["count"] > 1 and each["urgent"] for each in threads(Person("ada")))
        for name, status in product(("ada", "grace"), (None, "unread", "read", "archived", "snoozed")):
            assert_threads_equal_items(Person(name), status=status)


def second_sample_of_0_2_0():
    """With its rows of the ledger, by table and by their event's id."""
    frozen = json.loads((RELEASES / "0.2.0.json").read_text())["second"]
    ids = {row["id"]: row["event_id"] for row in frozen["tables"]["publications_publication"]}
    return frozen, {
        (name, ids[row.get("publication_id") or row["id"]]): row
        for name in ("publication", "delivery", "amended")
        for row in frozen["tables"][f"publications_{name}"]
    }


def test_an_actor_whom_a_later_correction_hid_is_shown_and_the_feed_is_told(superuser):
    (frozen, rows), database, ben = second_sample_of_0_2_0(), Database(), {"id": "ben", "name": "Ben"}
    rows["publication", "corrected"]["actor"], rows["publication", "correction"]["actor"] = (
        {"id": "ann", "name": "Ann"},
        ben,
    )
    rows["publication", "pending-correction"]["replaces"] = "corrected"
    rows["delivery", "pending-correction"].update(state="complete", step=None, due_at=None)
    rows["amended", "corrected"]["correction_id"] = rows["publication", "pending-correction"]["id"]
    database.thaw(frozen)

    database.migrate()

    with database.in_use():
        assert announce(now=datetime.now(UTC)) == 1
        [change] = Follower(Person("ada"), frozen["answers"]["cursor"]).catch_up()
        assert (change["item"]["title"], change["item"]["actor"]) == ("Mistake", ben)
        assert not any(audit().values())


def test_a_digest_that_one_of_two_addresses_had_taken_is_sent_and_goes_on_to_the_other(superuser):
    (frozen, _), database = second_sample_of_0_2_0(), Database()
    with Webhook() as chat:
        frozen = second_sample.with_chat_at(frozen, chat.url)
        tables = frozen["tables"]
        [digest] = (row for row in tables["digests_digest"] if row["channel"] == "chat")
        [attempt] = (row for row in tables["digests_attempt"] if row["digest_id"] == digest["id"])
        digest.update(calls_accepted=1, calls_left=1)
        attempt.update(outcome="sent", to="room-2")
        database.thaw(frozen)

        database.migrate()

        with database.in_use(), sample.mail_server(), sample.at(sample.SOON):
            assert Digest.objects.get(pk=digest["id"]).state == "sent" and not any(audit().values())
            Workers().drain()
            assert (chat.reached, Digest.objects.get(pk=digest["id"]).due_at) == (["room-1"], None)
            assert not any(audit().values())


def test_a_sensitive_event_that_had_no_end_gets_a_week_from_the_upgrade(superuser):
    (frozen, rows), database = second_sample_of_0_2_0(), Database()
    rows["publication", "sensitive"]["effective_at"] = "2020-01-01T00:00:00Z"
    database.thaw(frozen)
    before = datetime.now(UTC)

    database.migrate()

    with database.in_use():
        [(id, end)] = Delivery.objects.exclude(expires_at=None).values_list("publication__event_id", "expires_at")
        assert id == "sensitive" and before < end - timedelta(days=7) < datetime.now(UTC)


def test_a_process_will_not_start_on_a_database_that_is_behind(superuser):
    refusal = Database().run("worker")

    assert refusal.returncode == 1 and "Run `messages migrate`" in refusal.stderr


def with_no_migration_applied():
    database = Database()
    with database.connect() as owner:
        owner.execute("CREATE TABLE django_migrations (id serial, app text, name text, applied timestamptz)")
    return database


def test_a_role_that_migrate_has_not_granted_to_is_told_so(superuser):
    refusal = with_no_migration_applied().run("audit")

    assert refusal.returncode == 1 and "MESSAGES_RUNTIME_ROLE" in refusal.stderr and "Traceback" not in refusal.stderr


def test_an_older_release_neither_serves_nor_migrates_a_newer_database(superuser):
    database = with_no_migration_applied()
    with database.connect() as owner:
        owner.execute("GRANT SELECT ON django_migrations TO PUBLIC")
        migrate_beyond_this_release(owner)

    for refusal in (database.run("beat"), database.run("migrate")):
        assert refusal.returncode == 78
        assert refusal.stderr == "messages: A newer release of Messages has migrated this database. Run that release.\n"
