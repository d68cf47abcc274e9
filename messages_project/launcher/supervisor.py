"""Child processes that are restarted when they die, and never outlive the launcher."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import messages_project

_PR_SET_PDEATHSIG = 1
RESTART_DELAY_SECONDS = 1
STOP_SECONDS = 20
# -P keeps the current folder off the import path.
MESSAGES = [sys.executable, "-P", "-m", "messages_project"]


def import_path() -> str:
    """As PYTHONPATH, it lets a child import this very copy of the project, installed or not."""
    root = str(Path(messages_project.__file__).parent.parent)
    return os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))


@dataclass
class ChildProcess:
    name: str
    command: Sequence[str]
    options: dict[str, Any] = field(default_factory=dict)
    stop_signal: signal.Signals = signal.SIGTERM
    orphan_signal: signal.Signals = signal.SIGKILL
    _process: subprocess.Popen[bytes] | None = None
    _started: float = 0

    def start(self) -> None:
        self._started = time.monotonic()
        # A session of its own keeps Ctrl-C from reaching it before the launcher has chosen the order.
        self._process = subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=self._die_with_parent if sys.platform == "linux" else None,
            **self.options,
        )

    def _die_with_parent(self) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(self.orphan_signal))

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def exit_status(self) -> int | None:
        return self._process.poll() if self._process else None

    def restart_if_dead(self) -> None:
        if self._process and not self.is_running and time.monotonic() > self._started + RESTART_DELAY_SECONDS:
            print(f"{self.name} ended with status {self._process.returncode}; restarting it.", file=sys.stderr)
            self.start()


def stop(children: Sequence[ChildProcess]) -> None:
    """Asks them all at once, and kills whichever has not finished its work in time."""
    running = [(child, child._process) for child in children if child._process]
    for child, process in running:
        process.send_signal(child.stop_signal)
    deadline = time.monotonic() + STOP_SECONDS
    for _, process in running:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
