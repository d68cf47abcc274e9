"""Sends messages to a subscriber's URL, signed as Standard Webhooks. One counts as taken on a 2xx."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from standardwebhooks import Webhook

from messages_project.core import outbound
from messages_project.core.database.encryption import UNREADABLE, is_unreadable
from publications.outbox.messages import CONTENT_TYPE, AskedToWait, Message, Results

CALLS_AT_ONCE = 8
CALL_SECONDS = 10
CONNECT_SECONDS = 4  # For each address of the host, and again for TLS.
# No call starts later into a turn than this, so the turn ends well within its lease.
TURN_SECONDS = 5
LONGEST_ANSWER = 16 * 1024  # A body is read only so that the connection can be used again.


def signed_headers(event_id: str, body: bytes, *secrets: str, content_type: str = CONTENT_TYPE) -> dict[str, str]:
    """For every webhook that Messages calls. It has one signature for each secret."""
    now, text = datetime.now(UTC), body.decode()
    return {
        "Content-Type": content_type,
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(secret).sign(event_id, now, text) for secret in secrets),
    }


@contextmanager
def calling(url: str, *secrets: str) -> Iterator[Callable[[Message], str | None]]:
    """Gives a function that sends one message. Connections are kept while the block lasts."""
    with outbound.Client(
        seconds=CALL_SECONDS, connect_seconds=CONNECT_SECONDS, most_bytes=LONGEST_ANSWER, use_proxy=False
    ) as client:
        yield _Endpoint(client, url, [each for each in secrets if each]).call


def send(url: str, secret: str, messages: Sequence[Message], *, previous_secret: str = "") -> Results:
    """Each thread stops at its first failure, so a dead subscriber gets a few calls and not the whole backlog."""
    waiting, results = deque(messages), Results()
    turn_ends = time.monotonic() + TURN_SECONDS

    def keep_calling() -> None:
        with suppress(IndexError):
            while time.monotonic() < turn_ends:
                message = waiting.popleft()
                results[message.id] = error = call(message)
                if isinstance(error, AskedToWait):
                    waiting.clear()
                if error:
                    return

    with calling(url, secret, previous_secret) as call, ThreadPoolExecutor(CALLS_AT_ONCE, "webhook") as pool:
        for lane in [pool.submit(keep_calling) for _ in messages[:CALLS_AT_ONCE]]:
            lane.result()
    return results


class _Endpoint:
    def __init__(self, client: outbound.Client, url: str, secrets: Sequence[str]) -> None:
        self._client, self._url, self._secrets = client, url, secrets

    def call(self, message: Message) -> str | None:
        """Returns why the message was not taken, or None if it was."""
        if not self._url or not self._secrets:
            return "The subscriber's `url` or `secret` was forgotten with a lost key. Set both again."
        if any(map(is_unreadable, (self._url, *self._secrets))):
            return UNREADABLE
        headers = signed_headers(message.id, message.body, *self._secrets, content_type=message.content_type)
        try:
            answer = self._client.call("POST", self._url, headers=headers, body=message.body)
            status = answer.status
            if status >= 400 and (wait := answer.retry_after):
                refusal = AskedToWait(f"The webhook answered {status}, and asked to wait {wait.total_seconds():.0f} s.")
                refusal.wait = wait
                return refusal
        except outbound.CallFailed as error:
            if error.status is None and error.timed_out:
                return "The webhook did not answer in time."
            if error.status is None:
                return f"The webhook could not be called. {error}"
            status = error.status  # It decides, whatever became of the body.
        if 300 <= status < 400:
            return f"The webhook answered {status}, and redirects are not followed. Give its final address as `url`."
        return None if 200 <= status < 300 else f"The webhook answered {status}."
