"""A real OpenID provider, in a process of its own."""

import json
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from messages_project.launcher.postgres import free_port
from tests.support import needs
from tests.support.browser import node_package
from tests.support.environment import ROOT


@contextmanager
def openid_provider(site):
    node_package("oidc-provider")
    port, callbacks = free_port(), [f"{site}/{part}/oidc/callback" for part in ("inbox", "admin")]
    command = [needs.program("node"), ROOT / "tests/node/provider.mjs", str(port), *callbacks]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            started = json.loads(next(line for line in process.stdout if line.startswith("{")))
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}", public_key=started["publicKey"])
        finally:
            process.terminate()
