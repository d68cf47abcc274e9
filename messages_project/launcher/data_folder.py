"""The folder in which `messages up` keeps its database, secrets and mail. Imports no Django."""

import fcntl
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from messages_project.core.startup import AlreadyRunning
from messages_project.launcher.environment import unprivileged


def is_root() -> bool:
    return os.geteuid() == 0


def make_folder(path: Path) -> None:
    """Root's new folders let PostgreSQL's user pass through. Existing ones are left as they are."""
    for folder in [*reversed(path.parents), path]:
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            folder.chmod(0o711 if is_root() else 0o700)


def write_private(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.mail = path / "mail"
        self.secrets = path / "secrets.json"
        self._running = path / "running.json"
        self._runtime = path / "runtime.json"

    @classmethod
    def from_environment(cls) -> "DataFolder":
        if named := os.environ.get("MESSAGES_DATA_DIR"):
            return cls(Path(named).resolve())
        here = Path.cwd()
        if is_root():
            # PostgreSQL will not run as root, and its user may be unable to reach this folder.
            return cls(Path("/var/lib/messages", hashlib.sha256(os.fsencode(here)).hexdigest()[:12]))
        return cls(here / ".messages")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The kernel drops the lock with its process, so none is ever stale."""
        make_folder(self.path)
        with (self.path / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise AlreadyRunning(
                    f"Messages is already running on {self.path}. "
                    "Stop it first, or set MESSAGES_DATA_DIR to another folder."
                ) from None
            self._withdraw_announcement()  # Left by `kill -9`.
            try:
                yield
            finally:
                self._withdraw_announcement()

    @contextmanager
    def scratch(self, name: str) -> Iterator["DataFolder"]:
        """An empty data folder inside this one, whose lock the caller holds."""
        shutil.rmtree(path := self.path / name, ignore_errors=True)
        make_folder(path)
        try:
            yield DataFolder(path)
        finally:
            shutil.rmtree(path)

    def secret(self, name: str) -> str:
        """Made on first use, and then kept."""
        known: dict[str, str] = json.loads(self.secrets.read_text()) if self.secrets.exists() else {}
        if name not in known:
            known[name] = secrets.token_hex(32)
            write_private(self.secrets, json.dumps(known, indent=2))
        return known[name]

    def announce(self, settings: Mapping[str, str]) -> None:
        """Lets other commands find this installation while it runs. Most read the copy with no privileged URL."""
        write_private(self._runtime, json.dumps(unprivileged(settings), indent=2))
        write_private(self._running, json.dumps(dict(settings), indent=2))

    def announced(self, *, privileged: bool = True) -> dict[str, str]:
        try:
            return dict(json.loads((self._running if privileged else self._runtime).read_text()))
        except (FileNotFoundError, PermissionError):
            return {}

    def _withdraw_announcement(self) -> None:
        self._running.unlink(missing_ok=True)
        self._runtime.unlink(missing_ok=True)
