import re

from django.dispatch import receiver

from invoices.models import Invoice
from messages_client import Record
from messages_django.signals import activity_received


@receiver(activity_received)
def mark_bounced(record: Record, **kwargs: object) -> None:
    if record.type != "messages.bounced":
        return
    for entry in record.data.entries:
        if entry.source == "/shop" and (found := re.fullmatch(r"invoice/(\d+)/issued", entry.publication_id)):
            Invoice.objects.filter(pk=found[1]).update(bounced=True)
