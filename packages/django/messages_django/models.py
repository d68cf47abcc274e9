from typing import ClassVar

from django.db import models, router
from django.utils import timezone

_IN_LINE = models.Q(state="waiting") | models.Q(state="held")


class OutboxEntry(models.Model):
    """One call to the server that a committed transaction asked for."""

    class Kind(models.TextChoices):
        PUBLISH = "publish"
        RETRACT = "retract"

    class State(models.TextChoices):
        WAITING = "waiting"
        HELD = "held", "Held for its original"
        SENT = "sent"
        REFUSED = "refused"
        CANCELLED = "cancelled"

    id = models.BigAutoField(primary_key=True)
    kind = models.CharField(max_length=10, choices=Kind)
    source = models.CharField(max_length=255)
    event_id = models.CharField(max_length=255)
    # For a retraction or a correction, the id of the publication that must reach the server first.
    original_id = models.CharField(max_length=255, blank=True)
    tenant = models.CharField(max_length=255, blank=True)
    type = models.CharField(max_length=255, blank=True)
    subject = models.CharField(max_length=255, blank=True, default="", db_default="")
    resolves = models.JSONField(null=True, blank=True)
    # Text, because jsonb respells numbers: 1e16 would come back as an integer that the server refuses.
    # It is blanked if it is cancelled, or if its receipt says that it is sensitive.
    event = models.TextField(blank=True)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    created_at = models.DateTimeField(default=timezone.now)
    # On the first entry in line, this is a relay's lease, or its pause after a failure.
    not_before = models.DateTimeField(null=True, blank=True)
    failures = models.PositiveIntegerField(default=0)
    problem = models.TextField(blank=True)
    # When it was sent, refused or cancelled.
    sent_at = models.DateTimeField("finished at", null=True, blank=True)

    objects: ClassVar[models.Manager["OutboxEntry"]] = models.Manager()

    class Meta:
        verbose_name_plural = "outbox entries"
        indexes = [
            models.Index(fields=["id"], condition=_IN_LINE, name="messages_outbox_in_line"),
            models.Index(fields=["sent_at"], condition=models.Q(sent_at__isnull=False), name="messages_outbox_sent"),
            models.Index(fields=["event_id"], name="messages_outbox_event"),
            models.Index(fields=["original_id"], name="messages_outbox_original"),
            models.Index(fields=["subject", "id"], name="messages_outbox_subject"),
            models.Index(
                fields=["subject", "id"], condition=models.Q(resolves__isnull=False), name="messages_outbox_resolution"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.source} {self.event_id}"


class OutboxFile(models.Model):
    """The bytes of an attachment. They go with their entry, or when that is blanked."""

    id = models.BigAutoField(primary_key=True)
    entry = models.ForeignKey(OutboxEntry, models.CASCADE, related_name="files")
    sha256 = models.CharField(max_length=64)
    content = models.BinaryField()

    objects: ClassVar[models.Manager["OutboxFile"]] = models.Manager()

    def __str__(self) -> str:
        return self.sha256


class ReceivedEvent(models.Model):
    """A record or a notification that has been handled, so that its repeat is not."""

    id = models.CharField(primary_key=True, max_length=255)
    received_at = models.DateTimeField(default=timezone.now, db_index=True)

    objects: ClassVar[models.Manager["ReceivedEvent"]] = models.Manager()

    def __str__(self) -> str:
        return self.id


def received_events() -> models.QuerySet[ReceivedEvent]:
    return ReceivedEvent.objects.using(router.db_for_write(ReceivedEvent))


def outbox_files() -> models.QuerySet[OutboxFile]:
    return OutboxFile.objects.using(outbox().db)


def outbox() -> models.QuerySet[OutboxEntry]:
    """Reads too go to the database that is written, since a replica may be behind."""
    return OutboxEntry.objects.using(router.db_for_write(OutboxEntry))


def in_line() -> models.QuerySet[OutboxEntry]:
    """What the relay has yet to finish. Relies on messages_outbox_in_line."""
    return outbox().filter(_IN_LINE)


BLANKED = models.Q(kind=OutboxEntry.Kind.PUBLISH, event="")
