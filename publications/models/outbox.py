"""Subscribers, their terminal notifications, and their places in the activity feed."""

from django.db import models
from django.db.models import Q

from messages_project.core.database.encryption import EncryptedTextField
from publications.models.ledger import Publication
from publications.models.refusals import Refusal

# RabbitMQ's own names, and ours: the ingress queue, the dead letters and Celery's queues.
RESERVED_QUEUE_PREFIXES = ("amq.", "messages.")


class Backoff(models.Model):
    # Nobody calls the subscriber before this.
    due_at = models.DateTimeField("next turn", null=True, editable=False)
    failures = models.PositiveIntegerField(db_default=0, default=0, editable=False)
    error = models.TextField("last error", db_default="", default="", editable=False)

    class Meta:
        abstract = True


class Subscriber(Backoff):
    """Its backoff is that of its notifications, and `due_at` is also the end of a worker's lease on them."""

    name = models.CharField(max_length=255, unique=True)
    url = EncryptedTextField(blank=True)
    secret = EncryptedTextField(blank=True)
    # Signs too, while the secret is being rotated.
    previous_secret = EncryptedTextField(blank=True, db_default="", default="")
    queue = models.TextField(blank=True)
    # Which records it gets, as the set-up file says it.
    activity = models.JSONField(null=True, blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=~Q(*(("queue__startswith", prefix) for prefix in RESERVED_QUEUE_PREFIXES), _connector="OR"),
                name="a_subscriber_has_a_queue_of_its_own",
            )
        ]

    def __str__(self) -> str:
        return self.name


class ActivityCursor(Backoff):
    """A subscriber has one while it has `activity`. It backs off by itself, so notifications never wait for it."""

    subscriber = models.OneToOneField(Subscriber, models.PROTECT, primary_key=True, related_name="cursor")
    # It has taken every record that it wants up to here.
    position = models.BigIntegerField()
    # How many records the batch after that had when it was last offered, so that a retry is the same batch.
    offered = models.PositiveSmallIntegerField(null=True)
    # Apart from `due_at`, since "retry now" must not let a second worker overtake the first.
    lease_until = models.DateTimeField(null=True)
    # When it last went on past records that had been pruned.
    gap_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"of {self.subscriber}"


class Notification(models.Model):
    """Written with the acceptance or the refusal that it tells of. With no subscriber it is born settled."""

    event_id = models.UUIDField("id")
    publication = models.OneToOneField(Publication, models.PROTECT, null=True)
    refusal = models.ForeignKey(Refusal, models.PROTECT, null=True, db_index=False)
    subscriber = models.ForeignKey(Subscriber, models.PROTECT, null=True, db_index=False)
    # A replay raises it, and the outbox settles only the generation that it claimed.
    generation = models.IntegerField(db_default=1)
    armed_at = models.DateTimeField()
    settled_at = models.DateTimeField(null=True)

    # Since it was last armed. Settling clears all three.
    failures = models.PositiveIntegerField(db_default=0)
    retry_at = models.DateTimeField(null=True)
    error = models.TextField("last error", db_default="")

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(publication__isnull=False, refusal=None) | Q(publication=None, refusal__isnull=False),
                name="a_notification_tells_of_one_thing",
            ),
            models.UniqueConstraint(
                fields=["refusal"], condition=Q(refusal__isnull=False), name="a_refusal_has_one_notification"
            ),
        ]
        indexes = [
            models.Index(fields=["subscriber", "armed_at"], condition=Q(settled_at=None), name="notification_pending"),
            models.Index(
                fields=["subscriber", "retry_at"], condition=Q(retry_at__isnull=False), name="notification_retry"
            ),
        ]

    def __str__(self) -> str:
        return str(self.event_id)
