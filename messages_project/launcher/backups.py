"""`messages backup` and `messages restore`, for the database of `messages up`. Imports no Django."""

import argparse
import os
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit
from zipfile import BadZipFile, ZipFile

from messages_project.core.startup import AlreadyRunning, CannotStart
from messages_project.launcher.data_folder import DataFolder, write_private
from messages_project.launcher.postgres import DATABASE, OWNER, RUNTIME, Postgres
from messages_project.launcher.supervisor import MESSAGES, import_path

DUMP, SECRETS, VERSION = "database.dump", "secrets.json", "PG_VERSION"
_OUTSIDE = "This command is for the database that `messages up` keeps. For another, use pg_dump and pg_restore."


@contextmanager
def _command(name: str, description: str, arguments: Sequence[str]) -> Iterator[tuple[DataFolder, Path]]:
    parser = argparse.ArgumentParser(f"messages {name}", description=description)
    parser.add_argument("file", type=Path)
    file = parser.parse_args(arguments).file
    if os.environ.get("DATABASE_URL"):
        raise CannotStart(f"DATABASE_URL is set. {_OUTSIDE}")
    try:
        yield DataFolder.from_environment(), file
    except OSError as error:
        raise CannotStart(f"The {name} failed: {error}.") from None
    except KeyboardInterrupt:
        raise CannotStart(f"The {name} was interrupted, and changed nothing.") from None


def _run_as_owner(postgres: Postgres, program: str, *arguments: str | Path, output: IO[bytes] | None = None) -> None:
    login = {
        "PGHOST": "127.0.0.1",
        "PGPORT": str(postgres.port),
        "PGUSER": OWNER,
        "PGPASSWORD": postgres.folder.secret(OWNER),
    }
    command = [postgres.find_programs() / program, f"--dbname={DATABASE}", *arguments]
    with subprocess.Popen(command, env=login, stdout=subprocess.PIPE if output else subprocess.DEVNULL) as process:
        if output and process.stdout:
            shutil.copyfileobj(process.stdout, output)
    if process.returncode:
        raise CannotStart(f"{program} failed, so nothing was written; the cause is above.")


@contextmanager
def _server_of(folder: DataFolder) -> Iterator[Postgres]:
    """That of the running `up`, or else one that is started for the occasion."""
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(folder.locked())
        except AlreadyRunning:
            if not (url := folder.announced().get("DATABASE_URL")):
                raise CannotStart(f"Messages is still starting on {folder.path}. Try again in a moment.") from None
            postgres = Postgres(folder, port=urlsplit(url).port)
            if url != postgres.url(RUNTIME):
                raise CannotStart(f"Messages is running on an outside database. {_OUTSIDE}") from None
        else:
            postgres = Postgres(folder)
            cleanup.enter_context(postgres.running())
        yield postgres


@contextmanager
def database_of_stopped_up() -> Iterator[None]:
    """Starts it, and names it in the environment, for a command that mends what keeps `up` from starting."""
    folder = DataFolder.from_environment()
    with ExitStack() as cleanup:
        if not os.environ.get("DATABASE_URL") and Postgres(folder).version:
            with suppress(AlreadyRunning):
                cleanup.enter_context(folder.locked())
                cleanup.enter_context((postgres := Postgres(folder)).running())
                os.environ["DATABASE_URL"] = postgres.url(RUNTIME)
                os.environ.setdefault("MESSAGES_SECRET_KEY", folder.secret("secret_key"))
        yield


def backup(arguments: Sequence[str]) -> None:
    description = "Write the database and the secrets to a new file, whether or not Messages is running."
    with _command("backup", description, arguments) as (folder, file):
        if not (version := Postgres(folder).version):
            raise CannotStart(f"There is no database in {folder.path}. Set MESSAGES_DATA_DIR as for `messages up`.")
        if file.exists():
            raise CannotStart(f"{file} exists. Choose a new name.")
        # Only its owner can read the draft, and it gets its name once it is whole.
        with tempfile.NamedTemporaryFile(dir=file.parent, prefix=f"{file.name}.", suffix=".partial") as draft:
            with _server_of(folder) as postgres, ZipFile(draft, "w") as archive:
                archive.writestr(VERSION, str(version))
                archive.writestr(SECRETS, folder.secrets.read_text())
                with archive.open(DUMP, "w", force_zip64=True) as dump:
                    _run_as_owner(postgres, "pg_dump", "--format=custom", output=dump)
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, file)
        print(f"Wrote {file}. It holds the secrets too, so keep it private.")


def _unpack(file: Path, into: DataFolder) -> tuple[int, Path]:
    try:
        with ZipFile(file) as archive:
            write_private(into.secrets, archive.read(SECRETS).decode())
            with archive.open(DUMP) as packed, (dump := into.path / DUMP).open("wb") as unpacked:
                dump.chmod(0o600)
                shutil.copyfileobj(packed, unpacked)
            return int(archive.read(VERSION)), dump
    except (BadZipFile, KeyError, ValueError, zlib.error):
        raise CannotStart(f"{file} is damaged, or was not made by `messages backup`.") from None


def _migrate_restored(postgres: Postgres) -> None:
    environment = {**os.environ, **postgres.settings(), "PYTHONPATH": import_path()}
    if subprocess.run([*MESSAGES, "migrate", "--restored", "--verbosity=0"], env=environment).returncode:
        raise CannotStart("The backup could not be migrated, so nothing was written; the cause is above.")


def restore(arguments: Sequence[str]) -> None:
    description = "Fill a new data folder from a file that `messages backup` wrote."
    with _command("restore", description, arguments) as (folder, file), folder.locked():
        final = Postgres(folder)
        if final.data.exists() or folder.secrets.exists():
            raise CannotStart(f"{folder.path} is in use. Move it away, or set MESSAGES_DATA_DIR to a new folder.")
        # Built aside, so that a restore that fails leaves nothing for `up` to start on.
        with folder.scratch("restoring") as aside:
            version, dump = _unpack(file, aside)
            postgres = Postgres(aside, oldest_version=version)
            with postgres.running():
                _run_as_owner(postgres, "pg_restore", "--single-transaction", "--no-owner", "--no-privileges", dump)
                _migrate_restored(postgres)
                _run_as_owner(postgres, "psql", "--no-psqlrc", "--command=SET client_min_messages = error; ANALYZE")
            aside.secrets.rename(folder.secrets)
            postgres.data.rename(final.data)
        print(f"Restored into {folder.path}. Start it with `messages up`.")
