from django.conf import settings
from django.db import models


class OperatorZone(models.Model):
    """The time zone in which a user of the console reads it. Without a row, that is UTC."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    name = models.TextField()

    class Meta:
        app_label = "messages_site"
