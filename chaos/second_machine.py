"""One more of each process, behind the router. The clocks of its two workers are a minute off."""

import signal
import sys
import threading
from typing import Self

import psutil

from chaos.network import THERE, Network
from messages_project.launcher.supervisor import MESSAGES, ChildProcess, import_path, stop
from messages_project.launcher.up import WORKER_QUEUES
from tests.support.installation import Installation

SKEW_SECONDS = 60
PORT = 8000  # Nothing else listens in its namespace.
_COMMANDS = {
    "web": ["serve", f"--host={THERE}", f"--port={PORT}"],
    **{name: ["worker", f"--queues={queues}"] for name, queues in WORKER_QUEUES.items()},
    "beat": ["beat"],
    "consumer": ["consume"],
}


class SecondMachine:
    url = f"http://{THERE}:{PORT}"

    def __init__(self, network: Network, first: Installation) -> None:
        self.network, self._first = network, first
        self._skews = dict.fromkeys(WORKER_QUEUES, SKEW_SECONDS)
        self._children: dict[str, ChildProcess] = {}
        self._stopping = threading.Event()
        # A child dies with the thread that started it.
        self._supervisor = threading.Thread(target=self._supervise)

    def __enter__(self) -> Self:
        first = self._first
        with (first.data.path / "postgres" / "pg_hba.conf").open("a") as rules:
            rules.write(f"host all all {THERE}/32 scram-sha-256\n")
        first.children("/postgres -D")[0].send_signal(signal.SIGHUP)

        self._log = (first.folder / "second-machine.log").open("w")
        environment = first.environment | first.data.announced(privileged=False) | {"PYTHONPATH": import_path()}
        options = {"env": environment, "cwd": first.folder, "stdout": self._log, "stderr": self._log}
        self._children = {name: ChildProcess(name, self._command(name), options) for name in _COMMANDS}
        self._supervisor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._supervisor.join()
        self._log.close()

    def _command(self, name: str) -> list[str]:
        program = [sys.executable, "-m", "chaos.skewed", str(self._skews[name])] if name in self._skews else MESSAGES
        return [*self.network.there.prefix, *program, *_COMMANDS[name]]

    def _supervise(self) -> None:
        while not self._stopping.wait(0.5):
            for child in self._children.values():
                if not child.is_running:
                    child.start()
        stop(list(self._children.values()))

    def processes(self, name: str) -> list[psutil.Process]:
        child = self._children[name]
        return [psutil.Process(child._process.pid)] if child.is_running else []

    def turn_clock(self, worker: str) -> None:
        """From its next start it is behind if it was ahead, and the other way round."""
        self._skews[worker] *= -1
        self._children[worker].command = self._command(worker)
