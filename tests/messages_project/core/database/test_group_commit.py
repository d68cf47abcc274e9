"""Which threads share a commit."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from messages_project.core.database import group_commit
from messages_project.core.database.group_commit import GroupCommit


def test_threads_that_keep_coming_back_share_one_commit(monkeypatch):
    monkeypatch.setattr(group_commit, "PATIENCE_SECONDS", 30)
    monkeypatch.setattr(group_commit, "QUICK_RETURN_SECONDS", 30)
    monkeypatch.setattr(group_commit, "GATHERS_FOR", 10**9)
    groups, has_begun = [], threading.Event()

    def work(names):
        groups.append(sorted(names))
        if len(groups) == 1:
            has_begun.set()
            while not commit._waiting:
                time.sleep(0.001)
        return [name.upper() for name in names]

    commit = GroupCommit(work, gathers=True)

    def twice():
        first = commit("a")
        time.sleep(0.05)  # Long enough for a thread that did not wait to go alone.
        return first + commit("c")

    with ThreadPoolExecutor(2) as pool:
        returning = pool.submit(twice)
        has_begun.wait()
        late = pool.submit(commit, "b")

    assert groups == [["a"], ["b", "c"]]
    assert (returning.result(), late.result()) == ("AC", "B")
