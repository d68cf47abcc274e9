from typing import Any

from django.db import models
from django.db.models import Q

from messages_project.core.database.tables import UNCHECKED

PERSON = "person"
# What the console calls these, since its readers do not know the code's names.
PLAIN_NOUNS = {"digest": "message", "publication": "event"}


class AuditRecord(models.Model):
    """Who did what. It names a person only by reference, so that erasure has one column to clear."""

    class Via(models.TextChoices):
        CONSOLE = "console"
        API = "api", "API"
        COMMAND = "command"

    at = models.DateTimeField()
    actor = models.TextField()
    via = models.TextField(choices=Via)
    action = models.TextField()
    tenant = models.ForeignKey("audiences.Tenant", null=True, related_name="+", **UNCHECKED)
    person = models.ForeignKey("audiences.Person", null=True, related_name="+", **UNCHECKED)
    # The object: its model's name, its id, and what it was called then.
    kind = models.TextField()
    row_id = models.TextField()
    label = models.TextField()
    changes = models.JSONField()

    class Meta:
        app_label = "messages_site"
        verbose_name_plural = "audit log"
        indexes = [
            models.Index(fields=["kind", "row_id", "id"], condition=~Q(row_id=""), name="audit_by_object"),
            models.Index(fields=["person", "id"], condition=Q(person__isnull=False), name="audit_by_person"),
            models.Index(fields=["tenant", "id"], name="audit_by_tenant"),
            models.Index(fields=["actor", "id"], name="audit_by_actor"),
            models.Index(fields=["action", "id"], name="audit_by_action"),
        ]

    def __str__(self) -> str:
        return f"{self.deed}: {self.object}"

    @property
    def object(self) -> str:
        """Needs `select_related("person")`, which gives None for one who is gone."""
        person: Any = self.person
        whom = f"person {person.external_id}" if person else ""
        if self.kind == PERSON:
            return whom or "an erased person"
        return f"{self.label} of {whom}" if whom else self.label

    @property
    def deed(self) -> str:
        """Its action in words, such as "Token made"."""
        noun, _, verb = self.action.partition(".")
        return f"{PLAIN_NOUNS.get(noun, noun)} {verb}".replace("_", " ").capitalize()


def history_of(row: models.Model) -> models.QuerySet[AuditRecord]:
    """Newest first. A person's has all that concerns them, but for who looked."""
    records = AuditRecord.objects.select_related("person").order_by("-pk")
    if row._meta.model_name == PERSON:
        return records.filter(person=row.pk).exclude(action="person.opened")
    return records.filter(kind=row._meta.model_name, row_id=str(row.pk)).exclude(row_id="")
