"""The secrets and sessions of an earlier release, and the keys of `messages up`."""

import json

import pytest
from django.contrib.sessions.backends import db as earlier_sessions

from audiences.models import Provider, Tenant
from messages_project.core.web.session_store import SessionStore
from messages_project.monitoring.audit import audit
from publications.models import Subscriber
from tests.deployment.databases import RELEASES, Database
from tests.support.secrets import dump, planted, setup_with_secrets

pytestmark = pytest.mark.long

COOKIE = "c" * 32
PULL = {"pull": {"url": "http://127.0.0.1:9/scim", "token": planted("pull")}}


def of_release(release):
    """With plain secrets in each table that it has for them."""
    frozen, database = json.loads((RELEASES / f"{release}.json").read_text()), Database()
    database.thaw(frozen)
    with database.connect() as owner:
        owner.execute("UPDATE audiences_tenant SET directory = %s", [json.dumps(PULL)])
        owner.execute(
            "INSERT INTO publications_subscriber (name, url, secret, queue) VALUES ('old', %s, %s, '')",
            [f"http://127.0.0.1:9/{planted('url')}", planted("secret")],
        )
        session = earlier_sessions.SessionStore().encode({"person": 1})
        owner.execute("INSERT INTO django_session VALUES (%s, %s, now() + interval '1 day')", [COOKIE, session])
        for name, given in setup_with_secrets()["providers"].items() if release != "0.1.0" else ():
            insert = "INSERT INTO audiences_provider (name, channel, settings) VALUES (%s, 'chat', %s)"
            owner.execute(insert, [name, json.dumps(given)])
    return database


def assert_encrypted_and_whole(database, providers):
    text = dump(database.name)
    assert [secret for secret in ("Planted", "PRIVATE KEY", COOKIE) if secret in text] == []
    with database.in_use():
        assert Subscriber.objects.get(name="old").secret == planted("secret")
        assert all(tenant.directory == PULL for tenant in Tenant.objects.all())
        assert dict(Provider.objects.values_list("name", "settings")) == providers
        assert SessionStore(COOKIE)["person"] == 1 and not any(audit().values())


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_migrating_encrypts_the_secrets_of_a_release_and_keeps_its_sessions(superuser, release):
    database = of_release(release)

    database.migrate()

    assert_encrypted_and_whole(database, setup_with_secrets()["providers"] if release != "0.1.0" else {})


def test_if_migrate_has_no_key_it_says_so_and_the_first_process_encrypts(superuser):
    database = of_release("0.2.0")
    key = database.environment.pop("MESSAGES_SECRET_KEY")

    migrated = database.run("migrate")
    assert not migrated.returncode and "not encrypted yet" in migrated.stderr
    assert "BROKEN every secret is encrypted" in database.run("audit").stdout
    database.environment["MESSAGES_SECRET_KEY"] = key
    assert not database.run("prepare").returncode

    assert_encrypted_and_whole(database, setup_with_secrets()["providers"])


def test_up_gets_a_key_of_its_own_and_goes_on_after_losing_it(install):
    up, setup = install(), {"providers": {"bot": {"kind": "slack", "token": planted("bot")}}}
    with up:
        up.apply(setup)

    up.environment["MESSAGES_ENCRYPTION_KEYS"] = "$" + "n" * 40
    assert "of the provider bot" in up.run("up", f"--port={up.port}", check=False).stderr
    assert "again: 1." in up.run("rekey").stdout
    with up:
        del up.environment["MESSAGES_ENCRYPTION_KEYS"]  # A command beside it is told the keys.
        assert up.run("apply", "setup.yaml").stdout == "Nothing to change.\n"
        assert "again: 0." in up.run("rekey").stdout

    assert "forgot `settings` of the provider bot" in up.run("rekey", "--forget-unreadable").stdout
    with up:
        assert up.run("apply", "setup.yaml").stdout == "changed provider bot: token\n"
