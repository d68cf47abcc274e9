import re
import shlex
import sys

import pytest

from tests.support.clients import Person
from tests.support.environment import ROOT
from tests.support.installation import MESSAGES

GUIDE = (ROOT / "docs/how-to/publishers/django.md").read_text()


@pytest.mark.long
def test_the_outbox_inside_a_django_project(connected_shop):
    (connected_shop.folder / "pytest.ini").touch()
    options = ["--noconftest", "--config-file=pytest.ini", f"--rootdir={connected_shop.folder}", "--tb=short", "-q"]
    options += ["--ds=tests.packages.django.settings", "-p", "messages_django.pytest_plugin"]

    output = connected_shop.python("-m", "pytest", *options, ROOT / "tests/packages/django/in_the_shop.py")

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
    assert f"{live}/inbox/" in output and "Ran 1 test" in output
    [printed] = re.findall(r"```text\n(.*?)```", GUIDE, re.S)
    assert printed in output


def test_the_guides_code_is_the_examples():
    blocks = re.findall(r"```python\n# (\S+)\n(.*?)```", GUIDE, re.S)

    assert len(blocks) == GUIDE.count("```python")
    assert [path for path, code in blocks if code not in (ROOT / "examples/django-app" / path).read_text()] == []
