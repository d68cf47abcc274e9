from django.db import models


class StepTotal(models.Model):
    """What one step has done in all workers, since the installation began. See step_runs.py."""

    queue = models.TextField()
    step = models.TextField()
    runs = models.BigIntegerField()
    seconds = models.FloatField()
    errors = models.BigIntegerField()

    class Meta:
        app_label = "messages_site"
        constraints = [models.UniqueConstraint(fields=["queue", "step"], name="a_step_has_one_total")]


class Dismissal(models.Model):
    """An operator has seen a failed digest, a quarantined entry or an incomplete delivery, and lets it be."""

    # The name of the row's model.
    kind = models.TextField()
    row_id = models.BigIntegerField()
    at = models.DateTimeField()
    actor = models.TextField()

    class Meta:
        app_label = "messages_site"
        constraints = [models.UniqueConstraint(fields=["kind", "row_id"], name="a_row_is_dismissed_once")]
