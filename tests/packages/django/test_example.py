import re
import shlex
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import yaml

from messages_client import Client
from messages_project.launcher.postgres import free_port
from messages_project.setup.applying import apply_setup
from publications.models import Notification
from tests.support.clients import Person
from tests.support.environment import ROOT
from tests.support.installation import MESSAGES
from tests.support.subscribers import pending
from tests.support.webhook import SECRET
from tests.support.workers import eventually
from tests.support.world import configure

GUIDE = (ROOT / "docs/how-to/publishers/django.md").read_text()


@pytest.mark.long
@pytest.mark.parametrize("file", ["in_the_shop.py", "at_the_webhook.py"])
def test_the_package_inside_a_django_project(connected_shop, file):
    (connected_shop.folder / "pytest.ini").touch()
    options = ["--noconftest", "--config-file=pytest.ini", f"--rootdir={connected_shop.folder}", "--tb=short", "-q"]
    options += ["--ds=tests.packages.django.settings", "-p", "messages_django.pytest_plugin"]

    output = connected_shop.python("-m", "pytest", *options, ROOT / "tests/packages/django" / file)

    assert "skipped" not in output or "PGDATABASE" not in connected_shop.variables


@pytest.mark.long
def test_the_guide_runs_as_written(shop, live, workers):
    installing, *blocks = re.findall(r"```sh\n(.*?)```", GUIDE, re.S)
    commands = f'python() {{ {shlex.quote(sys.executable)} "$@"; }}; messages() {{ {shlex.join(MESSAGES)} "$@"; }}\n'
    script = "".join(blocks).replace("http://127.0.0.1:8000", live)

    output = shop.run(["bash", "-ec", commands + script], cwd=shop.folder.parents[1])
    workers.fan_out()

    assert installing.startswith("pip install")  # `make test-install` runs that one.
    assert Person("1", "shop").titles() == ["You have a new invoice"]
    assert f"{live}/inbox/" in output and "Ran 2 tests" in output
    [printed] = re.findall(r"```text\n(.*?)```", GUIDE, re.S)
    assert printed in output


@pytest.mark.long
@pytest.mark.parametrize("connected_shop", ["sqlite"], indirect=True)
def test_the_shop_hears_from_the_server_that_an_invoice_bounced(connected_shop, live, workers):
    shop, address = connected_shop, f"127.0.0.1:{free_port()}"
    [written] = re.findall(r"```yaml\n(.*?)```", GUIDE, re.S)
    written = written.replace("https://shop.example", f"http://{address}").replace("${SHOP_WEBHOOK_SECRET}", SECRET)
    enrollment = {"tenant": "shop", "source": "/shop", "capabilities": ["publish"], "subscriber": "shop"}
    grant = {"tenant": "shop", "capabilities": ["directory", "sign-in", "operate"]}
    apply_setup(yaml.safe_load(written) | {"publishers": {"shop": {"enrollments": [enrollment], "grants": [grant]}}})
    configure("shop", categories={"invoice.issued": {"email": "instant"}})
    shop.variables["SHOP_WEBHOOK_SECRET"] = SECRET
    for command in ("migrate", "bill ada 1", "bill bea 2", "messages_relay --once"):
        shop.python("manage.py", *command.split())
    serve = [sys.executable, "manage.py", "runserver", "--noreload", address]

    with subprocess.Popen(serve, cwd=shop.folder, env=shop.variables) as site:
        try:
            eventually(lambda: is_listening(address))
            workers.drain()
            with Client(live, shop.variables["SHOP_MESSAGES_TOKEN"]) as messages:
                [mail] = messages.digests("shop", person="2", channel="email")
                messages.report_feedback("shop", mail.send_token, "bounced")
            workers.drain()
        finally:
            site.terminate()

    with closing(sqlite3.connect(shop.folder / "shop.sqlite3")) as database:
        assert database.execute("SELECT id, bounced FROM invoices_invoice").fetchall() == [(1, 0), (2, 1)]
    assert Notification.objects.count() == 2 and not pending().exists()


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def test_the_guides_code_is_the_examples():
    blocks = re.findall(r"```python\n# (\S+)\n(.*?)```", GUIDE, re.S)

    assert len(blocks) == GUIDE.count("```python")
    assert [path for path, code in blocks if code not in (ROOT / "examples/django-app" / path).read_text()] == []
