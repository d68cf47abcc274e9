"""The npm packages, built as the manual says."""

import fcntl
import subprocess

from tests.support import needs
from tests.support.environment import ROOT


def pack(*packages):
    """Takes the names of folders in packages/. Afterwards, a guide's own `make` has nothing to fetch or build."""
    for package in packages:
        installed = f"packages/{package}/node_modules/.package-lock.json"
        if subprocess.run(["make", "--silent", "--question", installed], cwd=ROOT).returncode:
            needs.missing(f"TypeScript (npm ci --prefix packages/{package})")
    with (ROOT / "Makefile").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The other worker may want the same files at this moment.
        subprocess.run(["make", "--silent", *(f"{package}-package" for package in packages)], cwd=ROOT, check=True)
