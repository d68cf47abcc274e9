"""People and their groups."""

from uuid import uuid4

from django.contrib.postgres.functions import RandomUUID
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower

from audiences.languages.speaking import own_language
from audiences.languages.tags import LONGEST_TAG
from audiences.models.tenants import TAG_HELP, Tenant
from audiences.routing.channels import Channel
from messages_project.core.search import searchable, trigram_index

# SQL for what a search compares. Each word has a space before it.
PERSON_TEXT = """lower(' ' || coalesce(search_text, name || ' ' || email) COLLATE "C")"""


def search_text(name: str, email: str) -> str | None:
    """None where PostgreSQL can do it, which keeps most rows short."""
    return None if (text := f"{name} {email}").isascii() else searchable(text)


class Erasure(models.Model):
    """A request to erase someone. The person points at it, so nothing here says who they were once they are gone."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    tenant = models.ForeignKey(Tenant, models.PROTECT)
    requested_by = models.TextField()
    requested_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["requested_at"], condition=Q(finished_at=None), name="erasure_pending")]

    def __str__(self) -> str:
        return f"erasure {self.pk}"

    @property
    def state(self) -> str:
        return "done" if self.finished_at else "pending"


class Person(models.Model):
    """The row is also the lock for all that is theirs: items, counter, buffers, digests and preferences."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False)
    external_id = models.CharField("id", max_length=255, db_collation="C")
    email = models.CharField(max_length=255, blank=True, db_default="", default="")
    name = models.CharField(max_length=255, blank=True, db_default="", default="")
    # Their name and address without case and accents, unless both are ASCII.
    search_text = models.TextField(null=True, editable=False)
    timezone = models.CharField(max_length=64, blank=True, db_default="", default="")
    language = models.CharField(max_length=LONGEST_TAG, blank=True, db_default="", default="", help_text=TAG_HELP)
    active = models.BooleanField(db_default=True, default=True)
    guest = models.BooleanField(
        db_default=False, default=False, help_text="Groups, roles and `everyone` do not reach a guest."
    )
    # Raised by a deactivation. A session that began before it stays ended if they come back.
    session_version = models.IntegerField(db_default=0, default=0, editable=False)
    # Raised by a sign-out, which so ends the tokens that sign-in gave before it.
    token_version = models.IntegerField(db_default=0, default=0, editable=False)
    preferences = models.JSONField(db_default={}, default=dict, blank=True)
    # For each category whose mail is off through an unsubscribe link: the mode that they had chosen for it, or null.
    modes_before_unsubscribe = models.JSONField(db_default={}, default=dict, editable=False)
    # Stored and not signed, so that the link in an old mail survives a change of secret key.
    unsubscribe_key = models.UUIDField(db_default=RandomUUID(), editable=False)
    # While it is set, nothing makes them active again.
    erasure = models.ForeignKey(Erasure, models.PROTECT, null=True, db_index=False, editable=False)

    class Meta:
        verbose_name_plural = "people"
        constraints = [models.UniqueConstraint(fields=["tenant", "external_id"], name="an_id_names_one_person")]
        indexes = [
            models.Index(fields=["tenant", "id"], name="person_in_order"),
            models.Index(Lower("email"), F("tenant"), name="person_by_address"),
            models.Index(fields=["erasure"], condition=Q(erasure__isnull=False), name="person_to_erase"),
            trigram_index("person_by_part", PERSON_TEXT),
        ]

    def __str__(self) -> str:
        return self.external_id

    @property
    def own_language(self) -> str:
        return own_language(self.preferences.get("language"), self.language)

    def address_on(self, channel: Channel) -> str:
        """On a channel that needs no address, their id stands for one."""
        return str(getattr(self, channel.address_field or "external_id"))


class Group(models.Model):
    """A role is a group that an audience may name before anyone holds it."""

    class Kind(models.TextChoices):
        GROUP = "group"
        ROLE = "role"

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False)
    kind = models.CharField(max_length=5, choices=Kind)
    name = models.CharField(max_length=255)
    key = models.TextField(db_collation="C", editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "kind", "key"], name="group_names_ignore_case")]
        indexes = [models.Index(fields=["tenant", "id"], name="group_in_order")]

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    group = models.ForeignKey(Group, models.CASCADE, db_index=False, related_name="memberships")
    person = models.ForeignKey(Person, models.CASCADE, related_name="memberships")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "person"], name="a_person_is_in_a_group_once")]
