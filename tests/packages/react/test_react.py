"""The packed React package, in an app that has installed it as the manual says, with each version of React."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import urlencode

import pytest
import yaml
from playwright.sync_api import expect

from messages_project.launcher.postgres import free_port
from messages_project.setup.applying import apply_setup
from publications.models import Publication
from tests.docs.following import DOCS, OFFLINE
from tests.support.browser import accessibility_faults
from tests.support.clients import Person, Publisher, ok
from tests.support.environment import ROOT
from tests.support.packing import pack
from tests.support.workers import eventually
from tests.support.world import configure

pytestmark = pytest.mark.long

PACKAGE, EXAMPLE = ROOT / "packages/react", ROOT / "examples/react-app"
TOOLS = PACKAGE / "node_modules"
REACTS = {"18": PACKAGE / "test/react-18/node_modules", "19": TOOLS}
GUIDE = DOCS / "how-to/embedders/react.md"


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


def run(folder, *command):
    npm = {"cache": str(folder / ".npm"), "ignore_scripts": "true", "loglevel": "error"}
    environment = os.environ | OFFLINE | {f"npm_config_{name}": value for name, value in npm.items()}
    environment["CLONE"] = str(ROOT)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


@pytest.fixture(params=REACTS)
def app(request, tmp_path_factory):
    """A copy of the example. Its other packages are links to those that the lock file gave, so npm fetches nothing."""
    pack("node", "react")
    folder = tmp_path_factory.mktemp("app")
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules", "dist"))
    shutil.copytree(PACKAGE / "test", folder / "probe", ignore=shutil.ignore_patterns("react-18"))
    links = {name: REACTS[request.param] / name for name in ("react", "react-dom", "@types/react", "@types/react-dom")}
    links |= {name: TOOLS / name for name in ("vite", "@types/node")}
    dependencies = {name: f"file:{path}" for name, path in links.items()}
    (folder / "package.json").write_text(json.dumps({"type": "module", "dependencies": dependencies}))
    [install] = [block for block in blocks(GUIDE, "sh") if "$CLONE" in block]
    run(folder, "bash", "-ec", install)
    assert json.loads((folder / "node_modules/react/package.json").read_text())["version"].startswith(request.param)
    return folder


@pytest.fixture
def vite(app, live, world):
    """Starts the example's server, whose React is the development build, with its warnings. Gives its origin."""
    port = str(free_port())
    origin = f"http://127.0.0.1:{port}"
    apply_setup(yaml.safe_load((EXAMPLE / "setup.yaml").read_text().replace("http://localhost:5173", origin)))
    configure(allowed_origins=[origin])
    command = [TOOLS / ".bin/vite", "--host", "127.0.0.1", "--port", port]
    settings = {"PATH": os.environ["PATH"], "MESSAGES_URL": live, "MESSAGES_TOKEN": Publisher("harbour").token}
    with subprocess.Popen(command, cwd=app, env=settings, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("ready in" in line for line in server.stdout)
            yield origin
        finally:
            server.terminate()


@pytest.fixture
def complaints(page):
    found = []
    page.on("pageerror", lambda error: found.append(str(error)))
    page.on("console", lambda line: line.type in ("error", "warning") and found.append(line.text))
    return found


@pytest.fixture
def requests(page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    return lambda part: [url for url in urls if part in url]


@pytest.fixture
def probe(app, live):
    """Renders the probe in Node, as a server would, and gives its HTML. It must come before Vite looks for pages."""
    bundle = ["probe/server.tsx", "--bundle", "--packages=external", "--format=esm", "--log-level=warning"]
    run(app, ROOT / "packages/node/node_modules/.bin/esbuild", *bundle, "--outfile=probe/server.mjs")
    html = run(app, "node", "probe/server.mjs", live)
    (app / "probe/index.html").write_text(html)
    return html


def test_the_manual_and_the_example_compile_and_wrong_props_do_not(app):
    snippets = [block for page in [*DOCS.rglob("*.md"), PACKAGE / "README.md"] for block in blocks(page, "[jt]sx")]
    for number, snippet in enumerate(snippets):
        (app / f"snippet-{number}.tsx").write_text(snippet)

    assert snippets and run(app, TOOLS / ".bin/tsc") == ""
    assert (app / "node_modules/messages-react/dist/index.js").read_text().startswith('"use client";')


def test_the_example(vite, page, workers, complaints, requests):
    bell, to_do = page.locator("messages-inbox"), page.get_by_role("region", name="To do")
    page.goto(vite)
    expect(to_do).to_contain_text("Nothing to do")
    expect(bell.locator("[part~=bell]")).to_be_visible()
    page.get_by_role("button", name="A comment").click()
    eventually(lambda: Publication.objects.count() == 1)
    page.get_by_role("button", name="An invoice").click()
    eventually(lambda: Publication.objects.count() == 2)
    workers.fan_out()
    expect(bell.locator("[part~=toast]").filter(has_text="Invoice 1042")).to_be_visible()
    expect(page).to_have_title("(2) Harbour")
    expect(to_do.get_by_role("heading")).to_have_text(["To do 1 new", "Invoice 1042 is overdue"])

    to_do.get_by_role("button", name="Done").click()
    expect(page).to_have_title("(1) Harbour")
    to_do.get_by_role("button", name="Undo").click()
    expect(to_do.get_by_role("heading")).to_have_text(["To do 1 new", "Invoice 1042 is overdue"])

    bell.locator("[part~=bell]").click()
    bell.locator("[part~=tab]").filter(has_text="Billing").click()
    expect(bell.locator("[part~=item]")).to_have_count(1)
    expect(bell.get_by_text("Needs payment")).to_be_visible()
    assert accessibility_faults(page) == {}
    bell.locator("> [slot]").get_by_text("Invoice 1042 is overdue").click()
    expect(page.locator("output")).to_have_text("Your router would now go to /#invoice.overdue")
    expect(to_do.get_by_role("heading").first).to_have_text("To do")
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Settings").click()
    cell = page.locator("messages-preferences").get_by_role("combobox", name=re.compile("Comments.*Email"))
    expect(cell).to_be_visible()
    page.get_by_label("only once a week").check()
    expect(cell).to_have_value("weekly")
    eventually(lambda: "weekly" in str(ok(Person("ada", "harbour").get("/preferences"))))
    cell.select_option("daily")
    expect(page.get_by_label("only once a week")).not_to_be_checked()
    assert [len(requests(part)) for part in ("/widget.js", "/api/token", "/inbox/stream")] == [1, 1, 1]

    page.get_by_label("Signed in as").select_option("Grace Hopper")
    expect(page).to_have_title("Harbour")
    assert complaints == []


def test_a_page_from_a_server_hydrates_and_follows_its_props(
    probe, vite, live, page, billing, workers, clock, complaints, requests
):
    def show(**props):
        return page.evaluate("props => show(props)", props)

    configure(categories={name: {"inbox": "batched", "email": "off"} for name in ("a", "b")})
    billing.send(type="a", people=["grace"]), billing.send(type="b", people=["grace"])
    workers.drain()
    clock.advance(minutes=30)
    workers.drain()
    ada, grace = Person("ada").token, Person("grace").token
    billing.send("Minutes for Ada"), billing.send("Invoice for Ada", type="invoice"), billing.send(type="other")
    billing.send("Minutes for Grace", people=["grace"])
    workers.fan_out()
    bell, items, counts = page.locator("#bell"), page.locator("#items"), page.locator("#counts")
    assert '<messages-inbox id="bell" class="ours">' in probe and '<p id="items">loading</p>' in probe

    # The script fails at first, and so comes well after the probe has called `open()`.
    page.route("**/widget.js", lambda route: route.abort(), times=1)
    page.goto(f"{vite}/probe/index.html?{urlencode({'server': live, 'user': 'ada', 'token': ada})}")
    expect(bell.get_by_role("dialog", name="News")).to_be_visible()
    for title in ("Invoice for Ada", "Minutes for Ada"):  # By returning null, and by `defaultItem`.
        expect(bell.locator("> [slot]").get_by_text(title)).to_be_visible()
    expect(page.locator("#inline i")).to_have_text(["Invoice for Ada"])
    expect(items).to_have_text("Invoice for Ada, Minutes for Ada")
    expect(counts).to_have_text("2 of 3")
    assert ["ERR_FAILED" in complaints.pop(0), "widget.js did not load" in complaints.pop(0)] == [True, True]

    # Each render brings new functions and arrays.
    bell.get_by_role("button", name="0 likes in light").click()
    lists = requests("/inbox/threads")
    show(theme="dim"), show(theme="dark", types=["invoice", "note"])
    expect(bell.get_by_role("button", name="1 likes in dark")).to_be_focused()
    billing.send("Reminder for Ada", type="invoice")
    workers.fan_out()
    expect(counts).to_have_text("3 of 4")
    assert page.evaluate("heard") == ["getToken for ada in light", "Reminder for Ada in dark"]
    assert (requests("/inbox/threads"), len(requests("/inbox/stream"))) == (lists, 1)

    show(types=["note"], plain=True)
    expect(items).to_have_text("Minutes for Ada")
    expect(counts).to_have_text("1 of 4")
    expect(bell.get_by_text("Minutes for Ada")).to_be_visible()
    expect(bell.get_by_text("likes")).to_have_count(0)

    # A new language reaches the bell and the hooks, and the preferences keep their Undo.
    settings = page.locator("#settings")
    expect(settings).to_contain_text("Your choices")
    settings.locator("#language").select_option("de")
    expect(bell.locator(".panel")).to_have_attribute("lang", "de")
    expect(page.locator("p#zone")).to_have_text("Zeitzone")
    expect(settings.locator("[part~=undo]")).to_be_visible()
    expect(items).to_have_text("Minutes for Ada")
    assert page.evaluate("heard.at(-1)") == "de in dark"

    assert "for Ada" in show(plain=False)
    assert "for Ada" not in show(user="grace", token=grace)
    expect(items).to_have_text("Minutes for Grace")
    expect(page).to_have_title("2 unread")
    expect(settings.locator("#language")).to_have_value("")
    expect(settings.locator("[part~=undo]")).to_have_count(0)
    assert "for Grace" not in show(user=None)
    expect(items).to_have_text("signedOut")
    expect(page).to_have_title("0 unread")
    page.evaluate("token => show({ user: undefined, token })", ada)
    expect(page.locator("#inline i")).to_have_count(2)
    assert "for Ada" not in show(token=grace)
    expect(items).to_have_text("Minutes for Grace")
    show(types=["a", "b", "note"])
    expect(counts).to_have_text("2 of 2")  # Her one summary is of two types.
    assert complaints == []
