from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models

from audiences.models import Issuer
from messages_project.core.database.encryption import EncryptedTextField


class SignInTries(models.Model):
    """Recent tries at the admin's sign-in. The key is a hash, since people type passwords into the name field."""

    key = models.TextField(primary_key=True)
    count = models.IntegerField()
    until = models.DateTimeField(db_index=True)

    class Meta:
        app_label = "messages_site"


class SignOn(models.Model):
    """Makes a user an issuer's. It outlives the issuer's row, so that adding that again lets no one back in."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="sign_on")
    iss = models.TextField()
    sub = models.TextField()
    # As of the last sign-in: its issuer, the keys of `roles` that matched, and a hash of the settings that applied.
    issuer = models.ForeignKey(Issuer, models.SET_NULL, null=True, related_name="+")
    matched = ArrayField(models.TextField(), default=list)
    settings_hash = models.TextField()

    class Meta:
        app_label = "messages_site"
        constraints = [models.UniqueConstraint(fields=["iss", "sub"], name="a_subject_is_one_user")]


class SessionMark(models.Model):
    """A user's sessions last while they hold this mark. There is no row until their sessions are first ended."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="session_mark")
    mark = models.TextField()

    class Meta:
        app_label = "messages_site"


class SecondFactor(models.Model):
    """A password account's authenticator app. There is no row until the app has given a right code."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="second_factor")
    key = EncryptedTextField()
    # The 30 seconds of the last code that was taken. No code of that time or before is taken again.
    last_step = models.BigIntegerField()
    recovery_hashes = ArrayField(models.TextField())
    created_at = models.DateTimeField()

    class Meta:
        app_label = "messages_site"

    def __str__(self) -> str:
        return f"of {self.user}"
