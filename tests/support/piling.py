"""Fills a database with finished work, by copying one real publication. Imports no Django, so the benchmarks use it."""

AUDIENCE = 10

# Copy number n goes to the next ten people, who take turns at being the one who is mailed.
_PERSON = "%(first_person)s + (n * {audience} + {place}) %% %(people)s"
_LAP = f"n * {AUDIENCE} / %(people)s"
_MAILED = _PERSON.format(audience=AUDIENCE, place=f"{_LAP} %% {AUDIENCE}")
_EACH = _PERSON.format(audience=AUDIENCE, place="place")
_EVERYONE = f"ARRAY(SELECT {_EACH} FROM generate_series(0, {AUDIENCE - 1}) place)"
_PUBLICATION, _DIGEST = "%(publication)s + 1 + n", "%(digest)s + 1 + n"
_LONG_AGO = "now() - interval '1 day' - (%(copies)s - n) * interval '5 s'"

# For each table, how a copy differs from the original.
_CHANGES = {
    "publications_publication": {"id": _PUBLICATION, "event_id": "'piled-' || n", "effective_at": _LONG_AGO},
    "publications_receipt": {"publication_id": _PUBLICATION},
    "publications_notification": {"publication_id": _PUBLICATION},
    "publications_delivery": {
        "publication_id": _PUBLICATION,
        "audience": AUDIENCE,
        "processed": AUDIENCE,
        "day": "NULL",
    },
    "publications_batch": {"delivery_id": _PUBLICATION, "people": _EVERYONE},
    "publications_skipped": {"delivery_id": _PUBLICATION, "people": f"array_remove({_EVERYONE}, {_MAILED})"},
    "inbox_item": {"publication_id": _PUBLICATION, "person_id": _EACH}
    | dict.fromkeys(["arrival", "changed"], f"2 + {_LAP}"),
    "digests_digest": {
        "id": _DIGEST,
        "person_id": _MAILED,
        "period": "'0-' || n",
        "send_token": "md5(n::text)",
        "finished_at": _LONG_AGO,
    },
    "digests_entry": {"digest_id": _DIGEST, "publication_id": _PUBLICATION, "person_id": _MAILED},
    "digests_render": {"digest_id": _DIGEST, "publications": f"ARRAY[{_PUBLICATION}]", "html": "''"},
    "digests_attempt": {"digest_id": _DIGEST, "started_at": _LONG_AGO},
    "digests_transition": {"digest_id": _DIGEST},
}
TABLES = list(_CHANGES)

_KEPT_COLUMNS = """
    SELECT attname FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attidentity = ''
"""
_ORIGINAL = """
    SELECT publication_id, digest_id, min(person.id), count(*)
    FROM digests_entry JOIN digests_digest digest ON digest.id = digest_id
    JOIN audiences_person person USING (tenant_id)
    WHERE state = 'sent' AND person.external_id ~ '^p[0-9]+$' GROUP BY 1, 2
"""
_SKIP_TO_COPY = """
    INSERT INTO publications_skipped (delivery_id, channel, reason, rule, people)
    VALUES (%(publication)s, 'email', 'off', 'person_default', '{}')
"""
_COUNTERS = """
    INSERT INTO inbox_counter (person_id, sequence, unread, unseen)
    SELECT person_id, max(changed), count(*), count(*) FROM inbox_item GROUP BY person_id
    ON CONFLICT (person_id) DO UPDATE
    SET (sequence, unread, unseen) = (excluded.sequence, excluded.unread, excluded.unseen)
"""


def pile_up(superuser, copies, *, analyze=True):
    """Adds this many settled deliveries and sent digests, and ten times as many items, all yet to be counted.

    The database holds one publication so far, which was mailed to one of the people p0, p1, ….
    """
    [original] = superuser.execute(_ORIGINAL)
    values = dict(zip(("publication", "digest", "first_person", "people"), original, strict=True), copies=copies)
    with superuser.transaction():
        superuser.execute("SET LOCAL session_replication_role = replica")  # The audit checks the foreign keys' work.
        superuser.execute(_SKIP_TO_COPY, values)
        for table, changes in _CHANGES.items():
            row = {f'"{name}"': f'original."{name}"' for (name,) in superuser.execute(_KEPT_COLUMNS, [table])}
            row |= {f'"{name}"': str(value) for name, value in changes.items()}
            places = AUDIENCE if table == "inbox_item" else 1
            superuser.execute(
                f"""
                WITH original AS MATERIALIZED (TABLE {table})
                INSERT INTO {table} ({", ".join(row)}) SELECT {", ".join(row.values())}
                FROM generate_series(0, %(copies)s::bigint * {places} - 1) AS copy,
                     LATERAL (SELECT copy / {places} AS n, copy %% {places} AS place) numbered, original
                """,
                values,
            )
            if "id" in changes:
                superuser.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
        superuser.execute(_COUNTERS)
    if analyze:
        superuser.execute("VACUUM ANALYZE")


def rows_read(superuser):
    """By table, from its rows and its indexes, so far. The sessions that did the reading must have ended or idled."""
    statement = """
        SELECT relname, seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)
        FROM pg_stat_user_tables t WHERE relname = ANY(%s)
    """
    return {table: int(rows) for table, rows in superuser.execute(statement, [TABLES])}
