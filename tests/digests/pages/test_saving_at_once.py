"""The preferences page with its script."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import accessibility_faults
from tests.support.clients import ok
from tests.support.visiting import open_inbox
from tests.support.world import configure

PAGE = "/inbox/preferences"


@pytest.fixture(autouse=True)
def categories(world):
    locked = {"label": "Security", "email": "instant", "locked": True}
    configure(categories={"comment": {"label": "Comments"}, "alert": locked})


def face_of(control):
    return control.locator("..").locator(".face")


def test_each_change_is_saved_said_and_undone_and_a_failure_shows_the_truth(page, live, ada):
    open_inbox(page, next=PAGE)
    said, undo = page.locator("#said"), page.get_by_role("button", name="Undo")
    default, comments = page.get_by_label("Your default: Email"), page.get_by_label("Comments: Email")

    default.select_option("weekly")
    expect(said).to_contain_text("Saved Your default: Email · Weekly digest")
    expect(face_of(comments)).to_have_text("Weekly digest Default")
    undo.click()
    expect(said).to_contain_text("The change was undone")
    expect(default).to_be_focused()
    expect(default).to_have_value("")
    assert ok(ada.get("/preferences")) == {}

    # Arrow keys pass over "Off" and "Right away", and Undo must lead to neither.
    comments.evaluate("""list => [1, 2, 3].forEach(place => {
        list.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowDown", bubbles: true}));
        list.selectedIndex = place;
        list.dispatchEvent(new Event("change", {bubbles: true}));
    })""")
    expect(said).to_contain_text("In batches")
    undo.click()
    expect(said).to_contain_text("undone. Comments: Email · Daily digest")
    comments.blur()

    # The first answer is kept back until three changes have been made.
    held = []
    page.route(f"**{PAGE}", lambda route: held.append(route), times=1)
    with page.expect_request(f"**{PAGE}"):
        for mode in ("off", "batched", "instant"):
            comments.select_option(mode)
    expect(face_of(comments)).to_contain_text("Right away")
    held[0].continue_()
    expect(said).to_contain_text("Right away")
    assert ok(ada.get("/preferences")) == {"categories": {"comment": {"email": "instant"}}}

    ada.prefer(categories={"comment": {"email": "daily"}})
    page.keyboard.press("Control+z")
    expect(said).to_contain_text("changed elsewhere")
    expect(comments).to_have_value("daily")

    page.route(f"**{PAGE}", lambda route: route.abort())
    comments.select_option("off")
    expect(said).to_contain_text("may not have been saved")
    expect(comments).to_have_value("daily")
    expect(face_of(comments)).to_contain_text("Daily digest")
    page.unroute(f"**{PAGE}")

    other = page.context.new_page()
    other.route("**/zones.js", lambda route: held.append(route))
    with other.expect_request("**/zones.js"):
        other.goto(f"{live}{PAGE}", wait_until="commit")
    other.get_by_label("Unsubscribe from all email").check()  # Before the script has come.
    held[1].continue_()
    expect(page.get_by_label("Unsubscribe from all email")).to_be_checked()
    expect(page.get_by_text("Email goes to")).to_have_count(0)


def test_the_zone_is_searched_and_times_are_saved_once_they_are_whole(browser, live, ada):
    with browser.new_context(timezone_id="Europe/Berlin") as context:
        page = open_inbox(context.new_page(), next=PAGE)
        said, zone = page.locator("#said"), page.get_by_role("combobox", name="Time zone")

        page.get_by_role("button", name="Europe/Berlin").click()
        expect(said).to_contain_text("Berlin, Germany")
        zone.fill("Atlantis")
        expect(page.get_by_text("No time zone matches")).to_be_visible()
        zone.press("Enter")
        expect(said).to_contain_text("This is not a time zone")
        expect(zone).to_have_value("Europe/Berlin")
        assert accessibility_faults(page) == {}
        zone.fill("tok")
        expect(page.locator("#zone-options [aria-selected]")).to_contain_text("Tokyo")
        zone.fill("india")
        zone.press("Enter")
        expect(said).to_contain_text("Kolkata, India")

        page.get_by_label("From", exact=True).fill("22:00")
        page.get_by_label("Away until").fill("2030-01-07")
        page.keyboard.press("Enter")
        expect(page.locator("#paused")).to_contain_text("You are away until 7 January 2030, 08:00")
        expect(page.get_by_text("Give both times, or neither")).to_be_visible()
        page.get_by_label("Until", exact=True).fill("07:00")
        page.get_by_role("button", name="End the pause now").click()
        expect(page.get_by_label("Away until")).to_have_value("")
        quiet = {"from": "22:00", "until": "07:00"}
        assert ok(ada.get("/preferences")) == {"timezone": "Asia/Kolkata", "quiet_hours": quiet}

        page.get_by_role("button", name="Clear quiet hours").click()
        page.get_by_label("Language").select_option("de")
        expect(page.get_by_label("Sprache")).to_be_focused()
        page.get_by_role("button", name="Rückgängig").press("Enter")
        expect(page.get_by_role("heading", name="Preferences")).to_be_visible()
        assert ok(ada.get("/preferences")) == {"timezone": "Asia/Kolkata"}


def test_five_channels_are_cut_off_nowhere_and_axe_finds_nothing(serve, page, live, ada):
    serve("webpush"), serve("twilio"), serve("slack")
    ada.prefer(paused_until="2099-01-01T00:00:00Z", default={"sms": "weekly"})
    open_inbox(page, next=PAGE)

    for language, width, scheme in (("de", 320, "light"), ("ja", 320, "dark"), ("ar", 1280, "light")):
        ada.prefer(language=language, categories=None, unsubscribed=language == "ja")
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        page.reload()
        page.locator("[name='email:comment']").select_option("weekly")
        expect(page.locator("#said button")).to_be_visible()
        page.locator("#id_timezone").fill("Europe/L")

        overflowing = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.textContent)"
        assert page.locator("html, td, .face").evaluate_all(overflowing) == []
        assert page.locator("#id_quiet_from").bounding_box()["width"] > 140  # Room for "10:00 PM".
        assert accessibility_faults(page) == {}
