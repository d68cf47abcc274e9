from django.db import migrations

from messages_project.core.database.encryption import EncryptedJSONField


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0020_roles"),
    ]

    # The columns keep their types.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="issuer",
                    name="oidc",
                    field=EncryptedJSONField(blank=True, null=True, secret_paths=[("client_secret",)]),
                ),
                migrations.AlterField(
                    model_name="provider",
                    name="settings",
                    field=EncryptedJSONField(
                        secret_paths=[
                            ("credentials",),
                            ("feedback_secret",),
                            ("oauth", "client_secret"),
                            ("oauth", "refresh_token"),
                            ("private_key",),
                            ("secret",),
                            ("settings",),
                            ("token",),
                            ("url",),
                        ]
                    ),
                ),
                migrations.AlterField(
                    model_name="tenant",
                    name="directory",
                    field=EncryptedJSONField(blank=True, default=dict, secret_paths=[("pull", "token")]),
                ),
            ]
        )
    ]
