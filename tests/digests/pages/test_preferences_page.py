import pytest

from tests.support.clients import ok
from tests.support.console import without_csrf
from tests.support.visiting import Visitor, text_of
from tests.support.world import configure

PAGE = "/inbox/preferences"


@pytest.fixture(autouse=True)
def categories(world):
    configure(
        categories={
            "comment": {"label": "Comments"},
            "alert": {"label": "Security", "email": "instant", "locked": True, "priority": "urgent"},
        }
    )


def save(reader, **changes):
    return reader.submit(reader.get(PAGE), changes)


def test_what_is_saved_is_what_the_api_gives_and_can_be_cleared(reader, ada):
    choices = {
        "email:comment": "weekly",
        "inbox:": "batched",
        "timezone": "america/new york",
        "digest_at": "07:30",
        "digest_weekday": "friday",
        "quiet_from": "22:00",
        "quiet_until": "00:00",
        "unsubscribed": "on",
    }

    assert "Saved Undo" in text_of(save(reader, **choices))
    assert ok(ada.get("/preferences")) == {
        "categories": {"comment": {"email": "weekly"}},
        "default": {"inbox": "batched"},
        "timezone": "America/New_York",
        "digest_at": "07:30",
        "digest_weekday": "friday",
        "quiet_hours": {"from": "22:00", "until": "00:00"},
        "unsubscribed": True,
    }

    save(reader, **dict.fromkeys(choices, ""))
    assert ok(ada.get("/preferences")) == {}


def test_the_page_says_what_a_setting_has_become(reader):
    for changes, said in (
        ({"unsubscribed": "on"}, "Unsubscribe from all email"),
        ({"unsubscribed": ""}, "You are subscribed again"),
        ({"timezone": "new york"}, "Time zone · New York, United States"),
        ({"digest_at": "07:30"}, "Digest time · 07:30"),
        ({"digest_at": ""}, "Digest time · Default"),
        ({"quiet_from": "22:00", "quiet_until": "07:00"}, "Quiet hours · 22:00 – 07:00"),
        ({"quiet_from": "", "quiet_until": ""}, "Quiet hours · Off"),
        ({"paused_until": "2030-01-07"}, "You are away until 7 January 2030, 08:00."),
        ({"paused_until": ""}, "Pause · Off"),
    ):
        assert f"Saved {said}" in text_of(save(reader, **changes))


def test_saving_does_not_undo_what_was_changed_elsewhere_meanwhile(reader, ada):
    ada.prefer(digest_at="06:00")
    shown = reader.get(PAGE)
    ada.prefer(unsubscribed=True, digest_at="10:00", categories={"comment": {"inbox": "off"}})

    reader.submit(shown, {"email:comment": "off"})

    assert ok(ada.get("/preferences")) == {
        "unsubscribed": True,
        "digest_at": "10:00",
        "categories": {"comment": {"inbox": "off", "email": "off"}},
    }


def test_a_locked_channel_is_explained_and_cannot_be_changed(reader, ada):
    refused = save(reader, **{"email:alert": "off", "inbox:alert": "off"})
    assert "Nothing was saved. This cannot be changed." in text_of(refused)

    shown = reader.submit(refused)

    assert "Security Locked: Acme Ltd sets this for everyone" in text_of(shown)
    assert 'name="email:alert"' not in shown.text
    assert ok(ada.get("/preferences")) == {"categories": {"alert": {"inbox": "off"}}}


def test_a_category_that_the_tenant_has_not_named_can_be_switched_off(reader, deliver, ada):
    deliver("Noise", type='a "noisy": kind')

    save(reader, **{'email:a "noisy": kind': "off"})

    assert ok(ada.get("/preferences")) == {"categories": {'a "noisy": kind': {"email": "off"}}}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"timezone": "Mars/Olympus"}, "This is not a time zone"),
        ({"digest_at": "25:00"}, "from 00:00 to 23:59"),
        ({"paused_time": "09:00"}, "Give a date"),
        ({"quiet_from": "22:00"}, "Give both times, or neither"),
        ({"quiet_from": "22:00", "quiet_until": "22:00"}, "at different times"),
    ],
)
def test_a_bad_value_is_kept_and_explained_and_the_rest_is_saved_once_it_is_mended(reader, ada, bad, words):
    refused = save(reader, **bad, **{"email:comment": "off"})

    assert (refused.status_code, ok(ada.get("/preferences"))) == (422, {})
    assert words in text_of(refused)
    assert all(f'name="{name}" value="{value}"' in refused.text for name, value in bad.items())

    reader.submit(refused, dict.fromkeys(bad, ""))
    assert ok(ada.get("/preferences")) == {"categories": {"comment": {"email": "off"}}}


@pytest.mark.parametrize("bad", [{"email:comment": "hourly"}, {"digest_weekday": "\0"}, {"timezone": "\0"}])
def test_a_value_that_no_browser_would_send_is_refused(reader, bad):
    assert save(reader, **bad).status_code == 422


@pytest.mark.parametrize(
    ("chosen", "sentence"),
    [
        ({}, "Your next digest is tomorrow at 08:00."),
        ({"timezone": "America/Los_Angeles"}, "Your next digest is today at 08:00."),
        ({"quiet_hours": {"from": "22:00", "until": "09:30"}}, "Your next digest is tomorrow at 09:30."),
        ({"default": {"email": "weekly"}, "digest_weekday": "friday"}, "Your next digest is on Friday at 08:00."),
        ({"default": {"email": "weekly"}}, "Your next digest is on Monday 8 March at 08:00."),
        ({"unsubscribed": True}, "You have no daily or weekly digest."),
    ],
)
def test_a_sentence_says_when_the_next_digest_is(clock, reader, ada, chosen, sentence):
    ada.prefer(**chosen)

    assert sentence in text_of(reader.get(PAGE))


def test_the_next_digest_is_never_of_a_period_that_has_closed(clock, reader, deliver, workers, smtp):
    deliver("Sent on Tuesday morning")
    clock.set("2027-03-02T08:01:00Z")
    workers.drain()

    assert len(smtp.accepted) == 1
    assert "Your next digest is tomorrow at 08:00" in text_of(save(reader, timezone="America/New_York"))


def test_the_next_digest_may_be_one_that_quiet_hours_hold(clock, reader, ada, deliver, workers):
    ada.prefer(quiet_hours={"from": "22:00", "until": "09:30"})
    deliver("Held")
    clock.set("2027-03-02T08:30:00Z")
    assert "Your next digest is today at 09:30" in text_of(reader.get(PAGE))

    workers.drain()
    assert "Your next digest is today at 09:30" in text_of(reader.get(PAGE))


def test_the_next_digest_may_be_one_that_is_due_or_waits_for_a_retry(clock, reader, deliver, workers, smtp):
    deliver("Refused")
    clock.set("2027-03-02T08:30:00Z")
    assert "Your next digest is on its way" in text_of(reader.get(PAGE))

    smtp.answer = "451 Not now"
    workers.drain()
    assert "Your next digest is today at 08:31" in text_of(reader.get(PAGE))


def test_the_next_digest_may_be_one_that_holds_only_what_spilled(clock, reader, ada, deliver, workers, smtp):
    configure(digests={"daily": {"max_buffer_events": 1}})
    deliver("Sent", "Spilled")
    clock.set("2027-03-02T08:30:00Z")
    workers.drain()
    ada.prefer(default={"email": "batched"})

    assert "Your next digest is on Monday at 08:00" in text_of(reader.get(PAGE))


def test_a_category_that_arrives_only_in_summaries_has_a_row(reader, ada, deliver, close_digests):
    ada.prefer(default={"inbox": "daily", "email": "off"})
    deliver("Build passed", type="build")
    close_digests()

    assert 'name="inbox:build"' in reader.get(PAGE).text


@pytest.mark.parametrize(
    ("zone", "instant"),
    [("Asia/Tokyo", "00:00"), ("", "09:00"), ("Europe/Berlin", "08:00")],
    ids=["new", "none", "same"],
)
def test_a_pause_is_read_in_the_zone_that_is_saved_with_it(clock, reader, ada, zone, instant):
    ada.prefer(timezone="Europe/Berlin")

    shown = save(reader, timezone=zone, paused_until="2027-03-05", paused_time="09:00")

    assert ok(ada.get("/preferences"))["paused_until"] == f"2027-03-05T{instant}:00Z"
    assert 'name="paused_until" value="2027-03-05"' in shown.text and 'name="paused_time" value="09:00"' in shown.text


def test_a_new_zone_alone_does_not_move_a_pause(clock, reader, ada):
    ada.prefer(paused_until="2027-03-05T09:00:30Z")

    save(reader, timezone="Asia/Tokyo")

    assert ok(ada.get("/preferences"))["paused_until"] == "2027-03-05T09:00:30Z"


def test_unsaved_changes_in_an_address_are_shown_only_to_whoever_made_them(reader, settings):
    changes = {"csrfmiddlewaretoken": reader.get(PAGE).cookies[settings.CSRF_COOKIE_NAME].value, "end_pause": ""}
    address = reader.post(PAGE, changes | {"timezone": "Mars/Olympus"})["Location"]

    assert 'value="Mars/Olympus"' in reader.get(address).text
    assert "Olympus" not in without_csrf(Visitor().sign_in("grace").get(address).text + reader.get(address + "x").text)
