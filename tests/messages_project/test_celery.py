"""Celery's own command, on RabbitMQ with the permissions that the manual gives."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from celery.exceptions import ImproperlyConfigured

from messages_project.core.queue.wakeups import Queue
from messages_project.launcher.postgres import OWNER
from messages_project.monitoring.models import StepTotal
from messages_project.site.celery import TASK_NAMES, app, broker_queue
from publications.models import Delivery
from tests.deployment.databases import Database, migrate_beyond_this_release
from tests.support.environment import ROOT, postgres
from tests.support.installation import MESSAGES
from tests.support.rabbitmq import PASSWORD
from tests.support.workers import eventually

CELERY = [sys.executable, "-m", "celery", "-A", "messages_project"]
WORK_QUEUES = list(map(broker_queue, Queue))


class Processes(ExitStack):
    """They run in an empty folder, and share a log."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self._log = folder / "empty", folder / "log"
        self.folder.mkdir()
        self.environment = os.environ | {"PYTHONPATH": str(ROOT)}

    @property
    def log(self):
        return self._log.read_text()

    def start(self, *arguments, command=CELERY):
        with self._log.open("a") as log:
            process = subprocess.Popen(
                [*command, *arguments], env=self.environment, cwd=self.folder, stdout=log, stderr=log
            )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *arguments, **settings):
        options = {"env": self.environment | settings, "cwd": self.folder, "timeout": 120}
        return subprocess.run([*CELERY, *arguments], capture_output=True, text=True, **options)

    def inspect(self, question, *workers):
        result = self.run("inspect", question, "--json", "--timeout=30", f"--destination={','.join(workers)}")
        assert not result.returncode, result.stdout + result.stderr + self.log
        return json.loads(result.stdout)


@pytest.fixture
def celery(tmp_path):
    with Processes(tmp_path) as processes:
        yield processes


@pytest.fixture
def on_rabbitmq(celery, broker, world):
    celery.environment["CELERY_BROKER_URL"] = broker.url("messages")
    broker.delete(*WORK_QUEUES)
    yield
    celery.close()
    broker.delete(*WORK_QUEUES)


def stop(process):
    process.send_signal(signal.SIGTERM)
    return process.wait(60)


def until_all_is_delivered():
    eventually(lambda: set(Delivery.objects.values_list("state", flat=True)) == {"complete"}, seconds=90)


def test_importing_the_project_loads_neither_django_nor_celery():
    script = "import sys, messages_project.site.cli; print({'celery', 'django', 'kombu'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"


def test_remote_control_on_the_embedded_broker_says_what_it_needs():
    with pytest.raises(ImproperlyConfigured, match="needs RabbitMQ"):
        app.control.inspect().ping()


@pytest.mark.long
@pytest.mark.usefixtures("on_rabbitmq")
def test_a_worker_and_beat_need_no_options_and_inspect_sees_the_worker(celery, broker, billing):
    celery.environment |= {"MESSAGES_LOG_LEVEL": "DEBUG", "MIGRATION_DATABASE_URL": postgres.url(OWNER)}
    running = [celery.start("worker", "--hostname=one@here"), celery.start("beat")]
    eventually(lambda: all(map(broker.is_consumed, WORK_QUEUES)))

    assert celery.inspect("registered", "one@here") == {"one@here": sorted(TASK_NAMES.values())}
    stats = celery.inspect("stats", "one@here")["one@here"]
    assert (stats["pool"]["implementation"], stats["pool"]["max-concurrency"]) == (
        "celery.concurrency.thread:TaskPool",
        17,
    )
    assert stats["total"].keys() == set(TASK_NAMES.values())
    # This process sends no wake-ups, so only beat can bring this about.
    billing.send(title="Private")
    until_all_is_delivered()
    eventually(lambda: StepTotal.objects.values("queue").distinct().count() == len(Queue))

    assert list(map(stop, running)) == [0, 0]
    assert not list(celery.folder.iterdir())
    for unwanted in (PASSWORD, "Private", '"ERROR"', '"WARNING"'):
        assert unwanted not in celery.log + json.dumps(stats)


@pytest.mark.long
@pytest.mark.usefixtures("on_rabbitmq")
def test_workers_of_one_name_serve_the_queues_that_each_was_given(celery, broker):
    given = {"messages.work.delivery", "messages.work.mail", "messages.work.outbox"}
    running = [
        celery.start("worker", "-Q", "delivery", "--concurrency=1"),
        celery.start("worker", "-Q", "messages.work.mail", "--loglevel=info"),
        celery.start("worker", "--queues=outbox", command=MESSAGES),
    ]

    eventually(lambda: all(map(broker.is_consumed, given)))

    eventually(lambda: celery.run("inspect", "ping").stdout.count("pong") == 3)
    assert set(filter(broker.is_consumed, WORK_QUEUES)) == given
    assert list(map(stop, running)) == [0, 0, 0]
    assert '"ERROR"' not in celery.log
    assert "--concurrency has no effect: these queues take up to 2 threads" in celery.log
    assert set(re.findall(r"Task (\S+)\[\S+ succeeded", celery.log)) == {"messages.send"}


WATCHER = r"""
import os
from messages_project.celery import app

# One write, since others share the log. Unbuffered, print makes one for each argument.
def show(event):
    os.write(1, f"seen {event}\n".encode())

app.events.Receiver(app.connection(), {"task-failed": show}).capture()
"""


@pytest.mark.long
@pytest.mark.usefixtures("on_rabbitmq")
def test_a_failure_is_among_celerys_events(celery, broker, superuser):
    superuser.execute("ALTER TABLE publications_delivery RENAME TO private_name")
    try:
        celery.start("-c", WATCHER, command=[sys.executable])
        celery.start("worker", "-Q", "discovery", "--task-events")
        celery.start("beat")
        [event, *_] = eventually(lambda: re.findall(r"(?m)^seen .*\n", celery.log))
    finally:
        superuser.execute("ALTER TABLE private_name RENAME TO publications_delivery")

    assert "StepFailed('discover_large_audiences raised ProgrammingError')" in event
    assert "Task messages.discover[" in celery.log
    assert "does not exist" not in celery.log


@pytest.mark.long
@pytest.mark.usefixtures("on_rabbitmq")
def test_beat_and_a_worker_each_carry_on_after_the_broker_was_away(celery, broker, billing):
    running = [celery.start("beat"), celery.start("worker", "-Q", "delivery", "--hostname=one@here")]
    eventually(lambda: all(map(broker.look_at, WORK_QUEUES)) and StepTotal.objects.exists())

    broker.stop()
    try:
        billing.send()
        eventually(lambda: celery.log.count("Message Error") > len(Queue))
    finally:
        broker.start()

    until_all_is_delivered()
    assert celery.inspect("ping", "one@here") == {"one@here": {"ok": "pong"}}
    for queue in set(Queue) - {Queue.DELIVERY}:
        [sent] = broker.take(broker_queue(queue), 1)
        # RabbitMQ drops what no worker takes.
        assert (sent.headers["task"], sent.headers["expires"], sent.expiration) == (TASK_NAMES[queue], None, "10000")
        assert sent.delivery_mode == 1  # So it was sent since the restart.
    assert list(map(stop, running)) == [0, 0]
    assert PASSWORD not in celery.log


SIGNALLED_BEAT = """
import signal, sys
from amqp.transport import TCPTransport
from celery.result import AsyncResult
from messages_project.celery import app

def signal_once():
    global signal_once
    signal_once = lambda: None
    print("signalled", flush=True)
    signal.raise_signal(signal.SIGTERM)

def write_in_two(self, frames, write=TCPTransport.write):
    write(self, frames[:5])
    if b"messages.send" in bytes(frames):
        signal_once()
    write(self, frames[5:])

if sys.argv[1] == "frame":
    TCPTransport.write = write_in_two
else:
    AsyncResult.__del__ = lambda _: signal_once()
app.conf.beat_schedule["messages.send"]["schedule"] = 0.1
app.start(["--quiet", "beat"])
"""


@pytest.mark.long
@pytest.mark.usefixtures("on_rabbitmq")
@pytest.mark.parametrize("place", ["frame", "destructor"])
def test_beat_stops_wherever_the_signal_finds_it(celery, place):
    beat = celery.start("-c", SIGNALLED_BEAT, place, command=[sys.executable])
    eventually(lambda: "signalled" in celery.log)

    assert beat.wait(60) == 0, celery.log
    assert celery.log == "signalled\n"


@pytest.mark.long
@pytest.mark.usefixtures("on_rabbitmq")
def test_a_worker_drops_an_earlier_releases_wake_up_and_starts_work_with_no_beat(celery, broker, billing):
    with app.connection_for_write(broker.url("messages")) as connection:
        app.send_task("messages.wake", ["delivery"], queue="messages.work.delivery", connection=connection)
    billing.send()

    worker = celery.start("worker", "-Q", "delivery")
    until_all_is_delivered()

    assert (stop(worker), celery.log.count('"ERROR"')) == (0, 1)
    assert not broker.take("messages.work.delivery")


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "settings", "refusal"),
    [
        (["worker"], {"MESSAGES_SECRET_KEY": "short"}, "MESSAGES_SECRET_KEY must be"),
        (["beat"], {"EMAIL_URL": ""}, "Set EMAIL_URL"),
        (["worker"], {"MESSAGES_MAIL_ADAPTER": "absent.Adapter"}, "absent"),
        (["worker"], {"DATABASE_URL": "postgresql://nobody@/absent?host=/absent"}, "The database did not answer"),
        (["worker", "--pool=solo"], {}, "Leave out --pool"),
    ],
)
def test_what_is_wrong_is_named_and_nothing_starts(celery, db, arguments, settings, refusal):
    result = celery.run(*arguments, **settings)

    assert (result.returncode, refusal in result.stderr, "Traceback" in result.stderr) == (1, True, False), result


@pytest.mark.long
@pytest.mark.usefixtures("on_rabbitmq")
@pytest.mark.parametrize("command", ["worker", "beat"])
def test_it_runs_only_on_its_own_schema(celery, broker, command):
    database = Database()
    celery.environment["DATABASE_URL"] = database.environment["DATABASE_URL"]
    behind = celery.run(command)
    assert (behind.returncode, "Run `messages migrate`" in behind.stderr) == (1, True)
    database.migrate()
    running = celery.start(command)
    eventually(lambda: broker.look_at("messages.work.delivery"))

    with database.connect() as owner:
        migrate_beyond_this_release(owner)

    assert (running.wait(60), celery.run(command).returncode) == (os.EX_CONFIG, os.EX_CONFIG)
    assert "messages: A newer release" in celery.log
