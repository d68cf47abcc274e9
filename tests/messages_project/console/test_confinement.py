"""Most of these walk the admin's registry, so a new page is covered as soon as it is registered."""

import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

from audiences.models import Issuer, Person, Tenant
from audiences.suppressions import suppress
from digests.models import Digest, Entry, Render
from messages_project.core.admin.base import ScopedAdmin
from messages_project.core.audit_log.models import AuditRecord
from messages_project.setup.applying import apply_setup
from publications.models import Enrollment, Publisher
from tests.support.console import DIGESTS, ENTRIES, Console, mail_at_once, operator

PAGES = {model: page for model, page in admin.site._registry.items() if model is not AuditRecord}
OF_TENANTS = {model: page.tenant_path for model, page in PAGES.items() if page.tenant_path}
THEIRS = re.compile("globex|rival", re.IGNORECASE)
HOOK_SECRET, CLIENT_SECRET = "c2VjcmV0LW9mLXRoZS1ob29r", "secret-of-the-client"


def url(model, view, *arguments):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=arguments)


def rows_in(tenant, model):
    return model.objects.filter(**{OF_TENANTS[model]: Tenant.objects.get(key=tenant).pk})


@pytest.fixture
def ledger(billing, rival, workers, smtp, broken_template):
    """In each tenant: a failed digest, a quarantined entry, an incomplete delivery and an open buffer."""
    issuer = {"for": "people", "issuer": "i", "audience": "a", "jwks_url": "http://127.0.0.1:9/", "tenants": ["acme"]}
    apply_setup(
        {
            "issuers": {"corp": issuer | {"oidc": {"client_id": "inbox", "client_secret": CLIENT_SECRET}}},
            "subscribers": {"globex-hook": {"url": "http://127.0.0.1:9/", "secret": HOOK_SECRET}},
        }
    )
    smtp.answer = "451 Not now"
    for publisher, tenant in ((billing, "acme"), (rival, "globex")):
        mail_at_once(tenant, categories={"later": {"email": "daily"}})
        publisher.send(f"Failed in {tenant}", id=f"{tenant}-1", tenant=tenant, people=["ada", "nobody"])
        publisher.send(f"Held in {tenant}", tenant=tenant, type="broken")
        publisher.send(f"Waiting in {tenant}", tenant=tenant, type="later")
    workers.drain()
    for person in Person.objects.filter(external_id="ada"):
        suppress(person, f"old@{person.tenant}.example", "550 5.1.1", now=timezone.now())


def test_djangos_own_checks_pass():
    """`messages check` may run them before the pages are registered."""
    assert admin.site.check(None) == []


def test_every_page_is_scoped():
    assert {Digest, Person, Tenant, User} <= PAGES.keys()
    assert [model for model, page in PAGES.items() if not isinstance(page, ScopedAdmin)] == []


def test_no_list_filter_or_search_shows_another_tenant(ledger, olive, root):
    their_ada = Person.objects.get(tenant__key="globex")
    for model in OF_TENANTS:
        listing = url(model, "changelist")
        assert set(olive.rows(listing)) == set(rows_in("acme", model)), model
        assert set(root.rows(listing)) == set(model.objects.all()), model
        assert not THEIRS.search(olive.read(listing)), model
        if PAGES[model].search_fields:
            for term in ("ada@globex.example", "globex-1", "globex"):
                assert olive.rows(listing, q=term) == [], (model, term)
        if "person" in PAGES[model].link_lookups:
            assert olive.rows(listing, person=their_ada.pk) == []
    assert olive.rows(DIGESTS, **{"in": "globex"}) == []
    assert set(root.rows(DIGESTS, **{"in": "globex"})) == set(rows_in("globex", Digest))


def test_a_row_of_another_tenant_is_like_one_that_does_not_exist(ledger, olive, root):
    for model in OF_TENANTS:
        for row in rows_in("globex", model)[:1]:
            assert root.get(url(model, "change", row.pk)).status_code == 200
            for view in ("change", "history", "delete"):
                theirs, absent = (olive.get(url(model, view, pk)) for pk in (row.pk, 10**9))
                assert theirs.status_code == absent.status_code != 200, (model, view)
        for row in rows_in("acme", model):
            assert not THEIRS.search(olive.read(url(model, "change", row.pk))), model

    theirs, ours = (Render.objects.get(digest__tenant__key=key) for key in ("globex", "acme"))
    assert olive.get(url(Digest, "mail", ours.digest_id, ours.pk)).status_code == 200
    assert olive.get(url(Digest, "mail", theirs.digest_id, theirs.pk)).status_code == 404
    assert olive.get(url(Digest, "mail", ours.digest_id, theirs.pk)).status_code == 404


def test_the_overview_and_a_trace_keep_to_the_operators_tenants(ledger, olive, root):
    def figures(console):
        context = console.get("/admin/").context_data
        totals = [context[name]["total"] for name in ("failed", "quarantined", "incomplete")]
        return [*totals, context["charts"][1].total]

    assert (figures(olive), figures(root)) == ([2, 1, 1, 2], [4, 2, 2, 4])
    assert "Failed in globex" in root.read("/admin/why/", person="ada@globex.example")
    assert not THEIRS.search(olive.read("/admin/why/", person="ada"))
    assert "Nothing in your tenants" in olive.read("/admin/why/", person="ada@globex.example")


def test_an_action_leaves_another_tenants_rows_alone(ledger, olive):
    def theirs():
        return [list(rows_in("globex", model).order_by("pk").values()) for model in (Digest, Entry)]

    before = theirs()
    for path, action, model in (
        (ENTRIES, "release", Entry),
        (DIGESTS, "carry_over", Digest),
        (DIGESTS, "close_now", Digest),
    ):
        asked = olive.choose(path, action, rows_in("globex", model))
        assert asked.context_data["eligible"] == 0
        olive.confirm(asked)
        olive.confirm(olive.choose(path, action, rows_in("globex", model), across=True))

    assert theirs() == before
    assert not rows_in("acme", Digest).filter(state="buffering").exists()


def test_autocomplete_and_forms_offer_only_the_operators_tenants(ledger, olive, root):
    def offered(console):
        query = {"app_label": "publications", "model_name": "enrollment", "field_name": "tenant"}
        return [found["text"] for found in console.get("/admin/autocomplete/", query).json()["results"]]

    assert (offered(olive), offered(root)) == (["acme"], ["acme", "globex"])
    publishers = {"app_label": "publications", "model_name": "enrollment", "field_name": "publisher"}
    assert olive.get("/admin/autocomplete/", publishers).status_code == 403
    assert not THEIRS.search(olive.read(url(Enrollment, "add")))

    globex = Tenant.objects.get(key="globex").pk
    assert "tenant" in olive.refusals(url(Person, "add"), tenant=globex, external_id="mole")
    own = url(Enrollment, "change", rows_in("acme", Enrollment).get().pk)
    assert "tenant" in olive.refusals(own, tenant=globex)
    assert "publisher" in olive.refusals(own, publisher=Publisher.objects.get(name="rival").pk)
    assert "new to your tenants" in olive.refusals(own, source="/payroll")["source"][0]
    olive.save(own, capabilities=["publish"])


def test_what_belongs_to_the_installation_is_closed_to_a_confined_operator(ledger, olive):
    everywhere = operator("eve", all_tenants=True)
    assert {Publisher, Issuer, User} <= PAGES.keys() - OF_TENANTS.keys()
    for model in PAGES.keys() - OF_TENANTS.keys():
        assert olive.get(url(model, "changelist")).status_code == 403, model
        assert olive.post(url(model, "add")).status_code == 403, model
        assert everywhere.get(url(model, "changelist")).status_code == (403 if model is User else 200), model
    assert olive.get(url(Tenant, "add")).status_code == 403
    for console in (olive, everywhere):
        eve = User.objects.get(username="eve").pk
        assert console.post(url(User, "change", eve), {"is_superuser": "on"}).status_code in (302, 403)
        assert console.get(reverse("admin:auth_user_password_change", args=[eve])).status_code == 403
    assert not User.objects.filter(is_superuser=True).exists()


def test_a_read_only_operator_reads_everything_and_changes_nothing(ledger):
    reader = operator("reader", all_tenants=True, role="viewer")
    for model in PAGES.keys() - {User}:
        assert 'name="action"' not in reader.read(url(model, "changelist")), model
        assert reader.post(url(model, "add")).status_code == 403, model
        for row in model.objects.all()[:1]:
            assert not re.search('name="(_save|action)"', reader.read(url(model, "change", row.pk))), model
            for view in ("change", "delete"):
                assert reader.post(url(model, view, row.pk), {"post": "yes"}).status_code == 403, (model, view)

    chosen = {"_selected_action": list(Digest.objects.values_list("pk", flat=True)), "asked_at": "2100-01-01"}
    for action in ("carry_over", "close_now"):
        reader.post(DIGESTS, {"action": action, **chosen})
    assert Digest.objects.filter(state="buffering").count() == 2
    assert not Digest.objects.filter(carried_over_at__isnull=False).exists()


def test_staff_with_no_reach_and_strangers_see_nothing(ledger):
    staff, stranger = operator("staff"), Console()
    assert "You have no tenants yet" in staff.read("/admin/")
    for path in ["/admin/why/", *(url(model, "changelist") for model in PAGES)]:
        assert staff.get(path).status_code == 403, path
        assert stranger.get(path)["Location"].startswith("/admin/login/"), path


def test_not_even_a_superuser_edits_the_ledger_or_sees_a_secret(ledger, root):
    Tenant.objects.update(directory={"pull": {"url": "http://127.0.0.1:9/", "token": "token-of-the-pull"}})
    secrets = [HOOK_SECRET, CLIENT_SECRET, "token-of-the-pull", User.objects.get().password.split("$")[1][:6]]
    secrets += [key.hex for key in Person.objects.values_list("unsubscribe_key", flat=True)]
    reader = operator("reader", all_tenants=True, role="viewer")
    pages = [root.read(url(Digest, "mail", render.digest_id, render.pk)) for render in Render.objects.all()]
    for model in PAGES:
        pages.append(root.read(url(model, "changelist")))
        for row in model.objects.order_by("pk")[:2]:
            pages += [console.get(url(model, "change", row.pk)).text for console in (root, reader)]
            if model._meta.app_label in ("digests", "inbox") or model.__name__ in (
                "Publication",
                "Receipt",
                "Delivery",
            ):
                for view in ("change", "delete"):
                    assert root.post(url(model, view, row.pk), {"post": "yes"}).status_code == 403, (model, view)
    Tenant.objects.update(directory={})
    assert [secret for secret in secrets if any(secret in page for page in pages)] == []


@pytest.mark.parametrize(
    ("model", "lookup"),
    [(Issuer, "oidc__icontains"), (Tenant, "directory__icontains"), (Person, "unsubscribe_key__startswith")],
)
def test_a_hidden_column_cannot_be_guessed_through_the_query_string(root, model, lookup):
    assert root.get(url(model, "changelist"), {lookup: "a"}).status_code == 400


@pytest.mark.long
def test_no_query_string_gives_a_server_error(ledger, root):
    for model, page in PAGES.items():
        for value in ("\x00", "9" * 40, "'; --"):
            for name in ("q", "p", "o", "in", *page.link_lookups):
                assert root.get(url(model, "changelist"), {name: value}).status_code < 500
            assert root.get(url(model, "change", value)).status_code < 500
    assert root.post(DIGESTS, {"action": "close_now", "index": 0, "_selected_action": "x"}).status_code == 400
    for query in ({"cursor": "x"}, {"since": "0001-01-01"}, {"id": "a\nb"}, {"only": "9" * 40}, {"person": "x" * 300}):
        assert root.get("/admin/why/", {"person": "ada"} | query).status_code == 200
