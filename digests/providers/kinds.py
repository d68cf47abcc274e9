"""What a kind of provider is: its keys in the set-up file, its adapter, and how its feedback is read."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from django.http import HttpRequest, HttpResponse
from django.utils.module_loading import import_string
from pydantic import AfterValidator, Field

from digests.channels import Adapter
from digests.limits.pacing import Limits
from digests.models import Feedback
from messages_project.core.database.encryption import secrets_in
from messages_project.core.problems import Invalid, UnsupportedMediaType
from messages_project.core.validation import OneLine, Shape, validate
from messages_project.core.validation.secrets import SECRET, secret_paths
from publications.rate_limits import parse_rate

# Each is imported when a provider first uses it, so that the others' libraries cost nothing.
KINDS = {
    "smtp": "digests.providers.smtp.adapter.SmtpKind",
    "anymail": "digests.providers.anymail.adapter.AnymailKind",
    "webpush": "digests.providers.webpush.WebPushKind",
    "fcm": "digests.providers.fcm.FcmKind",
    "twilio": "digests.providers.twilio.TwilioKind",
    "slack": "digests.providers.slack.adapter.SlackKind",
    "apprise": "digests.providers.apprise.AppriseKind",
    "webhook": "digests.providers.webhook.WebhookKind",
    "file": "digests.providers.files.FileKind",
}


class Report(NamedTuple):
    """What a provider says became of a message. It names the message by either id."""

    kind: Feedback.Kind
    detail: str
    address: str = ""
    send_token: str = ""
    provider_id: str = ""
    # What a bounce shows of the address. A carrier's filter, say, shows nothing.
    proves: Literal["gone", "stop", "nothing"] = "gone"


class Reply(NamedTuple):
    """A message that came from an address."""

    keyword: Literal["stop", "start"] | None
    address: str
    provider_id: str
    answer: HttpResponse  # What the provider expects for passing it on.


def _rate(text: str) -> str:
    parse_rate(text)
    return text


class ProviderKind(Shape):
    """One provider's settings. A validator that raises `ValueError` makes `apply` refuse them, with their line."""

    address_can_be_typed: ClassVar[bool] = True

    kind: str
    channel: str
    rate: Annotated[str, AfterValidator(_rate)] | None = None
    connections: Annotated[int, Field(ge=1, le=1000)] | None = None
    feedback_secret: Annotated[OneLine, SECRET] = ""
    fallback: OneLine = ""

    @property
    def limits(self) -> Limits:
        count, seconds = parse_rate(self.rate) if self.rate else (0, 1)
        return Limits(count / seconds or None, self.connections)

    def make_adapter(self) -> Adapter:
        raise NotImplementedError

    def secrets(self) -> Iterable[str]:
        """These are blanked wherever the provider's words, or an error's, are stored. A kind adds their parts."""
        return [each for each in secrets_in(self.named(), secret_paths(type(self))) if isinstance(each, str)]

    def completed(self, stored: Mapping[str, Any]) -> Self:
        """What `apply` stores. It may check more, and add what it generates once and then finds in `stored`."""
        return self

    def read_feedback(self, request: HttpRequest) -> list[Report]:
        """The request has shown the `feedback_secret`."""
        raise UnsupportedMediaType("This provider takes only returned mail. Send `Content-Type: message/rfc822`.")

    def read_reply(self, request: HttpRequest) -> Reply | None:
        """None if the request is for `read_feedback`."""
        return None

    def means_stop(self, detail: str) -> bool:
        """Whether its adapter's `gone`, with this detail, was for an earlier STOP."""
        return False


def read_kind(given: Mapping[str, Any]) -> ProviderKind:
    name = given.get("kind")
    if not isinstance(name, str) or name not in KINDS:
        raise Invalid.at("kind", detail=f"Give one of the kinds: {', '.join(KINDS)}.")
    kind: type[ProviderKind] = import_string(KINDS[name])
    return validate(kind, given, from_text=True)
