"""Fills the demo's database with a long history, by bulk SQL. The rows are for reading only, and would fail the audit.

The first tenth of each table is the tenant `earlier`'s, so that its newest rows lie under all those of `later`.
"""

import psycopg

TENANTS = ("earlier", "later")
ITEMS_EACH, FEWEST = 10, 500
FIRST_ID = 1_000_000

_GIVEN = "Ada Ben Chen Dara Emil Fatima Grace Hugo Ines Jon Kofi Lena Mateo Noor Olga Priya Quinn Rosa Sam Tomas"
_SYLLABLES = "ba ker son li na mo ra vic ten do ski lo wen ga ri ho mar tin el ny"


def _one_of(words: str, number: str) -> str:
    return f"('{{{words.replace(' ', ',')}}}'::text[])[1 + {number} % {len(words.split())}]"


_FAMILY = " || ".join(_one_of(_SYLLABLES, f"n / {step}") for step in (7, 140, 2800))
_NAME = f"{_one_of(_GIVEN, 'n')} || ' ' || initcap({_FAMILY})"


class _Filler:
    def __init__(self, database: psycopg.Connection, people: int) -> None:
        self.database, self.people, self.events = database, people, max(people // 5, FEWEST)
        ids = dict(database.execute("SELECT key, id FROM audiences_tenant"))
        self.earlier, self.later = (ids[key] for key in TENANTS)

    def fill(self, table: str, count: int, like: str = "", /, **given: str) -> None:
        """Each value is SQL, and may use n, row_id, tenant, person, event and moment.

        With `like`, the other columns are copied from the demo's first row that meets that condition.
        """
        tenth, run = self.people // 10, self.database.execute
        columns = "SELECT column_name FROM information_schema.columns WHERE table_name = %s AND is_generated = 'NEVER'"
        names = [name for (name,) in run(columns, [table])]
        usual = {"id": "row_id", "tenant_id": "tenant", "person_id": "person", "publication_id": "event"}
        values = {name: f'model."{name}"' for name in names if like}
        values |= {name: value for name, value in usual.items() if name in names} | given
        # Building an index at the end is quicker than keeping it up.
        indexes = run(
            """SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
               WHERE indrelid = %s::regclass AND NOT indisunique""",
            [table],
        ).fetchall()
        for name, _ in indexes:
            run(f"DROP INDEX {name}")
        added = run(f"""
            INSERT INTO {table} ({", ".join(f'"{name}"' for name in values)}) SELECT {", ".join(values.values())}
            FROM (
                SELECT n, {FIRST_ID} + n AS row_id, {FIRST_ID} + n * {self.events} / {count} AS event,
                       CASE WHEN n < {count // 10} THEN {self.earlier} ELSE {self.later} END AS tenant,
                       {FIRST_ID} + CASE WHEN n < {count // 10} THEN n % {tenth}
                                         ELSE {tenth} + n % {self.people - tenth} END AS person,
                       now() - ({count} - n) * interval '20 days' / {count} AS moment
                FROM (SELECT generate_series(0::bigint, {count - 1}) AS n) numbers
            ) each {f", (SELECT * FROM {table} WHERE {like} LIMIT 1) model" if like else ""}
        """).rowcount
        assert added == count, table
        for _, definition in indexes:
            run(definition)


def crowd(database: psycopg.Connection, people: int) -> None:
    """Needs a superuser, and a number of people that 500 divides."""
    database.execute("SET session_replication_role = replica; SET maintenance_work_mem = '512MB'; SET jit = off")
    filler, few = _Filler(database, people), max(people // 10, FEWEST)
    fill, events, messages = filler.fill, filler.events, 2 * people
    mail = f"'p' || (person - {FIRST_ID}) || '@mail' || person % 50 || '.example'"
    own_mail = mail.replace("person", "row_id")

    fill("audiences_person", people, external_id="'p' || n", name=_NAME, email=own_mail)
    fill("inbox_counter", people, "true", person_id="row_id", unread=str(ITEMS_EACH))
    fill("audiences_group", few, "true", name="'team-' || n", key="'team-' || n")
    fill("audiences_membership", few, group_id="row_id")
    texts = {"provider": "'texts'", "channel": "'sms'", "label": "''", "since": "moment"}
    fill("audiences_address", people, person_id="row_id", address="'+4477' || lpad(n::text, 8, '0')", **texts)
    bounce = {"reason": "'bounced'", "detail": "'550 No such user'", "since": "moment"}
    fill("audiences_suppression", few, address="'gone' || n || '@old.example'", **bounce)
    pushed = dict.fromkeys(["scim_id", "external_id", "key", "claim"], "'u' || n")
    pushed |= dict.fromkeys(["created_at", "modified_at"], "moment") | dict.fromkeys(["document", "folded"], "'{}'")
    fill("audiences_scimuser", few, source="''", deleted="false", notes="''", **pushed)
    for table in ("publications_watcher", "publications_mute"):
        fill(table, few, subject="'task/' || n", since="moment")

    plain = "type = 'tip.suggested'"
    fill("publications_publication", events, plain, event_id="'event-' || n", canonical="'{}'", effective_at="moment")
    fill("publications_delivery", events, "state = 'complete' AND step IS NULL")
    fill("publications_receipt", events, "true", receipt_id="gen_random_uuid()", accepted_at="moment")
    fill("publications_notification", events, "settled_at IS NOT NULL", event_id="gen_random_uuid()")
    unread = "status = 'unread' AND subject IS NULL"
    fill("inbox_item", ITEMS_EACH * people, unread, arrival="row_id", changed="row_id", created_at="moment")

    sent = "state = 'sent' AND channel = 'email' AND mode = 'instant'"
    times = dict.fromkeys(["opened_at", "cutoff", "first_attempt_at", "finished_at"], "moment")
    fill("digests_digest", messages, sent, period="n::text", send_token="md5(n::text)", **times)
    fill("digests_entry", messages, "outcome = 'included' AND channel = 'email'", digest_id="row_id")
    words = {"text": "'Tip of the day'", "html": "''", "inputs": "'{}'", "publications": "ARRAY[event]"}
    fill("digests_render", messages, "subject <> ''", digest_id="row_id", **words)
    fill("digests_attempt", messages, "outcome = 'sent'", digest_id="row_id", to=mail, started_at="moment")

    deed = {"actor": "'operator o' || n % 40", "via": "'console'", "action": "'person.opened'", "kind": "'person'"}
    fill("messages_site_auditrecord", people, at="moment", row_id="''", label="''", changes="'{}'", **deed)
    database.execute("VACUUM ANALYZE")
