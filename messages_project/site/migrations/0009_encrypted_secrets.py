from django.apps.registry import Apps
from django.db import migrations

from messages_project.core.database.encryption import encryption_keys
from messages_project.core.database.stored_secrets import encrypt_plain

# As the session store does it, so that nobody is signed out.
HASH_SESSION_KEYS = """
    UPDATE django_session SET session_key = left(encode(sha256(convert_to(session_key, 'UTF8')), 'hex'), 40)
    WHERE length(session_key) = 32
"""


def encrypt_secrets(apps: Apps, schema_editor: object) -> None:
    """`migrate` need not have the key. The first process that starts then does this."""
    if encryption_keys():
        encrypt_plain(apps)


class Migration(migrations.Migration):
    dependencies = [
        ("messages_site", "0008_earlier_history"),
        ("audiences", "0021_encrypted_columns"),
        ("publications", "0028_encrypted_columns"),
        ("sessions", "0001_initial"),
    ]

    operations = [migrations.RunPython(encrypt_secrets), migrations.RunSQL(HASH_SESSION_KEYS)]
