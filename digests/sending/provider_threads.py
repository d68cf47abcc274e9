"""How many of a worker's threads each provider gets, so that one that hangs holds up no other."""

import threading
from collections import Counter

from django.conf import settings

# So many providers can each have all their calls under way before a further one waits for a thread.
MOST_BUSY_PROVIDERS = 4


class ProviderThreads:
    def __init__(self) -> None:
        self.providers = 1  # How many there were when a step last looked.
        self._under_way: Counter[str] = Counter()
        self._lock = threading.Lock()

    @property
    def threads(self) -> int:
        return settings.MAIL_CONNECTIONS * min(self.providers, MOST_BUSY_PROVIDERS)

    def under_way(self) -> Counter[str]:
        with self._lock:
            return +self._under_way

    def count(self, provider: str, calls: int) -> None:
        with self._lock:
            self._under_way[provider] += calls


provider_threads = ProviderThreads()
