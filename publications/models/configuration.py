"""Who may publish, and what."""

from django.contrib.postgres.fields import ArrayField
from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q

from audiences.models import Issuer, Tenant
from messages_project.core.database.encryption import EncryptedJSONField
from publications.rate_limits import RATE

USUALLY_OVERRIDABLE = ["language", "brand", "reply_to", "default", "categories", "digests"]


class Publisher(models.Model):
    name = models.CharField(max_length=255, unique=True)
    active = models.BooleanField(default=True)
    issuer = models.ForeignKey(
        Issuer,
        models.PROTECT,
        null=True,
        blank=True,
        help_text="With none, `messages token` makes its tokens.",
    )
    subject = models.CharField(max_length=255, blank=True, help_text="The `sub` of its tokens from that issuer.")
    broker_user = models.CharField(max_length=255, blank=True, help_text="Its RabbitMQ user.")
    tokens_valid_after = models.DateTimeField(null=True, blank=True, help_text="Revokes older tokens.")
    rate_limit = models.CharField(
        max_length=11,
        blank=True,
        validators=[RegexValidator(f"^{RATE}$")],
        help_text="Such as 500/s, for each web process.",
    )
    broadcast = models.JSONField(null=True, blank=True)
    audit_log = models.BooleanField(db_default=False, default=False, help_text="It may read the whole audit log.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="a_subject_is_one_publisher"),
            models.UniqueConstraint(
                fields=["broker_user"], condition=~Q(broker_user=""), name="a_broker_user_is_one_publisher"
            ),
            models.CheckConstraint(
                condition=Q(issuer=None, subject="") | Q(issuer__isnull=False) & ~Q(subject=""),
                name="an_issuer_goes_with_a_subject",
                violation_error_message="Give both an issuer and a subject, or neither.",
            ),
        ]

    def __str__(self) -> str:
        return self.name


class Permit(models.Model):
    publisher = models.ForeignKey(Publisher, models.PROTECT, db_index=False)
    tenant = models.ForeignKey(Tenant, models.PROTECT)
    capabilities = ArrayField(models.TextField())
    # A template's permits stand beside the publisher's own, and each is kept by its own part of the set-up file.
    from_template = models.BooleanField(default=False, editable=False)

    class Meta:
        abstract = True


class Enrollment(Permit):
    """What a publisher may do for one source in one tenant."""

    source = models.CharField(max_length=255)
    subscriber = models.ForeignKey("Subscriber", models.PROTECT, null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["publisher", "source", "tenant", "from_template"], name="a_source_is_enrolled_once"
            )
        ]

    def __str__(self) -> str:
        return f"of {self.publisher} for {self.source} in {self.tenant}"


class Grant(Permit):
    """Which of a tenant's own routes a publisher may call."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["publisher", "tenant", "from_template"], name="a_tenant_is_granted_once")
        ]

    def __str__(self) -> str:
        return f"to {self.publisher} in {self.tenant}"


class TenantTemplate(models.Model):
    name = models.CharField(max_length=255, unique=True)
    provisioners = ArrayField(models.TextField(), default=list)
    settings = EncryptedJSONField(default=dict, secret_paths=[("directory", "pull", "token")])
    # The settings that a provisioner may give.
    overridable = models.JSONField(db_default=USUALLY_OVERRIDABLE)
    enrollments = models.JSONField(default=list)
    grants = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.name


class ProvisionedTenant(models.Model):
    """A tenant that was made through the API, and follows its template."""

    tenant = models.OneToOneField(Tenant, models.PROTECT, primary_key=True)
    template = models.ForeignKey(TenantTemplate, models.PROTECT)
    # Its own, which lie over the template's. The tenant's row holds the result.
    settings = EncryptedJSONField(default=dict, secret_paths=[("directory", "pull", "token")])
