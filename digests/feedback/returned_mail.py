"""Reads mail that came back: a delivery status notification (RFC 3464), or a complaint (RFC 5965).

Anyone can write to the sender's address, so only a report that quotes a mail's send token says anything.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from email import message_from_bytes
from email.message import Message

from digests.models import Feedback
from digests.providers.kinds import Report
from digests.providers.smtp.replies import means_no_such_address, status_in
from messages_project.core.problems import Malformed

_STATUS_PARTS = ("message/delivery-status", "message/global-delivery-status")
_QUOTED_PARTS = ("message/rfc822", "message/global", "text/rfc822-headers", "message/global-headers")


def read_returned_mail(raw: bytes) -> list[Report]:
    """Any other mail, such as an out-of-office reply, gives none."""
    try:
        mail = message_from_bytes(raw.removeprefix(BOM_UTF8))
        if not mail.keys():
            raise Malformed("This is not a mail. Post all of it, with its headers.")
        parts = _members(mail) if mail.get_content_maintype() == "multipart" else []
        tokens = (_send_token(part) for part in parts if part.get_content_type() in _QUOTED_PARTS)
        token = next(filter(None, tokens), "")
        return [report for part in parts if token for report in _reports(part, token)]
    except RecursionError:
        raise Malformed("The mail's parts nest too deeply.") from None
    except (TypeError, ValueError):  # The parser raises these for some encoded parameters (RFC 2231).
        raise Malformed("One of the mail's Content-Type headers cannot be read.") from None


def _members(part: Message) -> list[Message]:
    payload = part.get_payload()
    return [each for each in payload if isinstance(each, Message)] if isinstance(payload, list) else []


def _blocks(part: Message) -> Iterator[Message]:
    """The groups of fields in a part. The parser splits them only for the oldest of these types."""
    for member in _members(part) or [Message()]:
        yield member
        text = (member if _members(part) else part).get_payload(decode=True)
        if isinstance(text, bytes):
            yield from map(message_from_bytes, re.split(rb"(?:\r?\n){2,}", text.strip())[:100])


def _field(block: Message, name: str) -> str:
    """Fields are in UTF-8 (RFC 6532), and only their raw values still have the bytes."""
    value = next((value for key, value in block.raw_items() if key.lower() == name.lower()), "")
    return " ".join(value.encode(errors="surrogateescape").decode(errors="replace").split())


def _send_token(quoted: Message) -> str:
    found = (re.match(r"<([0-9a-f]{32})@", _field(block, "Message-ID")) for block in _blocks(quoted))
    return next((match[1] for match in found if match), "")


def _address(field: str) -> str:
    """From `rfc822; ada@example.org`, or the same with RFC 6533's escapes."""
    address = field.rpartition(";")[2].strip(" <>")
    return re.sub(r"\\x\{([0-9A-Fa-f]{2,5})\}", lambda escape: chr(int(escape[1], 16)), address)


def _reports(part: Message, token: str) -> Iterator[Report]:
    if part.get_content_type() == "message/feedback-report":
        if any(_field(block, "Feedback-Type").lower() == "abuse" for block in _blocks(part)):
            yield Report(Feedback.Kind.COMPLAINED, "Reported as spam.", send_token=token)
    elif part.get_content_type() in _STATUS_PARTS:
        for block in _blocks(part):
            action, words = _field(block, "Action").lower(), _field(block, "Diagnostic-Code")
            status = status_in(_field(block, "Status"))
            # The final recipient may be one member of an alias, which says nothing of the alias itself.
            if not (address := _address(_field(block, "Final-Recipient"))):
                continue
            if action == "failed" and means_no_such_address(status, words):
                yield Report(Feedback.Kind.BOUNCED, f"{status} {words}".strip(), address, token)
            elif action == "delivered":
                yield Report(Feedback.Kind.DELIVERED, f"{status} {words}".strip(), address, token)
