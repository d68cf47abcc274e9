"""What happened, and the sums of it. Writers add to the two pending tables, and one step empties those."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.functions import RandomUUID
from django.db import models
from django.db.models import Q

from audiences.models import Person, Tenant
from messages_project.core.database.tables import UNCHECKED
from publications.models.ledger import Delivery


class Happening(models.Model):
    """It holds only ids, so no content and no address."""

    class Type(models.TextChoices):
        COMPLETED = "completed"
        SENT = "sent"
        FAILED = "failed"
        DELIVERED = "delivered"
        BOUNCED = "bounced"
        COMPLAINED = "complained"
        OPENED = "opened"
        READ = "read"
        CLICKED = "clicked"
        UNSUBSCRIBED = "unsubscribed"

    # Random, because a sequence can go back in a failover.
    uuid = models.UUIDField(db_default=RandomUUID())
    type = models.TextField(choices=Type)
    at = models.DateTimeField()
    tenant = models.ForeignKey(Tenant, related_name="+", **UNCHECKED)
    person = models.ForeignKey(Person, null=True, related_name="+", **UNCHECKED)
    channel = models.TextField(null=True)
    publications = ArrayField(models.BigIntegerField())
    # More members of the CloudEvent's `data`.
    details = models.JSONField(null=True)

    class Meta:
        abstract = True


class PendingRecord(Happening):
    """Written with what it reports. One whose person has been erased has no type, and is only counted."""

    # What each of its publications counts as.
    measure = models.TextField(null=True)


class Record(Happening):
    """A record of the activity feed. It gets its position only once it has been committed."""

    position = models.BigIntegerField(primary_key=True)

    class Meta:
        indexes = [models.Index(fields=["person"], condition=Q(person__isnull=False), name="record_by_person")]


class FeedHead(models.Model):
    """One row. Whoever holds its lock may add to the feed and to the statistics."""

    last = models.BigIntegerField(default=0)
    pruned_to = models.BigIntegerField(default=0)
    # An epoch is one run of the database server. A failover can lose the end of one, which a cursor may have seen.
    epoch = models.BigIntegerField(default=0)
    # The last position that survives of each earlier epoch.
    epoch_ends = models.JSONField(default=dict)


class PendingCount(models.Model):
    """A change to a statistic. It has either a publication, or the tenant, day and category that one would give."""

    publication_id = models.BigIntegerField(null=True)
    tenant_id = models.BigIntegerField(null=True)
    day = models.DateField(null=True)
    category = models.TextField(null=True)
    channel = models.TextField()
    measure = models.TextField()
    count = models.BigIntegerField()


class Statistic(models.Model):
    """How many (publication, person) pairs came to one measure. A row with no category is a counter of the metrics."""

    ALL_TENANTS = 0

    tenant_id = models.BigIntegerField()
    day = models.DateField()
    category = models.TextField(db_collation="C")
    channel = models.TextField(db_collation="C")
    measure = models.TextField(db_collation="C")
    count = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant_id", "day", "category", "channel", "measure"], name="one_count_for_a_day"
            )
        ]


class PrunedCount(models.Model):
    """What the pruned and erased rows of a delivery had counted as, so that the audit can still add up."""

    delivery = models.ForeignKey(Delivery, related_name="+", **UNCHECKED)
    channel = models.TextField()
    measure = models.TextField()
    count = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["delivery", "channel", "measure"], name="one_pruned_count_each")]
