"""What ties a tenant's people and groups to an outside directory."""

from django.db import models
from django.db.models import F, Q

from audiences.models.people import Group, Person
from audiences.models.tenants import Tenant


class Directory(models.Model):
    """The state of a tenant's mirror of people and groups. Its row is the lock that their writers take first."""

    tenant = models.OneToOneField(Tenant, models.PROTECT, primary_key=True, related_name="mirror")
    # Raised by every change, so that an incomplete delivery can tell when to look again.
    version = models.BigIntegerField(default=0)
    # The version, and the newest person, that those deliveries have been told of.
    followed_version = models.BigIntegerField(db_default=0, default=0, editable=False)
    followed_person = models.BigIntegerField(db_default=0, default=0, editable=False)
    # The last SCIM request from the outside directory.
    pushed_at = models.DateTimeField(null=True, editable=False)
    # The last complete pull, its source, and how many incomplete ones have followed it.
    pulled_at = models.DateTimeField(null=True, editable=False)
    pulled_from = models.TextField(db_default="", default="", editable=False)
    incomplete_pulls = models.PositiveIntegerField(db_default=0, default=0, editable=False)
    next_pull_at = models.DateTimeField(null=True, editable=False)
    # A hash of the settings that the last pull began with. Other settings make the next one due at once.
    settings_hash = models.TextField(db_default="", default="", editable=False)

    class Meta:
        verbose_name_plural = "directories"
        indexes = [
            models.Index(
                fields=["followed_version"], condition=Q(version__gt=F("followed_version")), name="directory_changed"
            )
        ]


class ScimResource(models.Model):
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False)
    scim_id = models.TextField("SCIM id", db_collation="C")
    external_id = models.TextField("externalId", db_collation="C", blank=True, default="")
    # The folded userName or displayName.
    key = models.TextField("name", db_collation="C", default="")
    # What the directory pushed, less passwords and members; and the same in folded case, for filters.
    document = models.JSONField(default=dict)
    folded = models.JSONField(default=dict, editable=False)
    created_at = models.DateTimeField()
    modified_at = models.DateTimeField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.key or self.scim_id


class ScimUser(ScimResource):
    """Ties a person to their user in an outside directory, whatever that is renamed to."""

    PUSHED = ""

    person = models.OneToOneField(Person, models.CASCADE, related_name="scim_user")
    # PUSHED, or the pull's `source`. A pulled user has no document.
    source = models.TextField(db_collation="C", default=PUSHED, editable=False)
    # What the attribute `person_id` says now. The person's id is what it said at first.
    claim = models.TextField(db_collation="C", editable=False)
    # The row stays, so that a user who comes back is known again.
    deleted = models.BooleanField(default=False)
    notes = models.TextField("values that were not used", blank=True, default="")

    class Meta:
        verbose_name = "SCIM user"
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "key"], condition=Q(source="", deleted=False), name="user_names_ignore_case"
            )
        ]
        indexes = [
            models.Index(fields=["tenant", "id"], name="scim_user_in_order"),
            models.Index(fields=["scim_id", "tenant"], name="scim_user_by_id"),
            models.Index(fields=["external_id", "tenant"], name="scim_user_by_external_id"),
            models.Index(fields=["claim", "tenant"], name="scim_user_by_claim"),
        ]


class ScimGroup(ScimResource):
    """A group that an outside directory has pushed."""

    group = models.OneToOneField(Group, models.CASCADE, related_name="scim_group")
    notes = models.TextField("members that were left out", blank=True, db_default="", default="")

    class Meta:
        verbose_name = "SCIM group"
        indexes = [
            models.Index(fields=["scim_id", "tenant"], name="scim_group_by_id"),
            models.Index(fields=["tenant", "key"], name="scim_group_by_name"),
        ]


class Observation(models.Model):
    """One pull of a tenant's outside directory. Only a complete one changes the mirror."""

    class Outcome(models.TextChoices):
        RUNNING = "running"
        COMPLETE = "complete"
        FAILED = "failed"
        CUT_SHORT = "cut-short"
        CHANGING = "changing"
        EMPTY = "empty"
        INTERRUPTED = "interrupted"

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False)
    url = models.TextField()
    outcome = models.CharField(max_length=12, choices=Outcome, default=Outcome.RUNNING)
    detail = models.TextField(blank=True, default="")
    notes = models.TextField("what was left out", blank=True, default="")
    started_at = models.DateTimeField()
    lease_until = models.DateTimeField(editable=False)
    ended_at = models.DateTimeField(null=True)
    pages = models.PositiveIntegerField(default=0)
    users = models.PositiveIntegerField(null=True)
    groups = models.PositiveIntegerField("groups with members", null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant"], condition=Q(outcome="running"), name="one_pull_at_a_time")
        ]
        indexes = [models.Index(fields=["tenant", "id"], name="observation_in_order")]

    def __str__(self) -> str:
        return f"observation {self.pk} of {self.tenant}"
