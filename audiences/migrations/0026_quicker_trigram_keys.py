from django.db import migrations

# The same keys, so the indexes stay valid. A loop is quicker than a query, which is started anew for each row.
KEYS = """
    CREATE OR REPLACE FUNCTION trigram_keys(tenant bigint, words text) RETURNS integer[]
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 10000 AS $$
    DECLARE
        bytes bytea := convert_to(words, 'UTF8');
        keys integer[] := array_fill(-tenant::integer, ARRAY[greatest(length(bytes) - 1, 1)]);
    BEGIN
        FOR at IN 1..length(bytes) - 2 LOOP
            keys[at] := get_byte(bytes, at - 1) * 65536 + get_byte(bytes, at) * 256 + get_byte(bytes, at + 1);
        END LOOP;
        RETURN keys;
    END
    $$
"""


class Migration(migrations.Migration):
    dependencies = [("audiences", "0025_urls_with_passwords")]

    operations = [migrations.RunSQL([KEYS], migrations.RunSQL.noop)]
