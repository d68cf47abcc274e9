"""A dump of the database holds no usable secret, and the keys can be changed."""

import os
import re
import subprocess
from io import StringIO
from typing import get_args

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db import models, transaction
from django.utils.module_loading import import_string
from pydantic import BaseModel

from audiences.configuration import IssuerSetup
from audiences.models import Provider, Tenant
from digests.providers.kinds import KINDS
from digests.providers.registry import provider_named
from messages_project.core.audit_log.models import AuditRecord
from messages_project.core.audit_log.recording import acting
from messages_project.core.caching import forget_configuration
from messages_project.core.database.encryption import IF_CREDENTIALS, UNREADABLE, EncryptedField, secrets_in
from messages_project.core.database.stored_secrets import cells
from messages_project.core.validation.secrets import secret_paths
from messages_project.monitoring.audit import audit
from messages_project.setup.applying import Setup, TenantSetup, TenantTemplateSetup, apply_setup
from messages_project.site.management.base import ServiceCommand
from publications.configuration import SubscriberSetup
from publications.models import Subscriber
from tests.support.clients import Publisher, ok
from tests.support.console import operator
from tests.support.installation import MESSAGES
from tests.support.secrets import dump, planted, setup_with_secrets
from tests.support.subscribers import subscribe
from tests.support.visiting import Visitor
from tests.support.workers import eventually, in_background

NEW, LOST = "a new key, ünïcode and $igns too: 0123456789", "l" * 40
SHAPES = {"tenants": TenantSetup, "issuers": IssuerSetup, "subscribers": SubscriberSetup}
SHAPES["tenant_templates"] = TenantTemplateSetup
SOUNDS_SECRET = re.compile(
    r"secret|token|passw|credential|private|^(?!dedup|actor|tenant)(.*_)?keys?$|^auth$|^(url|settings|headers)$"
)
# Members and columns that only sound secret.
NOT_SECRET = {
    "ActionTemplate.url",
    "TextTemplate.url",
    "IssuerSetup.public_key",
    "OAuth.token_url",  # Encrypted if it has a password.
    "Pull.url",  # It refuses a password and a query.
    "PublisherSetup.tokens_valid_after",
    "TenantTemplateSetup.settings",
}
NOT_SECRET_COLUMNS = {
    *("Tenant.key", "Group.key", "Issuer.public_key", "Observation.url", "ScimUser.key", "ScimGroup.key"),
    # Hashes.
    *("User.password", "SignInTries.key", "Session.session_key", "SignInLink.secret_hash"),
    # These name a message, and open nothing.
    *("Digest.send_token", "Summary.token"),
    # Part of people's messages.
    *("Person.unsubscribe_key", "Publication.url", "Translation.url"),
}


def kind_of(given):
    return import_string(KINDS[given["kind"]])


def marked(setup):
    """For each shape's marked member, the values that the set-up file gives it."""
    entries = [(kind_of(given), given) for given in setup["providers"].values()]
    entries += [(shape, given) for section, shape in SHAPES.items() for given in setup[section].values()]
    found = {
        (shape, path): []
        for shape in [*map(import_string, KINDS.values()), *SHAPES.values()]
        for path in secret_paths(shape)
    }
    for shape, given in entries:
        for path in secret_paths(shape):
            found[shape, path] += secrets_in(given, [path])
    return found


def shapes_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
        for name, field in annotation.model_fields.items():
            if (field.alias or name,) not in secret_paths(annotation):
                yield from shapes_in(field.annotation)
    for each in get_args(annotation):
        yield from shapes_in(each)


def rekey(*options):
    call_command("rekey", *options, stdout=(printed := StringIO()))
    return printed.getvalue()


def refusal(*command):
    with pytest.raises(CommandError) as refused:
        call_command(*command)
    return str(refused.value)


@pytest.fixture
def setup(world):
    with acting("user ada", "command"):  # So that the audit log has its records.
        apply_setup(setup := setup_with_secrets())
    return setup


@pytest.fixture
def use_keys(settings):
    def use(*keys):
        settings.ENCRYPTION_KEYS = keys
        forget_configuration()

    return use


def test_a_member_or_a_column_that_sounds_secret_is_marked_or_known_not_to_be():
    shapes = {shape for root in [Setup, *map(import_string, KINDS.values())] for shape in shapes_in(root)}
    members = {
        f"{shape.__name__}.{name}"
        for shape in shapes
        for name, field in shape.model_fields.items()
        if SOUNDS_SECRET.search(name) and (field.alias or name,) not in secret_paths(shape)
    }
    columns = {
        f"{model.__name__}.{field.name}"
        for model in apps.get_models()
        for field in model._meta.local_fields
        if SOUNDS_SECRET.search(field.name)
        and not isinstance(field, EncryptedField | models.IntegerField | models.DateTimeField | models.ForeignKey)
    }

    assert (members - NOT_SECRET, columns - NOT_SECRET_COLUMNS) == (set(), set())


def test_a_providers_column_encrypts_just_what_the_kinds_mark():
    marks = {path for kind in KINDS.values() for path in secret_paths(import_string(kind))}

    assert {path for path in Provider._meta.get_field("settings").secret_paths if IF_CREDENTIALS not in path} == marks


def test_a_dump_holds_no_secret_of_any_kind(setup):
    assert [member for member, values in marked(setup).items() if not values] == [], "Plant one in each."
    ok(Publisher("signup").put("/tenants/made", {"template": "plan"}), 201)
    ok(Publisher("signup").put("/tenants/own", {"template": "plan"}), 201)
    with acting("user ada", "command"):
        apply_setup({"tenants": {"own": setup["tenants"]["pulled"]}})
    cookies = [Visitor().sign_in("ada").session.session_key, operator("olive").session.session_key]
    keys = [Provider.objects.get(name=name).settings["private_key"] for name in ("webpush", "webpush.generated")]
    pem = setup["providers"]["fcm"]["credentials"]["private_key"].splitlines()[1:-1]
    assert Tenant.objects.get(key="made").directory["pull"]["token"] == planted("template")

    text = dump()

    assert "webpush.generated" in text and "127.0.0.1:9/plain" in text and "provider.created" in text
    assert [secret for secret in ["Planted", *cookies, *keys, *pem] if secret in text] == []
    for values in marked(setup).values():
        assert not any(value in text for value in values if isinstance(value, str))
    assert apply_setup(setup) == []


def test_the_key_of_a_sessions_row_is_no_cookie(world, superuser):
    visitor = Visitor().sign_in("ada")
    assert visitor.get("/inbox/").status_code == 200

    [(visitor.cookies["messages_session"],)] = superuser.execute("SELECT session_key FROM django_session")

    assert visitor.get("/inbox/").status_code != 200


def test_rekey_moves_every_secret_to_the_first_key(setup, settings, use_keys):
    use_keys(NEW, old := settings.SECRET_KEY)
    settings.SECRET_KEY = "changed at the same time"
    assert not any(audit().values()) and apply_setup(setup) == []

    assert f"again: {len(list(cells()))}." in rekey() and "again: 0." in rekey()

    assert AuditRecord.objects.filter(action="secrets.rekeyed").count() == 1
    use_keys(NEW)
    assert not any(audit().values()) and apply_setup(setup) == []
    assert not any(cell.opens_with((old,)) for cell in cells())


def test_setting_the_list_for_the_first_time_needs_only_rekey(setup, settings, use_keys):
    assert "," in settings.SECRET_KEY, "which the list cannot hold"
    use_keys(NEW)
    with pytest.raises(CommandError, match=r"`settings` of the provider smtp.*messages rekey"):
        ServiceCommand().check_ready()

    rekey()

    ServiceCommand().check_ready()
    assert apply_setup(setup) == []


def test_rekey_keeps_an_edit_that_it_had_to_wait_for(setup, settings, use_keys, superuser):
    use_keys(NEW, settings.SECRET_KEY)
    with transaction.atomic():
        Subscriber.objects.filter(name="hook").update(secret=planted("edited"))
        running = in_background(rekey)
        eventually(lambda: superuser.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
    running.result(30)

    use_keys(NEW)
    hook = Subscriber.objects.get(name="hook")
    assert (hook.secret, hook.previous_secret) == (planted("edited"), planted("previous_secret"))


def test_a_process_without_the_key_keeps_the_secrets_that_it_saves_again(setup, settings, use_keys):
    use_keys()
    Tenant.objects.get(key="pulled").save()
    assert not any(audit().values())

    use_keys(settings.SECRET_KEY)
    assert apply_setup(setup) == []


def test_the_ciphertext_of_another_row_is_only_text(setup):
    [stored] = next(cell for cell in cells() if cell.field.name == "secret").secrets

    apply_setup({"providers": {"copy": {"kind": "slack", "token": stored}}})

    assert provider_named("copy").kind.token == stored


def test_after_a_lost_key_the_rest_is_kept_and_apply_sets_the_secrets_again(world, settings, use_keys, tmp_path):
    apply_setup({"providers": {"kept": {"kind": "slack", "token": "still-known"}}})
    use_keys(LOST, settings.SECRET_KEY)
    apply_setup(setup := setup_with_secrets())
    use_keys(NEW)
    before = list(cells())
    assert "Nothing was changed" in refusal("rekey") and "--forget-unreadable" in refusal("apply", tmp_path / "a.yaml")
    assert list(cells()) == before and audit()["every secret can be read with these keys"]

    printed = rekey("--forget-unreadable")

    assert "forgot `url` of the subscriber hook" in printed and "again: 1." in printed
    ServiceCommand().check_ready()
    assert provider_named("kept").kind.token == "still-known" and provider_named("webpush").kind.public_key is None
    assert Tenant.objects.get(key="pulled").directory == {"pull": {"url": "http://127.0.0.1:9/scim"}}
    assert operator("root", is_superuser=True).get("/admin/providers/").status_code == 200
    assert "changed provider slack: api_url, feedback_secret, token" in apply_setup(setup)
    assert provider_named("webpush.generated").kind.public_key and apply_setup(setup) == []


def test_a_running_process_that_misses_a_new_key_holds_its_calls_and_says_why(billing, workers, settings, use_keys):
    use_keys(NEW, settings.SECRET_KEY)
    subscribe("billing", "acme", {"url": "http://127.0.0.1:9/", "secret": planted("secret")})
    apply_setup({"providers": {"bot": {"kind": "slack", "token": "t", "feedback_secret": "f"}}})
    use_keys(settings.SECRET_KEY)

    billing.send()
    workers.drain()

    assert Subscriber.objects.get(name="billing").error == UNREADABLE
    assert (provider_named("bot").kind.error, provider_named("bot").kind.feedback_secret) == (UNREADABLE, "")


def test_the_audit_finds_a_plain_secret_and_a_process_that_starts_encrypts_it(setup, superuser):
    superuser.execute("UPDATE publications_subscriber SET secret = 'encrypted:not really' WHERE name = 'hook'")
    assert [row["column"] for row in audit()["every secret is encrypted"]] == ["publications.Subscriber.secret"]

    ServiceCommand().check_ready()

    assert not any(audit().values()) and Subscriber.objects.get(name="hook").secret == "encrypted:not really"


@pytest.mark.long
@pytest.mark.parametrize("command", [["serve", "--port=0"], ["worker"], ["beat"]])
def test_a_process_that_cannot_read_them_says_so_and_does_not_start(setup, command):
    changed = os.environ | {"MESSAGES_SECRET_KEY": LOST}

    refused = subprocess.run([*MESSAGES, *command], env=changed, capture_output=True, text=True, timeout=120)

    assert refused.returncode == 1 and "MESSAGES_ENCRYPTION_KEYS=NEW,OLD" in refused.stderr
    assert not any(word in refused.stderr for word in ("Traceback", "Planted", LOST))
