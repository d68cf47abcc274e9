"""Firebase Cloud Messaging, by its HTTP v1 API, with a service account's key."""

import json
import re
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import quote

import jwt
from pydantic import AfterValidator, BaseModel, BeforeValidator

from digests.channels import Adapter, Outgoing, Result
from digests.composing.fitting import ShortMessage
from digests.providers.oauth import NoToken, access_token, discard_token
from digests.providers.short import (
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
from messages_project.core.validation import HttpUrl, Name
from messages_project.core.validation.secrets import SECRET

SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
# FCM adds members of its own to what an iPhone gets.
PAYLOAD_BYTES = PUSH_BYTES - 400
# A 404 alone may be a wrong project, and INVALID_ARGUMENT alone may be our own payload.
_ABOUT_THE_ADDRESS = re.compile(
    r'"(UNREGISTERED|SENDER_ID_MISMATCH|message\.token)"|not a valid FCM registration token'
)
NO_APPLE_OR_WEB_KEY = "Firebase has no valid APNs or Web Push key for the app. Add it in the project's settings."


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


class _ServiceAccount(BaseModel, frozen=True):
    project_id: Name
    client_email: Name
    private_key: Annotated[str, AfterValidator(_signs)]
    token_uri: HttpUrl

    def token_request(self) -> tuple[str, dict[str, str]]:
        """By RFC 7523."""
        now = int(time.time())
        claims = {"iss": self.client_email, "scope": SCOPE, "aud": self.token_uri, "iat": now, "exp": now + 3600}
        assertion = jwt.encode(claims, self.private_key, "RS256")
        return self.token_uri, {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}


class FcmKind(ShortKind):
    people_may_register: ClassVar[bool] = True

    channel: Literal["push"] = "push"
    credentials: Annotated[_ServiceAccount, BeforeValidator(_parsed), SECRET]
    api_url: HttpUrl = "https://fcm.googleapis.com"

    def make_adapter(self) -> Adapter:
        return FcmAdapter(self)

    def secrets(self) -> Iterable[str]:
        return *super().secrets(), self.credentials.private_key

    def read_address(self, given: Any) -> tuple[str, Any]:
        return matching(r"[\w:.-]{1,2048}", given, "Give the device's registration token, as Firebase gave it."), None


def _payload(message: ShortMessage, outgoing: Outgoing) -> dict[str, Any]:
    data = {"url": message.url, "tag": outgoing.digest.send_token, "total": str(message.total), "item": message.item}
    return {
        "notification": {"title": message.title, "body": message.body},
        "data": {name: value for name, value in data.items() if value},
    }


class FcmAdapter(HttpAdapter[FcmKind]):
    def fits(self, message: ShortMessage, outgoing: Outgoing) -> bool:
        return len(as_json(_payload(message, outgoing))) <= PAYLOAD_BYTES

    def deliver(self, message: ShortMessage, outgoing: Outgoing) -> Result:
        try:
            token = access_token(self.kind.credentials, outgoing.timeout)
        except NoToken as error:
            return Result.unreachable(str(error), "The provider gave no access token.").before_dispatch()
        tag, lifetime = outgoing.digest.send_token, seconds_to_live(message, outgoing)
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
        words = words_of(answer).replace(token, "[secret]")
        if '"THIRD_PARTY_AUTH_ERROR"' in words:  # A 401, though our token is good and Android is reached.
            return Result.failed(words, NO_APPLE_OR_WEB_KEY)
        if answer.status == 401:
            discard_token(self.kind.credentials, token)
        result = result_of(answer, gone=bool(_ABOUT_THE_ADDRESS.search(words)), provider_id=json_in(answer).get("name"))
        return replace(result, detail=result.detail.replace(token, "[secret]"))
