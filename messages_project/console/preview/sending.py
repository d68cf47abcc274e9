"""Sends a previewed event through the real acceptance, as a publisher that is enrolled for it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self
from uuid import UUID

from django.db.models import QuerySet

from audiences.models import Tenant
from messages_project.console.preview.forms import PLACEHOLDER, enrolled_in
from messages_project.core.audit_log.recording import record
from messages_project.core.problems import Invalid, Problem
from publications.acceptance.accepting import accept
from publications.acceptance.authentication import caller_for
from publications.events import read_event
from publications.models import Publication, Publisher

RECENTLY = timedelta(days=1)


@dataclass(frozen=True)
class Sending:
    tenant: Tenant
    event: dict[str, Any]

    @classmethod
    def of(cls, tenant: Tenant, event: dict[str, Any], nonce: UUID) -> Self:
        """Its id is ours: one that was typed could use up an id of the publisher's, even in another tenant."""
        event = event | {"tenant": tenant.key, "id": PLACEHOLDER}
        content = read_event(event).content_hash.removeprefix("sha256:")
        return cls(tenant, event | {"id": f"console-{content[:12]}-{nonce.hex[-12:]}"})

    def _from_its_source(self) -> QuerySet[Publication]:
        return Publication.objects.filter(tenant=self.tenant, source=self.event["source"]).only("effective_at")

    def already_sent(self) -> Publication | None:
        return self._from_its_source().filter(event_id=self.event["id"]).first()

    def twin(self, now: datetime) -> Publication | None:
        """The same content, lately sent from another form."""
        alike = self._from_its_source().filter(event_id__startswith=self.event["id"].rpartition("-")[0])
        return max(alike.filter(effective_at__gt=now - RECENTLY), key=lambda each: each.pk, default=None)

    def publishers(self) -> list[Publisher]:
        enrollments = enrolled_in([self.tenant]).filter(source=self.event["source"]).select_related("publisher")
        if found := list(dict.fromkeys(each.publisher for each in enrollments)):
            return found
        detail = f"No active publisher may publish from this source in {self.tenant}. Choose another, or enroll one."
        raise Invalid.at("source", detail=detail)

    def send(self, publisher: Publisher, *, audience: int, now: datetime) -> Publication:
        """Owns its transactions. A repeat is a replay, which sends and records nothing."""
        stored = Publication.objects.defer(*Publication.BULKY)

        def note(pk: int) -> None:
            record("publication.sent", stored.get(pk=pk), {"publisher": publisher.name, "audience": audience})

        [result] = accept(caller_for(publisher), [self.event], now=now, on_new=note)
        if isinstance(result, Problem):
            raise result
        return stored.get(pk=result.publication)
