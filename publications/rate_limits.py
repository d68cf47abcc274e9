"""A publisher's `rate_limit`: a bucket of requests in each web process, which refills evenly."""

import math
import re
import threading
import time
from functools import cache

from messages_project.core.problems import RateLimited

RATE = r"([1-9][0-9]{0,8})/([smh])"
_SECONDS = {"s": 1, "m": 60, "h": 3600}


def parse_rate(text: str) -> tuple[int, int]:
    """So many requests in so many seconds."""
    if match := re.fullmatch(RATE, text):
        return int(match[1]), _SECONDS[match[2]]
    raise ValueError("Give a rate such as 500/s, 1000/m or 10000/h.")


class _Bucket:
    def __init__(self, rate: str) -> None:
        self._rate = rate
        self._size, self._seconds = parse_rate(rate)
        self._left, self._filled_at = float(self._size), time.monotonic()
        self._lock = threading.Lock()

    def take(self) -> None:
        per_second = self._size / self._seconds
        with self._lock:
            now = time.monotonic()
            self._left = min(self._size, self._left + (now - self._filled_at) * per_second)
            self._filled_at = now
            if self._left < 1:
                wait = math.ceil((1 - self._left) / per_second)
                raise RateLimited(f"This publisher may make {self._rate} requests. Slow down, or send batches.", wait)
            self._left -= 1


@cache
def _bucket(publisher_id: int, rate: str) -> _Bucket:
    return _Bucket(rate)


def count_request(publisher_id: int, rate: str) -> None:
    if rate:
        _bucket(publisher_id, rate).take()
