"""Points Django at a private PostgreSQL of this test process. Import it before anything that needs Django."""

import atexit
import gc
import os
import shutil
import tempfile
from pathlib import Path

import django
from django.conf import settings

from messages_project.launcher.data_folder import DataFolder
from messages_project.launcher.postgres import RUNTIME, Postgres
from messages_project.site.cli import OBJECTS_BETWEEN_COLLECTIONS

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
BASE_URL = "http://messages.test"


def scratch_folder(prefix="messages test "):
    """Unlike pytest's own, one that PostgreSQL's user can enter. Its name has a space in it."""
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    folder.chmod(0o711)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def is_setting(name):
    return name.startswith("MESSAGES_") or name.endswith(("DATABASE_URL", "BROKER_URL", "EMAIL_URL"))


def bare_environment():
    """This process's environment, less every setting of Messages."""
    return {name: value for name, value in os.environ.items() if not is_setting(name)}


gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
for name in list(filter(is_setting, os.environ)):
    del os.environ[name]

postgres = Postgres(DataFolder(scratch_folder()))
os.environ.update(
    DJANGO_SETTINGS_MODULE="messages_project.settings",
    MESSAGES_DATA_DIR=str(postgres.folder.path),
    DATABASE_URL=postgres.url(RUNTIME),
    CELERY_BROKER_URL=postgres.settings()["CELERY_BROKER_URL"],
    MESSAGES_SECRET_KEY="a secret key that only the tests use, long enough to sign with",
    MESSAGES_BASE_URL=BASE_URL,
    MESSAGES_LOG_LEVEL="WARNING",
    MESSAGES_METRICS_TOKEN="metrics-token",
    EMAIL_URL=f"filemail://{postgres.folder.mail}",
)
django.setup()
settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # The real one is slow on purpose.
