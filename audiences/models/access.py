"""Who may call the API or use the console."""

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models

from audiences.models.tenants import Tenant
from messages_project.core.admin.scope import Role
from messages_project.core.database.encryption import IF_CREDENTIALS, EncryptedJSONField, EncryptedTextField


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
    jwks_url = EncryptedTextField(blank=True, secret_paths=[(IF_CREDENTIALS,)])
    public_key = models.TextField(blank=True)
    algorithms = ArrayField(models.TextField())
    tenants = ArrayField(models.TextField(), default=list, blank=True)
    tenant_claim = models.TextField(blank=True)
    person_claim = models.TextField(default="sub")
    trust_unverified = models.BooleanField(db_default=False, default=False)
    oidc = EncryptedJSONField(null=True, blank=True, secret_paths=[("client_secret",)])
    roles_claim = models.TextField(blank=True, db_default="", default="")
    roles = models.JSONField(blank=True, db_default={}, default=dict)

    def __str__(self) -> str:
        return self.name


class Operator(models.Model):
    """One of a user's roles in the console, with the tenants in which they have it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="roles")
    role = models.CharField(max_length=20, choices=Role)
    all_tenants = models.BooleanField(default=False)
    tenants = models.ManyToManyField(Tenant, blank=True)

    class Meta:
        verbose_name = "role"

    def __str__(self) -> str:
        keys = sorted(map(str, self.tenants.all())) if self.pk else []
        return f"{self.role} in {'all tenants' if self.all_tenants else ', '.join(keys) or 'no tenant'}"
