"""The files of a mail, as adapters get them."""

import base64
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

T = TypeVar("T")


class SharedBytes:
    """A file in a worker's memory. All its mails share it, and each encoding of it."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._lock, self._encodings = threading.Lock(), dict[object, Any]()

    def encoded(self, encode: Callable[[bytes], T]) -> T:
        with self._lock:
            if encode not in self._encodings:
                self._encodings[encode] = encode(self.content)
            return cast(T, self._encodings[encode])


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


@dataclass(frozen=True)
class Attachment:
    name: str  # It holds no path and no line break.
    content_type: str
    shared: SharedBytes

    @property
    def content(self) -> bytes:
        return self.shared.content

    @property
    def base64(self) -> str:
        """On one line, as mail APIs take it."""
        return self.shared.encoded(_base64)
