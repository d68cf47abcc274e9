"""For anything that an adopter sends themselves. `send-1.json` is the contract of what they get."""

import hashlib
from collections.abc import Iterable
from typing import Annotated

from digests.channels import Adapter, Outgoing, Result
from digests.composing.fitting import ShortMessage
from digests.providers.short import HttpAdapter, ShortKind, as_json, result_of
from messages_project.core.validation import HttpUrl
from messages_project.core.validation.secrets import SECRET
from publications.configuration import SigningSecret
from publications.outbox.webhooks import signed_headers


class WebhookKind(ShortKind):
    url: Annotated[HttpUrl, SECRET]
    secret: SigningSecret

    def make_adapter(self) -> Adapter:
        return WebhookAdapter(self)

    def secrets(self) -> Iterable[str]:
        return *super().secrets(), self.secret.removeprefix("whsec_")


def _as_sent(message: ShortMessage) -> ShortMessage:
    """Its contract has no place for actions, and only the body for the links to files."""
    return message.but(body=message.but(actions=[]).body_with_links, files=[], actions=[]) if message.links else message


class WebhookAdapter(HttpAdapter[WebhookKind]):
    uses_proxy = False  # As for subscribers: it is the adopter's own server.

    def fits(self, message: ShortMessage, outgoing: Outgoing) -> bool:
        return self.kind.fits(_as_sent(message))

    def deliver(self, message: ShortMessage, outgoing: Outgoing) -> Result:
        digest, address = outgoing.digest, outgoing.destination.address
        event_id = f"{digest.send_token}-{hashlib.sha256(address.encode()).hexdigest()[:16]}"
        data = {
            "tenant": digest.tenant.key,
            "person": digest.person.external_id,
            "channel": digest.channel,
            "address": address,
            **_as_sent(message).model_dump(include={"language", "title", "body", "url", "total", "entries"}),
            "send_token": digest.send_token,
            **message.model_dump(mode="json", include={"urgent", "expires_at"}),
        }
        event = {"specversion": "1.0", "source": "urn:messages:sends", "id": event_id, "type": "messages.send"}
        body = as_json(event | {"data": data})
        answer = self.post(outgoing, self.kind.url, signed_headers(event_id, body, self.kind.secret), body)
        return result_of(answer, gone=answer.status == 410)
