"""Turns what a subscriber is sent, which comes at least once, into signals that take effect once."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from messages_client import Notification, Record
from messages_django.models import received_events
from messages_django.signals import activity_received, notification_received

_REMEMBERED = timedelta(days=30)  # As long as the server keeps a record.
_FORGOTTEN_AT_ONCE = 1000


def receive(events: Sequence[Record | Notification]) -> None:
    """Each has its own transaction, so those before one that fails are not handled again."""
    for event in events:
        signal, name = (
            (activity_received, "record") if isinstance(event, Record) else (notification_received, "notification")
        )
        if not signal.has_listeners(type(event)):
            continue
        received = received_events()
        with transaction.atomic(using=received.db):
            # A repeat that overlaps the first call waits at this insert, which also keeps the order.
            if received.get_or_create(id=event.id)[1]:
                signal.send(type(event), **{name: event})
    _forget_old()


def _forget_old() -> None:
    old = received_events().filter(received_at__lt=timezone.now() - _REMEMBERED)
    if ids := list(old.values_list("id", flat=True)[:_FORGOTTEN_AT_ONCE]):
        received_events().filter(id__in=ids).delete()
