"""Each provider's share of a worker's threads, so that one that hangs holds up no other."""

import threading
from collections import Counter

from django.conf import settings

# So many providers can each have all their calls under way before a further one waits for a thread.
MOST_SHARES = 4


class Shares:
    def __init__(self) -> None:
        self.providers = 1  # How many there were when a step last looked.
        self._under_way: Counter[str] = Counter()
        self._lock = threading.Lock()

    @property
    def threads(self) -> int:
        return settings.MAIL_CONNECTIONS * min(self.providers, MOST_SHARES)

    def under_way(self) -> Counter[str]:
        with self._lock:
            return +self._under_way

    def count(self, provider: str, calls: int) -> None:
        with self._lock:
            self._under_way[provider] += calls


shares = Shares()
