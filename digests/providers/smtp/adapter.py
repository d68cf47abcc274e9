"""SMTP, over a connection that is kept while there is mail to send."""

import smtplib
import socket
import ssl
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, model_validator
from urllib3.util import wait_for_read

from digests.channels import UNCHECKED, Outgoing, Result
from digests.channels.mime import envelope, mail_in_parts
from digests.composing.senders import mail_domain
from digests.limits.circuits import FailureKind
from digests.providers.kinds import ProviderKind
from digests.providers.smtp.replies import classify
from digests.providers.smtp.sign_in import OAuth, sign_in_with_oauth, sign_in_with_password
from messages_project.core.queue.work import describe
from messages_project.core.validation import require_one_line
from messages_project.core.validation.secrets import SECRET

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
_UNREADABLE, _GO_AHEAD, _CLOSING = -1, 354, 421
# The server has the whole mail by then, so giving up means a second copy. RFC 5321 asks for ten minutes.
FINAL_REPLY_TIMEOUTS, LONGEST_FINAL_REPLY_SECONDS = 20, 600
# Each has the whole timeout, so a large mail on a slow line is not given up while it moves.
BLOCK_BYTES = 256 * 1024

NO_SMTPUTF8 = "The address is not ASCII before its @, and the mail server does not offer SMTPUTF8."
TOO_LARGE = "The mail, with its files, is larger than the mail server takes."
OUT_OF_TIME = "Too little of the attempt's lease was left to send the mail."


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
    url: Annotated[str, AfterValidator(_smtp_url), SECRET]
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
        return *super().secrets(), password, unquote(password)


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


def _send_all_but_the_end(server: smtplib.SMTP, body: list[bytes], outgoing: Outgoing) -> bytes:
    """Returns the last block, without which the server cannot take the mail. Most mail has no other."""
    block, renewed_at = bytearray(), time.monotonic()
    for part in body:
        for start in range(0, len(part), BLOCK_BYTES):
            if len(block) >= BLOCK_BYTES:
                server.send(block)
                block.clear()
                if time.monotonic() > renewed_at + outgoing.timeout / 2:
                    outgoing.keep_alive()
                    renewed_at = time.monotonic()
            block += part[start : start + BLOCK_BYTES]
    return bytes(block)


def _replies(server: smtplib.SMTP, commands: Sequence[str]) -> Iterator[tuple[int, bytes]]:
    """A server that offers PIPELINING gets them all at once (RFC 2920). Any other gets them one by one."""
    if not (server.has_extn("pipelining") and server.sock):
        return map(server.docmd, commands)
    server.send("".join(f"{require_one_line(command)}\r\n" for command in commands))
    if sys.platform == "linux":  # A server may hold back its second reply until the first is acknowledged.
        server.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    return (server.getreply() for _ in commands)


class SmtpAdapter:
    def __init__(self, url: str, oauth: OAuth | None = None) -> None:
        self._url, self._oauth = urlsplit(url), oauth
        if not self._url.hostname:
            raise ValueError("EMAIL_URL needs a host, as in smtp://mail.example.org:25.")
        self._address = self._url.hostname, self._url.port or _PORTS[self._url.scheme]
        self._server: smtplib.SMTP | None = None
        self._was_used = False

    def send(self, outgoing: Outgoing) -> Result:
        try:
            sender, recipient = envelope(outgoing)
            message, *files = mail_in_parts(outgoing)
            body = [message.replace(b"\n.", b"\n.."), *files, b".\r\n"]
        except Exception as error:
            return Result.failed(describe(error), "The mail could not be written.")
        # The server may have dropped a connection that was kept. To open another is no retry, since nothing has left.
        if self._server and (result := self._offer(self._server, sender, recipient, body, outgoing)):
            return result
        try:
            server = self._connect(outgoing.timeout)
        except Exception as error:
            self._drop()
            if isinstance(error, smtplib.SMTPResponseException):
                code, text = error.smtp_code, _text(error.smtp_error)
                return classify(code, text, is_signed_in=False, has_named_recipient=False).before_dispatch()
            return Result.unreachable(describe(error), "The mail server could not be reached.").before_dispatch()
        return self._offer(server, sender, recipient, body, outgoing) or UNCHECKED

    def _offer(
        self, server: smtplib.SMTP, sender: str, to: str, body: list[bytes], outgoing: Outgoing
    ) -> Result | None:
        """None if the connection had been used before, and is dead."""
        option = "" if (sender + to).isascii() else " SMTPUTF8"
        if option and not server.has_extn("smtputf8"):
            return Result.failed(NO_SMTPUTF8, NO_SMTPUTF8)
        if outgoing.attachments and server.has_extn("size"):
            size, most = sum(map(len, body)), server.esmtp_features["size"]
            if most.isdecimal() and 0 < int(most) < size:
                return Result.failed(f"The mail has {size:,} bytes, and the server takes {int(most):,}.", TOO_LARGE)
            option += f" SIZE={size}"
        was_used, self._was_used, accepted = self._was_used, True, 0
        replies: Iterator[tuple[int, bytes]] = iter(())
        try:
            if server.sock and server.sock.gettimeout() != outgoing.timeout:
                server.sock.settimeout(outgoing.timeout)
            replies = _replies(server, [f"MAIL FROM:<{sender}>{option}", f"RCPT TO:<{to}>", "DATA"])
            for codes in ((250,), (250, 251), (_GO_AHEAD,)):
                _expect(next(replies), *codes)
                accepted += 1
            if not ((stands := outgoing.still_stands()) and outgoing.may_proceed()):
                self._drop()
                return Result.failed(OUT_OF_TIME, OUT_OF_TIME) if stands else UNCHECKED
            ending = _send_all_but_the_end(server, body, outgoing)
            accepted += 1
            server.send(ending)
            return Result.sent(_expect(_final_reply(server, outgoing), 250))
        except smtplib.SMTPResponseException as refusal:
            code, text = refusal.smtp_code, _text(refusal.smtp_error)
            result = classify(code, text, is_signed_in=True, has_named_recipient=accepted > 0)
            is_out = result.failure == FailureKind.TURNED_AWAY
            self._reset(server, replies, can_go_on=code != _CLOSING and not is_out)
            if code == _CLOSING and was_used and not accepted:
                return None
            return result.before_dispatch() if is_out and not accepted else result
        except Exception as error:
            self._drop()
            if accepted > 3:
                return Result.unknown(describe(error), "The mail server did not answer after taking the mail.")
            # It took the connection, so this may concern only this sender or this recipient.
            return None if was_used and not accepted else Result.refused(describe(error), "The mail server hung up.")

    def _connect(self, timeout: float) -> smtplib.SMTP:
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
        return self._server

    def _reset(self, server: smtplib.SMTP, replies: Iterator[tuple[int, bytes]], *, can_go_on: bool) -> None:
        """A refusal keeps its connection: a server that is asked for a new one each time refuses more."""
        unread = replies if server.has_extn("pipelining") else ()
        with suppress(OSError):
            if can_go_on and all(code != _GO_AHEAD for code, _ in unread) and server.rset()[0] == 250:
                return
        self._drop()

    def _drop(self) -> None:
        if self._server:
            self._server.close()
        self._server, self._was_used = None, False

    def close(self) -> None:
        if self._server:
            with suppress(OSError):
                self._server.quit()
        self._drop()
