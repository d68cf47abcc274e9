"""A set-up file with a secret in every marked member, and a real dump to look for them in."""

import base64
import hashlib
import subprocess

from cryptography.hazmat.primitives import serialization

from messages_project.launcher.postgres import OWNER
from tests.support.environment import postgres
from tests.support.services import _service_account_key


def planted(name):
    """Different for each name. It is base64, and fits in a URL."""
    return f"Planted{hashlib.sha256(name.encode()).hexdigest()[:33]}"


def _with_password(path):
    return f"http://me:{planted(path)}@127.0.0.1:9/{path}"


def _pulling(name):
    return {"directory": {"pull": {"url": "http://127.0.0.1:9/scim", "token": planted(name)}}}


def setup_with_secrets():
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    account = {"project_id": "p", "client_email": "a@p.example", "token_uri": "http://127.0.0.1:9/token"}
    oauth = {"token_url": _with_password("token"), "client_id": "c"}
    oauth |= {name: planted(name) for name in ("client_secret", "refresh_token")}
    providers = {
        "smtp": {"url": f"smtp://me:{planted('smtp')}@127.0.0.1:9"},
        "smtp.oauth": {"url": f"smtp://{planted('mailbox')}@127.0.0.1:9", "oauth": oauth},
        "anymail": {"service": "postmark", "settings": {"server_token": planted("anymail"), "odd": [planted("odd")]}},
        "webpush": {
            "contact": "mailto:ops@acme.example",
            "private_key": base64.urlsafe_b64encode(b"\x01" * 32).decode().rstrip("="),
        },
        "webpush.generated": {"contact": "mailto:ops@acme.example"},
        "fcm": {"credentials": account | {"private_key": _service_account_key().private_bytes(*form).decode()}},
        "twilio": {"account": "AC1", "token": planted("twilio"), "from": "Acme", "api_url": "http://127.0.0.1:9/plain"},
        "slack": {"token": planted("slack"), "api_url": _with_password("api")},
        "apprise": {"channel": "chat", "url": f"json://me:{planted('apprise')}@127.0.0.1:9/{{address}}"},
        "webhook": {"channel": "chat", "url": f"http://127.0.0.1:9/{planted('path')}", "secret": planted("webhook")},
        "file": {"channel": "chat", "folder": "/nowhere"},
    }
    issuer = {"for": "people", "issuer": "https://id.example", "audience": "a", "jwks_url": _with_password("keys")}
    return {
        "providers": {
            name: given | {"kind": name.partition(".")[0], "feedback_secret": planted(f"feedback of {name}")}
            for name, given in providers.items()
        },
        "tenants": {"pulled": _pulling("tenant")},
        "issuers": {
            "id": issuer | {"tenants": ["pulled"], "oidc": {"client_id": "c", "client_secret": planted("issuer")}}
        },
        "subscribers": {
            "hook": {
                "url": f"http://127.0.0.1:9/{planted('url')}",
                **{name: planted(name) for name in ("secret", "previous_secret")},
            }
        },
        "publishers": {"signup": {}},
        "tenant_templates": {"plan": {"provisioners": ["signup"], "settings": _pulling("template")}},
    }


def dump(database="messages"):
    command = [postgres.find_programs() / "pg_dump", postgres.url(OWNER, database)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
