"""Firebase Cloud Messaging, by its HTTP v1 API, with a service account's key."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import quote, urlencode

import jwt
from pydantic import AfterValidator, BaseModel, BeforeValidator

from digests.channels import Adapter, Outgoing, Result
from digests.composing.fitting import ShortMessage
from digests.providers.short import (
    FORM,
    PUSH_BYTES,
    HttpAdapter,
    ShortKind,
    as_json,
    json_in,
    matching,
    result_of,
    seconds_to_live,
    words_of,
)
from messages_project.core.outbound import CallFailed
from messages_project.core.queue.work import describe
from messages_project.core.validation import HttpUrl, Name

SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
# A token lasts an hour.
TOKEN_KEPT_SECONDS = 50 * 60
# FCM adds members of its own to what an iPhone gets.
PAYLOAD_BYTES = PUSH_BYTES - 400


def _parsed(given: Any) -> Any:
    try:
        return json.loads(given) if isinstance(given, str) else given
    except ValueError:
        raise ValueError("Give the JSON of the service account's key file, and not its path.") from None


def _signs(key: str) -> str:
    try:
        jwt.encode({}, key, "RS256")
    except (ValueError, TypeError, AttributeError, jwt.PyJWTError):
        raise ValueError("Give an RSA private key in PEM, as Google's key file has it.") from None
    return key


class _ServiceAccount(BaseModel):
    project_id: Name
    client_email: Name
    private_key: Annotated[str, AfterValidator(_signs)]
    token_uri: HttpUrl


@dataclass
class _Access:
    token: str = ""
    until: float = 0  # By `time.monotonic`.


class FcmKind(ShortKind):
    people_may_register: ClassVar[bool] = True

    channel: Literal["push"] = "push"
    credentials: Annotated[_ServiceAccount, BeforeValidator(_parsed)]
    api_url: HttpUrl = "https://fcm.googleapis.com"

    @cached_property
    def access(self) -> _Access:
        """It outlives the adapters, which are dropped whenever nothing is due."""
        return _Access()

    def make_adapter(self) -> Adapter:
        return FcmAdapter(self)

    def secrets(self) -> Iterable[str]:
        return [self.credentials.private_key]

    def read_address(self, given: Any) -> tuple[str, Any]:
        return matching(r"[\w:.-]{1,2048}", given, "Give the device's registration token, as Firebase gave it."), None


def _payload(message: ShortMessage, outgoing: Outgoing) -> dict[str, Any]:
    data = {"url": message.url, "tag": outgoing.digest.send_token, "total": str(message.total), "item": message.item}
    return {
        "notification": {"title": message.title, "body": message.body},
        "data": {name: value for name, value in data.items() if value},
    }


def _is_unregistered(document: dict[str, Any]) -> bool:
    """A 404 alone may be a wrong project, and INVALID_ARGUMENT may be our own payload."""
    match document:
        case {"error": {"details": list(details)}}:
            return any(isinstance(each, dict) and each.get("errorCode") == "UNREGISTERED" for each in details)
    return False


class FcmAdapter(HttpAdapter[FcmKind]):
    def fits(self, message: ShortMessage, outgoing: Outgoing) -> bool:
        return len(as_json(_payload(message, outgoing))) <= PAYLOAD_BYTES

    def deliver(self, message: ShortMessage, outgoing: Outgoing) -> Result:
        access = self.kind.access
        if time.monotonic() >= access.until and (refusal := self._sign_in(outgoing)):
            return Result.unreachable(refusal, "The provider gave no access token.")
        token, tag, lifetime = access.token, outgoing.digest.send_token, seconds_to_live(message, outgoing)
        options = {
            "token": outgoing.destination.address,
            "android": {
                "ttl": f"{lifetime}s",
                "priority": "HIGH" if message.urgent else "NORMAL",
                "notification": {"tag": tag},
            },
            "apns": {
                "headers": {
                    "apns-collapse-id": tag,
                    "apns-priority": "10" if message.urgent else "5",
                    "apns-expiration": str(int(outgoing.attempt.started_at.timestamp()) + lifetime),
                }
            },
        }
        project = quote(self.kind.credentials.project_id, safe="")
        url = f"{self.kind.api_url.rstrip('/')}/v1/projects/{project}/messages:send"
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json; charset=utf-8"}
        answer = self.post(outgoing, url, headers, as_json({"message": options | _payload(message, outgoing)}))
        if answer.status == 401:
            access.until = 0  # The next attempt asks for another.
        document = json_in(answer)
        result = result_of(answer, gone=_is_unregistered(document), provider_id=document.get("name"))
        return replace(result, detail=result.detail.replace(token, "[secret]"))

    def _sign_in(self, outgoing: Outgoing) -> str | None:
        """By RFC 7523. Returns why no token came. Whatever happens here, the message has not left."""
        account, now = self.kind.credentials, int(time.time())
        claims = {"iss": account.client_email, "scope": SCOPE, "aud": account.token_uri, "iat": now, "exp": now + 3600}
        grant = {
            "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
            "assertion": jwt.encode(claims, account.private_key, "RS256"),
        }
        try:
            answer = self.post(outgoing, account.token_uri, FORM, urlencode(grant).encode())
        except CallFailed as error:
            return describe(error)
        if not (token := json_in(answer).get("access_token")):
            return words_of(answer).replace(grant["assertion"], "[secret]")
        self.kind.access.token, self.kind.access.until = str(token), time.monotonic() + TOKEN_KEPT_SECONDS
        return None
