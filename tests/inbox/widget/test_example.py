import subprocess
import sys

import pytest
import yaml
from playwright.sync_api import expect

from audiences.models import Address
from messages_project.launcher.postgres import free_port
from messages_project.setup.applying import apply_setup
from publications.models import Publication
from tests.inbox.widget.conftest import Widget
from tests.support.clients import Person, Publisher, event, ok
from tests.support.environment import ROOT
from tests.support.push import PushBrowser
from tests.support.visiting import open_inbox
from tests.support.workers import eventually
from tests.support.world import configure

EXAMPLE = ROOT / "examples" / "host-app"
NOTIFY = "Notify me on this device"


@pytest.fixture
def orchard(live, world):
    port = str(free_port())
    apply_setup(yaml.safe_load((EXAMPLE / "setup.yaml").read_text().replace("3000", port)))
    settings = {"PORT": port, "MESSAGES_URL": live, "MESSAGES_TOKEN": Publisher("orchard").token}
    with subprocess.Popen([sys.executable, EXAMPLE / "app.py"], env=settings, stdout=subprocess.PIPE, text=True) as app:
        try:
            yield app.stdout.readline().split()[-1]
        finally:
            app.terminate()


def test_the_example_signs_a_user_in_and_rings_their_bell(orchard, live, page, workers):
    page.goto(orchard)
    page.get_by_role("button", name="Ada Lovelace").click()
    page.get_by_role("button", name="An invoice").click()
    eventually(Publication.objects.exists)
    workers.fan_out()
    expect(page).to_have_title("(1) Orchard")

    widget = Widget(page)
    expect(widget.element.locator(".toast")).to_contain_text("Invoice 1042")
    widget.bell.click()
    widget.tab("Account")
    page.get_by_role("link", name="Pay now").click()
    expect(page.locator("output")).to_have_text(f"Your router would now go to {orchard}#pay")
    expect(page).to_have_title("Orchard")

    page.get_by_role("link", name="Activity").click()
    expect(widget.item).to_be_visible()

    onward = page.request.get(f"{orchard}notifications?next=/inbox/", max_redirects=0)
    assert onward.headers["location"].startswith(f"{live}/inbox/sign-in/")


@pytest.mark.notifications
@pytest.mark.long
def test_the_example_shows_a_push_from_its_own_origin_until_its_user_signs_out(orchard, page, serve, workers):
    service = serve("webpush")
    configure("orchard", providers=[service.name])
    browser, ada = PushBrowser(page, service, orchard.rstrip("/")), Person("ada", "orchard")
    page.goto(orchard)
    page.get_by_role("button", name="Ada Lovelace").click()
    page.get_by_role("button", name="Notify me on this device").click()
    expect(page.get_by_role("button", name="Stop notifying this device")).to_be_enabled()
    page.get_by_role("button", name="A comment").click()
    eventually(Publication.objects.exists)
    workers.drain()

    browser.deliver(*service.calls)
    assert browser.shown() == [["Alan commented on Spring planting", "Could we move the pears up a week?"]]
    assert browser.click() == [f"{orchard}#comment.created"]
    assert ada.counts()["unread"] == 0

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert (ok(ada.get("/preferences/devices"))["items"], browser.key()) == ([], None)


def open_the_inbox(page, orchard, name):
    page.goto(orchard)
    page.get_by_role("button", name=name).click()
    Widget(page).bell.click()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the inbox").click()
    opened.value.get_by_role("button", name="Sign in").click()
    expect(opened.value.locator(".who")).to_have_text(name)
    return opened.value


def test_signing_out_clears_the_open_inbox_and_the_next_user_gets_their_own_even_with_no_sign_out(orchard, page):
    first = open_the_inbox(page, orchard, "Ada Lovelace")

    page.get_by_role("button", name="Sign out").click()

    expect(first.get_by_role("link", name="Sign in")).to_be_visible()
    open_the_inbox(page, orchard, "Grace Hopper")

    page.context.clear_cookies(name="orchard_session")

    open_the_inbox(page, orchard, "Ada Lovelace")


def sign_in(page, orchard, name):
    """As after a session that has run out."""
    page.context.clear_cookies(name="orchard_session")
    page.goto(orchard)
    page.get_by_role("button", name=name).click()
    widget = Widget(page)
    widget.bell.click()
    expect(widget.panel).to_contain_text("Orchard")
    return widget


@pytest.mark.long
def test_a_sign_out_in_one_tab_empties_the_bell_in_another_and_other_devices_go_on(orchard, browser, page, workers):
    def send(title, person):
        ok(Publisher("orchard").publish(event(title, tenant="orchard", source="/orchard", people=[person])), 202)
        workers.fan_out()

    with browser.new_context() as elsewhere:
        phone, stale = sign_in(elsewhere.new_page(), orchard, "Ada Lovelace"), sign_in(page, orchard, "Ada Lovelace")
        send("Before", "ada")
        expect(stale.titles).to_have_text(["Before"])

        tab = page.context.new_page()
        tab.goto(orchard)
        tab.get_by_role("button", name="Sign out").click()
        expect(stale.item).to_have_count(0)
        expect(page).to_have_title("Orchard")
        tab.get_by_role("button", name="Grace Hopper").click()
        expect(tab.get_by_role("heading", name="Hello, Grace Hopper")).to_be_visible()
        send("After", "ada"), send("For Grace", "grace")

        expect(stale.titles).to_have_text(["For Grace"])
        expect(phone.titles).to_have_text(["After", "Before"])


@pytest.fixture
def browsers(orchard, serve):
    service = serve("webpush")
    configure("orchard", providers=[service.name])
    return service


def owners():
    return list(Address.objects.values_list("person__external_id", flat=True))


def turn_on_in_the_app(page, orchard, service):
    pushed = PushBrowser(page, service, orchard.rstrip("/"))
    sign_in(page, orchard, "Ada Lovelace").press("Close")
    page.get_by_role("button", name=NOTIFY).click()
    expect(page.get_by_role("button", name="Stop notifying this device")).to_be_enabled()
    return pushed


def without_its_push_button(page):
    page.route("http://localhost:*/push.js", lambda route: route.fulfill(content_type="text/javascript", body=""))


def open_the_pages(page, person):
    page.goto(ok(Publisher("orchard").post("/tenants/orchard/sign-in", {"person": person}))["url"])
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Preferences").click()


def test_the_widget_alone_ends_the_last_users_subscription_and_keeps_its_own(orchard, page, browsers):
    pushed = turn_on_in_the_app(page, orchard, browsers)
    without_its_push_button(page)

    with page.expect_response("**/inbox/push/check*") as check:
        sign_in(page, orchard, "Ada Lovelace")
    assert (check.value.json(), owners()) == ({"keep": True}, ["ada"])

    page.context.clear_cookies()  # Release 0.2.0 set none.
    sign_in(page, orchard, "Grace Hopper")
    pushed.until_unsubscribed()
    assert owners() == []


def test_the_next_user_can_turn_push_on_for_themselves(orchard, page, browsers):
    pushed = turn_on_in_the_app(page, orchard, browsers)
    sign_in(page, orchard, "Grace Hopper").press("Close")
    page.get_by_role("button", name=NOTIFY).click()
    expect(page.get_by_role("button", name="Stop notifying this device")).to_be_enabled()
    assert owners() == ["grace"] and pushed.key()


def test_a_hosts_own_worker_and_subscription_are_neither_touched_nor_reported(orchard, page, browsers):
    pushed, asked = PushBrowser(page, browsers, orchard.rstrip("/")), []
    page.on("request", lambda request: asked.append(request.url))
    without_its_push_button(page)
    sign_in(page, orchard, "Ada Lovelace")
    page.evaluate("""async () => {
      await navigator.serviceWorker.register("/messages-worker.js", {scope: "/"});
      await (await navigator.serviceWorker.ready).pushManager.subscribe({applicationServerKey: [1, 2, 3]});
    }""")

    sign_in(page, orchard, "Grace Hopper")

    scopes = page.evaluate("async () => (await navigator.serviceWorker.getRegistrations()).map((each) => each.scope)")
    assert (scopes, pushed.key(), [url for url in asked if "/push/" in url]) == ([orchard], "AQID", [])


@pytest.fixture
def neighbour(orchard):
    """The app, on the same site as Messages. This browser sends no cookie from one site to another."""
    address = orchard.replace("localhost", "127.0.0.1")
    configure("orchard", allowed_origins=[address])
    return address


@pytest.mark.long
def test_the_pages_end_a_subscription_that_was_made_in_the_app(neighbour, page, browsers):
    ok(Publisher("orchard").put("/tenants/orchard/people/grace", {}), 201)
    turn_on_in_the_app(page, neighbour, browsers)

    open_the_pages(page, "ada")
    open_inbox(page, "grace")  # Of another tenant.
    assert owners() == ["ada"]

    open_the_pages(page, "grace")
    assert owners() == []


@pytest.mark.long
def test_the_widget_ends_a_subscription_that_was_made_on_the_pages(neighbour, live, page, browsers):
    PushBrowser(page, browsers, live)
    sign_in(page, neighbour, "Ada Lovelace")
    open_the_pages(page, "ada")
    page.get_by_role("button", name=NOTIFY).click()
    expect(page.get_by_text("This device", exact=True)).to_be_visible()

    sign_in(page, neighbour, "Ada Lovelace")
    assert owners() == ["ada"]

    sign_in(page, neighbour, "Grace Hopper")
    assert owners() == []
