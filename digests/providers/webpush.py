"""Web Push: encrypted for one browser (RFC 8291), and signed with the provider's key (RFC 8292)."""

import hashlib
import re
import threading
import time
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import http_ece
import jwt
from cachetools import TTLCache
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_private_key
from jwt.utils import base64url_decode, base64url_encode
from pydantic import AfterValidator, Field

from audiences.languages.tags import direction, language_tag
from digests.channels import Adapter, Outgoing, Result
from digests.composing.fitting import ShortMessage
from digests.limits.circuits import FailureKind
from digests.providers.short import HttpAdapter, ShortKind, as_json, matching, result_of, seconds_to_live, words_of
from inbox.links import read_url
from messages_project.core.outbound import Answer
from messages_project.core.problems import Invalid
from messages_project.core.validation import Shape, validate
from messages_project.core.validation.secrets import SECRET

PUSH_SERVICES = [
    "fcm.googleapis.com",
    "jmt17.google.com",  # Chrome's other channels, such as Beta.
    "updates.push.services.mozilla.com",
    "*.push.apple.com",
    "*.notify.windows.com",
]
# Firefox for Android takes little more than 2,800 bytes, of which encryption needs 103.
PAYLOAD_BYTES = 2800 - 103
SIGNATURE_SECONDS = 12 * 3600
# By key, contact and origin. Apple wants at most one new signature an hour.
_signatures: TTLCache[tuple[str, str, str], str] = TTLCache(1024, ttl=3600)
_signing = threading.Lock()
_ANOTHER_KEY = re.compile(r"mismatch|not (match|correspond)", re.IGNORECASE)
_OUR_SIGNATURE = re.compile(r"jwt|vapid|signature|authorization header|bearer token", re.IGNORECASE)
_CURVE = ec.SECP256R1()
# Narrower than a URL may be, so that no two parsers can find different hosts in it.
_ENDPOINT = re.compile(r"https://(?P<host>[A-Za-z0-9.-]{1,253})(:(?P<port>[1-9][0-9]{0,4}))?/[!-~]*")


def _read_private_key(text: str) -> ec.EllipticCurvePrivateKey:
    try:
        if text.lstrip().startswith("-----"):
            key = load_pem_private_key(text.encode(), None)
            if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name == _CURVE.name:
                return key
        elif len(raw := base64url_decode(text)) == 32:
            return ec.derive_private_key(int.from_bytes(raw), _CURVE)
    except (ValueError, TypeError):
        pass
    raise ValueError("Give a P-256 private key, as 32 bytes in base64url or as PEM. Or leave it out, and one is made.")


def _private_key(text: str) -> str:
    _read_private_key(text)
    return text


def _browser_key(text: str) -> str:
    cure = "Give the browser's P-256 public key, as 65 bytes in base64url."
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, base64url_decode(matching(r"[\w+/-]{87}=?", text, cure)))
    except ValueError:
        raise ValueError(cure) from None
    return text


def _auth_secret(text: str) -> str:
    return matching(r"[\w+/-]{22}(==)?", text, "Give the browser's secret, as 16 bytes in base64url.")


def _contact(text: str) -> str:
    return matching(
        r"mailto:\S+@\S+|https://\S+", text, "Give a mailto: or https: address at which you can be reached."
    )


def _host_pattern(text: str) -> str:
    cure = "Give a host, such as push.example, *.push.example or push.example:8443."
    return matching(r"(\*\.)?[a-z0-9][a-z0-9.-]*(:\d{1,5})?", text.lower(), cure)


class _Keys(Shape):
    p256dh: Annotated[str, AfterValidator(_browser_key)]
    auth: Annotated[str, AfterValidator(_auth_secret)]


class _Subscription(Shape):
    endpoint: Annotated[str, Field(max_length=2048)]
    keys: _Keys
    expiration_time: Annotated[int | float | None, Field(alias="expirationTime")] = None
    # The SHA-256 of the secret with which the browser may replace this subscription.
    renewal: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")] | None = None


class WebPushKind(ShortKind):
    people_may_register: ClassVar[bool] = True
    address_can_be_typed: ClassVar[bool] = False

    channel: Literal["push"] = "push"
    contact: Annotated[str, AfterValidator(_contact)]
    private_key: Annotated[str, AfterValidator(_private_key), SECRET] = ""
    allowed_hosts: Annotated[list[Annotated[str, AfterValidator(_host_pattern)]], Field(min_length=1)] = PUSH_SERVICES

    def make_adapter(self) -> Adapter:
        return WebPushAdapter(self)

    def completed(self, stored: Mapping[str, Any]) -> Self:
        """Browsers subscribe to one key, so a new one would lose them all."""
        if re.search(r"[@/.]localhost\.?([:/?]|$)", self.contact, re.IGNORECASE):
            raise Invalid.at("contact", detail="Apple refuses a contact at localhost. Give one at your own domain.")
        made = base64url_encode(ec.generate_private_key(_CURVE).private_numbers().private_value.to_bytes(32)).decode()
        return self.model_copy(update={"private_key": self.private_key or stored.get("private_key") or made})

    @cached_property
    def signing_key(self) -> ec.EllipticCurvePrivateKey:
        return _read_private_key(self.private_key)

    @property
    def public_key(self) -> str | None:
        if not self.private_key:  # It was forgotten with a lost key, and the next `apply` makes one.
            return None
        point = self.signing_key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return base64url_encode(point).decode()

    def authorization(self, origin: str) -> str:
        key = self.private_key, self.contact, origin
        with _signing:
            if not (header := _signatures.get(key)):
                claims = {"aud": origin, "sub": self.contact, "exp": int(time.time()) + SIGNATURE_SECONDS}
                header = f"vapid t={jwt.encode(claims, self.signing_key, 'ES256')}, k={self.public_key}"
                _signatures[key] = header
        return header

    def allowed_origin(self, endpoint: str) -> str | None:
        if not (found := _ENDPOINT.fullmatch(endpoint)):
            return None
        host, port = found["host"].lower(), found["port"] or "443"
        patterns = (each if ":" in each else f"{each}:443" for each in self.allowed_hosts)
        is_allowed = any(fnmatchcase(f"{host}:{port}", pattern) for pattern in patterns)
        return f"https://{host}:{port}".removesuffix(":443") if is_allowed else None

    def read_address(self, given: Any) -> tuple[str, Any]:
        subscription = validate(_Subscription, given)
        if not self.allowed_origin(subscription.endpoint):
            detail = "Give an https address with no user name, on a host and port in the provider's `allowed_hosts`."
            raise Invalid.at("endpoint", detail=detail)
        return subscription.endpoint, subscription.named()


def _payload(message: ShortMessage, outgoing: Outgoing) -> bytes:
    digest = outgoing.digest
    said = message.model_dump(include={"title", "body", "url", "total", "urgent", "item", "language"})
    # The language of an event that named none is only a guess, so other text is left to the browser.
    said["direction"] = "rtl" if direction(language_tag(message.language)) == "rtl" else "auto"
    said["read_url"] = message.item and read_url(message.item)
    return as_json(said | {"tag": digest.send_token, "tenant": digest.tenant.key, "person": digest.person.external_id})


def _result(answer: Answer) -> Result:
    """Only the words tell a subscription to another key from a fault in our signature. Edge's are in a header."""
    words = f"{words_of(answer)} {answer.headers.get('X-WNS-Error-Description', '')}".rstrip()
    if answer.status in (400, 401, 403) and (_ANOTHER_KEY.search(words) or words in ("401", "403")):
        return Result.gone(words, "The browser subscribed with another key.")
    if answer.status not in (401, 403):
        return result_of(answer, gone=answer.status in (404, 410), limit=FailureKind.ADDRESS_BUSY)
    if _OUR_SIGNATURE.search(words):
        return Result.unreachable(words, "The push service refused our signature. Check `contact`, and the clock.")
    return Result.failed(words, f"The push service answered {answer.status}.")


class WebPushAdapter(HttpAdapter[WebPushKind]):
    def fits(self, message: ShortMessage, outgoing: Outgoing) -> bool:
        return len(_payload(message, outgoing)) <= PAYLOAD_BYTES

    def deliver(self, message: ShortMessage, outgoing: Outgoing) -> Result:
        kind, endpoint, keys = self.kind, outgoing.destination.address, outgoing.destination.details["keys"]
        if not (origin := kind.allowed_origin(endpoint)):
            cause = "The browser's push service is no longer among the provider's `allowed_hosts`."
            return Result.failed(cause, cause)
        body = http_ece.encrypt(
            _payload(message, outgoing),
            private_key=ec.generate_private_key(_CURVE),
            dh=base64url_decode(keys["p256dh"]),
            auth_secret=base64url_decode(keys["auth"]),
        )
        headers = {
            "Authorization": kind.authorization(origin),
            "Content-Type": "application/octet-stream",
            "Content-Encoding": "aes128gcm",
            "TTL": str(max(1, seconds_to_live(message, outgoing))),  # Edge refuses 0.
            "Urgency": "high" if message.urgent else "normal",
            # A retry replaces a copy that still waits at the push service.
            "Topic": hashlib.sha256(str(outgoing.digest.send_token).encode()).hexdigest()[:32],
        }
        return _result(self.post(outgoing, endpoint, headers, body))
