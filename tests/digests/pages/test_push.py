"""Browser push, from the button to the click. Only the browser's own link to a push service is replaced."""

import json
from unittest.mock import ANY

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core import signing
from playwright.sync_api import expect

from audiences.models import Address
from tests.support.addresses import addresses, register
from tests.support.clients import event, ok, pointers
from tests.support.push import PushBrowser
from tests.support.visiting import Visitor, open_inbox, text_of
from tests.support.workers import eventually
from tests.support.world import configure

NOTIFY = "Notify me on this device"
CHECK = "/inbox/push/check"


@pytest.fixture
def service(serve):
    return serve("webpush")


@pytest.fixture
def pushed(page, service, live):
    browser = PushBrowser(page, service, live)
    open_inbox(page, next="/inbox/preferences")
    return browser


@pytest.mark.notifications
def test_a_push_that_was_really_sent_is_shown_and_a_click_opens_it_and_marks_it_read(
    pushed, page, service, billing, backend, ada, workers
):
    page.get_by_label("Digest time").fill("09:30")
    page.get_by_role("button", name=NOTIFY).dblclick()
    expect(page.locator("#devices li")).to_contain_text("Chrome, Linux This device")
    expect(page.get_by_role("button", name=NOTIFY)).to_be_hidden()
    expect(page.get_by_text("You have no device yet.")).to_have_count(0)
    expect(page.get_by_label("Digest time")).to_have_value("09:30")
    assert pushed.key() == ok(ada.get("/preferences/devices"))["providers"][0]["public_key"]

    billing.send("Invoice <b>7</b> 🧾", body="Pay by Friday.", url="https://acme.example/7")
    workers.drain()
    [call] = service.calls
    pushed.deliver(call)
    pushed.deliver(call)
    assert pushed.shown() == [["Invoice <b>7</b> 🧾", "Pay by Friday."]]
    assert ada.counts()["unread"] == 1

    page.context.clear_cookies()
    assert pushed.click() == ["https://acme.example/7"]
    assert ada.counts()["unread"] == 0


def test_removing_this_device_or_signing_out_ends_its_subscription(pushed, page, backend):
    page.get_by_role("button", name=NOTIFY).click()
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_role("button", name=NOTIFY)).to_be_visible()
    assert (addresses(backend), pushed.key()) == ([], None)

    page.get_by_role("button", name=NOTIFY).click()
    expect(page.get_by_text("This device", exact=True)).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="You have signed out")).to_be_visible()
    page.wait_for_load_state()
    pushed.until_unsubscribed()


def subscribe(page, backend, service):
    page.get_by_role("button", name=NOTIFY).click()
    expect(page.get_by_text("This device", exact=True)).to_be_visible()
    assert addresses(backend) == [service.address() | {"renewal": ANY}]


def come_back(page, person, **request):
    """Gives whether the browser was told to keep its subscription."""
    with page.expect_response(f"**{CHECK}") as check:
        open_inbox(page, person, **request)
    return check.value.json()["keep"]


@pytest.mark.notifications
@pytest.mark.parametrize("made_by", ["this release", pytest.param("0.2.0", marks=pytest.mark.long)])
@pytest.mark.parametrize(
    "ending",
    [
        "the app's sign-out",
        pytest.param("expiry", marks=pytest.mark.long),
        pytest.param("cleared cookies", marks=pytest.mark.long),
    ],
)
def test_a_subscription_outlives_its_owners_session_until_someone_else_signs_in(
    pushed, page, service, backend, billing, workers, made_by, ending
):
    def end_the_session():
        page.goto("about:blank")  # An open inbox would leave by itself, and race with the return.
        if ending == "the app's sign-out":
            ok(backend.post("/tenants/acme/sign-out", {"person": "ada"}))
        elif ending == "expiry":
            Session.objects.update(expire_date="2020-01-01T00:00:00Z")
        else:
            page.context.clear_cookies()

    subscribe(page, backend, service)
    end_the_session()
    assert come_back(page, "ada")
    billing.send("Hers")
    workers.drain()
    pushed.deliver(*service.calls)
    assert [title for title, _ in pushed.shown()] == ["Hers"]

    end_the_session()
    if made_by == "0.2.0":
        page.context.clear_cookies(name="messages_devices")
    assert not come_back(page, "grace")
    pushed.until_unsubscribed()
    billing.send(people=["ada", "grace"])
    workers.drain()
    assert (len(service.calls), addresses(backend), addresses(backend, "grace")) == (1, [], [])
    eventually(lambda: not pushed.shown())  # A page cannot wait for a notification to close.


def test_after_a_sign_out_on_the_pages_the_next_person_ends_what_the_server_still_holds(pushed, page, service, backend):
    subscribe(page, backend, service)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="You have signed out")).to_be_visible()
    open_inbox(page, "grace")
    assert addresses(backend) == []


@pytest.mark.parametrize(("email", "is_kept"), [("bob@example.org", False), ("ADA@example.org", True)])
def test_someone_of_a_tenant_with_no_push_ends_it_too_unless_they_have_the_owners_mail_address(
    pushed, page, service, backend, rival, email, is_kept
):
    subscribe(page, backend, service)
    rival.put_person("other", email=email)
    assert come_back(page, "other", tenant="globex") == is_kept
    assert addresses(backend) == [service.address() | {"renewal": ANY}] * is_kept


def test_the_check_costs_its_owner_one_request_in_a_session_and_others_none(live, page, serve, backend):
    def requests_for_push():
        asked = []
        page.on("request", lambda request: "push" in request.url and asked.append(request.url.rpartition("/")[2]))
        open_inbox(page).evaluate("navigator.serviceWorker.getRegistrations().then(() => fetch('/healthz'))")
        return list(asked)

    assert requests_for_push() == []
    service = serve("webpush")
    assert requests_for_push() == ["check-push.js"]

    PushBrowser(page, service, live)
    page.goto(f"{live}/inbox/preferences")
    subscribe(page, backend, service)
    assert come_back(page, "ada")
    assert "check-push.js" not in page.reload().text()


def test_the_check_needs_a_person_and_leaves_another_installations_subscription(service, backend):
    register(backend, service)
    held = {"endpoint": service.shown(), "key": "AAAA"}

    def check(client, body, **headers):
        return client.post(CHECK, body, "application/json", headers=headers)

    signed_in = Visitor().sign_in("grace")
    assert check(Visitor(), held).status_code == check(signed_in, held, Origin="https://a.example").status_code == 401
    assert pointers(check(signed_in, held | {"endpoint": "a b"})) == ["/endpoint"]
    assert ok(check(signed_in, held | {"endpoint": service.shown(1)})) == {"keep": True}

    forger = Visitor()
    forger.cookies["messages_devices"] = signing.dumps([Address.objects.get().pk], key="guess", salt="messages_devices")
    forger.sign_in("grace")
    assert addresses(backend) == [service.address()]


def test_the_page_says_why_a_device_was_not_added(pushed, page, serve, backend):
    serve("webpush", name="elsewhere")
    configure(providers=["elsewhere"])
    page.get_by_role("button", name=NOTIFY).click()
    expect(page.get_by_text("This device could not be added.")).to_be_visible()
    assert addresses(backend) == []

    page.add_init_script("Object.defineProperty(Notification, 'permission', {value: 'denied'})")
    page.reload()
    expect(page.get_by_text("This browser blocks notifications")).to_be_visible()
    expect(page.get_by_role("button", name=NOTIFY)).to_be_hidden()


def test_only_a_pushs_own_key_marks_its_item_read(service, billing, backend, ada, workers):
    register(backend, service)
    billing.send_all([event("One"), event("Two")])
    workers.drain()
    first, second = (service.payload(call)["read_url"] for call in service.calls)
    forged = f"{first.rpartition(':')[0]}:{second.rpartition(':')[2]}"

    assert [Visitor().post(forged).status_code, Visitor().get(first).status_code] == [404, 405]
    assert ada.counts()["unread"] == 2
    assert [Visitor().post(first).status_code for _ in range(2)] == [204, 204]
    assert ada.counts()["unread"] == 1


def test_the_forms_reach_only_a_persons_own_devices_and_need_no_script_to_remove_one(service, serve, backend):
    serve("webhook", "push")
    own, other = register(backend, service), register(backend, service, 1, "grace")
    visitor = Visitor().sign_in()
    visitor.get("/inbox/preferences")
    token = {"csrfmiddlewaretoken": visitor.cookies[settings.CSRF_COOKIE_NAME].value}

    for provider, address in [("webpush", "{"), ("webpush", "{}"), ("webhook", json.dumps("room-1"))]:
        answer = visitor.post("/inbox/preferences/add-device", token | {"provider": provider, "address": address})
        assert answer.status_code == 422
    for device in (other["id"], "x", own["id"], own["id"]):
        assert visitor.post("/inbox/preferences/remove-device", token | {"device": device}).status_code == 303
    assert (len(addresses(backend)), len(addresses(backend, "grace"))) == (0, 1)


def test_the_page_shows_only_the_tenants_channels(serve, backend, reader):
    assert not {"Push", "SMS", "Chat", "devices"} & set(text_of(reader.get("/inbox/preferences")).split())

    texts = serve("twilio")
    assert "We have no working address for you." in text_of(reader.get("/inbox/preferences"))
    register(backend, texts)
    words = set(text_of(reader.get("/inbox/preferences")).split())
    assert {"Push", "SMS", "Chat", "devices", texts.address()} & words == {"SMS", texts.address()}
