"""`make test-upgrade`: what was made with each release's own code works with today's. It needs git's history."""

import os
import re
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.deployment.sample import as_it_was
from tests.support.clients import event, identity, ok
from tests.support.environment import ROOT, bare_environment, scratch_folder
from tests.support.installation import MESSAGES, Installation
from tests.support.mail import MailServer
from tests.support.releases import COMMITS, FIRST_RELEASE, unpack
from tests.support.workers import eventually
from tests.support.world import PEOPLE, SETUP

# As the release's manual shows them.
ADOPTERS_FILES = {
    "own_adapter.py": """
import smtplib
from email import message_from_bytes
from urllib.parse import urlsplit

from digests.channels import Outgoing, Result
from digests.channels.mime import as_mail


class Adapter:
    def __init__(self, url):
        self.url = urlsplit(url)

    def send(self, outgoing: Outgoing) -> Result:
        if not outgoing.may_proceed():
            return Result.failed("The lease is nearly over.")
        mail = b"X-Adapter: own\\r\\n" + as_mail(outgoing)
        with smtplib.SMTP(self.url.hostname, self.url.port, timeout=outgoing.timeout) as server:
            try:
                server.sendmail("own@example.org", message_from_bytes(mail)["To"], mail)
            except smtplib.SMTPRecipientsRefused:
                return Result.failed("Refused.")
        return Result.sent("Taken.")

    def close(self):
        pass
""",
    "templates/body.html": '{% extends "messages/body.html" %}{% block header %}Own {{ tenant.name }}{% endblock %}',
    "templates/entry.txt": "* {{ entry.title }} ({{ entry.label }})",
}
OTHERS = ["retried", "summarized"]
EVENTS = {
    each["id"]: each
    for each in [
        event("Mailed", id="mailed", type="alert"),
        event("Buffered", id="buffered", subject="invoice/7"),
        event("Retried", id="retried", type="alert", people=["retried"]),
        event("Summarized", id="summarized", people=["summarized"]),
        event("Incomplete", id="incomplete", type="alert", people=["nobody"]),
        event("Scheduled", id="scheduled", deliver_at=(datetime.now(UTC) + timedelta(days=300)).isoformat()),
        event("Unswept", id="unswept"),
    ]
}
PENDING = event("Pending", id="pending", subject="invoice/7")


def digests(backend, **query):
    return ok(backend.get("/tenants/acme/digests", params=query))["items"]


def close_buffers(backend):
    for buffer in digests(backend, state="buffering"):
        ok(backend.post(f"/tenants/acme/digests/{buffer['id']}/transitions", json={"to": "closed"}))


def state_of(billing, sent):
    return ok(billing.get("/publications/receipt", params=identity(sent)))["delivery"]["state"]


def titles(person):
    return [item["title"] for item in ok(person.get("/inbox/items"))["items"]]


class Deployment:
    """One data folder, with an adopter's adapter and templates, and all that the release handed out."""

    def __init__(self, smtp, commit):
        self.smtp, folder = smtp, scratch_folder()
        for name, text in ADOPTERS_FILES.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        self.up = Installation(
            folder,
            environment=bare_environment(),
            command=[sys.executable, str(unpack(commit, scratch_folder()) / "manage.py")],
            EMAIL_URL=smtp.url,
            PYTHONPATH=str(folder),
            MESSAGES_MAIL_ADAPTER="own_adapter.Adapter",
            MESSAGES_TEMPLATES_DIR=str(folder / "templates"),
        )

    def set_up(self):
        settings = {"categories": {"alert": {"email": "instant"}}, "digests": {"all": {"backoff": ["30s"]}}}
        self.up.apply(SETUP | {"tenants": SETUP["tenants"] | {"acme": SETUP["tenants"]["acme"] | settings}})
        self.billing, self.backend = self.up.publisher("billing"), self.up.publisher("backend")
        others = [{"id": id, "email": f"{id}@example.org"} for id in OTHERS]
        ok(self.backend.post("/tenants/acme/people", json=PEOPLE["acme"] + others))
        self.ada, self.summarized = self.up.person("acme", "ada"), self.up.person("acme", "summarized")
        ok(self.summarized.patch("/preferences", json={"default": {"inbox": "daily", "email": "off"}}))

        link = ok(self.backend.post("/tenants/acme/sign-in", json={"person": "ada"}))["url"]
        self.browser = httpx.Client(follow_redirects=True, trust_env=False)
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.browser.get(link).text)[1]
        assert self.browser.post(link, data={"csrfmiddlewaretoken": token}).url.path == "/inbox/"

    def leave_work_in_every_state(self):
        self.smtp.refused_addresses = {"retried@example.org"}
        for sent in EVENTS.values():
            ok(self.billing.post("/publications", json=sent), 202)
        eventually(lambda: state_of(self.billing, EVENTS["unswept"]) == "complete")
        eventually(lambda: digests(self.backend, state="sent") and len(self.smtp.recipients) == 2)
        with self.up.as_owner() as owner:
            eventually(lambda: not owner.execute("SELECT FROM digests_attempt WHERE finished_at IS NULL").rowcount)
        for worker in self.up.children(" worker "):
            worker.suspend()
        self.feed = ok(self.ada.get("/inbox/items"))["changes_cursor"]
        self.second_page = ok(self.ada.get("/inbox/items", params={"limit": 1}))["next"]
        ok(self.billing.post("/publications/retract", params=identity(EVENTS["unswept"])))
        ok(self.billing.post("/publications", json=PENDING), 202)
        assert state_of(self.billing, PENDING) == "pending"

    def settled_answers(self):
        settled = [sent for id, sent in EVENTS.items() if id in ("mailed", "buffered", "incomplete", "scheduled")]
        paths = ("/publications/receipt", "/publications/outcomes")
        return {
            "publications": [ok(self.billing.get(path, params=identity(sent))) for sent in settled for path in paths],
            "people": ok(self.backend.get("/tenants/acme/people")),
            "sent": digests(self.backend, state="sent", person="ada"),
            "preferences": ok(self.summarized.get("/preferences")),
        }


@pytest.fixture(params=COMMITS)
def release(request):
    return COMMITS[request.param]


@pytest.fixture(params=["in its data folder", "from its backup"])
def upgraded(request, release):
    with MailServer() as smtp:
        site = Deployment(smtp, release)
        with site.up:
            site.set_up()
            site.leave_work_in_every_state()
            site.answers = site.settled_answers()
            site.up.run("backup", "backup.zip")
            workers = site.up.children(" worker ")
            site.up.process.send_signal(signal.SIGTERM)
            for worker in workers:
                worker.kill()
            site.up.process.wait(120)
        smtp.refused_addresses = set()
        site.up.command, site.is_restored = MESSAGES, request.param == "from its backup"
        if site.is_restored:
            shutil.rmtree(site.up.data.path)
            site.up.run("restore", "backup.zip")
        with site.up:
            yield site
            site.up.run("audit")


def assert_old_tokens_and_cursors_work(site):
    assert as_it_was(site.settled_answers(), site.answers) == site.answers
    ok(site.billing.post("/publications", json=EVENTS["mailed"]), 200)
    ok(site.billing.post("/publications", json=event("Other content", id="mailed")), 409)
    eventually(lambda: titles(site.ada) == ["Pending", "Buffered", "Mailed"])
    assert [thread["count"] for thread in ok(site.ada.get("/inbox/threads"))["items"]] == [2, 1]

    def changes():
        return site.ada.get("/inbox/changes", params={"cursor": site.feed})

    older = site.ada.get("/inbox/items", params={"cursor": site.second_page})
    if site.is_restored:
        ok(changes(), 410), ok(older, 410)
    else:
        assert [item["title"] for item in ok(older)["items"]] == ["Buffered", "Mailed"]
        eventually(lambda: sorted(change["op"] for change in ok(changes())["changes"]) == ["remove", "upsert"])


def assert_the_work_ends_through_the_adopters_code(site):
    ok(site.backend.put("/tenants/acme/people/nobody", json={"email": "nobody@example.org"}), 201)
    close_buffers(site.backend)
    eventually(lambda: [digest["state"] for digest in digests(site.backend)] == ["sent"] * 5, seconds=120)

    mails = site.smtp.calls
    assert sorted((mail.to, *re.findall(r"(?m)^\* (\w+) \(", mail.text)) for mail in mails) == [
        ("ada@example.org", "Buffered", "Pending"),
        ("ada@example.org", "Mailed"),
        ("nobody@example.org", "Incomplete"),
        ("retried@example.org", "Retried"),
    ]
    assert all(mail["X-Adapter"] == "own" and "Own Acme Ltd" in mail.html for mail in mails)
    [summary] = ok(site.summarized.get("/inbox/items"))["items"]
    assert [entry["title"] for entry in summary["entries"]] == ["Summarized"]
    assert state_of(site.billing, EVENTS["scheduled"]) == "scheduled"


def assert_an_old_mails_links_work_in_an_old_session(site):
    mail = site.smtp.calls[0]
    pages = {link.split("/")[4].partition("?")[0]: link for link in re.findall(r"http\S+/inbox/\S+", mail.text)}
    assert "Mailed" in site.browser.get(pages["digests"]).text
    assert site.browser.get(pages["preferences"]).raise_for_status().url.path == "/inbox/preferences"
    httpx.post(pages["unsubscribe"], data={"List-Unsubscribe": "One-Click"}, trust_env=False).raise_for_status()
    assert ok(site.ada.get("/preferences"))["unsubscribed"]


def test_what_the_release_left_opens_whole(upgraded):
    assert_old_tokens_and_cursors_work(upgraded)
    assert_the_work_ends_through_the_adopters_code(upgraded)
    assert_an_old_mails_links_work_in_an_old_session(upgraded)


# Those tests also prepare the server, through modules that were never offered to programs.
MOVED_MODULES = {"messages_project.site.setup": "messages_project.setup.applying"}


def test_the_released_clients_pass_their_own_tests_against_this_server(tmp_path):
    theirs = ["packages/client", "packages/activity", "tests/client"]
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]:
        if not name.startswith((*theirs, "packages/django")):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / name)
    unpack(FIRST_RELEASE, tmp_path, *theirs)
    (tmp_path / "tests/client/test_packages.py").unlink()  # It is about packaging, and calls no server.
    for file in (tmp_path / "tests/client").glob("*.py"):
        for old, new in MOVED_MODULES.items():
            file.write_text(file.read_text().replace(old, new))

    command = [sys.executable, "-m", "pytest", "-q", "tests/client"]
    environment = {name: value for name, value in bare_environment().items() if name != "DJANGO_SETTINGS_MODULE"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    print(result.stdout)
    assert result.returncode == os.EX_OK, result.stderr
