"""Follows a guide as its reader would: saves its files, runs its commands, and compares what they print."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from messages_project.launcher.postgres import free_port
from tests.support.environment import ROOT

DOCS = ROOT / "docs"
PATIENCE_SECONDS = 60
OFFLINE = {"npm_config_offline": "true", "npm_config_audit": "false", "npm_config_update_notifier": "false"}

# Each block has a shell of its own, which hands its variables and functions on to the next.
_SHELL = """
set -aeuo pipefail
source .shell
messages() {{ python "$CLONE/manage.py" "$@"; }}
{commands}
{{ export -p; declare -f; }} > .shell
"""


class Block(NamedTuple):
    lead_in: str
    language: str
    text: str


class Reader:
    def __init__(self, installation, folder):
        self.folder = folder
        self._ports = {"8000": str(installation.port), "9000": str(free_port())}
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.environment = installation.environment | OFFLINE | {"CLONE": str(ROOT), "PATH": path, "no_proxy": "*"}
        self._groups = []
        (folder / ".shell").touch()

    def follow(self, name):
        page = re.sub(r"\b[89]000\b", lambda port: self._ports[port[0]], (DOCS / name).read_text())
        blocks = [Block(*found) for found in re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", page)]
        for block, following in pairwise([*blocks, Block("", "", "")]):
            if block.language == "sh" and following.language == "text":
                self._run_until_it_prints(block.text, following.text)
            elif block.language == "sh":
                self.run(block.text)
            elif block.language != "text":
                [file] = re.findall(r"as\s`([\w.]+)`:\s*\Z", block.lead_in)
                (self.folder / file).write_text(block.text)

    def _run_until_it_prints(self, commands, expected):
        """A reader is slower than the workers, and would look again."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (printed := self.run(commands)) != expected and time.monotonic() < deadline:
            time.sleep(0.2)
        assert printed == expected, commands

    def run(self, commands):
        # Files, since a command that is left in the background would hold a pipe open.
        out, errors = self.folder / ".out", self.folder / ".errors"
        with out.open("w") as stdout, errors.open("w") as stderr:
            shell = subprocess.Popen(
                ["bash", "-c", _SHELL.format(commands=commands)],
                cwd=self.folder,
                env=self.environment,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self._groups.append(shell.pid)
        assert shell.wait(300) == 0, f"{commands}\n{out.read_text()}\n{errors.read_text()}"
        return out.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for group in self._groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
