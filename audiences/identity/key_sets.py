"""Outside issuers' key sets, kept for a few minutes, and for as long as a fresh one cannot be had."""

import json
import logging
import threading
import time
from functools import cache

import jwt

from messages_project.core import outbound
from messages_project.core.problems import Unavailable

logger = logging.getLogger(__name__)

FRESH_SECONDS = 300
# Tokens with made-up key ids must not turn into a flood of requests to the issuer.
REFETCH_SECONDS = 1
CONNECT_SECONDS = 3
CALL_SECONDS = 6
# Requests wait for a fetch only while it is this young, and not at all while the issuer is known to hang.
PATIENCE_SECONDS = 2.0


class KeySet:
    def __init__(self, url: str) -> None:
        self._url = url
        self._keys: list[jwt.PyJWK] | None = None
        self._fetched_at = self._tried_at = float("-inf")
        self._starting = threading.Lock()
        self._fetcher: threading.Thread | None = None
        self._wait_until = 0.0
        self._hangs = False

    def keys_for(self, key_id: str | None) -> list[jwt.PyJWK]:
        known = self._matching(key_id)
        is_due = not known or time.monotonic() > self._fetched_at + FRESH_SECONDS
        is_pending = is_due and self._refresh(has_key=bool(known))
        keys = self._matching(key_id)
        if self._keys is None or (is_pending and not keys):
            raise Unavailable("The issuer's key set cannot be fetched, so the token cannot be checked yet.")
        return keys

    def _refresh(self, *, has_key: bool) -> bool:
        """Fetches on a thread of its own, and returns whether that is still under way."""
        with self._starting:
            if self._fetcher and self._fetcher.is_alive():
                # Only the request that began the fetch waits to learn whether its key still stands.
                if has_key:
                    return True
            elif time.monotonic() < self._tried_at + REFETCH_SECONDS:
                return False
            else:
                self._wait_until = time.monotonic() + (0 if self._hangs else PATIENCE_SECONDS)
                self._fetcher = threading.Thread(target=self._fetch, name="key-set", daemon=True)
                self._fetcher.start()
            fetcher = self._fetcher
        fetcher.join(self._wait_until - time.monotonic())
        return fetcher.is_alive()

    def _matching(self, key_id: str | None) -> list[jwt.PyJWK]:
        return [key for key in self._keys or () if key_id in (None, key.key_id)]

    def _fetch(self) -> None:
        started_at = time.monotonic()
        try:
            self._keys = [key for key in self._download().keys if key.public_key_use in (None, "sig")]
            self._fetched_at = time.monotonic()
        except Exception as error:
            logger.warning("The key set at %s cannot be fetched: %s", self._url, error)
        self._tried_at = time.monotonic()
        self._hangs = self._fetched_at < started_at < self._tried_at - PATIENCE_SECONDS

    def _download(self) -> jwt.PyJWKSet:
        with outbound.Client(seconds=CALL_SECONDS, connect_seconds=CONNECT_SECONDS, use_proxy=True) as client:
            answer = client.call("GET", self._url)
        if answer.status // 100 != 2:
            raise ValueError(f"It answered {answer.status}.")
        return jwt.PyJWKSet.from_dict(json.loads(answer.body))


key_set = cache(KeySet)
