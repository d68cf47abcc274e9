from django.db import migrations, models

# A device could have an owner in each tenant. This is what registering it would have done.
# A webhook is told the tenant, so there the same text in two tenants may stand for two devices.
ONE_OWNER = """
    DELETE FROM audiences_address earlier
    USING audiences_address later, audiences_person loser, audiences_person taker
    WHERE earlier.channel = 'push' AND (later.address, later.provider) = (earlier.address, earlier.provider)
      AND later.id > earlier.id AND loser.id = earlier.person_id AND taker.id = later.person_id
      AND (loser.email = '' OR lower(loser.email) <> lower(taker.email))
      AND earlier.provider NOT IN (SELECT name FROM audiences_provider WHERE settings ->> 'kind' = 'webhook')
"""


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0013_erasures_and_unknown_categories"),
    ]

    operations = [
        migrations.AddField(
            model_name="issuer",
            name="trust_unverified",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="person",
            name="token_version",
            field=models.IntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddIndex(
            model_name="address",
            index=models.Index(fields=["address", "tenant"], name="address_in_any_tenant"),
        ),
        migrations.RemoveIndex(
            model_name="address",
            name="address_by_text",
        ),
        migrations.RunSQL(ONE_OWNER, migrations.RunSQL.noop),
    ]
