"""The guides and the packed TypeScript client. They are in one file, so that they share one running installation."""

import shutil
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.docs.following import Reader
from tests.support import needs
from tests.support.environment import ROOT, bare_environment, scratch_folder
from tests.support.installation import Installation
from tests.support.mail import Mail
from tests.support.packing import pack
from tests.support.webhook import SECRET
from tests.support.workers import eventually

pytestmark = pytest.mark.long

PACKAGE = ROOT / "packages" / "node"
TSC = [PACKAGE / "node_modules/.bin/tsc", "--noEmit", "--strict", "--module", "nodenext", "--target", "es2022"]


@pytest.fixture(scope="module")
def installation():
    with Installation(scratch_folder(), environment=bare_environment()) as running:
        yield running
        running.run("audit")


@pytest.fixture
def reader(installation, tmp_path):
    needs.program("curl")
    needs.program("jq")
    with Reader(installation, tmp_path) as reader:
        yield reader


@pytest.fixture(scope="module")
def node():
    pack("node")


def mails_in(installation, tenant):
    mails = [Mail(file.read_bytes()) for file in installation.data.mail.rglob("*.eml")]
    return [mail for mail in mails if f"@{tenant}.example" in mail["To"]]


def test_the_tutorial(reader, installation):
    reader.follow("tutorial.md")

    [mail] = mails_in(installation, "library")
    assert "Emma" in mail.text and "Ulysses" in mail.text and "Welcome" not in mail.text


def test_from_node(node, reader):
    reader.follow("how-to/publishers/node.md")

    types = ["--allowJs", "--checkJs", "--typeRoots", PACKAGE / "node_modules/@types", "--types", "node"]
    subprocess.run([*TSC, *types, "--skipLibCheck", "ship.mjs", "follow.mjs"], cwd=reader.folder, check=True)


def test_a_password_reset(reader, installation):
    reader.follow("how-to/publishers/password-reset.md")

    [mail] = mails_in(installation, "forum")
    assert mail["Subject"] == "Reset your password"
    assert "https://forum.example/reset/k3Jx9TqL" in mail.text
    assert "k3Jx9TqL" not in installation.run("people", "show", "forum", "ada").stdout + installation.output


def test_comments_with_watchers(reader, installation):
    reader.follow("how-to/publishers/comments.md")
    with installation.as_owner() as owner:  # Instead of waiting for ten minutes.
        owner.execute(
            "UPDATE digests_digest SET cutoff = now(), due_at = now() WHERE mode = 'batched' AND state = 'buffering'"
        )

    mails = eventually(lambda: len(found := mails_in(installation, "studio")) >= 2 and found)
    to = {mail["To"].addresses[0].username: mail for mail in mails}
    assert to.keys() == {"ben", "cy"}
    assert to["cy"]["Subject"] == "Ann mentioned you"
    assert "Tuesdays" in to["ben"].text and "Fridays" in to["ben"].text and "Mondays" not in to["ben"].everything


def test_an_approval_with_escalation(reader, installation):
    reader.follow("how-to/publishers/approval.md")

    assert mails_in(installation, "office") == []
    assert reader.run("cat chat.log").count("@") == 1


def test_an_invoice(reader, installation):
    reader.follow("how-to/publishers/invoice.md")

    mails = eventually(lambda: len(found := mails_in(installation, "mill")) == 2 and found)
    assert {mail["Subject"] for mail in mails} == {"Your invoice 1042 from The Mill", "Rechnung 1042 ist da"}
    for mail in mails:
        assert "billing@mill.example" in mail["From"] and mail["Reply-To"] == "accounts@mill.example"
        assert [file.get_filename() for file in mail.parsed.iter_attachments()] == ["Invoice 1042.pdf"]
        assert "31 March 2027" in mail.text or "31. März 2027" in mail.text


def test_following_what_happened(reader):
    reader.environment["PYTHONPATH"] = str(ROOT / "packages/client")

    reader.follow("how-to/publishers/activity.md")

    assert reader.run("python warehouse.py") == "3 rows\n"


def test_moving_from_another_provider(reader, installation):
    reader.follow("how-to/publishers/moving.md")

    sent = [(mail["To"], mail["Subject"]) for mail in mails_in(installation, "ledger")]
    assert sent == [("ada@ledger.example", "Invoice 8 is overdue")]


@pytest.fixture(scope="module")
def project(node, installation, tmp_path_factory):
    """Has installed the packed client, and nothing else. It is served as a web site too."""
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(PACKAGE / "test", folder, dirs_exist_ok=True)
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    origin = f"http://127.0.0.1:{site.server_port}"
    installation.apply(f"""
        providers:
          unused: {{kind: webhook, channel: chat, url: "{origin}", secret: {SECRET}}}
        tenants:
          typescript: {{providers: [unused], allowed_origins: ["{origin}"]}}
        publishers:
          typescript:
            enrollments: [{{tenant: typescript, source: /typescript, capabilities: [publish, receipt, retract]}}]
            grants: [{{tenant: typescript, capabilities: [directory, sign-in, observe]}}]
    """)
    with site, Reader(installation, folder) as reader:
        Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        reader.origin = origin
        reader.run(f"""
            make -s -C "$CLONE" node-package
            npm init --yes
            npm install "$CLONE/dist/messages-client.tgz"
            MESSAGES_URL={installation.url}
            MESSAGES_TOKEN=$(messages token --publisher typescript)
        """)
        yield reader
        site.shutdown()


@pytest.mark.parametrize("file", sorted(file.name for file in PACKAGE.glob("test/*.test.mjs")))
def test_the_packed_client_from_node(project, file):
    report = project.run(f"node --test --test-reporter=tap --test-timeout=120000 {file}")

    assert "# fail 0" in report and "# pass 0" not in report


def test_the_packed_types_take_right_calls_and_refuse_wrong_ones(project):
    subprocess.run([*TSC, "types.mts"], cwd=project.folder, check=True)


def test_the_packed_client_draws_an_inbox_in_a_browser_on_another_origin(project, installation, page):
    with installation.publisher("typescript") as backend:
        backend.put("/tenants/typescript/people/bea", json={}).raise_for_status()
        token = backend.post("/tenants/typescript/sign-in", json={"person": "bea"}).json()["token"]
        page.goto(f"{project.origin}/inbox.html?server={installation.url}#{token}")
        expect(page.locator("body")).to_have_text("0 unread:", timeout=60_000)

        event = {
            "specversion": "1.0",
            "source": "/typescript",
            "id": "for-bea",
            "tenant": "typescript",
            "type": "hello",
        }
        backend.post("/publications", json=event | {"data": {"title": "Hello", "audience": {"people": ["bea"]}}})

    expect(page.locator("body")).to_have_text("1 unread: Hello", timeout=60_000)
    page.click("body")
    expect(page.locator("body")).to_have_text("0 unread: Hello", timeout=60_000)
