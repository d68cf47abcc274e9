"""The templates that give content to events with no title."""

from django.db import models

from audiences.models import Tenant


class MessageTemplate(models.Model):
    """One type's template. Its row is the lock for numbering its versions."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, db_index=False)  # None for the installation's.
    type = models.CharField(max_length=255)
    # The number of the version in force, which is the newest. 0 once the template has been removed.
    live = models.IntegerField(db_default=0)
    # The number of the last version that came from the set-up file.
    applied = models.IntegerField(null=True)
    # By language: the version in which a writer last found that translation still right.
    checked = models.JSONField(null=True)

    class Meta:
        verbose_name = "template"
        constraints = [
            models.UniqueConstraint(fields=["type", "tenant"], name="one_template_of_a_tenant"),
            models.UniqueConstraint(
                fields=["type"], condition=models.Q(tenant=None), name="one_template_of_the_installation"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.type} in tenant {self.tenant}" if self.tenant_id else self.type


class TemplateVersion(models.Model):
    """One save. The runtime cannot change it."""

    template = models.ForeignKey(MessageTemplate, models.CASCADE, db_index=False, related_name="versions")
    number = models.IntegerField()
    # A `Definition` as JSON. It is text because jsonb would reorder the languages.
    definition = models.TextField()
    saved_by = models.TextField()
    saved_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["template", "number"], name="a_version_is_saved_once")]

    def __str__(self) -> str:
        return f"version {self.number} of {self.template}"
