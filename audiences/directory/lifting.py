"""Lifting a suppression by hand."""

from django.db import transaction

from audiences.locks import lock_people
from audiences.models import Suppression
from messages_project.core.audit_log.recording import record


@transaction.atomic(durable=True)
def lift_suppression(suppression: Suppression) -> bool:
    """Owns its transaction. False if it had gone already."""
    lock_people([suppression.person_id])
    if is_lifted := bool(Suppression.objects.filter(pk=suppression.pk).delete()[0]):
        record("suppression.lifted", suppression, {"channel": suppression.channel, "reason": suppression.reason})
    return is_lifted
