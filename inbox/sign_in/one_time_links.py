"""One-time links to the pages."""

import hashlib
import secrets
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils.http import url_has_allowed_host_and_scheme

from audiences.models import Person
from inbox.links import sign_in_url
from inbox.models import DOUBLE_CLICK, SignInLink

LIFETIME = timedelta(hours=1)


def is_on_this_site(target: str) -> bool:
    here = urlsplit(settings.BASE_URL)
    is_whole = target.startswith(("/", f"{settings.BASE_URL}/"))
    return is_whole and url_has_allowed_host_and_scheme(target, {here.netloc}, here.scheme == "https")


def hash_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def make_link(person: Person, *, next: str = "/inbox/", expires_at: datetime) -> str:
    secret = secrets.token_urlsafe(32)
    SignInLink.objects.create(secret_hash=hash_of(secret), person=person, next=next, expires_at=expires_at)
    return sign_in_url(secret)


def find_link(secret: str, *, now: datetime) -> SignInLink | None:
    """Looks without using it up."""
    links = SignInLink.objects.select_related("person__tenant")
    return links.filter(pk=hash_of(secret), expires_at__gt=now, person__active=True).first()


def use_link(secret: str, *, browser: str, now: datetime) -> SignInLink | None:
    """Of several browsers at once, only the one whose update took the row gets it.

    A double click drops the first answer, with its cookie. So the row stays for a moment, under a secret that only
    that browser has. No address can hold that secret, because of its slash.
    """
    own_secret = f"{secret}/{browser}"
    if link := find_link(secret, now=now):
        SignInLink.objects.filter(pk=link.pk).update(secret_hash=hash_of(own_secret), expires_at=now + DOUBLE_CLICK)
    return find_link(own_secret, now=now)


@transaction.atomic(durable=True)
def forget_expired_sign_ins(*, now: datetime, limit: int = 1000) -> int:
    """Owns its transaction."""
    links, sessions = SignInLink.objects.filter(expires_at__lte=now), Session.objects.filter(expire_date__lte=now)
    return sum(
        rows.filter(pk__in=rows.select_for_update(skip_locked=True).values("pk")[:limit]).delete()[0]
        for rows in (links, sessions)
    )
