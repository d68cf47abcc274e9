"""A tenant's `directory` settings, and how far its mirror can be trusted."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from audiences.models import Directory
from audiences.names import fold
from audiences.scim.user_details import IdAttribute
from messages_project.core.validation import Duration, HttpUrl, Name, Shape
from messages_project.core.validation.secrets import SECRET


def _base_url(text: str) -> str:
    if "@" in urlsplit(text).netloc or re.search("[?#]", text):
        raise ValueError("Give the address that /Users lies under, with no query and no password. Use `token`.")
    return text.rstrip("/")


def _token(text: str) -> str:
    if not re.fullmatch("[!-~]*", text.strip()):
        raise ValueError("Give only the token: printable ASCII with no spaces, and without the word Bearer.")
    return text.strip()


class Pull(Shape):
    url: Annotated[HttpUrl, AfterValidator(_base_url)]
    token: Annotated[str, AfterValidator(_token), SECRET] = Field("", repr=False)
    every: Duration = timedelta(minutes=15)
    stale_after: Duration | None = None

    @property
    def source(self) -> str:
        """A short name for the server. Its ids mean nothing at another."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:16]

    def is_complete(self, directory: Directory, now: datetime) -> bool:
        """Whether the latest observation is complete, fresh, and of this server."""
        if directory.pulled_at is None or directory.incomplete_pulls or directory.pulled_from != self.source:
            return False
        return now - directory.pulled_at < (self.stale_after or max(timedelta(hours=2), 2 * self.every))


class DirectorySettings(Shape):
    ready: bool = True
    person_id: IdAttribute = "userName"
    approved_groups: list[Name] | None = None
    pull: Pull | None = None

    def approves(self, group: str) -> bool:
        return self.approved_groups is None or any(
            fnmatchcase(fold(group), fold(pattern)) for pattern in self.approved_groups
        )


@dataclass(frozen=True)
class DirectoryState:
    version: int
    is_complete: bool
    settings: DirectorySettings


def directory_states(tenant_ids: Collection[int], *, now: datetime) -> dict[int, DirectoryState]:
    """Whatever makes a directory complete must also raise its version, or waiting deliveries will not notice."""
    states = {}
    for directory in Directory.objects.filter(tenant__in=tenant_ids).select_related("tenant"):
        settings = DirectorySettings.model_validate(directory.tenant.directory)
        is_complete = settings.ready and (settings.pull is None or settings.pull.is_complete(directory, now))
        states[directory.pk] = DirectoryState(directory.version, is_complete, settings)
    return states
