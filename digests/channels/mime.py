"""A stored render as the bytes of a mail."""

import re
from email.header import Header
from email.utils import format_datetime, parseaddr
from functools import lru_cache

from audiences.names import with_ascii_domain
from digests.channels import Outgoing
from digests.composing.mail import quoted_printable
from digests.composing.senders import mail_domain

# Quoted-printable text cannot hold "=_".
_BOUNDARY = b"=_messages"
_parse_sender = lru_cache(parseaddr)


def envelope(outgoing: Outgoing) -> tuple[str, str]:
    return _parse_sender(outgoing.render.sender)[1], with_ascii_domain(outgoing.attempt.to)


def _subject(text: str) -> str:
    # Text that looks like an encoded word is encoded itself, so that it stays text.
    if re.fullmatch(r"[ -~]*", text) and "=?" not in text:
        return text
    return Header(text, "utf-8", header_name="Subject").encode(linesep="\r\n")


def headers_of(outgoing: Outgoing) -> dict[str, str]:
    digest, render = outgoing.digest, outgoing.render
    headers = {
        "From": render.sender,
        "To": envelope(outgoing)[1],
        "Subject": _subject(render.subject),
        "Date": format_datetime(digest.first_attempt_at or outgoing.attempt.started_at),
        "Message-ID": f"<{digest.send_token}@{mail_domain()}>",
        "Auto-Submitted": "auto-generated",
    }
    if render.reply_to:
        headers["Reply-To"] = render.reply_to
    if thread := render.made_from.get("thread"):
        headers["References"] = headers["In-Reply-To"] = f"<thread.{thread}@{mail_domain()}>"
    if render.unsubscribe_url:
        headers["List-Unsubscribe"] = f"<{render.unsubscribe_url}>"
        headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    return headers


def as_mail(outgoing: Outgoing) -> bytes:
    render, headers = outgoing.render, headers_of(outgoing)
    # Joined here, because the standard library would encode or fold a long unsubscribe URL.
    lines = [f"{name}: {value}".encode() for name, value in headers.items()]
    lines += [b"MIME-Version: 1.0", b'Content-Type: multipart/alternative; boundary="%s"' % _BOUNDARY, b""]
    for subtype, content in ((b"plain", render.text), (b"html", render.html)):
        lines += [b"--" + _BOUNDARY, b'Content-Type: text/%s; charset="utf-8"' % subtype]
        lines += [b"Content-Transfer-Encoding: quoted-printable", b"", quoted_printable(content)]
    return b"\r\n".join([*lines, b"--%s--" % _BOUNDARY, b""])
