"""SMTP, over a connection that is kept while there is mail to send."""

import smtplib
import ssl
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, model_validator
from urllib3.util import wait_for_read

from digests.channels import Outgoing, Result
from digests.channels.mime import as_mail, envelope
from digests.composing.mail import mail_domain
from digests.pacing import FailureKind
from digests.providers.kinds import ProviderKind
from digests.providers.smtp.replies import classify
from digests.providers.smtp.sign_in import OAuth, sign_in_with_oauth, sign_in_with_password
from messages_project.core.queue.work import describe
from messages_project.core.validation import require_one_line

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
_UNREADABLE, _CLOSING = -1, 421
# The server has the whole mail by then, so giving up means a second copy. RFC 5321 asks for ten minutes.
FINAL_REPLY_TIMEOUTS, LONGEST_FINAL_REPLY_SECONDS = 20, 600

NO_SMTPUTF8 = "The address is not ASCII before its @, and the mail server does not offer SMTPUTF8."


def _smtp_url(text: str) -> str:
    with suppress(ValueError):
        url = urlsplit(require_one_line(text))
        if url.scheme in _PORTS and url.hostname and url.port != 0 and url.path in ("", "/") and not url.fragment:
            return text
    raise ValueError(
        "Give smtp://, smtp+tls:// or smtp+ssl:// and a host, as in smtp+tls://user:password@mail.example.org:587, "
        "with the password percent-encoded."
    )


class SmtpKind(ProviderKind):
    channel: Literal["email"] = "email"
    url: Annotated[str, AfterValidator(_smtp_url)]
    oauth: OAuth | None = None

    @model_validator(mode="after")
    def _signs_in_one_way(self) -> Self:
        url = urlsplit(self.url)
        if self.oauth and (url.password or not url.username):
            raise ValueError("With `oauth`, the `url` names the mailbox as its user, and has no password.")
        return self

    def make_adapter(self) -> "SmtpAdapter":
        return SmtpAdapter(self.url, self.oauth)

    def secrets(self) -> Iterable[str]:
        password = urlsplit(self.url).password or ""
        return (
            password,
            unquote(password),
            *((self.oauth.client_secret, self.oauth.refresh_token) if self.oauth else ()),
        )


def _text(words: bytes | str) -> str:
    return words.decode(errors="replace") if isinstance(words, bytes) else words


def _expect(reply: tuple[int, bytes], *codes: int) -> str:
    if reply[0] == _UNREADABLE:
        raise smtplib.SMTPServerDisconnected("The server's reply cannot be read.")
    if reply[0] not in codes:
        raise smtplib.SMTPResponseException(*reply)
    return f"{reply[0]} {_text(reply[1])}"


def _final_reply(server: smtplib.SMTP, outgoing: Outgoing) -> tuple[int, bytes]:
    patience = min(FINAL_REPLY_TIMEOUTS * outgoing.timeout, LONGEST_FINAL_REPLY_SECONDS)
    deadline = time.monotonic() + patience
    while server.sock and not wait_for_read(server.sock, min(outgoing.timeout / 2, patience)):
        if time.monotonic() >= deadline:
            raise TimeoutError(f"The server gave no reply to the mail in {patience:g} seconds.")
        outgoing.keep_alive()
    return server.getreply()


class _NotOffered(Exception):
    """We chose not to go on, so the server is not at fault."""


class SmtpAdapter:
    def __init__(self, url: str, oauth: OAuth | None = None) -> None:
        self._url, self._oauth = urlsplit(url), oauth
        if not self._url.hostname:
            raise ValueError("EMAIL_URL needs a host, as in smtp://mail.example.org:25.")
        self._address = self._url.hostname, self._url.port or _PORTS[self._url.scheme]
        self._server: smtplib.SMTP | None = None
        self._is_signed_in = False

    def send(self, outgoing: Outgoing) -> Result:
        try:
            sender, recipient = envelope(outgoing)
            body = as_mail(outgoing).replace(b"\n.", b"\n..") + b".\r\n"
        except Exception as error:
            return Result.failed(describe(error), "The mail could not be written.")
        has_named_recipient = may_have_arrived = False
        try:
            server, reply = self._open_envelope(sender, outgoing.timeout, needs_utf8=not (sender + recipient).isascii())
            _expect(reply, 250)
            has_named_recipient = True
            _expect(server.docmd("RCPT", f"TO:<{recipient}>"), 250, 251)
            if not outgoing.may_proceed():
                raise _NotOffered("Too little of the attempt's lease was left to send the mail.")
            _expect(server.docmd("DATA"), 354)
            may_have_arrived = True
            server.send(body)
            return Result.sent(_expect(_final_reply(server, outgoing), 250))
        except smtplib.SMTPResponseException as refusal:
            code, text = refusal.smtp_code, _text(refusal.smtp_error)
            result = classify(code, text, is_signed_in=self._is_signed_in, has_named_recipient=has_named_recipient)
            self._reset(can_go_on=code != _CLOSING and result.failure != FailureKind.UNREACHABLE)
            return result
        except _NotOffered as reason:
            self._reset(can_go_on=True)
            return Result.failed(str(reason), str(reason))
        except Exception as error:
            self._drop()
            if may_have_arrived:
                return Result.unknown(describe(error), "The mail server did not answer after taking the mail.")
            return Result.unreachable(describe(error), "The mail server could not be reached.")

    def _open_envelope(
        self, sender: str, timeout: float, *, needs_utf8: bool
    ) -> tuple[smtplib.SMTP, tuple[int, bytes]]:
        """Reopening a kept connection that has been dropped is no retry, since no recipient has been named yet."""

        def begin(server: smtplib.SMTP) -> tuple[int, bytes]:
            if needs_utf8 and not server.has_extn("smtputf8"):
                raise _NotOffered(NO_SMTPUTF8)
            return server.docmd("MAIL", f"FROM:<{sender}>{' SMTPUTF8' if needs_utf8 else ''}")

        if self._server and self._server.sock:
            self._server.sock.settimeout(timeout)
            with suppress(OSError):
                if (reply := begin(self._server))[0] not in (_UNREADABLE, _CLOSING):
                    return self._server, reply
        server = self._connect(timeout)
        return server, begin(server)

    def _connect(self, timeout: float) -> smtplib.SMTP:
        self._drop()
        if self._url.scheme == "smtp+ssl":
            context = ssl.create_default_context()
            self._server = smtplib.SMTP_SSL(*self._address, mail_domain(), timeout=timeout, context=context)
        else:
            self._server = smtplib.SMTP(*self._address, mail_domain(), timeout=timeout)
        if self._url.scheme == "smtp+tls":
            self._server.starttls(context=ssl.create_default_context())
        self._server.ehlo_or_helo_if_needed()
        self._server.command_encoding = "utf-8"
        user = unquote(self._url.username or "")
        if self._oauth:
            sign_in_with_oauth(self._server, user, self._oauth, timeout)
        elif user:
            sign_in_with_password(self._server, user, unquote(self._url.password or ""))
        self._is_signed_in = True
        return self._server

    def _reset(self, *, can_go_on: bool) -> None:
        """A refusal keeps its connection: a server that is asked for a new one each time refuses more."""
        with suppress(OSError):
            if self._server and can_go_on and self._is_signed_in and self._server.rset()[0] == 250:
                return
        self._drop()

    def _drop(self) -> None:
        if self._server:
            self._server.close()
        self._server, self._is_signed_in = None, False

    def close(self) -> None:
        if self._server:
            with suppress(OSError):
                self._server.quit()
        self._drop()
