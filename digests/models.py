from copy import copy
from functools import cached_property
from typing import Any, TypedDict, cast

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Func, Q
from django.db.models.functions import Lower

from audiences.models import Person, Tenant
from audiences.routing.channels import CHANNELS, Channel
from digests.states import SENDABLE, State
from digests.tracked_links import without_tracking
from messages_project.core.database.tables import UNCHECKED
from messages_project.core.queue.turns import Line
from messages_project.core.queue.work import Work
from publications.models import Publication
from publications.models.ledger import PLACEHOLDER

_STATES = [(state.value, state.value) for state in State]
GATHERED = "~gathered"  # Ends the period of such a digest.

# What is urgent is never buffered.
TO_CLOSE = Line("digests_digest", "state = 'buffering' AND due_at IS NOT NULL", urgent=None)
TO_RENDER = Line("digests_digest", "state = 'closed'", ties=("id",))
# One that an address has taken is `sent`, and stays in line while another address is still to be called.
_CALLED_IN = [state.value for state in (*SENDABLE, State.SENT)]
IN_LINE = Q(state__in=_CALLED_IN, due_at__isnull=False)
IS_IN_LINE = f"state IN ({', '.join(map(repr, _CALLED_IN))}) AND due_at IS NOT NULL"
TO_SEND = Line(
    "digests_digest",
    f"channel = %(channel)s AND line = %(line)s AND {IS_IN_LINE}",
    keys=("channel", "line"),
    timed="state <> 'rendered'",
    ties=("id",),
)


class Digest(Work):
    """One batched message, and a buffer while it is open. `due_at` is when its next step may run."""

    tenant = models.ForeignKey(Tenant, **UNCHECKED)
    person = models.ForeignKey(Person, **UNCHECKED)
    channel = models.TextField(db_collation="C")
    mode = models.TextField(db_collation="C")
    period = models.TextField(db_collation="C")
    # Whether the period is a local date. An instant, batched or early-closed digest is a period of its own.
    scheduled = models.BooleanField()
    state = models.TextField(choices=_STATES)
    # Whether it was urgent when it was made. It decides only its place in line.
    urgent = models.BooleanField(db_default=False)
    opened_at = models.DateTimeField()
    cutoff = models.DateTimeField()
    send_token = models.TextField(null=True, db_collation="C")
    render_hash = models.TextField(null=True)
    attempts_made = models.IntegerField(db_default=0)
    # The providers that its next call waits for; see lines.py. Once it has failed, the one that may be to blame.
    line = models.TextField(db_default="", default="", blank=True, db_collation="C")
    # Set while an attempt has no result. After it, the attempt counts as unknown.
    lease_until = models.DateTimeField(null=True)
    # The Date of its mail, which a retry keeps.
    first_attempt_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    # Why it failed, in words that many digests share.
    cause = models.TextField(db_default="", blank=True)
    carried_over_at = models.DateTimeField(null=True)
    carried_over_by = models.TextField(db_default="", blank=True)

    FIXED = ("id", "tenant", "person", "channel", "mode", "urgent", "opened_at")

    mail_is_suppressed: bool  # Of its person. Only a claim to send reads it.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["person", "channel", "mode", "period"], name="one_digest_per_period"),
            models.UniqueConstraint(
                fields=["person", "channel", "mode"], condition=Q(state="buffering"), name="one_open_buffer"
            ),
            models.UniqueConstraint(
                fields=["send_token"],
                condition=Q(send_token__isnull=False),
                name="a_send_token_is_one_digest",
            ),
        ]
        indexes = [
            models.Index(fields=["tenant", "id"], name="digest_in_order"),
            # With only the state as its condition, a look-up by person could be planned as a scan of all of it.
            TO_CLOSE.index("digest_to_close", Q(state="buffering", due_at__isnull=False)),
            TO_RENDER.index("digest_to_render", Q(state="closed")),
            # Without the lease in its condition, a claim could be planned as a scan and a sort of all of it.
            models.Index(
                fields=["person"],
                condition=Q(state__in=[state.value for state in (State.CLOSED, *SENDABLE)], lease_until=None),
                name="digest_under_way",
            ),
            TO_SEND.index("digest_to_send", IN_LINE),
            models.Index(
                fields=["state", "finished_at"],
                condition=Q(finished_at__isnull=False),
                name="digest_finished",
            ),
            models.Index(fields=["id"], condition=Q(state="failed", carried_over_at=None), name="digest_unresolved"),
            models.Index(fields=["id"], condition=Q(failures__gt=0), name="digest_raising"),
        ]

    def __str__(self) -> str:
        return f"message {self.pk}"

    @property
    def channel_record(self) -> Channel:
        return CHANNELS[self.channel]

    @property
    def is_gathered(self) -> bool:
        """It holds what was waiting for a digest when its person's mode became `instant`."""
        return self.period.endswith(GATHERED)

    @property
    def awaits_undo(self) -> bool:
        """Its entries have yet to follow a change that its person can still undo."""
        return self.state == State.BUFFERING and self.due_at is not None and self.due_at < self.cutoff

    @cached_property
    def latest_render(self) -> "Render":
        return self.renders.latest("pk")


class Entry(models.Model):
    """One publication in a digest. It is never deleted, and is changed only through buffering/counting.py."""

    class Outcome(models.TextChoices):
        # Its outcome is its digest's: buffered, pending, sent or failed.
        INCLUDED = "included"
        DEDUPLICATED = "deduplicated"
        ALREADY_READ = "already_read"
        QUARANTINED = "quarantined"
        RETRACTED = "retracted"
        EXPIRED = "expired"
        RESOLVED = "resolved"
        OFF = "off"
        MUTED = "muted"
        INELIGIBLE = "ineligible"
        NO_ADDRESS = "no_address"
        SUPPRESSED = "suppressed"
        BOUNCED = "bounced"
        SPILLED = "spilled"
        MOVED = "moved"
        CARRIED_OVER = "carried_over"

    # A duplicate comes back if the entry that it was folded into is retracted.
    IN_PLAY = (Outcome.INCLUDED, Outcome.DEDUPLICATED)
    SUCCEEDED = (Outcome.SPILLED, Outcome.MOVED, Outcome.CARRIED_OVER)
    # SQL for one that has no successor. It is the condition of one_last_entry.
    IS_LAST = "outcome NOT IN ('spilled', 'moved', 'carried_over')"
    # SQL for one that is in its digest's message. A bounce may come before or after the digest ends.
    WAS_CARRIED = "outcome IN ('included', 'bounced')"

    digest = models.ForeignKey(Digest, related_name="entries", **UNCHECKED)
    person = models.ForeignKey(Person, **UNCHECKED)
    publication = models.ForeignKey(Publication, **UNCHECKED)
    channel = models.TextField(db_collation="C")
    outcome = models.TextField(choices=Outcome)
    # Spilled or carried over: it stays where it is unless its channel is switched off.
    pinned = models.BooleanField()
    detail = models.TextField(db_default="", blank=True)
    # The routing rule that ended it, if one did. Release 0.1.0 did not record it.
    rule = models.TextField(db_default="", blank=True)
    # When its person first did each with the message that carried it.
    opened_at = models.DateTimeField(null=True)
    clicked_at = models.DateTimeField(null=True)
    unsubscribed_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "entries"
        constraints = [
            models.UniqueConstraint(
                fields=["publication", "person", "channel"],
                condition=~Q(outcome__in=["spilled", "moved", "carried_over"]),
                name="one_last_entry",
            )
        ]
        indexes = [
            models.Index(fields=["digest"], name="entries_of_digest"),
            models.Index(fields=["id"], condition=Q(outcome="quarantined"), name="entry_quarantined"),
        ]

    def __str__(self) -> str:
        return f"entry {self.pk}"


class RenderInputs(TypedDict, total=False):
    """Those that more than the check for staleness reads."""

    reply_to: str
    event_reply_to: str  # Only a correction can change it, so it is not compared.
    file_names: list[str]  # Of a sensitive mail, so that a provider's answer can be cleared of them.
    thread: str
    overflow: dict[str, Any]
    corrections: dict[str, int]  # By the original's id.
    quoted: dict[str, int | None]  # Other publications that gave its threads their titles, with their corrections.


class Render(models.Model):
    """What a digest says, stored before any dispatch. A summary's text is made when it is read."""

    digest = models.ForeignKey(Digest, models.PROTECT, related_name="renders")
    hash = models.TextField()
    created_at = models.DateTimeField()
    # Oldest first. The first `shown` appear, and the rest are counted.
    publications = ArrayField(models.BigIntegerField())
    shown = models.IntegerField()
    sender = models.TextField(blank=True, default="")
    subject = models.TextField(blank=True, default="")
    text = models.TextField(blank=True, default="")
    html = models.TextField(blank=True, default="")
    unsubscribe_url = models.TextField(blank=True, default="")
    # The publication, or its correction, whose files the mail attaches.
    attached = models.BigIntegerField(null=True)
    # What else it was made from. See composing/staleness.py.
    inputs = models.JSONField(db_default={}, default=dict, blank=True)
    # No operator sees a sensitive one, and its text is removed a day after its digest has finished.
    sensitive = models.BooleanField(db_default=False, default=False)
    pruned_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(sensitive=True, pruned_at=None), name="render_sensitive")]

    @property
    def made_from(self) -> RenderInputs:
        return cast(RenderInputs, self.inputs)

    @property
    def reply_to(self) -> str:
        return self.made_from.get("event_reply_to") or self.made_from.get("reply_to", "")

    def for_operators(self) -> "Render":
        """A stand-in, not to be saved. No link in it counts a click, and a sensitive one has only placeholders."""
        if not self.sensitive:
            shown = copy(self)
            shown.text, shown.html = without_tracking(self.text, self.html)
            return shown
        kept = {name: getattr(self, name) for name in ("id", "digest", "hash", "sender", "sensitive", "pruned_at")}
        return Render(**kept, subject=PLACEHOLDER, text=PLACEHOLDER, html=PLACEHOLDER)


# A summary goes to no address. The mail of release 0.1.0 did, though it names no provider.
TO_AN_ADDRESS = ~Q(provider="") | Q(to__contains="@")


def address_hash(address: Any) -> Func:
    """Four bytes however long the address, so that its index stays small."""
    return Func(Lower(address), function="hashtext", output_field=models.IntegerField())


class Attempt(models.Model):
    """One call to a provider, recorded before it is made. If the message is never offered, the record is deleted."""

    class Outcome(models.TextChoices):
        SENT = "sent"
        FAILED = "failed"
        UNKNOWN = "unknown"

    digest = models.ForeignKey(Digest, models.PROTECT, db_index=False, related_name="attempts")
    number = models.IntegerField()
    # The profile's max_send_attempts at the time.
    allowed = models.IntegerField()
    # Empty for a summary, and for the mail of release 0.1.0.
    provider = models.TextField(db_default="", blank=True, db_collation="C")
    # The provider's own name for the message.
    provider_id = models.TextField(db_default="", blank=True, db_collation="C")
    to = models.TextField()
    render_hash = models.TextField()
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)
    outcome = models.TextField(choices=Outcome)
    detail = models.TextField(blank=True)
    # Its address is not called again before this.
    retry_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest", "number"], name="an_attempt_is_made_once")]
        indexes = [
            models.Index(fields=["started_at"], name="attempt_by_time"),
            models.Index(fields=["provider_id"], condition=~Q(provider_id=""), name="attempt_by_provider_id"),
            models.Index(address_hash("to"), condition=TO_AN_ADDRESS, name="attempt_by_address"),
        ]

    def __str__(self) -> str:
        return f"attempt {self.number} of message {self.digest_id}"


class Feedback(models.Model):
    """What a provider said became of an attempt's message."""

    class Kind(models.TextChoices):
        DELIVERED = "delivered"
        BOUNCED = "bounced"
        COMPLAINED = "complained"
        OPENED = "opened"
        CLICKED = "clicked"

    attempt = models.ForeignKey(Attempt, models.CASCADE, db_index=False, related_name="feedback")
    kind = models.TextField(choices=Kind)
    detail = models.TextField(blank=True)
    at = models.DateTimeField(db_index=True)

    class Meta:
        verbose_name_plural = "feedback"
        constraints = [models.UniqueConstraint(fields=["attempt", "kind"], name="feedback_counts_once")]


class ProviderState(models.Model):
    """The pace and the circuit of a provider, or of one tenant's or one host's use of it, for all workers."""

    provider = models.TextField(db_collation="C")
    tenant_id = models.BigIntegerField()  # 0 for all.
    host = models.TextField(db_collation="C", blank=True)
    pacing = models.JSONField()  # A digests.limits.circuits.Circuit.
    # After this it holds nothing back, and claims do not read it.
    in_force_until = models.DateTimeField()
    # The last call that did not succeed.
    error = models.TextField(db_default="", blank=True)
    error_at = models.DateTimeField(null=True)
    error_digest = models.BigIntegerField(null=True)
    error_attempt = models.IntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["provider", "tenant_id", "host"], name="one_state_for_a_scope")]
        indexes = [models.Index(fields=["in_force_until"], name="provider_state_in_force")]


class Transition(models.Model):
    digest = models.ForeignKey(Digest, models.PROTECT, related_name="transitions")
    origin = models.TextField("from", choices=_STATES)
    target = models.TextField("to", choices=_STATES)
    at = models.DateTimeField()
    cause = models.TextField()
    actor = models.TextField()


class Spill(models.Model):
    """The overflow of a daily buffer, moved to the weekly one."""

    digest = models.ForeignKey(Digest, models.PROTECT, related_name="spills")
    target = models.ForeignKey(Digest, models.PROTECT, related_name="spills_received")
    count = models.IntegerField()
    at = models.DateTimeField(db_index=True)
