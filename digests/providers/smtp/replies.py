"""What a mail server's refusal means, by its code and its enhanced status code (RFC 3463)."""

import re

from digests.channels import Result

# No such mailbox, no such domain, bad syntax, moved for good, and a domain that takes no mail (RFC 7505).
_NO_SUCH_ADDRESS = {"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10"}
_TOO_FAST, _NOT_SIGNED_IN = {421, 432, 454}, {530, 534, 535, 538}
# Postfix, among others, gives its rate limits a code that it also uses for other things.
_SPEAKS_OF_A_RATE = re.compile(r"rate.?limit|throttl|too (many|much) (mail|messages|connections)", re.I)
_GREYLISTED = re.compile(r"gr[ae]y.?list", re.I)


def status_in(text: str) -> str:
    """The first enhanced status code. Part of an IP address is none."""
    match = re.search(r"(?<![\d.])([245]\.\d{1,3}\.\d{1,3})(?!\.?\d)", text)
    return match[1] if match else ""


def means_no_such_address(status: str, words: str) -> bool:
    """Some servers use these codes for a sender that they do not know, too."""
    return status in _NO_SUCH_ADDRESS and not re.search(r"\bsender (address|verif|unknown|rejected)", words, re.I)


def classify(code: int, text: str, *, is_signed_in: bool, has_named_recipient: bool) -> Result:
    detail, cause, status = f"{code} {text}", f"The mail server answered {code}.", status_in(text)
    if has_named_recipient and code >= 500 and means_no_such_address(status, text):
        return Result.gone(detail)
    if code in _TOO_FAST:
        return Result.too_fast(detail, cause)
    if code in _NOT_SIGNED_IN or not is_signed_in:
        return Result.unreachable(detail, cause)
    if has_named_recipient and (status[1:4] == ".2." or _GREYLISTED.search(text)):
        return Result.failed(detail, cause)  # It concerns this one mailbox, so it says nothing of the next mail.
    if code < 500 and _SPEAKS_OF_A_RATE.search(text):
        return Result.too_fast(detail, cause)
    return Result.refused(detail, cause)
