import base64
import json
from collections import Counter

from digests.models import Attempt, Digest
from messages_project.setup.applying import apply_setup
from tests.support.clients import Caller, ok

SECRET = "a-feedback-secret"


def provide(name="relay", tenant="acme", **settings):
    apply_setup({"providers": {name: settings}, "tenants": {tenant: {"providers": [name]}}})


def answering(status, body, **headers):
    """An answer for a `WebhookServer`. In a header's name, an underscore stands for a hyphen."""

    def answer(handler):
        encoded = json.dumps(body).encode()
        handler.send_response_only(status)
        for name, value in ({"Content_Length": len(encoded), "Connection": "close"} | headers).items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(encoded)

    return answer


def run_for(seconds, workers, clock, *, step=1.0):
    for _ in range(round(seconds / step)):
        clock.advance(seconds=step)
        workers.drain()


def states():
    return Counter(Digest.objects.values_list("state", flat=True))


def attempts():
    return list(Attempt.objects.order_by("pk").values_list("outcome", flat=True))


def suppressed(backend):
    return [item["address"] for item in backend.all(f"{backend.tenant}/suppressions")]


def explanation(backend, event, person="ada", channel="email"):
    [item] = ok(backend.get(f"{backend.tenant}/trace", person=person, id=event["id"]))["items"]
    return item["channels"][channel]["explanation"]


def post_feedback(name, body, *, secret=SECRET, headers=None, **options):
    basic = {"Authorization": f"Basic {base64.b64encode(f'anyone:{secret}'.encode()).decode()}"}
    return Caller(None).post(f"/providers/{name}/feedback", body, headers=basic | (headers or {}), **options)
