"""The sample data of `messages up --demo`."""

import json
import secrets
import shlex
from datetime import timedelta
from importlib.resources import files

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from audiences.directory.writing import write_people
from audiences.queries import person_named, tenant_named
from audiences.schemas import PersonRecord
from digests.addresses.operations import register_address
from inbox.sign_in.one_time_links import make_link
from messages_project.core import clock
from messages_project.core.audit_log.differences import values_of
from messages_project.core.audit_log.recording import as_this_user, record_change
from messages_project.core.web.api import API_PREFIX
from messages_project.launcher.data_folder import DataFolder
from messages_project.launcher.demo.history import READER, TENANT, envelope, play_history
from messages_project.launcher.demo.readership import Readership
from messages_project.setup.applying import apply_setup
from messages_project.setup.reading import SetupFile
from publications.models import Publication, Publisher
from publications.tokens.operations import make_token

OPERATOR = "admin"

_PEOPLE = [
    PersonRecord(id=READER, email="ada@example.org", name="Ada", groups=["engineering"]),
    PersonRecord(id="on-call", email="on-call@example.org", name="On-call desk", roles=["on-call"]),
]


def _apply(name: str, **variables: str) -> None:
    with as_this_user():
        apply_setup(SetupFile((files(__name__) / name).read_bytes(), variables).content)


def add_sample_data(password: str) -> None:
    if User.objects.filter(username=OPERATOR).exists():
        return
    _apply("setup.yaml")
    write_people(tenant_named(TENANT), _PEOPLE)
    # The history runs the workers' steps with a mail server that is down, which real work must not meet.
    if not Publication.objects.exists():
        Readership(clock.now()).play()
        play_history(clock.now())
    _apply("channels.yaml", CHAT_FOLDER=str(DataFolder.from_environment().path / "chat"))
    register_address(person_named(tenant_named(TENANT), READER), "demo-chat", "@ada", now=clock.now())
    with as_this_user(), transaction.atomic():
        operator = User.objects.create_superuser(OPERATOR, "admin@example.org", password=password)
        record_change(operator, None, values_of(operator))


def invitation(password: str) -> str:
    link = make_link(person_named(tenant_named(TENANT), READER), expires_at=clock.now() + timedelta(days=1))
    data = {
        "title": "Hello from curl",
        "body": "It can be **Markdown**.",
        "format": "markdown",
        "audience": {"people": [READER]},
    }
    event = envelope(f"hello-{secrets.token_hex(4)}", "comment.created", data)
    with as_this_user():
        _, token = make_token(Publisher.objects.get(name=TENANT), timedelta(days=30), by="messages up --demo")
    curl = (
        f"curl -i {settings.BASE_URL}/{API_PREFIX}publications -H 'Authorization: Bearer {token}' "
        f"-H 'Content-Type: application/cloudevents+json' -d {shlex.quote(json.dumps(event))}"
    )
    return (
        f"\nSign in to the inbox (the link works once):\n  {link}\n"
        f"\nAdmin login:\n  {settings.BASE_URL}/admin/  user: {OPERATOR}  password: {password}\n"
        '\nFor a push in your browser, open Preferences and choose "Notify me on this device".\n'
        "To see the pages and some of the notifications in German, Japanese or Arabic, choose a Language there.\n"
        "To change the words of the invoice, open Templates in the console.\n"
        "To see what people read, click or leave, open Statistics there.\n"
        f"\nPublish an event, and within a minute find it in the data folder's chat/ and mail/:\n{curl}\n"
    )
