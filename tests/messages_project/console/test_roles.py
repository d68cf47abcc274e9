"""Every role on every page and action, in and out of its tenants. What is expected is written here, not derived."""

from io import StringIO
from typing import NamedTuple
from uuid import uuid4

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.management import call_command
from django.urls import resolve, reverse

from audiences.models import Group, Observation, Person, ScimGroup, ScimUser, Tenant
from audiences.suppressions import suppress
from digests.models import Render
from messages_project.core.audit_log.models import AuditRecord
from messages_project.core.database.tables import declared_tables
from messages_project.monitoring.dismissals import dismiss
from messages_project.privacy.erasure_requests import request_erasure
from messages_project.setup.applying import apply_setup
from publications.models import (
    Delivery,
    Mute,
    Publication,
    Publisher,
    Refusal,
    Token,
    Watcher,
)
from tests.support.clients import ok
from tests.support.console import CONFIRMED, Console, give_role, mail_at_once, operator
from tests.support.writing import TYPE, set_template

ADMINISTRATORS = {"administrator"}
OPERATORS = {*ADMINISTRATORS, "operator"}
SUPPORT = {*OPERATORS, "support"}
READERS = {*SUPPORT, "viewer"}
WRITERS = {*OPERATORS, "editor"}
EVERYONE = {*READERS, "editor", "analyst"}
NOBODY = set()
# Where a role is needed, if not in one tenant.
ALL, ANY = "all tenants", "any tenant"
TENANTS = ("acme", "globex")


class Rights(NamedTuple):
    read: set = READERS
    change: set = NOBODY
    add: set = NOBODY
    delete: set = NOBODY
    of_installation: bool = False
    actions: dict = {}


DISMISSING = dict.fromkeys(["dismiss", "undo_dismissal"], OPERATORS)
PERMITS = Rights(READERS, OPERATORS, OPERATORS, OPERATORS, actions={"delete_selected": OPERATORS})
WITH_SECRETS = Rights(READERS, ADMINISTRATORS, ADMINISTRATORS, ADMINISTRATORS, of_installation=True)
LISTS = {
    **dict.fromkeys(["erasure", "group", "scimuser", "scimgroup", "receipt", "refusal", "notification"], Rights()),
    **dict.fromkeys(["mute", "watcher", "item", "attempt"], Rights()),
    "suppression": Rights(actions={"lift": SUPPORT}),
    "observation": Rights(actions={"pull_again": OPERATORS}),
    "publication": Rights(actions={"retract": OPERATORS}),
    "delivery": Rights(actions=DISMISSING),
    "digest": Rights(actions={"carry_over": SUPPORT, "retry_now": SUPPORT, "close_now": OPERATORS, **DISMISSING}),
    "entry": Rights(actions={"release": SUPPORT, **DISMISSING}),
    "address": Rights(add=OPERATORS, actions={"remove": OPERATORS}),
    "person": Rights(READERS, OPERATORS, OPERATORS),
    "tenant": Rights(READERS, OPERATORS, OPERATORS),
    "enrollment": PERMITS,
    "grant": PERMITS,
    "messagetemplate": Rights(EVERYONE, WRITERS, WRITERS, WRITERS),
    "auditrecord": Rights(ADMINISTRATORS),
    "publisher": Rights(READERS, OPERATORS, OPERATORS, of_installation=True),
    "provider": WITH_SECRETS,
    "issuer": WITH_SECRETS,
    "subscriber": WITH_SECRETS._replace(actions={"retry": OPERATORS}),
    "user": Rights(ADMINISTRATORS, ADMINISTRATORS, ADMINISTRATORS, of_installation=True),
}
# These show nothing of any tenant, or only the user's own account.
OPEN = {
    *("index", "app_list", "jsi18n", "time_zone", "first_administrator", "login", "logout", "second_step", "sign_on"),
    *("sign_on_callback", "account", "add_factor", "remove_factor", "renew_codes"),
    *("password_change", "password_change_done", "view_on_site"),
}


class Try(NamedTuple):
    path: str
    roles: set
    where: str
    posted: dict | None = None
    # It would change something at once, so only those who may not are made to try it.
    acts: bool = False


def url(name, *arguments, query=""):
    return reverse(f"admin:{name}", args=arguments) + (query and f"?{query}")


def name_of(model, view):
    return f"{model._meta.app_label}_{model._meta.model_name}_{view}"


def rows_of(model, where):
    path = admin.site.get_model_admin(model).tenant_path
    rows = model.objects.all() if where == ALL else model.objects.filter(**{path: Tenant.objects.get(key=where).pk})
    assert rows, f"Give {model.__name__} a row in {where}."
    return rows.order_by("pk")


def tries_of_list(model):
    rights = LISTS[model._meta.model_name]
    anywhere, listing = ALL if rights.of_installation else ANY, url(name_of(model, "changelist"))
    adding = Try(url(name_of(model, "add")), rights.add, ALL if model is Tenant else anywhere)
    yield from (Try(listing, rights.read, anywhere), adding, adding._replace(posted={}))
    for where in [ALL] if rights.of_installation else TENANTS:
        rows = rows_of(model, where)
        change, history, delete = (url(name_of(model, view), rows[0].pk) for view in ("change", "history", "delete"))
        yield from (Try(change, rights.read, where), Try(history, rights.read, where))
        yield Try(change, rights.change, where, {"_save": "Save"}, acts=True)
        yield from (Try(delete, rights.delete, where), Try(delete, rights.delete, where, {"post": "yes"}, acts=True))
        for action, roles in rights.actions.items():
            chosen = {"action": action, "_selected_action": [row.pk for row in rows], "post": "yes"}
            yield Try(listing, roles, where, chosen | CONFIRMED, acts=True)


def tries_in_tenant(key):
    tenant = Tenant.objects.get(key=key)
    person, event = Person.objects.get(tenant=tenant, external_id="ada"), rows_of(Publication, key)[0]
    render = Render.objects.filter(digest__tenant=tenant)[0]
    yield Try(url("outcomes", event.pk), READERS, key)
    yield Try(url("outcome", event.pk, "email", "failed"), READERS, key)
    yield Try(url("digests_digest_mail", render.digest_id, render.pk), READERS, key)
    yield Try(url("audiences_person_export", person.pk), SUPPORT, key, {})
    sending = {
        "tenant": key,
        "source": "/billing",
        "type": "note",
        "audience": "everyone",
        "title": "Hi",
        "nonce": uuid4(),
    }
    yield Try(url("preview"), ADMINISTRATORS, key, sending | {"do": "ask"})
    yield Try(url("preview"), ADMINISTRATORS, key, sending | {"do": "send", "publisher": "billing"}, acts=True)
    for path, roles in (
        (url("audiences_person_edit", person.pk), OPERATORS),
        (url("audiences_person_preferences", person.pk), OPERATORS),
        (url("audiences_person_erase", person.pk), ADMINISTRATORS),
        (url("audiences_tenant_category", tenant.pk), OPERATORS),
        (url("audiences_tenant_category_remove", tenant.pk, query="name=later"), OPERATORS),
    ):
        yield from (Try(path, roles, key), Try(path, roles, key, {}, acts=True))
    yield Try(url("publications_messagetemplate_editor", query=f"type=new&tenant={key}"), WRITERS, key)
    for view, roles in {"preview": EVERYONE, "language": EVERYONE, "save": WRITERS, "test": WRITERS}.items():
        yield Try(url(f"publications_messagetemplate_{view}", query=f"type={TYPE}&tenant={key}"), roles, key, {})


def all_tries():
    publisher, user = Publisher.objects.get(name="billing"), User.objects.get(username="other")
    tries = [each for model in admin.site._registry for each in tries_of_list(model)]
    tries += [each for key in TENANTS for each in tries_in_tenant(key)]
    tries += [Try(url(name), READERS, ANY) for name in ("search", "why", "preview", "settings", "ledger")]
    tries += [Try(url("statistics"), EVERYONE, ANY), Try(url("providers"), READERS, ALL)]
    tries += [Try(url("providers"), OPERATORS, ALL, {"action": "test", "provider": "default"})]
    tries += [Try(url("providers"), OPERATORS, ANY, {"action": "retry", "provider": "default"})]
    tries += [Try(url("publications_messagetemplate_save", query=f"type={TYPE}"), WRITERS, ALL, {})]
    tries += [Try(url("autocomplete", query="app_label=audiences&model_name=person&field_name=tenant"), READERS, ANY)]
    tries += [Try(url("start"), ADMINISTRATORS, ALL)]
    for path in (
        url("make_token", publisher.pk),
        url("revoke_token", publisher.pk, Token.objects.get().pk),
        url("auth_user_password_change", user.pk),
        url("auth_user_reset_factor", user.pk),
    ):
        tries += [Try(path, ADMINISTRATORS, ALL), Try(path, ADMINISTRATORS, ALL, {}, acts=True)]
    return tries


@pytest.fixture
def tries(billing, backend, rival, workers, smtp, broken_template, serve, clock):
    """In each tenant, every list has a row and every action has something to do."""
    issuer = {"for": "people", "issuer": "i", "audience": "a", "jwks_url": "http://127.0.0.1:9/", "tenants": ["acme"]}
    apply_setup({"issuers": {"corp": issuer}, "subscribers": {"hook": {"queue": "hook"}}})
    texts, smtp.answer, now = serve("twilio").name, "451 Not now", clock.now
    for publisher, directory, key in ((billing, backend, "acme"), (rival, rival, "globex")):
        mail_at_once(key, providers=[texts], categories={"later": {"email": "daily"}})
        publisher.send(tenant=key, people=["ada", "nobody"])
        for type in ("broken", "later"):
            publisher.send(tenant=key, type=type)
        publisher.send(tenant=key, people=["nobody"], type="other")
        set_template(key)
        directory.put_person("gone")
    workers.drain()
    for directory, key in ((backend, "acme"), (rival, "globex")):
        ok(
            directory.post(
                f"/tenants/{key}/addresses", {"person": "ada", "provider": texts, "address": "+447700900123"}
            )
        )
        person = Person.objects.get(tenant__key=key, external_id="ada")
        tenant = person.tenant
        suppress(person, "old@example.org", "550 5.1.1", now=now)
        request_erasure(tenant, "gone", by="test", now=now)
        Watcher.objects.create(tenant=tenant, person=person, subject="s", since=now)
        Mute.objects.create(person=person, subject="s", since=now)
        scim = {"tenant": tenant, "scim_id": key, "created_at": now, "modified_at": now}
        ScimUser.objects.create(person=person, **scim)
        ScimGroup.objects.create(group=Group.objects.filter(tenant=tenant).first(), **scim)
        Observation.objects.create(tenant=tenant, outcome="failed", started_at=now, lease_until=now)
        Refusal.objects.create(
            tenant=tenant, sender=key, problem={"detail": "No."}, first_refused_at=now, last_refused_at=now
        )
        dismiss(rows_of(Delivery, key).filter(publication__type="other"), actor="test", now=now)
    call_command("token", "--publisher=billing", stdout=StringIO(), stderr=StringIO())
    operator("other")
    return all_tries()


def stored(superuser):
    """All but what merely looking writes."""
    tables = declared_tables().keys() - {"django_session", AuditRecord._meta.db_table}
    rows = " UNION ALL ".join(f"SELECT '{table}', row::text FROM {table} row" for table in tables)
    return set(superuser.execute(rows))


def is_refused(console, each):
    response = console.get(each.path) if each.posted is None else console.post(each.path, each.posted)
    if "tenant" in getattr((getattr(response, "context_data", None) or {}).get("form"), "errors", ()) and each.posted:
        return True
    # Django answers for a row that is not there by going back to the overview.
    return response.status_code in (403, 404) or response.get("Location", "").split("?")[0] in (
        url("index"),
        url("login"),
    )


def test_no_page_or_action_is_left_out(tries, root):
    def names(patterns):
        inner = (names(each.url_patterns) if hasattr(each, "url_patterns") else {each.name} for each in patterns)
        return set().union(*inner)

    assert names(admin.site.get_urls()) - {None} - OPEN == {resolve(each.path.split("?")[0]).url_name for each in tries}
    request = root.get(url("index")).wsgi_request
    for model, page in admin.site._registry.items():
        assert page.get_actions(request).keys() == LISTS[model._meta.model_name].actions.keys(), model


USERS = [
    *({role: reach} for role in sorted(EVERYONE) for reach in (["acme"], None)),
    *({"viewer": None, role: ["acme"]} for role in ("support", "administrator")),
    {"editor": None, "support": ["globex"]},
    {},
]


@pytest.mark.long
@pytest.mark.parametrize("roles", USERS, ids=str)
def test_each_role_reaches_what_it_should_and_changes_nothing_else(tries, superuser, roles):
    console = operator("user")
    for role, tenants in roles.items():
        give_role("user", role, tenants)

    def may(each):
        held = [tenants for role, tenants in roles.items() if role in each.roles]
        return any(tenants is None or each.where in (ANY, *tenants) for tenants in held)

    before = stored(superuser)
    # Django ignores an action that is not offered, and shows the list. That nothing changed is the proof there.
    let_in = [each for each in tries if not may(each) and not is_refused(console, each)]
    assert [each for each in let_in if "_selected_action" not in (each.posted or ())] == []
    assert stored(superuser) ^ before == set()
    assert [each for each in tries if may(each) and not each.acts and is_refused(console, each)] == []


@pytest.mark.long
def test_a_stranger_is_sent_to_sign_in_from_every_page(tries):
    assert [each for each in tries if not is_refused(Console(), each)] == []


@pytest.mark.long
@pytest.mark.parametrize("role", ["support", "operator"])
def test_the_actions_that_a_role_may_take_work_and_are_on_record(tries, superuser, role):
    console, worked = operator("user", role=role, tenants=["acme"]), set()
    actions = [each for each in tries if "_selected_action" in (each.posted or ()) and each.where == "acme"]
    order = {"release": -1, "retract": 1}  # So that no action takes another's work away.
    for each in sorted(actions, key=lambda each: order.get(each.posted["action"], 0)):
        before, records = stored(superuser), AuditRecord.objects.count()
        console.post(each.path, each.posted)
        has_changed = stored(superuser) != before
        assert has_changed <= (AuditRecord.objects.count() > records), each
        worked |= {each.posted["action"]} if has_changed else set()

    assert worked >= {"lift", "carry_over", "release"}
    assert role == "support" or worked >= {"close_now", "dismiss", "undo_dismissal", "remove", "retract"}
