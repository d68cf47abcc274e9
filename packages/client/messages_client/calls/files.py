"""Uploads the files that events name."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from messages_client.answers import StoredFile
from messages_client.calls.base import Call, Calls
from messages_client.contract import UNKNOWN_TYPE, Route
from messages_client.errors import TooLarge, UnexpectedAnswer, check_file, refusal
from messages_client.events import Publication
from messages_client.transport import Steps, read

# Gives the bytes that have a SHA-256, or None for a file that is not to be uploaded.
Contents = Callable[[str], bytes | None]


def with_contents(publication: Publication) -> tuple[dict[str, Any], Contents]:
    """Its event, and its files. Each is read again when it is wanted, so a batch holds only one at a time."""
    event = publication.to_event()
    named = zip(event["data"].get("attachments", ()), publication.attachments or (), strict=True)
    own = {member["sha256"]: each for member, each in named if each.sha256 is None}
    return event, lambda sha256: own[sha256].read() if sha256 in own else None


class Files(Calls):
    @Call
    def put_file(self, tenant: str, content: bytes) -> Steps[StoredFile]:
        """For an `Attachment` that gives only the `sha256`. `publish` uploads any other by itself."""
        return self._put(tenant, hashlib.sha256(content).hexdigest(), content)

    def _put(self, tenant: str, sha256: str, content: bytes) -> Steps[StoredFile]:
        # The server would refuse it without reading it, which a sender may see only as a broken connection.
        check_file(content)
        parse, path = partial(read, StoredFile), {"tenant": tenant, "sha256": sha256}
        try:
            return (
                yield from self._transport.call(
                    Route.PUT_FILE, parse, path=path, body=content, content_type=UNKNOWN_TYPE
                )
            )
        except UnexpectedAnswer as error:
            if error.status != 413:
                raise
            raise refusal(
                TooLarge, 413, f"A proxy refused a file of {len(content):,} bytes. Let it take 7 MiB."
            ) from error

    def _upload(self, event: Mapping[str, Any], contents: Contents, done: set[tuple[str, str]]) -> Steps[None]:
        """Leaves out those in `done`, and adds the others to it."""
        for member in event["data"].get("attachments") or ():
            key = str(event.get("tenant")), member["sha256"]
            if key not in done and (content := contents(member["sha256"])) is not None:
                yield from self._put(*key, content)
                done.add(key)
