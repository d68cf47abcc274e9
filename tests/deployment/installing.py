"""`make test-install`: each way to install, outside the checkout. These download packages, and take minutes."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial

import pytest

from tests.messages_project.launcher import test_up
from tests.support import needs
from tests.support.environment import ROOT, bare_environment, scratch_folder
from tests.support.installation import Installation

PYTHONS = shlex.split(os.environ.get("PYTHONS", "python3.11 python3.13"))
_USES_BOTH_FIXTURES = """
from messages_django import publish

def test_them(fake_outbox, fake_messages):
    publish(type="note", title="Hello", to=7)
    assert (len(fake_outbox.sent(to=7)), fake_messages.sent()) == (1, [])
"""
# For each extra, a provider that needs it. Nothing is sent through them.
PROVIDERS_OF_EXTRAS = {
    "apprise": "{kind: apprise, channel: push, url: 'ntfy://127.0.0.1:1/{address}?mode=private'}",
    "ses": """{kind: anymail, service: amazon_ses, settings: {client_params: {
        region_name: eu-west-1, endpoint_url: 'http://127.0.0.1:1', aws_access_key_id: a, aws_secret_access_key: b
    }}}""",
}


def assert_it_does_the_main_job(command, **settings):
    with Installation(scratch_folder(), "--demo", environment=bare_environment(), command=command, **settings) as demo:
        test_up.test_the_printed_curl_reaches_the_inbox_page_and_a_digest_file(demo)
        test_up.test_the_printed_admin_login_works(demo)
    assert demo.process.returncode == 0 and "Traceback" not in demo.output


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    return {"wheel": next(folder.iterdir()), "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize(("source", "programs"), [("wheel", "bundled"), ("git", "any")])
def test_pip_installs_it(sources, tmp_path, python, source, programs):
    subprocess.run([needs.program(python), "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "-q", sources[source]], check=True)

    assert_it_does_the_main_job([tmp_path / "bin/messages"], MESSAGES_POSTGRES_PROGRAMS=programs)


@pytest.mark.parametrize("python", PYTHONS)
def test_a_provider_that_needs_an_extra_names_it_and_is_taken_once_that_is_installed(sources, tmp_path, python):
    subprocess.run([needs.program(python), "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "-q", sources["wheel"]], check=True)

    with Installation(scratch_folder(), environment=bare_environment(), command=[tmp_path / "bin/messages"]) as up:
        for extra, provider in PROVIDERS_OF_EXTRAS.items():
            (up.folder / "setup.yaml").write_text(f"providers: {{{extra}: {provider}}}")
            assert f"messages-server[{extra}]" in up.run("apply", "setup.yaml", check=False).stderr
            subprocess.run([tmp_path / "bin/pip", "install", "-q", f"{sources['wheel']}[{extra}]"], check=True)
            up.run("apply", "setup.yaml")


@pytest.mark.parametrize("python", PYTHONS)
def test_the_django_guide_installs_what_its_example_and_both_fixtures_need(tmp_path, python):
    subprocess.run([needs.program(python), "-m", "venv", tmp_path / "venv"], check=True)
    variables = {"PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}", "DJANGO_SETTINGS_MODULE": "shop.settings"}
    run = partial(subprocess.run, shell=True, check=True, env=bare_environment() | variables)
    shop = shutil.copytree(ROOT / "examples/django-app", tmp_path / "shop")
    (shop / "test_fixtures.py").write_text(_USES_BOTH_FIXTURES)

    run(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/how-to/publishers/django.md").read_text(), re.S)[0], cwd=ROOT)

    run("python manage.py test invoices && python manage.py help messages_relay", cwd=shop)
    run("pip install -q pytest-django && pytest test_fixtures.py", cwd=shop)


@pytest.mark.parametrize("python", PYTHONS)
def test_the_client_without_its_extra_does_not_disturb_pytest(tmp_path, python):
    subprocess.run([needs.program(python), "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "-q", ROOT / "packages/client", "pytest"], check=True)

    listed = subprocess.check_output([tmp_path / "venv/bin/pytest", "--fixtures"], cwd=tmp_path, text=True)

    assert "fake_messages" in listed


def build_context(into):
    for allowed in re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()):
        copy(ROOT / allowed, into / allowed)
    return into


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copytree(source, target, dirs_exist_ok=True) if source.is_dir() else shutil.copy(source, target)


def test_the_dockerfiles_commands_build_it_outside_a_container(tmp_path):
    dockerfile = re.sub(r" /(source|opt)\b", rf" {tmp_path}/\1", (ROOT / "Dockerfile").read_text())
    context, workdir = build_context(tmp_path / "context"), tmp_path / "source"
    build_stage = dockerfile.partition("\nFROM ")[0]

    for instruction, rest in re.findall(r"(?m)^(COPY|RUN) (.*)", build_stage):
        if instruction == "COPY":
            source, target = rest.split()
            copy(context / source, workdir / target)
        else:
            workdir.mkdir(exist_ok=True)
            subprocess.run(re.sub("^python", needs.program(PYTHONS[-1]), rest), shell=True, cwd=workdir, check=True)
    shutil.rmtree(workdir)

    assert_it_does_the_main_job([tmp_path / "opt/messages/bin/messages"])
