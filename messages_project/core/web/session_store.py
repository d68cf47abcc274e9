"""Django's database sessions, for SESSION_ENGINE. A row has only a hash of its cookie, so a dump signs nobody in."""

import hashlib
from typing import Any

from django.contrib.sessions.backends import db

from messages_project.core import clock


def stored_key(session_key: str) -> str:
    """As long as Django's column allows."""
    return hashlib.sha256(session_key.encode()).hexdigest()[:40]


class SessionStore(db.SessionStore):
    def _validate_session_key(self, key: str | None) -> bool:
        return key is not None and len(key) >= 8 and key.isalnum()

    def _get_session_from_db(self) -> Any:
        found = self.model.objects.filter(pk=stored_key(self.session_key or ""), expire_date__gt=clock.now()).first()
        if found is None:
            self._session_key = None
        return found

    def exists(self, session_key: str) -> bool:
        return super().exists(stored_key(session_key or ""))

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        row.session_key = stored_key(row.session_key)
        return row

    def delete(self, session_key: str | None = None) -> None:
        if key := session_key or self.session_key:
            super().delete(stored_key(key))
