from django.db import models


class SignInTries(models.Model):
    """Recent tries at the admin's sign-in. The key is a hash, since people type passwords into the name field."""

    key = models.TextField(primary_key=True)
    count = models.IntegerField()
    until = models.DateTimeField(db_index=True)

    class Meta:
        app_label = "messages_site"
