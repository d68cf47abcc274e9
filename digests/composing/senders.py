"""Whom a mail is from, and where its replies go. A category's own values serve a mail that holds nothing else."""

import re
from collections.abc import Sequence
from email.utils import formataddr, parseaddr
from functools import cache, lru_cache
from urllib.parse import urlsplit

from django.conf import settings

from audiences.models import Tenant
from audiences.names import with_ascii_domain
from audiences.routing.modes import Category
from digests.buffering.entries import WaitingEntry
from digests.composing.fitting import join_lines
from messages_project.core.domains import ascii_domain

LONGEST_SENDER_NAME = 100


def mail_domain() -> str:
    return _domain_of(settings.BASE_URL)


@cache
def _domain_of(url: str) -> str:
    host = urlsplit(url).hostname or ""
    return ascii_domain(host) if re.search("[a-z]", host) and ":" not in host else "localhost"


@lru_cache(maxsize=4096)
def mailbox(*choices: str, usual_name: str = "") -> str:
    """For a header: the first name and the first address among these."""
    names, addresses = zip(*map(parseaddr, choices), strict=True)
    name, address = next(filter(None, names), usual_name), next(filter(None, addresses), "")
    return formataddr((join_lines(name)[:LONGEST_SENDER_NAME], with_ascii_domain(address))) if address else ""


def _only_category(tenant: Tenant, entries: Sequence[WaitingEntry]) -> Category | None:
    category = tenant.choices.categories.get(entries[0].type) if entries else None
    if category and (category.mail_from or category.reply_to) and len({entry.type for entry in entries}) == 1:
        return category
    return None


def sender_of(tenant: Tenant, entries: Sequence[WaitingEntry] = ()) -> str:
    own = category.mail_from if (category := _only_category(tenant, entries)) else ""
    return mailbox(own, tenant.mail_from, f"notifications@{mail_domain()}", usual_name=tenant.display_name)


def reply_address_of(tenant: Tenant, entries: Sequence[WaitingEntry]) -> str:
    category = _only_category(tenant, entries)
    return mailbox((category and category.reply_to) or tenant.reply_to)
