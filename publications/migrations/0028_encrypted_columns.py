from django.db import migrations

from messages_project.core.database.encryption import EncryptedJSONField, EncryptedTextField


class Migration(migrations.Migration):
    dependencies = [
        ("publications", "0027_activity_subscribers"),
    ]

    # The columns keep their types.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="provisionedtenant",
                    name="settings",
                    field=EncryptedJSONField(default=dict, secret_paths=[("directory", "pull", "token")]),
                ),
                migrations.AlterField(
                    model_name="subscriber",
                    name="previous_secret",
                    field=EncryptedTextField(blank=True, db_default="", default=""),
                ),
                migrations.AlterField(
                    model_name="subscriber",
                    name="secret",
                    field=EncryptedTextField(blank=True),
                ),
                migrations.AlterField(
                    model_name="subscriber",
                    name="url",
                    field=EncryptedTextField(blank=True),
                ),
                migrations.AlterField(
                    model_name="tenanttemplate",
                    name="settings",
                    field=EncryptedJSONField(default=dict, secret_paths=[("directory", "pull", "token")]),
                ),
            ]
        )
    ]
