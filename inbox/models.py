from datetime import timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Case, Func, Q, Value, When

from audiences.models import Person
from messages_project.core.database.tables import UNCHECKED
from publications.models import Publication

# Long enough for both halves of a double click to cross a slow network.
DOUBLE_CLICK = timedelta(seconds=10)
# The key and the condition of item_by_type. No other index has the key, so the planner cannot prefer one.
STATUS_AND_TYPE, IS_FILED = "(status || ' ' || filed_type)", "NOT (status IN ('unread', 'removed'))"


class Counter(models.Model):
    """Changed only under the person's lock, so the order of its sequence is the order of commits."""

    person = models.OneToOneField(Person, primary_key=True, **UNCHECKED)
    sequence = models.BigIntegerField()
    unread = models.IntegerField()
    unseen = models.IntegerField()
    # The last change that pruning has taken out of the feed.
    horizon = models.BigIntegerField(db_default=0)


class Item(models.Model):
    """A message if it has a publication, and otherwise a summary, or the tombstone of a pruned item."""

    class Status(models.TextChoices):
        UNREAD = "unread"
        READ = "read"
        SNOOZED = "snoozed"
        ARCHIVED = "archived"
        REMOVED = "removed"

    person = models.ForeignKey(Person, **UNCHECKED)
    publication = models.ForeignKey(Publication, null=True, **UNCHECKED)
    # Its publication's subject and its actor's id, by which threads are counted.
    subject = models.TextField(null=True, db_collation="C")
    actor_key = models.TextField(null=True, db_collation="C")
    # Its publication's type. Empty for a summary, and for an item from before release 0.3.0 until its next change.
    filed_type = models.TextField(db_default="", db_collation="C")
    # Whether its person has had another item with that subject.
    grouped = models.BooleanField(db_default=False)
    # Only of one with a subject: it was urgent when it arrived, and no resolution has reached it.
    urgent = models.BooleanField(db_default=False)
    # Numbers from the person's counter: the first orders the list, and the second the change feed.
    arrival = models.BigIntegerField()
    changed = models.BigIntegerField()
    # The number of the last change of its state, if only its content has changed since. Undo finds it by that.
    state_changed = models.BigIntegerField(null=True)
    created_at = models.DateTimeField()
    # When a snooze last ran out, and gave it a new `arrival`.
    returned_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(null=True)
    read_at = models.DateTimeField(null=True)
    # Set when a read item is marked unread, since only the first reading is recorded.
    was_read = models.BooleanField(db_default=False)
    clicked_at = models.DateTimeField(null=True)
    archived_at = models.DateTimeField(null=True)
    snoozed_until = models.DateTimeField(null=True)
    removed_at = models.DateTimeField(null=True)
    status = models.GeneratedField(
        expression=Case(
            When(removed_at__isnull=False, then=Value("removed")),
            When(archived_at__isnull=False, then=Value("archived")),
            When(snoozed_until__isnull=False, then=Value("snoozed")),
            When(read_at__isnull=False, then=Value("read")),
            default=Value("unread"),
        ),
        output_field=models.TextField(db_collation="C"),
        db_persist=True,
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["publication", "person"], name="a_person_gets_a_publication_once")
        ]
        indexes = [
            models.Index(fields=["person", "status", "grouped", "arrival"], name="item_list"),
            models.Index(
                "person",
                Func(template=STATUS_AND_TYPE, output_field=models.TextField()),
                "grouped",
                "arrival",
                condition=~Q(status__in=["unread", "removed"]),
                name="item_by_type",
            ),
            models.Index(
                fields=["subject", "person", "grouped", "actor_key", "status", "arrival"],
                condition=Q(subject__isnull=False),
                name="item_by_actor",
            ),
            models.Index(
                fields=["subject", "person", "status", "arrival"], condition=Q(grouped=True), name="item_in_order"
            ),
            models.Index(
                fields=["subject", "person", "created_at", "publication"],
                condition=Q(grouped=True, removed_at=None),
                name="item_by_age",
            ),
            models.Index(
                fields=["person", "subject", "status", "arrival"],
                condition=Q(urgent=True, read_at=None),
                name="item_urgent",
            ),
            models.Index(fields=["person", "changed"], name="item_feed"),
            models.Index(
                fields=["snoozed_until", "person", "arrival"],
                condition=Q(snoozed_until__isnull=False),
                name="item_returning",
            ),
        ]

    def __str__(self) -> str:
        return f"item {self.pk}"


class Thread(models.Model):
    """The totals of a person's grouped items with one subject, in one of their lists. The items decide all of it."""

    INBOX = "inbox"

    person = models.ForeignKey(Person, **UNCHECKED)
    subject = models.TextField(db_collation="C")
    # A status, or `INBOX` for unread and read together.
    listing = models.TextField(db_collation="C")
    arrival = models.BigIntegerField()  # Of its latest item.
    count = models.IntegerField()
    unread = models.IntegerField()
    # Newest first: its last items; and its last actors, with the publication that names each.
    recent = ArrayField(models.BigIntegerField())
    actor_keys = ArrayField(models.TextField())
    actor_publications = ArrayField(models.BigIntegerField())
    actor_count = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["person", "subject", "listing"], name="a_list_has_a_thread_once")
        ]
        indexes = [models.Index(fields=["person", "listing", "arrival"], name="thread_list")]


class Summary(models.Model):
    """Stores no text or total of its publications, so that a retraction takes them out of it."""

    item = models.OneToOneField(Item, primary_key=True, **UNCHECKED)
    token = models.TextField(db_collation="C")
    mode = models.TextField()
    # How many more its digest had left to the weekly one when it arrived, and when that one was due.
    spilled = models.IntegerField(db_default=0)
    spilled_send_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "summaries"
        constraints = [models.UniqueConstraint(fields=["token"], name="a_send_token_makes_one_summary")]


class SummaryEntry(models.Model):
    item = models.ForeignKey(Item, related_name="entries", **UNCHECKED)
    person = models.ForeignKey(Person, **UNCHECKED)
    publication = models.ForeignKey(Publication, **UNCHECKED)
    # The rest are only counted, and are on the digest's own page.
    shown = models.BooleanField()
    clicked_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "summary entries"
        indexes = [
            models.Index(fields=["item"], name="summary_entries"),
            models.Index(fields=["publication", "person"], name="summary_entry_by_publication"),
        ]


class Edit(models.Model):
    """What one press of a button, or one call to the API, changed, and how to undo that."""

    person = models.ForeignKey(Person, models.CASCADE, db_index=False)
    # A verb and its object, such as `archive:42`. Empty for a call to the API.
    button = models.TextField()
    count = models.IntegerField()
    reversals = models.JSONField()
    made_at = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [models.Index(fields=["person", "made_at"], name="edit_by_person")]


class SignInLink(models.Model):
    """Works once. Only a hash of its secret is stored."""

    secret_hash = models.TextField(primary_key=True)
    person = models.ForeignKey(Person, models.CASCADE)
    next = models.TextField()
    expires_at = models.DateTimeField(db_index=True)
