"""What holds for the form of every shape, and so for any kind or key that is added."""

import json
from typing import Annotated, Literal

import pytest
from django.forms.models import model_to_dict

from audiences.configuration import KEYS_OF_ISSUERS, IssuerSetup
from audiences.models import Issuer, Provider, Tenant
from audiences.queries import tenant_named
from audiences.routing.modes import Category
from digests.providers.kinds import KINDS, read_kind
from digests.providers.short import ShortKind
from messages_project.console.settings.members import members_of
from messages_project.core.audit_log.models import AuditRecord
from messages_project.core.validation import Duration, HttpUrl, Shape
from messages_project.core.validation.secrets import SECRET
from messages_project.setup.applying import TenantSetup, apply_setup
from publications.configuration import SubscriberSetup
from publications.models import Subscriber
from tests.support.console import category_page, operator, page_of, without_csrf, words
from tests.support.services import Fcm

# Every secret holds this. No test here sends anything.
MARK = "Hush"
SIGNING = f"whsec_{MARK * 8}"
OIDC = {"client_id": "console", "client_secret": f"{MARK}-oidc"}
PROVIDERS = {
    "smtp": {"url": f"smtp+tls://m%40e:{MARK}%2F1@Mail.example:2525/", "feedback_secret": f"{MARK}-f", "rate": "5/s"},
    "anymail": {"service": "mailgun", "settings": {"api_key": f"{MARK}-k", "send_defaults": {"tags": [MARK]}}},
    "webpush": {"contact": "mailto:ops@example.org", "private_key": MARK + "A" * 39},
    "fcm": {},
    "twilio": {"account": "AC1", "token": f"{MARK}-t", "from": "+447700900123", "segments": 3},
    "slack": {"token": f"xoxb-{MARK}", "api_url": f"https://me:{MARK}@proxy.example/api"},
    "apprise": {"channel": "push", "url": f"ntfys://ntfy.example/{{address}}?mode=private&token={MARK}"},
    "webhook": {"channel": "sms", "url": f"https://hooks.example/{MARK}", "secret": SIGNING},
    "file": {"channel": "chat", "folder": "/nowhere"},
}
ISSUERS = {
    "publishers": {"audience": "api", "jwks_url": "https://id.example/keys", "algorithms": ["ES256", "RS256"]},
    "people": {"audience": "app", "jwks_url": "https://id.example/keys", "tenants": ["acme"], "oidc": OIDC},
    "operators": {"oidc": OIDC, "roles_claim": "groups", "roles": {"a, b": {"role": "viewer", "tenants": ["acme"]}}},
}
ACME = {
    "brand": {"footer": "Two\nlines "},
    "categories": {"a/b?": {"email": "instant", "sensitive": True, "labels": {"de": "Ä"}, "after": {"email": "5m"}}},
    "digests": {"all": {"dedup_keys": [], "skip_read": False}, "daily": {"weekdays": ["friday", "monday"]}},
    "directory": {"approved_groups": [], "pull": {"url": "https://scim.example", "token": f"{MARK}-scim"}},
    "providers": ["webhook", "slack", "default"],
}


@pytest.fixture
def pages(world):
    account = {"project_id": "p", "client_email": "e", "token_uri": f"https://tokens.example/{MARK}"}
    with Fcm() as fcm:
        given = PROVIDERS | {"fcm": {"credentials": account | {"private_key": fcm.key}}}
    hook = {"url": f"https://hooks.example/{MARK}", "secret": SIGNING, "previous_secret": MARK * 9}
    oauth = {"token_url": "https://id.example/token", **OIDC, "refresh_token": f"{MARK}-r"}
    apply_setup(
        {
            "providers": {kind: {"kind": kind} | given[kind] for kind in KINDS}
            | {"oauth": {"kind": "smtp", "url": "smtp://me@[::1]", "oauth": oauth}}
            | {"brevo": {"kind": "anymail", "service": "brevo", "settings": {"api_key": f"{MARK}-b"}}}
            | {"postmark": {"kind": "smtp", "url": f"smtp+tls://{MARK}-p:{MARK}-p@mail.example"}},
            "issuers": {
                kind: {"for": kind, "issuer": "https://id.example"} | ISSUERS[kind] for kind in KEYS_OF_ISSUERS
            },
            "subscribers": {"hook": hook | {"activity": {"tenants": "all"}}, "queue": {"queue": "theirs"}},
            "tenants": {"acme": ACME},
        }
    )
    rows = [row for model in (Provider, Issuer, Subscriber, Tenant) for row in model.objects.all()]
    return {page_of(row): row for row in rows} | {category_page(tenant_named("acme"), "a/b?"): None}


def everything():
    return [
        model_to_dict(row) for model in (Provider, Issuer, Subscriber, Tenant) for row in model.objects.order_by("pk")
    ]


def test_every_member_of_every_shape_has_a_field(root, pages):
    offered = {IssuerSetup: {"for"}, SubscriberSetup: set(), TenantSetup: {"categories"}, Category: set()}
    shapes = {Issuer: IssuerSetup, Subscriber: SubscriberSetup, Tenant: TenantSetup, type(None): Category}
    for page, row in pages.items():
        shape = shapes.get(type(row)) or type(read_kind(row.settings))
        offered.setdefault(shape, {"kind"}).update(root.get(page).context_data["form"].fields)

    missing = {
        f"{shape.__name__}.{member.name}"
        for shape, names in offered.items()
        for member in members_of(shape)
        if member.name not in names and "const" not in member.schema
    }
    in_parts = {"SmtpKind.url", "AnymailKind.service", "AnymailKind.settings"}
    of_other_channels = {
        f"{kind}Kind.{key}"
        for kind in ("WebPush", "Fcm", "Slack", "Apprise", "File")
        for key in ("segments", "fallback", "feedback_secret")
    }
    assert missing == in_parts | of_other_channels
    for shape in offered:
        assert {each.path[0] for each in members_of(shape)} >= {f.alias or key for key, f in shape.model_fields.items()}


def test_saving_an_untouched_form_changes_nothing_and_an_edit_changes_only_itself(root, pages):
    before = everything()
    for page in pages:
        assert "Nothing was changed" in root.confirm(root.get(page)), page
    assert everything() == before

    edits = {Provider: "connections", Tenant: "name", type(None): "label"}
    for value in ("7", ""):
        for page, row in pages.items():
            if type(row) in edits:
                root.save(page, **{edits[type(row)]: value or getattr(row, edits[type(row)], "")})
        assert (everything() == before) == (not value)


def test_no_page_holds_a_secret(root, pages, caplog):
    viewer = operator("vic", role="viewer", all_tenants=True)
    for page in pages:
        shown = root.get(page)
        refused = root.submit(shown, rate="fast", timezone="Mars", issuer="", queue="amq.x", mail_from="nobody")
        seen = viewer.get(page)
        assert "Nothing was saved" in refused.text
        assert seen.status_code == 200 and "_save" not in seen.text and "m@e" not in seen.text
        texts = [without_csrf(each.text) for each in (shown, refused, seen)]
        assert not [text for text in texts if MARK in text or "PRIVATE KEY" in text], page
    assert MARK not in caplog.text


def test_the_audit_log_has_each_change_and_removal_but_no_secret(root, pages):
    page = page_of(Provider.objects.get(name="twilio"))
    root.save(page, token=f"{MARK}-new", account="AC2")
    root.confirm(root.get(page.replace("change", "delete")))

    changed, removed = AuditRecord.objects.filter(actor="operator root", kind="provider").order_by("pk")
    assert (changed.action, removed.action) == ("provider.changed", "provider.removed")
    assert changed.changes["settings.account"] == {"before": "AC1", "after": "AC2"}
    assert "settings.token" in changed.changes and MARK not in json.dumps([changed.changes, removed.changes])


@pytest.mark.parametrize(
    ("name", "edit", "secrets"),
    [
        ("smtp", {"host": "other.example"}, {"password"}),
        ("smtp", {"port": "26"}, {"password"}),
        ("smtp", {"security": "smtp"}, {"password"}),
        ("oauth", {"oauth.token_url": "https://other.example"}, {"oauth.client_secret", "oauth.refresh_token"}),
        ("oauth", {"host": "other.example"}, {"oauth.client_secret", "oauth.refresh_token"}),
        ("postmark", {"password": "new"}, {"user"}),
        ("brevo", {"settings.api_url": "https://other.example"}, {"settings.api_key"}),
        ("anymail", {"settings.api_url": "https://other.example", "settings.api_key": "new"}, {"__all__"}),
        ("fcm", {"api_url": "https://other.example"}, {"credentials"}),
        ("twilio", {"api_url": "https://other.example"}, {"token"}),
        ("slack", {"api_url-clear": "on"}, {"token"}),
        ("webhook", {"url": f"https://hooks.example/{MARK}"}, {"secret"}),
        ("hook", {"url": "https://other.example"}, {"secret", "previous_secret"}),
        ("operators", {"issuer": "https://other.example"}, {"oidc.client_secret"}),
        ("acme", {"directory.pull.url": "https://other.example"}, {"directory.pull.token"}),
    ],
)
def test_a_secret_goes_to_no_new_place_unless_it_is_typed_again(root, pages, name, edit, secrets):
    [page] = (page for page, row in pages.items() if str(row) == name)
    before = everything()
    assert set(root.refusals(page, **edit)) == secrets
    assert everything() == before
    if secrets.isdisjoint({"__all__", "credentials"}):
        root.save(page, **edit, **dict.fromkeys(secrets, "Anew" * 8))
        assert "Anew" in json.dumps(everything())


class _Window(Shape):
    opens: Duration
    days: list[Literal["sat", "sun"]] = []


class PigeonKind(ShortKind):
    channel: Literal["chat"] = "chat"
    loft_url: HttpUrl
    whistle: Annotated[str, SECRET]
    is_homing: bool = True
    window: _Window | None = None
    rings: dict[str, int] = {}


def test_a_new_kind_has_a_form_with_no_code(root, monkeypatch):
    monkeypatch.setitem(KINDS, "pigeon", f"{__name__}.PigeonKind")
    add = "/admin/audiences/provider/add/?kind=pigeon"
    assert "Pigeon" in root.read("/admin/audiences/provider/add/") and "Loft url required" in words(root.read(add))

    fields = {"window.opens": "2h", "window.days": ["sun"], "rings._key": "left", "rings._value": "4"}
    root.save(add, name="coo", loft_url="https://loft.example", whistle=MARK, is_homing=None, **fields)

    given = {"kind": "pigeon", "loft_url": "https://loft.example", "whistle": MARK, "is_homing": False}
    coo = Provider.objects.get()
    assert coo.settings == given | {"window": {"opens": "2h", "days": ["sun"]}, "rings": {"left": 4}}
    assert MARK not in without_csrf(root.read(page_of(coo)))
    assert set(root.refusals(page_of(coo), loft_url="https://other.example")) == {"whistle"}
    root.save(page_of(coo), **{"window.opens": "", "rings._key": "", "rings._value": ""})
    assert Provider.objects.get().settings == given
