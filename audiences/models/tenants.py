"""Tenants, and the providers that they send through."""

from functools import cached_property

from django.db import models
from django.db.models import Q

from audiences.languages.speaking import installation_language
from audiences.languages.tags import LONGEST_TAG
from audiences.routing.modes import Category, Modes, TenantChoices
from messages_project.core.database.encryption import IF_CREDENTIALS, EncryptedJSONField

TAG_HELP = "A tag such as de or pt-BR."


class Tenant(models.Model):
    """Each setting is a key of the set-up file, stored as it was given."""

    key = models.CharField(max_length=100, db_collation="C")
    name = models.CharField(max_length=255, blank=True, default="")
    timezone = models.CharField(max_length=64, default="UTC")
    language = models.CharField(max_length=LONGEST_TAG, blank=True, db_default="", default="", help_text=TAG_HELP)
    mail_from = models.CharField(max_length=255, blank=True, default="")
    reply_to = models.CharField(max_length=255, blank=True, db_default="", default="")
    brand = models.JSONField(db_default={}, default=dict, blank=True)
    unsubscribe = models.CharField(
        max_length=8,
        choices=[("all", "All mail"), ("category", "The mail's category")],
        blank=True,
        db_default="all",
        default="all",
        help_text="What one click stops, in a mail of one category.",
    )
    track_clicks = models.BooleanField(
        db_default=False,
        default=False,
        help_text="Links in what is sent go through a redirect that counts clicks. A category's own value wins.",
    )
    allowed_origins = models.JSONField(default=list, blank=True)
    link_schemes = models.JSONField(db_default=[], default=list, blank=True)
    sign_in_url = models.CharField(max_length=2048, blank=True, default="")
    default = models.JSONField(default=dict, blank=True)
    categories = models.JSONField(default=dict, blank=True)
    unknown_categories = models.CharField(
        max_length=6,
        choices=[("accept", "Accept"), ("refuse", "Refuse")],
        blank=True,
        db_default="accept",
        default="accept",
        help_text="What happens to an event whose type is not among its categories.",
    )
    digests = models.JSONField(default=dict, blank=True)
    directory = EncryptedJSONField(default=dict, blank=True, secret_paths=[("pull", "token")])
    retention = models.JSONField(default=dict, blank=True)
    providers = models.JSONField(db_default=[], default=list, blank=True)
    # After a change of settings: people with a higher id have yet to have their buffers moved.
    followed_up_to = models.BigIntegerField(null=True, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key"], name="a_key_names_one_tenant")]
        indexes = [models.Index(fields=["id"], condition=Q(followed_up_to__isnull=False), name="tenant_changed")]

    def __str__(self) -> str:
        return self.key

    @property
    def display_name(self) -> str:
        return self.name or self.key

    @cached_property
    def provider_channels(self) -> dict[str, str]:
        """The channel of each provider that it lists. A provider's channel never changes."""
        listed = Provider.objects.filter(name__in=self.providers).order_by("name")
        return dict(listed.values_list("name", "channel")) if self.providers else {}

    @cached_property
    def choices(self) -> TenantChoices:
        return TenantChoices(
            Modes.model_validate(self.default),
            {name: Category.model_validate(category) for name, category in self.categories.items()},
            frozenset(self.provider_channels.values()),
            self.language or installation_language(),
            self.track_clicks,
        )


class Provider(models.Model):
    """One configured way to send on one channel."""

    DEFAULT = "default"  # EMAIL_URL, which has no row.

    name = models.CharField(max_length=100, db_collation="C")
    channel = models.TextField(db_collation="C")
    # Its keys of the set-up file. A test compares the paths with the marks of every kind.
    settings = EncryptedJSONField(
        secret_paths=[
            ("api_url", IF_CREDENTIALS),
            ("credentials",),
            ("feedback_secret",),
            ("oauth", "client_secret"),
            ("oauth", "refresh_token"),
            ("oauth", "token_url", IF_CREDENTIALS),
            ("private_key",),
            ("secret",),
            ("settings",),
            ("token",),
            ("url",),
        ]
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name"], name="a_name_is_one_provider")]

    def __str__(self) -> str:
        return self.name
