"""Three network namespaces in a row: the suite's own, a router that can drop packets, and the second machine's.

Nothing here touches the network of the computer that runs the suite, and the namespaces end with their processes.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import psutil

from messages_project.launcher.supervisor import ChildProcess, stop

HERE, THERE = "10.0.1.2", "10.0.2.2"
_ROUTER_HERE, _ROUTER_THERE = "10.0.1.1", "10.0.2.1"
# The router and the second machine have no loopback, so 127.0.0.1 leads to the suite's and every URL holds there too.
_ROUTE_LOOPBACK = "echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet"
_TOOLS = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}


def _unshare() -> list[str]:
    return ["unshare", "--net", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]


def _is_in_new_namespace() -> bool:
    return not any(link.isup for link in psutil.net_if_stats().values())


def why_no_namespaces() -> str:
    """Empty if this user can make them here."""
    trial = " ".join([*_unshare(), "ip link add name one type veth peer name other"])
    return subprocess.run(["sh", "-c", trial], env=_TOOLS, capture_output=True, text=True).stderr.strip()


def enter_own_namespace() -> None:
    """Starts this program again in a new namespace, unless it is in one."""
    if not _is_in_new_namespace():
        os.execvp("unshare", [*_unshare(), sys.executable, *sys.orig_argv[1:]])


def _run(prefix: list[str], *commands: str) -> None:
    subprocess.run([*prefix, "sh", "-ec", "\n".join(commands)], env=_TOOLS, check=True)


class Namespace:
    def __enter__(self) -> Self:
        self._holder = ChildProcess("namespace", ["unshare", "--net", "sleep", "infinity"])
        self._holder.start()
        self.pid = self._holder._process.pid
        while Path(f"/proc/{self.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
            time.sleep(0.01)
        # A command that begins with this runs inside.
        self.prefix = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
        return self

    def __exit__(self, *_: object) -> None:
        stop([self._holder])


class Network:
    def __enter__(self) -> Self:
        if not _is_in_new_namespace():
            raise RuntimeError("This network is in use, and is left alone. Call `enter_own_namespace` first.")
        with ExitStack() as stack:
            self._router, self.there = stack.enter_context(Namespace()), stack.enter_context(Namespace())
            self._connect()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _connect(self) -> None:
        def bring_up(link: str, address: str) -> str:
            return f"ip address add {address}/24 dev {link}; ip link set dev {link} up"

        _run(
            [],
            "ip link set dev lo up",
            f"ip link add name uplink type veth peer name here netns {self._router.pid}",
            bring_up("uplink", HERE),
            _ROUTE_LOOPBACK,
            f"ip route add {THERE} via {_ROUTER_HERE}",
        )
        _run(
            self._router.prefix,
            f"ip link add name there type veth peer name uplink netns {self.there.pid}",
            bring_up("here", _ROUTER_HERE),
            bring_up("there", _ROUTER_THERE),
            _ROUTE_LOOPBACK,
            "echo 1 > /proc/sys/net/ipv4/ip_forward",
            f"ip route add 127.0.0.1 via {HERE}",
            # The kernel counts what an `unreachable` rule drops, and this keeps it from telling the sender.
            "ip rule add iif lo ipproto icmp blackhole",
        )
        _run(self.there.prefix, bring_up("uplink", THERE), _ROUTE_LOOPBACK, f"ip route add default via {_ROUTER_THERE}")

    @contextmanager
    def partition(self, ports: Iterable[int] = (), *, only_replies: bool = False) -> Iterator[None]:
        """Silently drops what passes between the second machine and these ports, or all that passes."""
        matches = [f"ipproto tcp {{}} {port}" for port in ports] or [""]
        rules = [f"to {THERE} {match.format('sport')} unreachable" for match in matches]
        rules += [] if only_replies else [f"from {THERE} {match.format('dport')} unreachable" for match in matches]
        _run(self._router.prefix, *(f"ip rule add {rule}" for rule in rules))
        try:
            yield
        finally:
            _run(self._router.prefix, *(f"ip rule delete {rule}" for rule in rules))

    @property
    def dropped(self) -> int:
        """How many packets partitions have dropped."""
        lines = Path(f"/proc/{self._router.pid}/net/netstat").read_text().splitlines()
        names, values = (line.split() for line in lines if line.startswith("IpExt:"))
        return int(values[names.index("InNoRoutes")])
