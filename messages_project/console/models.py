from django.conf import settings
from django.db import models


class SignInTries(models.Model):
    """Recent tries at the admin's sign-in. The key is a hash, since people type passwords into the name field."""

    key = models.TextField(primary_key=True)
    count = models.IntegerField()
    until = models.DateTimeField(db_index=True)

    class Meta:
        app_label = "messages_site"


class OperatorZone(models.Model):
    """The time zone in which a user of the console reads it. Without a row, that is UTC."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    name = models.TextField()

    class Meta:
        app_label = "messages_site"
