"""What was accepted, and how far it has got."""

import json
from collections.abc import Hashable
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import F, Func, Q
from django.db.models.fields.json import KT

from audiences.models import Tenant
from audiences.routing.channels import CHANNELS, INBOX
from audiences.routing.rules import PublicationFacts
from messages_project.core.database.tables import UNCHECKED
from messages_project.core.queue.turns import Line
from messages_project.core.queue.work import Work
from publications.events.marks import with_name
from publications.models.configuration import Publisher

# `TenantChoices.is_urgent`, for a statement whose rows have a publication's `tenant_id`, `type` and `priority`.
HAS_URGENT_PRIORITY = """(priority = 'urgent' OR EXISTS (
    SELECT FROM audiences_tenant WHERE id = tenant_id AND categories -> type ->> 'priority' = 'urgent'
))"""
# What is sensitive goes at once too, so for this they must also have its `sensitive_on`.
IS_URGENT = f"(sensitive_on IS NOT NULL OR {HAS_URGENT_PRIORITY})"

# What operators, the trace and exports get in place of sensitive content.
PLACEHOLDER = "[sensitive]"

# The largest audience of a small delivery. Those keep their order, and large ones take turns, a batch each.
LARGEST_SMALL = 1000
_IS_LARGE = f"step IN ('deliver', 'sweep') AND audience > {LARGEST_SMALL}"
_line = partial(Line, "publications_delivery", id="publication_id", tenant="coalesce(tenant_id, 0)")
TO_STEP = _line(
    where=f"step = %(step)s AND ({_IS_LARGE}) = %(large)s",
    keys=("step", _IS_LARGE),
    timed="state IN ('scheduled', 'incomplete')",
    ties=("processed", "publication_id"),
)
TO_EXPIRE = _line(where="expires_at IS NOT NULL AND withdrawn_at IS NULL", due="expires_at")


class Publication(models.Model):
    """One accepted event, and the marker of its acceptance. The runtime cannot change it."""

    # Too large to load where a reader's columns will do.
    BULKY = ("canonical", "audience", "search_text")

    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, db_index=False)  # None for a broadcast.
    parent = models.ForeignKey("self", models.PROTECT, null=True, db_index=False, related_name="children")
    publisher = models.ForeignKey(Publisher, models.PROTECT, db_index=False)
    source = models.TextField(db_collation="C")
    event_id = models.TextField("id", db_collation="C")
    content_hash = models.TextField()
    canonical = models.TextField()
    audience = models.JSONField()

    type = models.TextField()
    subject = models.TextField(null=True)
    title = models.TextField()
    body = models.TextField(null=True)
    url = models.TextField(null=True)
    actions = models.JSONField()
    priority = models.TextField()
    dedup_key = models.TextField(null=True)
    # Text, because jsonb would rewrite numbers and the order of keys.
    attributes_json = models.TextField("attributes")
    search_text = models.TextField()
    # Erasure first wraps it in an object with no `id`, and then leaves JSON's null.
    actor = models.JSONField(null=True)
    # That of the main text. Release 0.1.0 stored none, which stands for the installation's.
    language = models.TextField(null=True)
    # The tags of its translations. None if the event had neither those nor a `language`.
    translated_into = ArrayField(models.TextField(), null=True)
    # In bytes, so that a page can be bounded before any is chosen.
    largest_translation = models.IntegerField(null=True)
    # The bytes that its largest body takes as HTML and as text. None before release 0.3.0.
    largest_rendering = models.IntegerField(null=True)
    format = models.TextField(null=True)  # Of its bodies. None is text.
    # The schemes, other than the web's, that links in its Markdown use and that its tenant allowed at acceptance.
    link_schemes = ArrayField(models.TextField(), null=True)
    attachments = models.JSONField(null=True)
    reply_to = models.TextField(null=True)
    # Only a template gives these six. The texts of one that is `personal` hold marks for the reader's name.
    mail_subject = models.TextField(null=True)
    short = models.TextField(null=True)
    personal = models.BooleanField(null=True)
    template_id = models.BigIntegerField(null=True)  # No foreign key, since erasure deletes a tenant's templates.
    template_version = models.IntegerField(null=True)
    # If the live version failed: its number as `version`, and its `mistake`.
    template_fallback = models.JSONField(null=True)
    # For a correction: the id of the original, even if the event named another correction of it.
    replaces = models.TextField(null=True, db_collation="C")
    # For a resolution: the types that it covers.
    resolves = ArrayField(models.TextField(), null=True)
    # If its category was sensitive at acceptance: the channels that it named. A broadcast has them by tenant's id.
    sensitive_on = models.JSONField(null=True)
    # Its acceptance, or its `deliver_at` if that is later.
    effective_at = models.DateTimeField()
    # When its content was removed.
    pruned_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["event_id", "source"], name="an_identity_means_one_content")]
        indexes = [
            models.Index(fields=["tenant", "id"], name="publication_in_order"),
            models.Index(
                fields=["id"], condition=Q(sensitive_on__isnull=False, pruned_at=None), name="publication_sensitive"
            ),
            models.Index(fields=["parent"], condition=Q(parent__isnull=False), name="publication_children"),
            models.Index(
                fields=["replaces", "source"], condition=Q(replaces__isnull=False), name="publication_corrections"
            ),
            models.Index(
                fields=["subject", "tenant", "id"], condition=Q(subject__isnull=False), name="publication_by_subject"
            ),
            models.Index(KT("actor__id"), F("tenant"), condition=Q(actor__isnull=False), name="publication_by_actor"),
            models.Index(
                fields=["template_id", "id"],
                condition=Q(template_fallback__isnull=False, parent=None),
                name="publication_fallbacks",
            ),
            models.Index(
                fields=["type", "tenant", "id"],
                condition=Q(template_version__isnull=False, sensitive_on__isnull=True, pruned_at=None),
                name="publication_templated",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.source} {self.event_id}"

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return dict(json.loads(self.attributes_json))

    @cached_property
    def loaded_translations(self) -> "dict[str, Translation | None]":
        return {}

    @cached_property
    def composed(self) -> dict[Hashable, Any]:
        """What has been made of this loaded copy for many readers. Each claim loads its own, so it is never stale."""
        return {}

    @property
    def is_sensitive(self) -> bool:
        return self.sensitive_on is not None

    @property
    def title_for_operators(self) -> str:
        if self.is_sensitive:
            return PLACEHOLDER
        return with_name(self.title, None) if self.personal else self.title

    def facts_in(self, tenant_id: int) -> PublicationFacts:
        is_by_tenant = isinstance(channels := self.sensitive_on, dict)
        sensitive_on = channels.get(str(tenant_id), list(CHANNELS)) if is_by_tenant else channels
        return PublicationFacts(self.type, self.priority, self.is_resolved, sensitive_on)

    @property
    def origin(self) -> "Publication":
        """Whose source and id a reader sees: a broadcast's child shows its parent's."""
        return (self.parent_id and self.parent) or self

    @property
    def translations_owner(self) -> int:
        """A broadcast's child shares its parent's translations, unless a template made them."""
        return int(self.pk if self.template_version else self.parent_id or self.pk)

    @property
    def amendments(self) -> "Amended | None":
        # For one that has none, Django's descriptor raises, which is slow.
        loaded = (origin := self.origin)._state.fields_cache
        return loaded["amended"] if "amended" in loaded else getattr(origin, "amended", None)

    @property
    def is_resolved(self) -> bool:
        return bool(self.amendments and self.amendments.resolution_id)

    def original(self) -> "Publication":
        """What it corrects, or else itself."""
        if self.replaces is None:
            return self
        return Publication.objects.defer(*self.BULKY).get(source=self.source, event_id=self.replaces)

    def corrections(self) -> "models.QuerySet[Publication]":
        """Of an original. Relies on publication_corrections."""
        return Publication.objects.filter(source=self.source, replaces=self.event_id)


class Translation(models.Model):
    """A publication's text in one language. A broadcast's children share its rows, unless a template made them.

    The main text of a translated publication has a row too, with only its language, so that search can rank it.
    """

    publication = models.ForeignKey(Publication, models.PROTECT, db_index=False, related_name="translations")
    language = models.TextField(db_collation="C")
    title = models.TextField(null=True)
    body = models.TextField(null=True)
    url = models.TextField(null=True)
    actions = models.JSONField(null=True)
    mail_subject = models.TextField(null=True)
    short = models.TextField(null=True)
    search_text = models.TextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["publication", "language"], name="one_text_in_each_language")]
        indexes = [models.Index(fields=["language"], name="translation_by_language")]


class Wording(models.Model):
    """What a template made of a broadcast for one tenant, where that is not what the broadcast's own row holds."""

    publication = models.ForeignKey(Publication, models.PROTECT, db_index=False, related_name="wordings")
    tenant = models.ForeignKey(Tenant, related_name="+", **UNCHECKED)
    # In place of the broadcast's own: the columns that a template fills, less the null ones, and its translation rows.
    columns = models.JSONField()
    translations = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["publication", "tenant"], name="one_wording_for_a_tenant")]
        indexes = [
            models.Index(
                fields=["publication"], condition=Q(columns__has_key="template_fallback"), name="wording_fallbacks"
            )
        ]


class Receipt(models.Model):
    """Proof that the acceptance was committed. The runtime cannot change it."""

    publication = models.OneToOneField(Publication, models.PROTECT, primary_key=True)
    receipt_id = models.UUIDField()
    accepted_at = models.DateTimeField()
    content_hash = models.TextField()
    publisher = models.TextField()

    def __str__(self) -> str:
        return str(self.receipt_id)

    @property
    def hash_for_operators(self) -> str:
        """Whoever knows the rest of a sensitive event could try every short code against its hash."""
        return PLACEHOLDER if self.publication.is_sensitive else self.content_hash


class Delivery(Work):
    """The recoverable work of reaching an audience. Its row is the ownership lock."""

    class State(models.TextChoices):
        SCHEDULED = "scheduled"
        PENDING = "pending"
        DELIVERING = "delivering"
        COMPLETE = "complete"
        INCOMPLETE = "incomplete"
        RETRACTED = "retracted"
        EXPIRED = "expired"

    class Reason(models.TextChoices):
        TOO_LARGE = "audience-too-large"
        DIRECTORY_INCOMPLETE = "directory-incomplete"
        UNKNOWN_RECIPIENTS = "unknown-recipients"

    class NextStep(models.TextChoices):
        MAKE_CHILDREN = "make-children"
        DISCOVER = "discover"
        DISCOVER_LARGE = "discover-large"
        DELIVER = "deliver"
        AWAIT_DIRECTORY = "await-directory"
        SWEEP = "sweep"
        AMEND = "amend"
        ANNOUNCE = "announce"

    publication = models.OneToOneField(Publication, models.PROTECT, primary_key=True)
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, db_index=False, db_constraint=False)
    state = models.TextField(choices=State)
    step = models.TextField("next step", choices=NextStep, null=True)
    # Whether it was urgent when it was accepted. It decides only its place in line.
    urgent = models.BooleanField(db_default=False)
    # What the last discovery lacked. It is shown once the people that it did find have been served.
    reason = models.TextField(choices=Reason, null=True)
    unknown = models.JSONField(null=True)
    directory_version = models.BigIntegerField(null=True)
    retry_until = models.DateTimeField(null=True)
    # While it is parked: a hash of each name that would send it back to discovery.
    awaited = ArrayField(models.BigIntegerField(), null=True, editable=False)

    audience = models.IntegerField(db_default=0)
    processed = models.IntegerField(db_default=0)
    batches_made = models.IntegerField(db_default=0)
    batches_done = models.IntegerField(db_default=0)
    batches_swept = models.IntegerField(db_default=0)
    # The publication's day in its tenant's zone, on which the statistics count it. It is set with the first batch.
    day = models.DateField(null=True, editable=False)
    # Until it is complete: how many people it has given each outcome, by channel.
    totals = models.JSONField(null=True, editable=False)
    # For a correction or a resolution: the last batch of its originals that it has announced itself to.
    announced = ArrayField(models.BigIntegerField(), null=True, editable=False)
    # For a correction: by channel, how many people had been sent an earlier text.
    already_sent = models.JSONField(null=True)

    expires_at = models.DateTimeField(null=True)
    # The boundary: once it is set, by retraction or expiry, nothing shows or sends the content.
    withdrawn_at = models.DateTimeField(null=True)
    # Only a retraction writes this, so the audit can tell when its boundary has been lost or overwritten.
    retracted_at = models.DateTimeField(null=True, editable=False)
    # Who retracted it, if that was not its publisher.
    retracted_by = models.TextField(db_default="", blank=True)
    # A broadcast's tenants, frozen at acceptance.
    tenants = ArrayField(models.BigIntegerField(), null=True)

    FIXED = ("publication", "tenant", "urgent", "expires_at", "tenants", "retracted_at", "retracted_by")

    ended_at: datetime | None = None  # It has just become complete or incomplete, and saving it will record that.

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [
            models.CheckConstraint(condition=Q(processed__lte=F("audience")), name="no_more_processed_than_meant")
        ]
        indexes = [
            TO_STEP.index("delivery_due", Q(step__isnull=False)),
            TO_EXPIRE.index("delivery_expiring", Q(expires_at__isnull=False, withdrawn_at=None)),
            GinIndex(
                fields=["awaited"], condition=Q(awaited__isnull=False), fastupdate=False, name="delivery_awaiting"
            ),
            models.Index(fields=["tenant"], condition=Q(state="incomplete"), name="delivery_incomplete"),
            models.Index(fields=["tenant", "withdrawn_at"], condition=Q(step="sweep"), name="delivery_unswept"),
            models.Index(fields=["publication"], condition=Q(day=None, batches_done__gt=0), name="delivery_uncounted"),
        ]

    def __str__(self) -> str:
        return f"delivery {self.pk}"


class Amended(models.Model):
    """A publication's latest correction and first resolution, if it has any. A broadcast's children share its row."""

    publication = models.OneToOneField(Publication, models.PROTECT, primary_key=True)
    correction = models.ForeignKey(Publication, models.PROTECT, null=True, db_index=False, related_name="+")
    resolution = models.ForeignKey(Publication, models.PROTECT, null=True, db_index=False, related_name="+")
    # The latest correction that named an actor, even one who has been erased since.
    attribution = models.ForeignKey(Publication, models.PROTECT, null=True, db_index=False, related_name="+")

    class Meta:
        verbose_name_plural = "amended"
        indexes = [models.Index(fields=["resolution", "publication"], name="amended_by_resolution")]


FIRST_PERSON = Func("people", template="%(expressions)s[1]", output_field=models.BigIntegerField())
LAST_PERSON = Func(
    "people", template="%(expressions)s[cardinality(%(expressions)s)]", output_field=models.BigIntegerField()
)


class Batch(models.Model):
    """Part of a frozen audience: the record of who was meant. Its people are in the order of their ids."""

    delivery = models.ForeignKey(Delivery, models.PROTECT, db_index=False, related_name="batches")
    number = models.IntegerField()
    people = ArrayField(models.BigIntegerField())
    processed_at = models.DateTimeField(null=True)
    # Those that its tenant had when it was processed. Each of its people has one outcome on each.
    channels = ArrayField(models.TextField(), db_default=[])

    class Meta:
        verbose_name_plural = "batches"
        constraints = [models.UniqueConstraint(fields=["delivery", "number"], name="a_batch_is_made_once")]
        indexes = [
            models.Index(fields=["delivery"], condition=Q(processed_at=None), name="batch_unprocessed"),
            models.Index(F("delivery"), FIRST_PERSON, LAST_PERSON, name="batch_by_person"),
        ]


class Skipped(models.Model):
    """Those of one batch who got nothing on one channel, for one reason."""

    delivery = models.ForeignKey(Delivery, related_name="skips", **UNCHECKED)
    channel = models.TextField()
    reason = models.TextField()
    # The routing rule that decided. Release 0.1.0 did not record whose choice an `off` was, so there it is empty.
    rule = models.TextField(blank=True)
    people = ArrayField(models.BigIntegerField())

    class Meta:
        verbose_name_plural = "skipped"
        indexes = [
            models.Index(F("delivery"), FIRST_PERSON, name="skips_of_batch"),
            # Everyone else in a processed batch can be found by their item, or by their entry for the inbox.
            GinIndex(fields=["people"], condition=Q(channel=INBOX.name), name="skipped_in_inbox"),
        ]


class PrunedTotal(models.Model):
    """How many people had an outcome whose own row has been pruned or erased."""

    delivery = models.ForeignKey(Delivery, models.PROTECT, db_index=False, related_name="pruned_totals")
    channel = models.TextField()
    outcome = models.TextField()
    people = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["delivery", "channel", "outcome"], name="one_total_each")]
