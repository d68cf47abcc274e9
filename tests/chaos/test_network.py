"""The suite's own network. It is entered by a script, so that the tests' process stays where it is."""

import subprocess
import sys

import pytest

from chaos.network import Network, why_no_namespaces
from tests.support import needs
from tests.support.environment import ROOT

SCRIPT = """
import socket, subprocess, sys
from chaos.network import Network, enter_own_namespace

enter_own_namespace()
with Network() as network, socket.create_server(("127.0.0.1", 0)) as server:
    port = server.getsockname()[1]

    def call():
        before = network.dropped
        code = f"import socket; socket.socket().connect(('127.0.0.1', {port}))"
        with subprocess.Popen([*network.there.prefix, sys.executable, "-S", "-c", code]) as caller:
            while caller.poll() is None and network.dropped == before:
                pass
            result = "dropped" if caller.poll() is None else caller.returncode
            caller.kill()
        return result

    def errors_reported_to(pid):
        names, values = (line.split() for line in open(f"/proc/{pid}/net/snmp") if line.startswith("Icmp:"))
        return int(values[names.index("InMsgs")])

    print(*{call() for _ in range(50)})  # A packet that is only on its way must never count as dropped.
    for ports, only_replies in (([port + 1], False), ([port], False), ([], False), ([port], True)):
        with network.partition(ports, only_replies=only_replies):
            print(call())
    print("reported:", errors_reported_to("self") + errors_reported_to(network.there.pid))
"""


def test_a_partition_silently_drops_only_what_it_names():
    if why_no_namespaces():
        needs.missing("support for network namespaces")

    result = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True, timeout=120)

    assert result.stdout.split() == ["0", "0", "dropped", "dropped", "dropped", "reported:", "0"], result.stderr


def test_a_network_that_is_in_use_is_left_alone(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("It ran a command."))

    with pytest.raises(RuntimeError, match="left alone"), Network():
        pass
