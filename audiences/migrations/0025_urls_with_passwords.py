from django.apps.registry import Apps
from django.db import migrations

from messages_project.core.database.encryption import EncryptedJSONField, EncryptedTextField, encryption_keys
from messages_project.core.database.stored_secrets import encrypt_plain

OF_PROVIDERS = [
    ("api_url", "@"),
    ("credentials",),
    ("feedback_secret",),
    ("oauth", "client_secret"),
    ("oauth", "refresh_token"),
    ("oauth", "token_url", "@"),
    ("private_key",),
    ("secret",),
    ("settings",),
    ("token",),
    ("url",),
]


def encrypt_secrets(apps: Apps, schema_editor: object) -> None:
    if encryption_keys():
        encrypt_plain(apps)


class Migration(migrations.Migration):
    dependencies = [("audiences", "0024_lists_in_order")]

    operations = [
        # The columns keep their types.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("issuer", "jwks_url", EncryptedTextField(blank=True, secret_paths=[("@",)])),
                migrations.AlterField("provider", "settings", EncryptedJSONField(secret_paths=OF_PROVIDERS)),
            ]
        ),
        migrations.RunPython(encrypt_secrets),
    ]
