"""The preferences, unsubscribe and mute pages, used in a hurry."""

import pytest
from playwright.sync_api import expect

from audiences.models import Person
from inbox.links import mute_url
from tests.inbox.pages.test_in_a_hurry import middle_of
from tests.support.addresses import addresses, register
from tests.support.clients import ok
from tests.support.threads import mute
from tests.support.visiting import open_inbox


def test_a_double_click_on_a_button_sends_its_form_once(page, live, ada):
    mute(ada)
    submitted = open_inbox(page, next="/inbox/preferences").evaluate("""() => {
        const sent = [];
        addEventListener("submit", (event) => { sent.push(!event.defaultPrevented); event.preventDefault(); });
        for (const _ of [1, 2]) document.querySelector("[name=unmute]").click();
        return sent;
    }""")

    assert submitted == [True, False]


def test_the_second_click_of_a_double_click_does_not_undo_an_unsubscribe(page, live, billing, workers, smtp, ada):
    billing.send(priority="urgent")
    workers.drain()
    # Time stands still for animations, so that the second click comes at once however slow the machine is.
    animations = page.context.new_cdp_session(page)
    page.goto(smtp.only()["List-Unsubscribe"].strip("<> "))
    animations.send("Animation.setPlaybackRate", {"playbackRate": 0})
    expect(page.get_by_text("ada@example.org")).to_be_visible()

    page.get_by_role("button", name="Unsubscribe").click()
    page.wait_for_selector("text=You are unsubscribed")
    page.wait_for_load_state()
    way_back = page.get_by_role("button", name="Subscribe again")
    way_back.click(force=True)
    assert ok(ada.get("/preferences")) == {"unsubscribed": True}

    animations.send("Animation.setPlaybackRate", {"playbackRate": 1})
    way_back.click(timeout=30_000)
    expect(page.get_by_text("You are subscribed again")).to_be_visible()


@pytest.fixture(params=[True, False], ids=["script", "no script"])
def phone(request, browser, live):
    with browser.new_context(java_script_enabled=request.param, viewport={"width": 360, "height": 640}) as context:
        yield context.new_page()


def press(page, name):
    """By key, which need not wait until a page takes clicks."""
    page.get_by_role("button", name=name, exact=True).first.press("Enter")


def click_twice(page, button):
    """The second click lands on the page that answers the first. Animations stand still, so it is never too late."""
    animations = page.context.new_cdp_session(page)
    animations.send("Animation.setPlaybackRate", {"playbackRate": 0})
    with page.expect_navigation():
        button.click()
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.mouse.click(*middle_of(page.get_by_role("button", name="Unmute").first))
    page.goto(page.url.partition("#")[0])
    assert not posts


def muted_by(person):
    return [each["subject"] for each in person.all("/preferences/mutes")]


def test_a_double_click_on_mute_leaves_it_muted(phone, ada):
    person = Person.objects.get(external_id="ada", tenant__key="acme")
    phone.goto(mute_url(person.pk, person.unsubscribe_key, "task/42"))

    click_twice(phone, phone.get_by_role("button", name="Mute this thread"))

    assert muted_by(ada) == ["task/42"]


def test_a_double_click_on_unmute_unmutes_one(phone, ada):
    for subject in "abc":
        mute(ada, subject)
    open_inbox(phone, next="/inbox/preferences")

    click_twice(phone, phone.get_by_role("button", name="Unmute").first)

    assert muted_by(ada) == ["b", "a"]


def test_the_second_half_of_a_double_click_on_sign_in_presses_nothing(page, live, deliver, ada):
    deliver("One")
    open_inbox(page).mouse.move(*middle_of(page.get_by_role("article").get_by_role("button", name="Archive")))

    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    page.keyboard.type("jr")

    expect(page.locator(".toast")).to_contain_text("marked as read")
    assert ada.titles() == ["One"]


@pytest.mark.parametrize("phone", [False], ids=["no script"], indirect=True)
def test_without_a_script_save_and_undo_work_and_other_buttons_keep_unsaved_changes(phone, ada, backend, serve):
    register(backend, serve("webpush"))
    mute(ada)
    before = ada.prefer(paused_until="2099-01-01T00:00:00Z", unsubscribed=True, digest_at="06:00")
    open_inbox(phone, next="/inbox/preferences")
    phone.get_by_label("Your default: Email").select_option("weekly")
    phone.get_by_label("Unsubscribe from all email").uncheck()
    phone.get_by_label("Digest time").fill("")
    phone.get_by_label("From", exact=True).fill("22:00")

    left = {"End the pause now", "Unmute", "Remove"}
    for button in ("Remove", "Unmute", "End the pause now"):
        press(phone, button)
        left.remove(button)

        expect(phone.get_by_role("button", name=button, exact=True)).to_have_count(0)
        phone.wait_for_load_state()
        expect(phone.get_by_text("You have changes that are not saved yet")).to_be_visible()
        expect(phone.locator("[aria-invalid]")).to_have_count(0)
        if button == "End the pause now":
            del before["paused_until"]
        assert ok(ada.get("/preferences")) == before
        assert (bool(muted_by(ada)), bool(addresses(backend))) == ("Unmute" in left, "Remove" in left)

    phone.get_by_label("Until", exact=True).fill("07:00")
    phone.get_by_label("Until", exact=True).press("Enter")  # Not the page's first button, which is Undo.
    expect(phone.get_by_text("You have changes that are not saved yet")).to_have_count(0)
    changes = {"default": {"email": "weekly"}, "quiet_hours": {"from": "22:00", "until": "07:00"}}
    assert ok(ada.get("/preferences")) == changes

    press(phone, "Undo")
    expect(phone.get_by_text("The change was undone")).to_be_visible()
    assert ok(ada.get("/preferences")) == before
