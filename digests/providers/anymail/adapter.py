"""Mail through the API of any service that Anymail knows."""

import json
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, Literal, Self

import anymail.backends
import anymail.utils
from anymail.backends.base_requests import AnymailRequestsBackend
from anymail.exceptions import AnymailAPIError, AnymailError, AnymailImproperlyInstalled
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import EmailMultiAlternatives
from django.http import HttpRequest
from requests.structures import CaseInsensitiveDict

from digests.channels import UNCHECKED, Outgoing, Result
from digests.channels.attachments import Attachment
from digests.channels.mime import as_mail, envelope, headers_of
from digests.limits.circuits import FailureKind
from digests.providers.anymail.feedback import read_webhook
from digests.providers.kinds import ProviderKind, Report
from digests.providers.smtp.replies import Meaning, meaning_of
from digests.providers.statuses import result_of_failure, result_of_status
from messages_project.core.outbound import Answer, CallFailed, Client, send_through
from messages_project.core.problems import Invalid
from messages_project.core.queue.work import describe
from messages_project.core.validation.secrets import SECRET
from publications.content.files.headers import UNKNOWN_TYPE

SES = "amazon_ses"
_NOT_SERVICES = {"base", "base_requests", "console", "test"}
_NOT_SIGNED_IN, _CANNOT_TAKE = "The provider refused its credentials.", "The mail service cannot take this mail."
_UNCLEAR = "The mail service did not say whether it took the mail."
# Keys that only a service's webhooks read.
_OF_WEBHOOKS = ("webhook_", "signing_secret", "auto_confirm_sns_subscriptions", "tracking_webhook_")


def services() -> list[str]:
    return sorted({module.name for module in pkgutil.iter_modules(anymail.backends.__path__)} - _NOT_SERVICES)


def is_secret(setting: str) -> bool:
    return any(word in setting for word in ("key", "token", "secret", "password"))


class AnymailKind(ProviderKind):
    channel: Literal["email"] = "email"
    service: str
    settings: Annotated[dict[str, Any], SECRET] = {}

    def make_adapter(self) -> "AnymailAdapter":
        return SesAdapter(self) if self.service == SES else AnymailAdapter(self)

    def secrets(self) -> Iterable[str]:
        return *super().secrets(), *_secrets_in(self.settings)

    def completed(self, stored: Mapping[str, Any]) -> Self:
        if self.service not in services():
            raise Invalid.at("service", detail=f"Give one of Anymail's services: {', '.join(services())}.")
        try:
            self.make_adapter().check()
        except AnymailImproperlyInstalled as error:
            advice = "Install messages-server[ses], which brings boto3." if self.service == SES else str(error)
            raise Invalid.at("service", detail=advice) from None
        except ImproperlyConfigured as error:
            prefix = f"ANYMAIL_{self.service.upper()}_"
            missing = str(error).partition(prefix)[2].partition(" ")[0].lower()
            raise Invalid.at("settings", detail=f"Give `{missing}`." if missing else str(error)) from None
        except Exception as error:
            detail = describe(error)
            for secret in filter(None, self.secrets()):
                detail = detail.replace(secret, "[secret]")
            raise Invalid.at("settings", detail=f"These cannot be used. {detail}") from None
        return self

    def read_feedback(self, request: HttpRequest) -> list[Report]:
        return read_webhook(self.service, self.backend_settings(), request)

    def backend_settings(self) -> dict[str, Any]:
        """The set-up file gives every value as text, and to Anymail "false" would be true."""
        return {name: _typed(value) for name, value in self.settings.items()}


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _typed(member) for name, member in value.items()}
    return value.lower() == "true" if isinstance(value, str) and value.lower() in ("true", "false") else value


def _secrets_in(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _secrets_in(value)
        elif isinstance(value, str) and is_secret(name):
            yield value


def _takes_header(service: str, name: str) -> bool:
    """A service refuses the whole mail for a header that it sets itself, or that only its dearer plans allow."""
    if service == "mailersend":
        return name == "Reply-To"
    if name in ("Date", "Message-ID"):
        return service not in ("mailjet", "sparkpost")
    return name not in ("From", "To", "Subject")


def _message(service: str, outgoing: Outgoing) -> EmailMultiAlternatives:
    render = outgoing.render
    headers = {name: value for name, value in headers_of(outgoing).items() if _takes_header(service, name)}
    message = EmailMultiAlternatives(render.subject, render.text, render.sender, [envelope(outgoing)[1]])
    message.extra_headers = headers
    message.attach_alternative(render.html, "text/html")
    # Feedback carries it back, also for a call whose answer was lost.
    vars(message)["metadata"] = {"send_token": outgoing.digest.send_token}
    return message


class _File(anymail.utils.Attachment):  # type: ignore[misc]
    """Anymail's own would decode a text file and encode it again, and put each mail's copy in base64."""

    def __init__(self, attachment: Attachment) -> None:
        super().__init__((attachment.name, attachment.content, UNKNOWN_TYPE))
        self.content_type, self.mimetype = attachment.content_type, attachment.content_type.partition(";")[0]
        self._ours = attachment

    @property
    def b64content(self) -> str:
        return self._ours.base64

    b64content_utf8 = b64content


def _refusal(status: int, words: str, headers: Any) -> Result:
    if status < 300:
        return Result.unknown(words, _UNCLEAR)
    if status in (400, 403, 422) and meaning_of(words) is Meaning.SENDER:
        return Result.sender_refused(words, "The mail service refused the sender.")
    return result_of_status(status, words, Answer(status, headers, b"").retry_after, limit=FailureKind.TOO_FAST)


class AnymailAdapter:
    def __init__(self, kind: AnymailKind) -> None:
        self._kind = kind
        self._backend: Any = None
        self._client: Client | None = None
        self._timeout = 0.0

    def _make_backend(self, timeout: float, **more: Any) -> Any:
        given = {
            name: value for name, value in self._kind.backend_settings().items() if not name.startswith(_OF_WEBHOOKS)
        }
        # Not every service has metadata or takes every header. Its debugging would print the credentials.
        options = {"ignore_unsupported_features": True, **given, **more, "debug_api_requests": False}
        return import_module(f"anymail.backends.{self._kind.service}").EmailBackend(**options)

    def check(self) -> None:
        self._make_backend(timeout=1)

    def _open(self, timeout: float) -> Any:
        backend = self._make_backend(timeout)
        backend.open()
        if isinstance(backend, AnymailRequestsBackend):
            self._client = Client(seconds=timeout, use_proxy=True)
            send_through(self._client, backend.session)
        return backend

    def send(self, outgoing: Outgoing) -> Result:
        try:
            if self._backend is None or outgoing.timeout != self._timeout:
                self.close()
                self._backend, self._timeout = self._open(outgoing.timeout), outgoing.timeout
        except Exception as error:
            return Result.unreachable(describe(error), "The provider's settings cannot be used.").before_dispatch()
        try:
            message = _message(self._kind.service, outgoing)
            payload = self._backend.build_message_payload(message, self._backend.send_defaults)
            if outgoing.attachments:
                self._attach(payload, outgoing)
        except Exception as error:
            return Result.failed(describe(error), _CANNOT_TAKE)
        if not outgoing.may_proceed():
            return UNCHECKED
        try:
            response = self._backend.post_to_esp(payload, message)
            statuses = self._backend.parse_recipient_status(response, payload, message)
        except AnymailAPIError as error:
            return self._explain(error)
        except AnymailError as error:
            return Result.failed(describe(error), _CANNOT_TAKE)
        [status] = statuses.values()
        if status.status in ("sent", "queued"):
            provider_id = str(status.message_id or "")
            return Result.sent(f"{self._backend.esp_name} took it as {provider_id or 'sent'}.", provider_id)
        detail = f"{status.status}: {getattr(response, 'text', response)}"
        if status.status == "invalid" or (status.status == "rejected" and self._rejects_only_dead_addresses(response)):
            return Result.gone(detail)
        if status.status == "unknown" and getattr(response, "ok", True):
            return Result.unknown(detail, _UNCLEAR)
        return Result.refused(detail, "The mail service refused the mail.")

    def _attach(self, payload: Any, outgoing: Outgoing) -> None:
        payload.set_attachments(list(map(_File, outgoing.attachments)))

    def _rejects_only_dead_addresses(self, response: Any) -> bool:
        """Other services say `rejected` for an unverified sender or a soft bounce too."""
        return self._kind.service == "postmark" or '"hard-bounce"' in response.text

    def _explain(self, error: AnymailAPIError) -> Result:
        if isinstance(failure := error.__cause__, CallFailed):
            return result_of_failure(failure)
        if (response := error.response) is None:
            return Result.failed(describe(error), _CANNOT_TAKE)
        detail = f"{response.status_code} {response.text}"
        with suppress(ValueError, AttributeError):
            if self._kind.service == "postmark" and json.loads(response.text).get("ErrorCode") == 10:
                return Result.unreachable(detail, _NOT_SIGNED_IN)
        return _refusal(response.status_code, detail, response.headers)

    def close(self) -> None:
        for held in filter(None, (self._backend, self._client)):
            held.close()
        self._backend = self._client = None


class SesAdapter(AnymailAdapter):
    """Amazon SES, whose calls are signed and made by boto3."""

    _TOO_FAST = {"TooManyRequestsException", "LimitExceededException", "Throttling", "ThrottlingException"}

    def _make_backend(self, timeout: float, **more: Any) -> Any:
        params = self._kind.backend_settings().get("client_params", {})
        # By default boto3 would post the mail three times.
        once = {"retries": {"total_max_attempts": 1}, "connect_timeout": timeout / 2, "read_timeout": timeout}
        return super()._make_backend(timeout, client_params=params | {"config": params.get("config", {}) | once})

    def _attach(self, payload: Any, outgoing: Outgoing) -> None:
        """SES takes a whole mail. Ours stands in for Django's, under the headers that Anymail has added to that."""
        added = (f"{name}: {value}\r\n" for name, value in payload.mime_message.items() if name.startswith("X-"))
        mail = "".join(added).encode() + as_mail(outgoing)
        payload.generate_raw_message = lambda: mail

    def _explain(self, error: AnymailAPIError) -> Result:
        from botocore import exceptions as boto

        failure = error.__cause__
        if isinstance(failure, boto.ClientError):
            answer, code = failure.response["ResponseMetadata"], failure.response["Error"].get("Code")
            status = answer["HTTPStatusCode"]
            detail = f"{status} {code}: {failure.response['Error'].get('Message')}"
            if status == 403 and code not in ("AccessDenied", "AccessDeniedException"):
                return Result.unreachable(detail, _NOT_SIGNED_IN)
            return _refusal(
                429 if code in self._TOO_FAST else status, detail, CaseInsensitiveDict(answer["HTTPHeaders"])
            )
        if isinstance(failure, boto.NoCredentialsError):
            return Result.unreachable(describe(failure), _NOT_SIGNED_IN).before_dispatch()
        is_untrusted = isinstance(failure, boto.SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(failure)
        unconnected = (boto.EndpointConnectionError, boto.ConnectTimeoutError, boto.ProxyConnectionError)
        if is_untrusted or isinstance(failure, unconnected):
            return Result.unreachable(
                describe(failure or error), "The provider could not be reached."
            ).before_dispatch()
        if isinstance(failure, boto.ParamValidationError):
            return Result.failed(describe(failure), _CANNOT_TAKE)
        return Result.unknown(describe(failure or error), "The provider did not answer.")
