"""One good request for each operation that is new since release 0.1.0, or takes more.

A request that is made from a schema alone seldom names a real person, provider or row, and so ends at the first check.
These pass them all, and the tests then change one thing at a time.
"""

import base64
import hashlib
from typing import Any, NamedTuple

import pytest

from audiences.queries import tenant_named
from messages_project.setup.applying import apply_setup
from tests.digests.providers.test_mail_apis import TAKEN, postmark
from tests.support.addresses import register
from tests.support.clients import API, Caller, Publisher, event, identity, ok
from tests.support.providers import SECRET
from tests.support.webhook import WebhookServer
from tests.support.world import GRANTS

UNCHANGED_SINCE_THE_RELEASE = {
    *("broadcast", "getBroadcastReceipt", "retractBroadcast", "getOutcomes", "getReceipt", "retract"),
    *("listChanges", "getCounts", "listItems", "getItem", "patchItem", "markItems", "streamChanges", "getWidgetSetup"),
    *("getPreferences", "listCategories", "getSchedule", "getPersonPreferences", "patchPersonPreferences"),
    *("getTenant", "listDigests", "getDigest", "moveDigest", "carryOver", "trace", "signIn"),
    *("listPeople", "getPerson", "putPerson", "deactivatePerson", "listContracts", "getContract"),
}
ALL_GRANTS = [*GRANTS, "erase", "observe"]
SETTINGS = {
    "language": "de",
    "reply_to": "help@example.org",
    "brand": {"accent": "#0a7d4f", "footer": "Hooli", "logo_url": ""},
    "default": {"email": "instant"},
    "categories": {"note": {"label": "Notes", "labels": {"de": "Notizen"}, "after": {"email": "10m"}, "locked": False}},
    "digests": {"daily": {"at": "07:30", "skip_dates": ["2027-12-24"]}, "all": {"backoff": ["1m"]}},
}
PREFERENCES = {"language": "de", "paused_until": "2027-03-04T00:00:00Z", "categories": {"note": {"sms": "daily"}}}


class Sample(NamedTuple):
    caller: Caller | None  # None for a provider, which has a secret instead of a token.
    ids: dict[str, Any] = {}
    query: dict[str, Any] = {}
    body: Any = None

    def send(self, method, route, *, caller=None, secret=SECRET):
        path = route.removeprefix(API).format_map({"tenant": "acme"} | self.ids)
        basic = {"Authorization": f"Basic {base64.b64encode(f'any:{secret}'.encode()).decode()}"}
        caller = caller or self.caller
        return (caller or Caller(None)).request(
            method, path, self.body, headers=None if caller else basic, **self.query
        )


def _rich_event(**more):
    german = {"title": "Hallo", "body": "Text", "url": "https://acme.example/de"}
    audience = {"people": ["ada"], "groups": ["eng"], "watchers": True}
    content = {"actor": {"id": "grace", "name": "Grace"}, "language": "en", "translations": {"de": german}}
    return event(subject="task/1", deliver_at="2027-03-01T12:00:00Z", **audience, **content, **more)


@pytest.fixture
def providers(serve):
    """Every one is a server of the test's own."""
    browsers, texts = serve("webpush"), serve("webhook", "sms")
    with WebhookServer() as mail:
        mail.answer = lambda call: TAKEN["postmark"]
        given = {"kind": "anymail", "service": "postmark", "feedback_secret": SECRET}
        given["settings"] = {"server_token": "a-token", "api_url": mail.url}
        acme = {"providers": [*tenant_named("acme").providers, "mail"], "default": {"email": "instant"}}
        apply_setup({"providers": {"mail": given}, "tenants": {"acme": acme}})
        yield browsers, texts


@pytest.fixture
def samples(providers, backend, billing, ada, workers):
    """By operation, in an order in which each succeeds."""
    (browsers, texts), at = providers, "/tenants/acme"
    apply_setup(
        {
            "publishers": {
                "backend": {"grants": [{"tenant": "acme", "capabilities": ALL_GRANTS}], "audit_log": True},
                "status": {"broadcast": {"sources": ["/status"], "tenants": ["acme"]}},
            },
            "tenant_templates": {"plan": {"provisioners": ["backend"]}},
        }
    )
    device, number = register(backend, browsers), register(backend, texts)
    leaver, _ = backend.add_people(2)
    billing.send("Top secret", subject="task/1", people=["ada", "grace"])
    workers.drain()
    mails = {person: backend.digest(person=person, channel="email") for person in ("ada", "grace")}
    ok(backend.post(f"{at}/feedback", {"send_token": mails["grace"]["send_token"], "kind": "bounced"}))
    [suppression] = backend.all(f"{at}/suppressions")
    erasure = ok(backend.post(f"{at}/erasures", {"person": leaver}), 202)
    undo = ok(ada.post("/inbox/mark", {"as": "read", "undoable": True}))["undo"]
    status, notice = Publisher("status"), event(tenant=None, source="/status", everyone=True, tenants=["acme"])
    ok(status.post("/broadcasts", notice), 202)

    her, mute, page = {"person": "ada"}, {"subject": "task/2", "muted": True}, {"limit": 5, "cursor": ""}
    feedback = {"send_token": mails["ada"]["send_token"], "kind": "delivered", "address": "ada@example.org"}
    return {
        "listThreads": Sample(ada, query={"status": "read", "type": "note", "q": "top", "words": "top"} | page),
        "undoMark": Sample(ada, body={"undo": undo}),
        "patchThread": Sample(
            ada, query={"subject": "task/1", "latest": 1}, body={"read": True, "snoozed_until": None}
        ),
        "listDevices": Sample(ada),
        "registerDevice": Sample(ada, body={"provider": browsers.name, "address": browsers.address(1), "label": "PC"}),
        "removeDevice": Sample(ada, {"id": device["id"]}),
        "putMute": Sample(ada, body=mute),
        "listMutes": Sample(ada, query=page),
        "putPersonMute": Sample(backend, query=her, body=mute),
        "listPersonMutes": Sample(backend, query=her | page),
        "changeWatchers": Sample(backend, body={"subject": "task/1", "add": ["ada"], "remove": ["grace"]}),
        "listWatchers": Sample(backend, query={"subject": "task/1"} | page),
        "registerAddress": Sample(backend, body=her | {"provider": texts.name, "address": texts.address(1)}),
        "listAddresses": Sample(backend, query=her | page),
        "removeAddress": Sample(backend, {"id": number["id"]}),
        "postFeedback": Sample(backend, body=feedback | {"detail": "250 OK"}),
        "postProviderFeedback": Sample(
            None, {"name": "mail"}, body=postmark(Details="550 5.1.1", Metadata={"send_token": "a"})
        ),
        "listSuppressions": Sample(backend, query={"address": "grace@example.org"} | page),
        "liftSuppression": Sample(backend, {"id": suppression["id"]}),
        "retryDigests": Sample(backend, body={"ids": [mails["ada"]["id"]]}),
        "preview": Sample(backend, query=her, body=_rich_event(expires_at="2030-01-01T00:00:00Z")),
        "publish": Sample(billing, body=_rich_event()),
        "getBroadcastOutcomes": Sample(status, query=identity(notice)),
        "putFile": Sample(billing, {"sha256": hashlib.sha256(b"abc").hexdigest()}, body=b"abc"),
        "getPreferenceGrid": Sample(ada, query={"language": "de", "zones": "true"}),
        "changePreferenceGrid": Sample(
            ada,
            query={"language": "de"},
            body={"set": {"sms:note": "daily", "paused_until": "", "digest_at": "07:00"}, "only_if": {"timezone": ""}},
        ),
        "patchPreferences": Sample(ada, body=PREFERENCES),
        "writePeople": Sample(
            backend, body=[{"id": "p1", "guest": True, "language": "fr", "preferences": PREFERENCES}]
        ),
        "putTenant": Sample(backend, {"tenant": "hooli"}, body={"template": "plan", "settings": SETTINGS}),
        "listTenants": Sample(backend, query=page),
        "statistics": Sample(backend, query={"from": "2027-02-01", "to": "2027-03-01", "by": "day,channel"}),
        "getActivity": Sample(backend, query={"tenant": "acme", "type": "messages.sent", "cursors": "true"} | page),
        "getAuditLog": Sample(backend, query=page),
        "exportPerson": Sample(backend, query=her),
        "erasePerson": Sample(backend, body={"person": "p1"}),
        "getErasure": Sample(backend, {"id": erasure["id"]}),
        "signOut": Sample(backend, body=her),
    }
