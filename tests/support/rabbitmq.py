"""A private RabbitMQ on loopback, run as whoever runs the tests. Imports no Django, so the benchmarks use it too."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import amqp

from messages_project.launcher.postgres import free_port
from messages_project.launcher.supervisor import ChildProcess, stop

# Debian's wrapper on PATH insists on the system's own account and folders.
SERVER = shutil.which("/usr/lib/rabbitmq/bin/rabbitmq-server") or shutil.which("rabbitmq-server")
EXCHANGE, INGRESS, DEAD_LETTERS = "messages.publications", "messages.ingress", "messages.dead-letters"
PASSWORD = "loopback-only"
EVERYTHING = (".*", ".*", ".*")


class RabbitMQ:
    """`users` maps a name to its configure, write and read patterns. `admin` may do anything.

    `stop` and `start` keep the port and the durable messages.
    """

    def __init__(self, folder, users=None, *, policies=(), settings=""):
        self.folder, self.port = Path(folder), free_port()
        self.folder.mkdir(exist_ok=True)
        self._write_configuration({"admin": EVERYTHING, **(users or {})}, policies, settings)
        options = {"env": self._environment(), "cwd": self.folder}
        self._epmd = ChildProcess("epmd", ["epmd"], options)
        self._server = ChildProcess("rabbitmq", [SERVER], options | {"stdout": subprocess.DEVNULL})

    def _write_configuration(self, users, policies, settings):
        definitions = {
            "vhosts": [{"name": "/"}],
            "users": [{"name": name, "password": PASSWORD, "tags": []} for name in users],
            "permissions": [
                {"user": name, "vhost": "/", "configure": configure, "write": write, "read": read}
                for name, (configure, write, read) in users.items()
            ],
            "policies": [{"vhost": "/", "apply-to": "queues", "priority": 0, **policy} for policy in policies],
        }
        (self.folder / "definitions.json").write_text(json.dumps(definitions))
        (self.folder / "plugins").write_text("[].")
        (self.folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.default = 127.0.0.1:{self.port}\nload_definitions = definitions.json\n{settings}\n"
        )

    def _environment(self):
        return {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "absent"),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder),
            # The script then becomes the server, which so dies with this process.
            "RUNNING_UNDER_SYSTEMD": "true",
        }

    @property
    def log(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))

    @property
    def pid(self):
        return self._server._process.pid

    def start(self):
        self._epmd.start()
        self._server.start()
        deadline = time.monotonic() + 180
        while True:
            try:
                with self.channel():
                    return self
            except (OSError, amqp.AMQPError):
                if not self._server.is_running or time.monotonic() > deadline:
                    self.stop()
                    raise RuntimeError(f"RabbitMQ did not start:\n{self.log}") from None
                time.sleep(0.1)

    def stop(self):
        stop([self._server])
        stop([self._epmd])

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def url(self, user="admin"):
        return f"amqp://{user}:{PASSWORD}@127.0.0.1:{self.port}//"

    @contextmanager
    def channel(self, user="admin", *, confirm=True):
        address = f"127.0.0.1:{self.port}"
        with amqp.Connection(address, user, PASSWORD, confirm_publish=confirm, read_timeout=60) as connection:
            channel = connection.channel()
            channel.auto_decode = False
            yield channel

    def publish(self, user, *events, **properties):
        """Each is sent as JSON unless it is bytes, and is confirmed when this returns."""
        with self.channel(user) as channel:
            for event in events:
                channel.basic_publish(message(event, **{"user_id": user} | properties), EXCHANGE, mandatory=True)

    def declare(self, queue, user="admin", **arguments):
        with self.channel(user) as channel:
            channel.queue_declare(queue, durable=True, auto_delete=False, arguments=arguments)

    def delete(self, *queues):
        with self.channel() as channel:
            for queue in queues:
                channel.queue_delete(queue)

    def look_at(self, queue):
        """Its `message_count` and `consumer_count`, or None if there is no such queue."""
        with self.channel() as channel:
            try:
                return channel.queue_declare(queue, passive=True)
            except amqp.NotFound:
                return None

    def is_consumed(self, queue=INGRESS):
        return bool((state := self.look_at(queue)) and state.consumer_count)

    def take(self, queue, count=None, user="admin"):
        """Removes and returns `count` messages, waiting for them; with no count, those that are there."""
        taken, deadline = [], time.monotonic() + 120
        with self.channel(user) as channel:
            while len(taken) != count:
                if found := channel.basic_get(queue, no_ack=True):
                    taken.append(found)
                elif count is None:
                    break
                else:
                    assert time.monotonic() < deadline, f"{queue} got {len(taken)} of {count} messages"
                    time.sleep(0.05)
        return taken


def message(event, **properties):
    body = event if isinstance(event, bytes) else json.dumps(event).encode()
    return amqp.Message(body, **{"content_type": "application/cloudevents+json", "delivery_mode": 2} | properties)
