"""Who follows a subject, and who wants to hear no more of it."""

from django.db import models

from audiences.models import Person, Tenant
from messages_project.core.database.tables import UNCHECKED


class Watcher(models.Model):
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False)
    subject = models.TextField(db_collation="C")
    person = models.ForeignKey(Person, models.CASCADE, related_name="watching")
    since = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["subject", "tenant", "person"], name="a_person_watches_a_subject_once")
        ]
        indexes = [models.Index(fields=["tenant", "id"], name="watcher_in_order")]

    def __str__(self) -> str:
        return f"{self.person} watches {self.subject}"


class Mute(models.Model):
    """A row, and not a preference, since preferences that differ would split every cohort."""

    subject = models.TextField(db_collation="C")
    person = models.ForeignKey(Person, models.CASCADE, related_name="mutes")
    # The person's. It serves only the console's list.
    tenant = models.ForeignKey(Tenant, null=True, related_name="+", **UNCHECKED)
    since = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["subject", "person"], name="a_person_mutes_a_subject_once")]
        indexes = [models.Index(fields=["tenant", "id"], name="mute_in_order")]

    def __str__(self) -> str:
        return f"{self.person} muted {self.subject}"
