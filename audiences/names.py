"""What may name a tenant, a group, a mailbox or a phone."""

import re
import unicodedata
from contextlib import suppress
from email.utils import getaddresses
from typing import Annotated, Any, Literal

import phonenumbers
import pydantic
from django.core.exceptions import ValidationError
from django.core.validators import EmailValidator
from pydantic import AfterValidator, ValidatorFunctionWrapHandler, WrapValidator

from messages_project.core.domains import ascii_domain
from messages_project.core.validation import OneLine

# No letters: the library would dial them as digits, and drop an extension unasked.
_TYPED = re.compile(r"[ (]*\+?[\d ()\[\]./\-\u2010-\u2015\u2212]{4,60}")
_CURE = "Give an E.164 number, which begins with + and its country code, such as +44 7700 900123."
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")


class _AddressCheck(EmailValidator):
    """Django reaches its patterns through lazy objects, which take longer than the matching."""

    user_regex, domain_regex = (
        re.compile(each.pattern, each.flags) for each in (EmailValidator.user_regex, EmailValidator.domain_regex)
    )


_check_address = _AddressCheck()


def tenant_key(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError("A tenant's key is up to 100 letters, digits, dots, hyphens and underscores.")
    return text


def fold(name: str) -> str:
    """Group and role names are alike if they look alike. Done here, since the embedded database cannot fold case."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def with_ascii_domain(address: str) -> str:
    local, _, domain = address.rpartition("@")
    return f"{local}@{ascii_domain(domain)}"


def _as_letter(character: re.Match[str]) -> str:
    """One that cannot be seen becomes a line break, which no address may hold."""
    return "a" if character[0].isprintable() else "\n"


def mail_address(text: str) -> str:
    """Empty means that there is none."""
    try:
        if text:
            # RFC 6531 allows other characters wherever a letter may stand, and Django's check knows only ASCII.
            _check_address(_BEYOND_ASCII.sub(_as_letter, with_ascii_domain(text)))
    except (ValidationError, UnicodeError):
        raise ValueError(f"{text[:80]!r} is not a mail address. Give one such as ada@example.org.") from None
    return text


def sender(text: str) -> str:
    if text:
        (_, address), *others = getaddresses([text])
        if others or not mail_address(address):
            raise ValueError('Give one sender, such as "Acme, Inc." <notifications@acme.example>.')
        if not with_ascii_domain(address).isascii():
            raise ValueError("Use only ASCII before a sender's @, or servers without SMTPUTF8 would refuse every mail.")
    return text


TenantKey = Annotated[str, AfterValidator(tenant_key)]
MailAddress = Annotated[OneLine, AfterValidator(mail_address)]
Sender = Annotated[OneLine, AfterValidator(sender)]


def visible(text: str) -> str:
    """A number that is copied from an address book comes with direction marks and unusual spaces."""
    return "".join(each for each in unicodedata.normalize("NFKC", text) if unicodedata.category(each) != "Cf")


def phone_number(given: Any) -> str:
    """As E.164. It need only be possible, since the ranges in use change. Raises `ValueError`."""
    if not isinstance(given, str) or not _TYPED.fullmatch(text := visible(given)):
        raise ValueError(_CURE)
    try:
        number = phonenumbers.parse(text)
    except phonenumbers.NumberParseException:
        raise ValueError(_CURE) from None
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        raise ValueError(f"No number with the country code +{number.country_code} has that many digits.")
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def _all_or_some(tenants: object, validate: ValidatorFunctionWrapHandler) -> object:
    """A union would report each mistake twice, once for each of its sides."""
    with suppress(pydantic.ValidationError):
        if tenants:
            return validate(tenants)
    raise ValueError("Give `all`, or a list of tenants' keys, such as [acme].")


AllOrSomeTenants = Annotated[Literal["all"] | list[TenantKey], WrapValidator(_all_or_some)]
