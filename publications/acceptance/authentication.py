"""From a token to a publisher."""

from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef
from rest_framework.request import Request

from audiences.identity.tokens import VerifiedToken, verify
from audiences.models import Issuer
from messages_project.core.caching import briefly_cached
from messages_project.core.problems import Unauthenticated
from messages_project.core.web.callers import PublisherCaller, bearer_token
from messages_project.core.web.openapi import Authentication
from publications.models import Grant, Publisher, Token
from publications.rate_limits import count_request
from publications.tokens.uses import note_use


def _grants(publisher_id: int, tenant_key: str) -> set[str]:
    grants = Grant.objects.filter(publisher=publisher_id, tenant__key=tenant_key)
    return {capability for held in grants.values_list("capabilities", flat=True) for capability in held}


def caller_for(publisher: Publisher, verified: VerifiedToken | None = None) -> PublisherCaller:
    def count() -> None:
        count_request(publisher.pk, publisher.rate_limit)
        if verified:
            note_use(publisher, verified)

    return PublisherCaller(publisher.pk, publisher.name, partial(_grants, publisher.pk), count)


@briefly_cached
def _active_publisher(issuer_id: int | None, subject: str) -> tuple[Publisher, frozenset[UUID]]:
    """With the ids of its revoked tokens, in one statement."""
    named = {"subject": subject} if issuer_id else {"name": subject}
    revoked = Token.objects.filter(publisher=OuterRef("pk"), revoked_at__isnull=False).values("pk")
    found = Publisher.objects.filter(active=True, issuer=issuer_id, **named).select_related("token_use")
    if publisher := found.annotate(revoked=ArraySubquery(revoked)).first():
        return publisher, frozenset(publisher.revoked)
    raise Unauthenticated("The token's subject is not an active publisher of its issuer.")


def _is_revoked(claims: dict[str, Any], valid_after: datetime | None) -> bool:
    return valid_after is not None and float(claims.get("iat", "-inf")) < valid_after.timestamp()


class PublisherAuthentication(Authentication):
    scheme_name = "publisherToken"

    def authenticate(self, request: Request) -> tuple[None, PublisherCaller]:
        verified = verify(bearer_token(request.META.get("HTTP_AUTHORIZATION", "")), Issuer.Kind.PUBLISHERS)
        publisher, revoked = _active_publisher(verified.issuer.pk if verified.issuer else None, verified.name("sub"))
        if verified.id in revoked or _is_revoked(verified.claims, publisher.tokens_valid_after):
            raise Unauthenticated("The token was revoked. Get a new one.")
        return None, caller_for(publisher, verified)
