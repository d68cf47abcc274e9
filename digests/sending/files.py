"""Reads the files of claimed mails on the dispatcher's thread, since a provider's threads have no database."""

from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

from django.db import Error as DatabaseError

from digests.channels import UNCHECKED, Result
from digests.channels.attachments import Attachment, SharedBytes
from digests.sending.attempts import Call
from messages_project.core.problems import NotFound
from publications.content.files import storage
from publications.content.files.headers import file_name, media_type

# While a provider's calls hold more than this, no call is claimed before a connection is free for it.
AHEAD_BYTES = 8 * storage.MIB
GONE = "A file that the mail attaches is no longer stored."


class Files:
    """Holds a file only for as long as a call does, so memory depends on the connections and not on the audience."""

    def __init__(self) -> None:
        self._held = WeakValueDictionary[int, SharedBytes]()

    def attach(self, calls: Sequence[Call], *, held_bytes: int, free: int) -> dict[Call, Result]:
        """Gives the calls their files, and returns those that must end unmade. The first `free` can begin at once."""
        if not (waiting := {call: call.render.attached for call in calls if call.render.attached}):
            return {}
        unmade = dict.fromkeys(waiting, UNCHECKED)
        # What is not read now keeps its place in line, and is claimed again.
        with suppress(DatabaseError, NotFound):
            listed = storage.attached_to(set(waiting.values()))
            for call, publication_id in waiting.items():
                if not (wanted := listed.get(publication_id)):
                    unmade[call] = Result.failed(GONE, GONE)
                    continue
                unread = sum(each.file.size for each in wanted if each.file.id not in self._held)
                if not unread or held_bytes <= AHEAD_BYTES or call in calls[: max(free, 0)]:
                    call.attachments, held_bytes = tuple(map(self._attachment, wanted)), held_bytes + unread
                    del unmade[call]
        return unmade

    def _attachment(self, attached: storage.Attached) -> Attachment:
        if (shared := self._held.get(attached.file.id)) is None:
            shared = self._held[attached.file.id] = SharedBytes(b"".join(storage.pieces(attached.file)))
        return Attachment(file_name(attached.name), media_type(attached.content_type), shared)
