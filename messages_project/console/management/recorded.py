"""Django's commands for users do not say whom they made or changed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models.signals import post_save

from messages_project.core.audit_log.recording import as_this_user
from messages_project.core.database.sql import execute


@contextmanager
def recording_users(record_user: Callable[[User], None]) -> Iterator[None]:
    """Owns its transaction, in which each user who is saved is also recorded."""

    def saved(instance: User, **more: Any) -> None:
        record_user(instance)

    post_save.connect(saved, User)
    try:
        with as_this_user(), transaction.atomic(durable=True):
            execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # It waits for someone to type.
            yield
    finally:
        post_save.disconnect(saved, User)
