"""A stored render as the bytes of a mail."""

import base64
import re
from email.header import Header
from email.utils import format_datetime, parseaddr
from functools import lru_cache
from urllib.parse import quote

from audiences.names import with_ascii_domain
from digests.channels import Outgoing
from digests.channels.attachments import Attachment
from digests.composing.mail import quoted_printable
from digests.composing.senders import mail_domain
from publications.content.files.headers import is_plain

# Neither quoted-printable text nor base64 can hold "=_".
_BOUNDARY, _OUTER_BOUNDARY = b"=_messages", "=_files"
_NAME_LINE = 60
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


def _base64_lines(content: bytes) -> bytes:
    return base64.encodebytes(content).replace(b"\n", b"\r\n")


def _file_name(name: str) -> str:
    """RFC 2231, in short lines of whole characters: some programs decode each line on its own."""
    if is_plain(name):
        return f'filename="{name}"'
    lines = ["utf-8''"]
    for character in name:
        if len(lines[-1]) + len(escaped := quote(character, safe="")) > _NAME_LINE:
            lines.append("")
        lines[-1] += escaped
    if len(lines) == 1:
        return f"filename*={lines[0]}"
    return ";\r\n ".join(f"filename*{number}*={line}" for number, line in enumerate(lines))


def _heading(attachment: Attachment) -> bytes:
    """Even text goes in base64, so that its bytes and its line ends arrive as they are."""
    return (
        f"\r\n--{_OUTER_BOUNDARY}\r\nContent-Type: {attachment.content_type}\r\n"
        f"Content-Disposition: attachment;\r\n {_file_name(attachment.name)}\r\n"
        "Content-Transfer-Encoding: base64\r\n\r\n"
    ).encode()


def mail_in_parts(outgoing: Outgoing) -> list[bytes]:
    """The first has the headers and the text. The others are the files', and have no line that begins with a dot.

    A file's own part is shared by all its mails, so an adapter that sends the parts in turn copies none.
    """
    render, headers = outgoing.render, headers_of(outgoing) | {"MIME-Version": "1.0"}
    # Joined here, because the standard library would encode or fold a long unsubscribe URL.
    lines = [f"{name}: {value}".encode() for name, value in headers.items()]
    if outgoing.attachments:
        lines += [f'Content-Type: multipart/mixed; boundary="{_OUTER_BOUNDARY}"\r\n\r\n--{_OUTER_BOUNDARY}'.encode()]
    lines += [b'Content-Type: multipart/alternative; boundary="%s"' % _BOUNDARY, b""]
    for subtype, content in ((b"plain", render.text), (b"html", render.html)):
        lines += [b"--" + _BOUNDARY, b'Content-Type: text/%s; charset="utf-8"' % subtype]
        lines += [b"Content-Transfer-Encoding: quoted-printable", b"", quoted_printable(content)]
    parts = [b"\r\n".join([*lines, b"--%s--" % _BOUNDARY, b""])]
    for attachment in outgoing.attachments:
        parts += _heading(attachment), attachment.shared.encoded(_base64_lines)
    return [*parts, f"\r\n--{_OUTER_BOUNDARY}--\r\n".encode()] if outgoing.attachments else parts


def as_mail(outgoing: Outgoing) -> bytes:
    return b"".join(mail_in_parts(outgoing))
