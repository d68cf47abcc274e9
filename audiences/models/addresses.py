"""Where a person can be reached, and where they cannot."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from audiences.models.people import Person
from audiences.models.tenants import Tenant
from audiences.routing.channels import EMAIL
from messages_project.core.search import trigram_index

# SQL for what a search compares: a mail address or a phone number, and never a device's token.
ADDRESS_TEXT = """CASE WHEN channel = 'email' OR starts_with(address, '+') THEN ' ' || address ELSE '' END"""


class Address(models.Model):
    """Where one provider of push, SMS or chat reaches a person."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False)
    person = models.ForeignKey(Person, models.CASCADE, db_index=False, related_name="addresses")
    provider = models.TextField(db_collation="C")
    channel = models.TextField(db_collation="C")
    address = models.TextField()
    # A browser's whole subscription. Its endpoint is the address.
    details = models.JSONField(null=True, editable=False)
    label = models.CharField(max_length=255, blank=True, default="")
    since = models.DateTimeField()
    # Its provider has asked that nothing be sent to it before then.
    held_until = models.DateTimeField(null=True, editable=False)
    # The provider's ids of its last STOPs and STARTs, and the time of a START, so that late posts undo nothing.
    reply_ids = ArrayField(models.TextField(), db_default=[], default=list, editable=False)
    restarted_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name_plural = "addresses"
        constraints = [
            models.UniqueConstraint(fields=["person", "provider", "address"], name="an_address_is_registered_once")
        ]
        indexes = [
            models.Index(fields=["address", "tenant"], name="address_in_any_tenant"),
            models.Index(fields=["tenant", "id"], name="address_in_order"),
            trigram_index("address_by_part", ADDRESS_TEXT),
        ]

    def __str__(self) -> str:
        return self.label or self.address[:60]


class Suppression(models.Model):
    """An address that does not exist, or has replied STOP. Nothing is sent to it in this tenant."""

    class Reason(models.TextChoices):
        BOUNCED = "bounced"
        STOPPED = "stopped", "Replied STOP"

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False)
    # For mail, as PostgreSQL's `lower` gives it. Any other is exact, since case can tell two rooms or tokens apart.
    address = models.TextField()
    channel = models.TextField(db_collation="C", db_default=EMAIL.name)
    # The one at which the address is registered. Empty for mail, where it holds for all.
    provider = models.TextField(db_collation="C", db_default="", blank=True)
    # The provider that got the STOP: that one, or a fallback of it. Only a START to the same one lifts it.
    stopped_sender = models.TextField(db_collation="C", db_default="", blank=True)
    # Someone who has or had the address. When they are erased, the row passes to another who has it, or goes.
    person = models.ForeignKey(Person, models.CASCADE)
    reason = models.TextField(choices=Reason, default="bounced")
    detail = models.TextField(blank=True)
    since = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "channel", "address", "provider", "stopped_sender"],
                name="an_address_is_suppressed_once",
            )
        ]
        indexes = [
            models.Index(fields=["address"], condition=models.Q(reason="stopped"), name="stop_in_any_tenant"),
            models.Index(fields=["tenant", "id"], name="suppression_in_order"),
            trigram_index("suppression_by_part", ADDRESS_TEXT),
        ]

    def __str__(self) -> str:
        return self.address
