"""Mail as files, named by send token, so that a second attempt leaves no second file."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from django.conf import settings

from digests.channels import Outgoing, Result
from digests.channels.mime import mail_in_parts
from messages_project.core.queue.work import describe


def _folder_of(url: str) -> Path:
    return Path(unquote(url.removeprefix("filemail://")))


def remove_mail_files(send_tokens: Iterable[str]) -> None:
    if settings.EMAIL_URL.startswith("filemail:"):
        for token in send_tokens:
            (_folder_of(settings.EMAIL_URL) / f"{token}.eml").unlink(missing_ok=True)


def remove_drafts(digest_ids: Collection[int]) -> None:
    """Those that a killed worker left, or release 0.1.0 on a full disk."""
    if digest_ids and settings.EMAIL_URL.startswith("filemail:"):
        prefixes = {f".{pk}" for pk in digest_ids}
        for draft in _folder_of(settings.EMAIL_URL).glob(".*.draft"):
            if draft.name.partition("-")[0] in prefixes:
                draft.unlink(missing_ok=True)


class MailFileAdapter:
    def __init__(self, url: str) -> None:
        self._folder = _folder_of(url)
        if not self._folder.is_absolute():
            raise ValueError("EMAIL_URL needs a whole path, as in filemail:///var/mail/messages.")

    def send(self, outgoing: Outgoing) -> Result:
        path = self._folder / f"{outgoing.digest.send_token}.eml"
        draft = self._folder / f".{outgoing.digest.pk}-{outgoing.attempt.number}.draft"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.writelines(mail_in_parts(outgoing))
                file.flush()
                os.fsync(file.fileno())
            if not outgoing.may_proceed():
                raise TimeoutError("Too little of the attempt's lease was left to write the mail.")
            draft.replace(path)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            return Result.failed(describe(error), "The mail's file could not be written.")
        return Result.sent(f"Written to {path.name}")

    def close(self) -> None:
        """It holds nothing open."""
