"""The real `messages up`, as the README describes it."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

from messages_project.launcher.postgres import free_port
from tests.support import environment, needs
from tests.support.clients import event, ok
from tests.support.installation import Installation
from tests.support.mail import Mail
from tests.support.workers import eventually

pytestmark = pytest.mark.long


def processes_of(installation):
    return psutil.Process(installation.process.pid).children(recursive=True)


def survivors(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))


def answers(url):
    try:
        return httpx.get(url).status_code == 200
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def demo():
    with Installation(environment.scratch_folder(), "--demo", environment=environment.bare_environment()) as running:
        yield running


def test_the_printed_curl_reaches_the_inbox_page_and_a_digest_file(demo):
    needs.program("curl")
    curl = re.search(r"(?m)^curl .*", demo.output)[0]
    link = re.search(r"http\S+/inbox/sign-in/\S+", demo.output)[0]

    assert subprocess.run(curl, shell=True, capture_output=True, text=True).stdout.startswith("HTTP/1.1 202")

    with httpx.Client(follow_redirects=True) as browser:
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(link).text)[1]
        assert browser.post(link, data={"csrfmiddlewaretoken": token}).url.path == "/inbox/"
        eventually(lambda: "Hello from curl" in browser.get(f"{demo.url}/inbox/").text)
    eventually(lambda: any("Hello from curl" in Mail(f.read_bytes()).text for f in demo.data.mail.glob("*.eml")))
    eventually(lambda: any("To: @ada\n\nHello from curl" in f.read_text() for f in demo.data.path.glob("chat/*")))
    assert "BROKEN" not in demo.run("audit").stdout


def test_the_printed_admin_login_works(demo):
    username, password = re.search(r"user: (\S+)\s+password: (\S+)", demo.output).groups()

    with httpx.Client(base_url=demo.url) as browser:
        browser.get("/admin/login/")
        form = {"username": username, "password": password, "csrfmiddlewaretoken": browser.cookies["messages_csrf"]}
        assert browser.post("/admin/login/", data=form).status_code == 302
        assert browser.get("/admin/").status_code == 200
        assert browser.get("/static/admin/css/base.css").status_code == 200


def test_the_example_files_work_on_a_running_server(demo):
    demo.run("apply", environment.ROOT / "examples/setup.yaml")
    imported = demo.run("people", "import", "acme", environment.ROOT / "examples/people.csv")

    ok(demo.publisher("billing").post("/publications", json=event(groups=["finance"])), 202)

    reader = demo.person("acme", "007")
    eventually(lambda: ok(reader.get("/inbox/counts"))["unread"] == 1)
    assert imported.stdout.startswith("4 created")
    assert demo.run("people", "export", "acme").stdout == (environment.ROOT / "examples/people.csv").read_text()


def test_a_port_is_given_out_once_while_its_server_starts():
    ports = [free_port() for _ in range(500)]

    assert len(set(ports)) == 500
    socket.create_server(("127.0.0.1", ports[-1])).close()


def test_a_second_up_and_a_busy_port_each_get_a_plain_message(demo, install):
    second = demo.run("up", "--port=1", check=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = install().run("up", f"--port={taken.getsockname()[1]}", check=False)

    assert (second.returncode, busy.returncode) == (1, 1)
    assert "already running" in second.stderr and "is in use" in busy.stderr
    assert "Traceback" not in second.stderr + busy.stderr
    assert answers(f"{demo.url}/readyz") and demo.data.announced()


def test_children_get_only_the_credentials_that_they_need(demo):
    [maintainer] = demo.children("maintain")
    children = set(demo.children("messages_project")) - {maintainer}

    assert not re.search("messages_owner|postgres:", str(maintainer.environ()))
    assert len(children) == 4
    for child in children:
        assert not re.search("messages_owner|messages_maintenance|postgres:", str(child.environ()))


# Runs the command line, and says which files of the data folder it opens.
WATCHED = """
import sys
from messages_project.site.cli import main
sys.addaudithook(lambda event, given: event == "open" and str(given[0]).endswith(".json") and print("Read", given[0]))
main()
"""


@pytest.mark.parametrize("started_by", ["up", "hand"])
def test_a_worker_opens_no_file_that_holds_a_privileged_password(demo, started_by):
    settings = demo.children("worker")[0].environ() if started_by == "up" else demo.environment
    command = [sys.executable, "-c", WATCHED, "worker", "--queues=none"]

    result = subprocess.run(command, env=settings, cwd=environment.ROOT, capture_output=True, text=True)

    assert "Choose from delivery" in result.stderr  # It found its settings and its database.
    opened = re.findall(f"(?m)^Read ({re.escape(str(demo.data.path))}.*)", result.stdout)
    read = "".join(Path(file).read_text() for file in opened)
    assert demo.data.secret("messages_runtime") in read
    assert not [role for role in ("messages_owner", "messages_maintenance") if demo.data.secret(role) in read]


def test_children_that_die_are_restarted_and_the_work_goes_on(demo):
    for child in demo.children():
        child.kill()

    eventually(lambda: answers(f"{demo.url}/readyz"), seconds=120)
    publisher, sent = demo.publisher("demo"), event(tenant="demo", source="/demo")
    eventually(lambda: publisher.post("/publications", json=sent).is_success)
    eventually(lambda: ok(publisher.post("/publications", json=sent))["delivery"]["state"] == "complete")


def test_after_kill_9_it_starts_again_with_its_data_and_ctrl_c_leaves_nothing(demo):
    sent = event(tenant="demo", source="/demo")
    publisher = demo.publisher("demo")
    ok(publisher.post("/publications", json=sent), 202)
    first = processes_of(demo)
    demo.stop(signal.SIGKILL)

    demo.start()
    ok(publisher.post("/publications", json=sent), 200)
    second = processes_of(demo)

    assert demo.stop(signal.SIGINT) == 0
    assert survivors(first + second) == []
    assert "start `messages up` first" in demo.run("audit", check=False).stderr


def test_a_folder_that_postgresql_cannot_reach_is_named_and_left_as_it_is(install):
    installation = install()
    installation.folder.chmod(0o700 if os.geteuid() == 0 else 0o500)
    before = installation.folder.stat().st_mode

    refusal = installation.run("up", f"--port={installation.port}", check=False)

    assert str(installation.folder) in refusal.stderr and "Traceback" not in refusal.stderr
    assert installation.folder.stat().st_mode == before


SIGNALLED_DURING_A_FORK = """
import os, signal
os.register_at_fork(after_in_parent=lambda: os.path.exists("armed") and signal.raise_signal(signal.SIGTERM))
from messages_project.site.cli import main
main()
"""


def test_a_signal_that_comes_while_a_child_is_being_restarted_still_stops_everything(install):
    with install(command=[sys.executable, "-c", SIGNALLED_DURING_A_FORK], PYTHONPATH=str(environment.ROOT)) as running:
        (running.folder / "armed").touch()
        children = running.children()
        running.children("beat")[0].kill()

        assert running.process.wait(60) == 0
        assert not any(child.is_running() for child in children)


def test_up_removes_sensitive_content_and_prunes_when_asked(install):
    with install("--demo", "--prune") as running:
        with psycopg.connect(running.data.announced(privileged=True)["MIGRATION_DATABASE_URL"]) as owner:
            owner.execute("""
                UPDATE digests_render SET sensitive = true;
                UPDATE digests_digest SET finished_at = finished_at - interval '2 days';
                UPDATE audiences_tenant SET retention = '{"items": "1d"}'
            """)
        [maintainer] = running.children("maintain", "--prune")
        maintainer.kill()  # The next one begins with both.

        eventually(lambda: "sensitive: removed" in running.output and "demo: pruned" in running.output)
