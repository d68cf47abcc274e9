"""Reads an event's attachments while its transaction is open, since a path may be gone when the relay runs."""

from dataclasses import replace
from typing import Any

from messages_client import Attachment
from messages_client.checking import check_sizes
from messages_client.errors import check_file
from messages_django.values import plain


def read_attachments(given: Any) -> tuple[Any, dict[str, bytes]]:
    """The event's `attachments`, and the bytes to upload by their SHA-256. What is no `Attachment` is left as it is."""
    if not isinstance(given, list | tuple):
        return plain(given), {}
    members, contents, sizes = [], {}, []
    for each in given:
        if not isinstance(each, Attachment):
            members.append(plain(each))
        elif (content := each.read()) is None:
            members.append(each.to_member())
        else:
            check_file(content)
            # From these very bytes, even if the file is being written.
            members.append(member := replace(each, path=None, content=content, name=each.file_name).to_member())
            contents[member["sha256"]] = content
            sizes.append(len(content))
    check_sizes(sizes)
    return members, contents
