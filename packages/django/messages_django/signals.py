"""What Messages tells a subscriber. Each is sent once, in a transaction that a receiver's exception rolls back."""

from django.dispatch import Signal

__all__ = ["activity_received", "notification_received"]

# With `record`, a `messages_client.Record`. They come in the order of the feed.
activity_received = Signal()
# With `notification`, a `messages_client.Notification`. They come in any order.
notification_received = Signal()
