"""Who may call the API or use the console."""

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models

from audiences.models.tenants import Tenant


class Issuer(models.Model):
    """An outside issuer of tokens."""

    class Kind(models.TextChoices):
        PUBLISHERS = "publishers"
        PEOPLE = "people"
        OPERATORS = "operators"

    name = models.CharField(max_length=255, unique=True)
    kind = models.CharField(max_length=10, choices=Kind)
    issuer = models.TextField()
    audience = models.TextField(blank=True)
    jwks_url = models.TextField(blank=True)
    public_key = models.TextField(blank=True)
    algorithms = ArrayField(models.TextField())
    tenants = ArrayField(models.TextField(), default=list, blank=True)
    tenant_claim = models.TextField(blank=True)
    person_claim = models.TextField(default="sub")
    trust_unverified = models.BooleanField(db_default=False, default=False)
    oidc = models.JSONField(null=True, blank=True)
    roles_claim = models.TextField(blank=True, db_default="", default="")
    roles = models.JSONField(blank=True, db_default={}, default=dict)

    def __str__(self) -> str:
        return self.name


class Operator(models.Model):
    """What a user of the admin may see and do."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE)
    read_only = models.BooleanField(default=False)
    editor = models.BooleanField(
        db_default=False, default=False, help_text="They reach only templates, and the events that those are tried on."
    )
    all_tenants = models.BooleanField(default=False)
    tenants = models.ManyToManyField(Tenant, blank=True)

    def __str__(self) -> str:
        return str(self.user)
