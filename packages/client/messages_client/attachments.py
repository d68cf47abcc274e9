"""Files for a publication to attach."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from messages_client.contract import MOST_BYTES_IN_FILES, UNKNOWN_TYPE

# The type is part of the content hash, so it must not depend on the machine, as `mimetypes` does. Never change these.
_TYPES = {
    ".csv": "text/csv",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".gif": "image/gif",
    ".html": "text/html",
    ".ics": "text/calendar",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".json": "application/json",
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".txt": "text/plain",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".xml": "application/xml",
    ".zip": "application/zip",
}


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """Give its `content`, its `path`, or the `sha256` of a file that you have put. Only a `path` needs no `name`."""

    content: bytes | None = field(default=None, repr=False)
    path: str | os.PathLike[str] | None = None
    sha256: str | None = None
    name: str | None = None
    content_type: str | None = None  # By default it follows from the end of the name.

    def __post_init__(self) -> None:
        if [self.content, self.path, self.sha256].count(None) != 2:
            raise TypeError("Give exactly one of `content`, `path` and `sha256`.")
        if not isinstance(self.content, bytes | bytearray | memoryview | None):
            raise TypeError("Give `content` as bytes. Encode text first, and read an open file.")
        if self.path is not None:
            object.__setattr__(self, "path", os.fspath(self.path))  # So that a task queue can carry it.
        elif self.name is None:
            raise TypeError("Give the attachment a `name`.")

    @property
    def file_name(self) -> str:
        return Path(self.path or "").name if self.name is None else str(self.name)

    def read(self) -> bytes | None:
        """None if it has only a `sha256`. Of a file that is too large, it reads only enough to tell."""
        if self.path is None:
            return None if self.content is None else bytes(self.content)
        with Path(self.path).open("rb") as file:
            return file.read(MOST_BYTES_IN_FILES + 1)

    def to_member(self) -> dict[str, str]:
        """As an event names it."""
        return {
            "sha256": self.sha256 if self.sha256 is not None else hashlib.sha256(self.read() or b"").hexdigest(),
            "name": self.file_name,
            "content_type": self.content_type or _TYPES.get(Path(self.file_name).suffix.lower(), UNKNOWN_TYPE),
        }
