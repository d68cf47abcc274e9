"""What is known of publishers' tokens. The tokens themselves are stored nowhere."""

from datetime import datetime, timedelta

from django.db import models

from publications.models.configuration import Publisher

LONGEST_LABEL = 100
WARNING_BEFORE_THE_END = timedelta(days=7)


def _revoked_at(publisher: Publisher, made_at: datetime | None, by_itself: datetime | None) -> datetime | None:
    cutoff = publisher.tokens_valid_after
    with_others = cutoff if cutoff and (made_at is None or made_at < cutoff) else None
    return min(filter(None, (by_itself, with_others)), default=None)


class Token(models.Model):
    """One that Messages made. Its id is the token's `jti`."""

    id = models.UUIDField(primary_key=True)
    publisher = models.ForeignKey(Publisher, models.PROTECT, related_name="tokens")
    label = models.CharField(max_length=LONGEST_LABEL, blank=True)
    made_by = models.TextField()
    made_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.label or self.id.hex[:8]

    @property
    def refused_since(self) -> datetime | None:
        """If it was revoked, by itself or with all of its publisher's."""
        return _revoked_at(self.publisher, self.made_at, self.revoked_at)


class TokenUse(models.Model):
    """The token that a publisher last used, whoever issued it."""

    publisher = models.OneToOneField(Publisher, models.PROTECT, primary_key=True, related_name="token_use")
    # None for an outside issuer's, or one from before tokens were listed. Its row may have been deleted.
    token = models.ForeignKey(
        Token, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    made_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()
    # So brief that a program must be renewing it, and its end is no news.
    renews = models.BooleanField()
    # Each write moves this on, and none is made while it is far ahead.
    busy_until = models.DateTimeField()

    @property
    def refused_since(self) -> datetime | None:
        return _revoked_at(self.publisher, self.made_at, self.token.revoked_at if self.token else None)

    @property
    def ends_at(self) -> datetime:
        return min(self.expires_at, self.refused_since or self.expires_at)

    def needs_replacing(self, now: datetime) -> bool:
        return not self.renews and self.ends_at < now + WARNING_BEFORE_THE_END
