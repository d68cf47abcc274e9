"""Making and revoking a publisher's tokens."""

from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.db import transaction

from audiences.identity.tokens import issue_publisher_token, read_own
from messages_project.core.audit_log.recording import record
from messages_project.core.caching import forget_configuration
from messages_project.core.problems import Invalid
from publications.models import Publisher, Token

LISTED_AFTER_THE_END = timedelta(days=90)


@transaction.atomic(durable=True)
def make_token(
    publisher: Publisher, lifetime: timedelta, *, by: str, label: str = "", id: UUID | None = None
) -> tuple[Token, str | None]:
    """Owns its transaction. Gives the row and the token, or no token if one with this id was made before."""
    if publisher.issuer:
        raise Invalid.at(detail=f"{publisher} gets its tokens from the issuer {publisher.issuer}.")
    id = id or uuid4()
    claims = read_own(text := issue_publisher_token(publisher.name, lifetime, jti=id.hex))
    facts = {"label": label, "made_by": by, "made_at": claims.made_at, "expires_at": claims.expires_at}
    token, is_new = Token.objects.get_or_create(id=id, defaults={"publisher": publisher, **facts})
    if not is_new:
        return token, None
    publisher.tokens.filter(expires_at__lt=token.made_at - LISTED_AFTER_THE_END).delete()
    record("token.made", publisher, {"id": id.hex, "label": label, "expires_at": token.expires_at})
    return token, text


@transaction.atomic(durable=True)
def revoke_token(token: Token, *, now: datetime) -> None:
    """Owns its transaction. Other processes refuse the token within a second."""
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=now):
        record("token.revoked", token.publisher, {"id": token.id.hex, "label": token.label})
        transaction.on_commit(forget_configuration)
