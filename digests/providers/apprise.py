"""The long tail of services, through Apprise. It builds each request, and our client makes the call."""

import json
import logging
import re
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from http.client import HTTPMessage
from typing import Annotated, Any, Self
from urllib.parse import quote, unquote

import requests
from pydantic import AfterValidator, Field

from audiences.names import phone_number
from audiences.routing.channels import CHAT, PUSH
from digests.channels import Adapter, Outgoing, Result
from digests.composing.chat import ever_smaller
from digests.composing.fitting import Link, ShortMessage, fitted
from digests.models import Attempt
from digests.providers.short import (
    PUSH_BYTES,
    HttpAdapter,
    ShortKind,
    matching,
    result_of,
)
from digests.providers.statuses import result_of_failure
from messages_project.core.outbound import Answer, CallFailed, Client, NotSent, send_through
from messages_project.core.problems import Invalid
from messages_project.core.validation.secrets import SECRET
from publications.content.bodies import Body

PLACE = "{address}"
# To try a URL with, since each service takes addresses of its own form.
_SAMPLES = ("+447700900123", "someone", "123456789012345678")
# Where a mention, a tag or a labelled link would begin. An `@` within a word or a link begins none.
_MARKUP = re.compile(r"(?<![\w/])@|@(?=everyone|here)|<(?!\s)|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"

# Its log holds URLs and payloads. A filter lasts, while setting logging up again undoes `disabled`.
logging.getLogger("apprise").addFilter(lambda record: False)


def _with_place_in_path(url: str) -> str:
    cure = "Give one Apprise URL, with {address} once in its path, such as ntfys://ntfy.example/{address}?mode=private."
    return matching(r"\w+://[^\s/?#{]+/[^\s?#{]*\{address\}[^\s{]*", url, cure)


class AppriseKind(ShortKind):
    url: Annotated[str, Field(max_length=2048), AfterValidator(_with_place_in_path), SECRET]

    def make_adapter(self) -> Adapter:
        return AppriseAdapter(self)

    def completed(self, stored: Mapping[str, Any]) -> Self:
        try:
            is_usable = any(self.service_for(sample) is not None for sample in _SAMPLES)
        except ImportError:
            raise Invalid.at("kind", detail="Apprise is an extra. Install `messages-server[apprise]`.") from None
        if not is_usable:
            detail = "Give a URL that Apprise can use, with no other target, and no `retry` or `optional`."
            raise Invalid.at("url", detail=detail)
        return self

    def read_address(self, given: Any) -> tuple[str, Any]:
        cure = "Give up to 64 letters, digits, `_` and `-`, or an E.164 number."
        address = phone_number(given) if self.is_sms else matching(r"[\w-]{1,64}|\+[1-9]\d{6,14}", given, cure)
        if self.service_for(address) is None:
            raise ValueError("The provider's service does not take this as exactly one target.")
        return address, None

    def fits(self, message: ShortMessage) -> bool:
        """Apprise writes JSON in ASCII, which takes twelve bytes for an emoji."""
        return super().fits(message) and (self.channel != PUSH.name or len(json.dumps(message.text)) <= PUSH_BYTES)

    def service_for(self, address: str) -> Any:
        """None unless the address is its only target. Given a bad one, some services fall back to another."""
        import apprise

        asset = apprise.AppriseAsset(service_timeout=0, async_mode=False, http_redirects=False)
        service: Any = apprise.Apprise.instantiate(self.url.replace(PLACE, address), asset=asset)
        if service is None or not service.enabled or service.optional or len(service) != 1:
            return None
        return service if address.lstrip("+").lower() in unquote(service.url()).lower() else None


class _Calls:
    """Those of one attempt. After one that failed or was throttled, a service gets no second try."""

    def __init__(self, client: Callable[[], Client]) -> None:
        self._client = client
        self.last: Result | None = None
        self._has_ended = False

    def request(self, method: str, url: str, **options: Any) -> requests.Response:
        if self._has_ended:
            raise NotSent("The attempt has ended.")
        try:
            response = send_through(self._client(), requests.Session()).request(method, url, **options)
        except CallFailed as error:
            self._has_ended = True
            self.last = (
                result_of(Answer(error.status, HTTPMessage(), b"")) if error.status else result_of_failure(error)
            )
            raise
        headers = HTTPMessage()
        headers["Retry-After"] = response.headers.get("Retry-After", "")
        # Without the body, which could repeat a part of the URL that we do not know to be a secret.
        self.last = result_of(Answer(response.status_code, headers, b""), gone=response.status_code == 410)
        if response.status_code == 429 or response.status_code >= 500:
            self._has_ended = True
            raise NotSent("The service refused.")  # Shown this answer, it might sleep and post again.
        return response


_of_thread = threading.local()


class _Requests:
    """Stands in for the module `requests` in Apprise's services, which take no session."""

    def __getattr__(self, name: str) -> Any:
        if name in ("get", "post", "put", "patch", "delete"):
            return partial(self._call, name.upper())
        return self._call if name == "request" else getattr(requests, name)

    def _call(self, method: str, url: str, data: Any = None, **options: Any) -> Any:
        return _of_thread.calls.request(method, url, data=data, **options)


def _call_through_our_client(service: Any) -> None:
    for module in (vars(sys.modules[each.__module__]) for each in type(service).__mro__):
        if module.get("requests") is requests:
            module["requests"] = _Requests()
    service.throttle = lambda *_, **__: None


def _inert_text(text: str) -> str:
    return _MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def _inert_url(url: str) -> str:
    return _MARKUP.sub(lambda found: quote(found[0]), url)


def _inert(message: ShortMessage) -> ShortMessage:
    """It reads the same, and its links still open."""
    files, actions = (
        [Link(_inert_text(label), _inert_url(url)) for label, url in links]
        for links in (message.files, message.actions)
    )
    title, body = _inert_text(message.title), _inert_text(message.body)
    return message.but(title=title, body=body, url=_inert_url(message.url), files=files, actions=actions)


def _as_html(message: ShortMessage, service: Any) -> str | None:
    """For a service whose own markup is HTML. Each dialect of Markdown has text that it cannot escape."""
    if service.service_name != "Matrix" and service.resolve_format("text") != "html":
        return None
    written = (Body(chat.with_buttons_as_links).with_texts(_inert_text).html for chat in ever_smaller(message))
    return next((html for html in written if len(html) <= service.body_maxlen), None)


class AppriseAdapter(HttpAdapter[AppriseKind]):
    def _as_text(self, message: ShortMessage, service: Any) -> tuple[str, str]:
        is_plain = service.resolve_format("text") == "text"
        if self.kind.channel == CHAT.name or not is_plain:
            message = _inert(message)
        message = fitted(message, lambda each: self.kind.fits(each) and len(each.text) <= service.body_maxlen)
        rest = message.but(title="").text
        # Some services escape only the body.
        has_title = is_plain and len(message.title) <= service.title_maxlen and bool(rest)
        return (message.title, rest) if has_title else ("", message.text)

    def deliver(self, message: ShortMessage, outgoing: Outgoing) -> Result:
        import apprise

        if (service := self.kind.service_for(outgoing.destination.address)) is None:
            cause = "The provider's service does not take the address as exactly one target."
            return Result.failed(cause, cause)
        _call_through_our_client(service)
        service.overflow_mode = apprise.OverflowMode.UPSTREAM  # To split a message would be to call twice.
        html = _as_html(outgoing.short, service) if self.kind.channel == CHAT.name else None
        title, body = ("", html) if html else self._as_text(message, service)
        written_in = apprise.NotifyFormat.HTML if html else apprise.NotifyFormat.TEXT

        _of_thread.calls = calls = _Calls(partial(self.client, outgoing))
        # Its errors could quote the URL.
        with suppress(Exception):
            sender = apprise.Apprise(asset=service.asset)
            sender.add(service)
            if sender.notify(title=title, body=body, body_format=written_in):
                return Result.sent(f"Accepted by {service.service_name}.")
        if calls.last and calls.last.outcome != Attempt.Outcome.SENT:
            return calls.last
        return Result.unknown("Apprise reported a failure, with no refusal to show for it.", "Apprise gave no cause.")
