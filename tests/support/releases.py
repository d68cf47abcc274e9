"""The code of an earlier commit. Imports no Django, so the benchmarks use it too."""

import io
import subprocess
import tarfile
from pathlib import Path

COMMITS = {"0.1.0": "9158167", "0.2.0": "c4a589a"}
FIRST_RELEASE = COMMITS["0.1.0"]


def unpack(commit, into, *paths):
    """Only these paths, if any are given."""
    archive = subprocess.run(["git", "archive", commit, *paths], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        raise LookupError(f"{commit} is not a commit of this repository. {archive.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(into, filter="data")
    return Path(into)
