from typing import Any

from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations

from messages_project.core.search import searchable, trigram_index

# Every three bytes of the text as a number, and the tenant as a negative one. The cost keeps the planner from
# computing it for each row in place of reading the index.
KEYS = """
    CREATE OR REPLACE FUNCTION trigram_keys(tenant bigint, words text) RETURNS integer[]
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE COST 10000 AS $$
        SELECT ARRAY(
            SELECT get_byte(bytes, at) * 65536 + get_byte(bytes, at + 1) * 256 + get_byte(bytes, at + 2)
            FROM (SELECT bytes, generate_series(0, length(bytes) - 3) AS at FROM convert_to(words, 'UTF8') bytes) places
        ) || -tenant::integer
    $$
"""
ADDRESS_TEXT = """CASE WHEN channel = 'email' OR starts_with(address, '+') THEN ' ' || address ELSE '' END"""
INDEXES = {
    "person": trigram_index(
        "person_by_part", """lower(' ' || coalesce(search_text, name || ' ' || email) COLLATE "C")"""
    ),
    "address": trigram_index("address_by_part", ADDRESS_TEXT),
    "suppression": trigram_index("suppression_by_part", ADDRESS_TEXT),
}
NOT_FOLDED = """
    SELECT id, name || ' ' || email FROM audiences_person
    WHERE id > %s AND search_text IS NULL AND octet_length(name || email) > length(name || email)
    ORDER BY id LIMIT 1000
"""
# It locks in the order of ids, as every writer does, and leaves alone someone who has been renamed meanwhile.
FOLD = """
    UPDATE audiences_person person SET search_text = given.folded
    FROM unnest(%(ids)s::bigint[], %(texts)s::text[], %(folded)s::text[]) AS given(id, text, folded)
    WHERE person.id = given.id AND name || ' ' || email = given.text AND person.id = ANY(ARRAY(
        SELECT id FROM audiences_person WHERE id = ANY(%(ids)s::bigint[]) ORDER BY id FOR NO KEY UPDATE
    ))
"""


def fold_names(apps: Any, schema_editor: Any) -> None:
    with schema_editor.connection.cursor() as cursor:
        ids = [0]
        while rows := cursor.execute(NOT_FOLDED, [ids[-1]]).fetchall():
            ids, texts = map(list, zip(*rows, strict=True))
            cursor.execute(FOLD, {"ids": ids, "texts": texts, "folded": list(map(searchable, texts))})


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("audiences", "0022_folded_names"),
    ]

    operations = [
        migrations.RunPython(fold_names, migrations.RunPython.noop),
        migrations.RunSQL([KEYS], "DROP FUNCTION trigram_keys"),
        # A run that was interrupted leaves an unusable index behind.
        *(
            migrations.RunSQL(f"DROP INDEX CONCURRENTLY IF EXISTS {each.name}", migrations.RunSQL.noop)
            for each in INDEXES.values()
        ),
        *(AddIndexConcurrently(model, index) for model, index in INDEXES.items()),
        # Without statistics of what they index, the planner cannot tell a rare key from a common one.
        migrations.RunSQL([f"ANALYZE audiences_{model}" for model in INDEXES], migrations.RunSQL.noop),
    ]
