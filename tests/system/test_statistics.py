"""No statement that we wrote by hand reads a whole table or audience, whatever PostgreSQL's statistics say.

The source steers the planner in places, as with `OFFSET 0`. Each of those is there because a test fails without it, and
for most it is this one.
"""

import re
from io import StringIO

import psycopg
import pytest
from django.core.management import call_command
from django.db import connection

from audiences.models import Person
from inbox.stream.reading import StreamPosition, need_attention
from messages_project.core.queue.wakeups import Queue
from messages_project.core.web.callers import PersonCaller
from messages_project.launcher.postgres import SUPERUSER
from messages_project.setup.applying import apply_setup
from messages_project.setup.grants import runtime_grants
from tests.audiences.scim.support import Scim
from tests.support import clients
from tests.support.amending import correction, resolution
from tests.support.clients import Follower, event, ok
from tests.support.counting import READ, rows_by_relation
from tests.support.environment import postgres
from tests.support.maintenance import as_maintenance
from tests.support.piling import pile_up
from tests.support.world import configure

# The piled rows are not all as the product would have written them.
pytestmark = [pytest.mark.long, pytest.mark.breaks_a_promise]

ROWS, MOST_READ = 20_000, 15_000
_MORE_PEOPLE = f"""
    INSERT INTO audiences_person (tenant_id, external_id, email, name, timezone)
    SELECT tenant_id, 'p' || n, 'p' || n || '@example.org', name, timezone
    FROM audiences_person, generate_series(1, {ROWS - 1}) n WHERE external_id = 'p0'
"""
_PEOPLE = "FROM audiences_person WHERE external_id ~ '^p[0-9]+$'"
# The tables that `pile_up` leaves empty get a row for each person or publication.
_OTHER_TABLES = f"""
    INSERT INTO audiences_address (tenant_id, person_id, provider, channel, address, label, since)
    SELECT tenant_id, id, 'files', 'chat', external_id, '', now() {_PEOPLE};
    INSERT INTO audiences_suppression (tenant_id, address, person_id, reason, detail, since)
    SELECT tenant_id, 'old.' || email, id, 'bounced', '', now() {_PEOPLE};
    INSERT INTO audiences_scimuser (
        tenant_id, scim_id, external_id, key, document, folded, created_at, modified_at, person_id, source, claim,
        deleted, notes
    ) SELECT tenant_id, external_id, '', external_id, '{{}}', '{{}}', now(), now(), id, '', '', false, '' {_PEOPLE};
    INSERT INTO publications_mute (subject, person_id, since) SELECT 'old', id, now() {_PEOPLE};
    INSERT INTO publications_watcher (tenant_id, subject, person_id, since) SELECT tenant_id, id, id, now() {_PEOPLE};
    INSERT INTO inbox_thread
        (person_id, subject, listing, arrival, count, unread, recent, actor_keys, actor_publications, actor_count)
    SELECT id, 'old', 'archived', 0, 0, 0, '{{}}', '{{}}', '{{}}', 0 {_PEOPLE};
    INSERT INTO publications_amended (publication_id) SELECT id FROM publications_publication;
    INSERT INTO publications_prunedtotal (delivery_id, channel, outcome, people)
    SELECT id, 'inbox', 'read', 1 FROM publications_publication;
    INSERT INTO inbox_summaryentry (item_id, person_id, publication_id, shown)
    SELECT id, person_id, publication_id, true FROM inbox_item WHERE id % 10 = 0
"""
_FEW_PEOPLE_HAD_ALL = """
    UPDATE pg_statistic SET stadistinct = 50 FROM pg_attribute
    WHERE (attrelid, attnum) = (starelid, staattnum) AND attname IN ('person_id', 'digest_id') AND stadistinct <> 0
      AND starelid <> 'inbox_counter'::regclass
"""
# Discovery reads the whole audience, a batch changes a twentieth of the counters, and one person's lists are short.
_EXCUSED = re.compile(".*_person(_pkey)?|person_in_order|inbox_counter_pkey|item_feed|(item|thread)_list")


@pytest.fixture(params=["none", "of the first day", "of today", "of a few busy people"])
def pile(request, superuser, billing, backend, workers, clock, smtp, tmp_path):
    """Large tables, with these statistics."""
    tables = ", ".join(runtime_grants())
    apply_setup({"providers": {"files": {"kind": "file", "channel": "chat", "folder": str(tmp_path)}}})
    categories = {"now": {"email": "instant"}, "summed": {"inbox": "batched", "email": "off"}}
    configure(categories=categories | {"chat": {"chat": "daily"}}, providers=["files"], default={"chat": "off"})
    backend.add_people(1)
    billing.send(type="now", people=["p0"])
    workers.drain()
    superuser.execute(f"VACUUM FULL ANALYZE {tables}")  # Earlier tests have left empty pages.
    with psycopg.connect(postgres.url(SUPERUSER)) as filling:
        filling.execute(f"LOCK {tables} IN SHARE UPDATE EXCLUSIVE MODE")  # Keeps autovacuum away.
        superuser.execute(_MORE_PEOPLE)
        pile_up(superuser, ROWS, analyze=False)
        superuser.execute(_OTHER_TABLES)
        if request.param == "none":
            superuser.execute("DELETE FROM pg_statistic WHERE starelid >= 16384")
        elif request.param != "of the first day":
            filling.execute("ANALYZE")
            filling.commit()
            filling.execute(f"LOCK {tables} IN SHARE UPDATE EXCLUSIVE MODE")
        if request.param == "of a few busy people":
            superuser.execute(_FEW_PEOPLE_HAD_ALL)
        clock.set(superuser.execute("SELECT now()").fetchone()[0].isoformat())
        workers.drain(Queue.UPKEEP)  # It counts the past once.
        connection.close()  # With its plans.
        yield


class Reads(dict):
    """For each statement, the most rows that it has read of one table or index. It wraps a connection's statements."""

    def __call__(self, execute, statement, parameters, many, context):
        with rows_by_relation(READ, statement) as read:
            result = execute(statement, parameters, many, context)
        counted = [(rows, name) for name, rows in read.items() if not _EXCUSED.fullmatch(name)]
        self[statement] = max([self.get(statement, (0, "")), *counted])
        return result


def test_no_statement_reads_a_whole_table(pile, billing, backend, workers, clock):
    people, reader, reads = [f"p{number}" for number in range(1000)], clients.Person("p7"), Reads()
    callers = [PersonCaller(*row) for row in Person.objects.filter(external_id__in=people).values_list("pk", "tenant")]

    def send(*events):
        billing.send_all(events)
        workers.drain(allow_errors=True)
        return events

    def read():
        reader.counts(), reader.items(), reader.items(q="hello"), reader.all("/inbox/threads")
        Follower(reader).catch_up()

    with connection.execute_wrapper(reads):
        about = {"subject": "task/1", "actor": {"id": "p1", "name": "Ann"}}
        first, second = send(event(everyone=True, **about), event(everyone=True, type="chat", **about))
        [mailed, summed] = send(*(event(people=people[:100], type=type, **about) for type in ("now", "summed")))
        small = send(*(event(people=[person, f"new-{person}"], subject=person) for person in people[:100]))
        ok(backend.post(f"{backend.tenant}/people", [{"id": f"new-{person}"} for person in people[:100]]))
        ok(backend.post(f"{backend.tenant}/watchers", {"subject": "task/2", "add": people[:100]}))
        send(event(watchers=True, subject="task/2"))
        clock.advance(minutes=11)
        send(*(correction(each, actor={"id": "p2", "name": "Ben"}) for each in (first, mailed, *small)))
        send(*map(resolution, (second, *small)))
        ok(billing.retract(first)), ok(billing.retract(summed))
        read()
        workers.drain(allow_errors=True)
        ok(reader.post("/inbox/mark", {"as": "read"}))
        need_attention([StreamPosition(caller, None, "", True) for caller in callers])
        ok(backend.get(f"{backend.tenant}/trace", person="p7"))
        Scim(backend.token).group("many", *({"id": person} for person in people))

    def erase():
        with connection.execute_wrapper(reads):
            call_command("erase", "--tenant=acme", "--person=p1", stdout=StringIO())

    as_maintenance(erase)

    by_hand = {" ".join(each.split()): most for each, most in reads.items() if not re.search(r'"\w+"\."', each)}
    assert len(by_hand) > 50
    assert {statement: most for statement, most in by_hand.items() if most[0] > MOST_READ} == {}
