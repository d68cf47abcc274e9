import pytest
from django.utils import timezone

from audiences.models import Address
from audiences.suppressions import suppress, suppress_addresses
from tests.support.addresses import register
from tests.support.clients import ok, problem
from tests.support.world import configure

GRID = "/preferences/grid"


@pytest.fixture(autouse=True)
def categories(world):
    configure(
        categories={
            "comment": {"label": "Comments", "labels": {"de": "Kommentare"}},
            "alert": {"label": "Security", "email": "instant", "locked": True, "priority": "urgent"},
        }
    )


def change(person, values, **query):
    return ok(person.patch(GRID, {"set": values}, **query))


def cells(grid):
    return {cell["key"]: cell for row in grid["rows"] for cell in row["cells"]}


def test_one_read_has_all_that_is_drawn_in_their_language(clock, ada):
    ada.prefer(default={"email": "weekly"}, categories={"comment": {"inbox": "off"}}, timezone="Asia/Kolkata")

    grid = ok(ada.get(GRID, language="de-AT", zones="true"))

    assert [row["label"] for row in grid["rows"]][1:] == ["Kommentare", "Security"]
    mail, own, locked = (cells(grid)[key] for key in ("email:comment", "inbox:comment", "email:alert"))
    assert (mail["value"], mail["mode"], mail["choices"][0]["label"]) == ("", "weekly", f"Standard ({mail['text']})")
    assert (own["value"], own["label"], own["locked"]) == ("off", "Kommentare: Posteingang", None)
    assert (locked["mode"], locked["choices"]) == ("instant", []) and "Acme Ltd" in locked["locked"]
    assert [choice["value"] for choice in cells(grid)["inbox:alert"]["choices"]] == ["", "off", "instant"]
    zones = {choice["value"]: choice["label"] for choice in grid["settings"]["timezone"]["choices"]}
    assert zones["Europe/Vienna"] == "Wien, Österreich · Mitteleuropäische Zeit · UTC+01:00"
    assert zones[grid["zone"]] == "Kalkutta, Indien · Indische Normalzeit · UTC+05:30"
    assert "Asia/Calcutta" not in zones
    assert len(ok(ada.get(GRID))["settings"]["timezone"]["choices"]) == 2
    assert change(ada, {"language": "ar"}, language="de")["grid"]["direction"] == "rtl"


def test_every_change_is_taken_back_exactly(clock, ada):
    everything = {
        "email:comment": "off",
        "inbox:": "daily",
        "email:never:seen": "weekly",
        "unsubscribed": "on",
        "timezone": "asia/tokyo",
        "digest_at": "7:30",
        "digest_weekday": "friday",
        "language": "fr",
        "quiet_from": "22:00",
        "quiet_until": "07:00",
        "paused_until": "2027-03-05T09:00:30Z",
    }
    saved = change(ada, everything)
    stored = ok(ada.get("/preferences"))
    assert change(ada, everything) | {"grid": None} == {"outcome": "unchanged", "undo": None, "grid": None}

    cleared = change(ada, dict.fromkeys(everything, ""))
    assert ok(ada.get("/preferences")) == {}
    assert ok(ada.patch(GRID, cleared["undo"]))["outcome"] == "saved"
    assert ok(ada.get("/preferences")) == stored
    assert ok(ada.patch(GRID, saved["undo"]))["outcome"] == "saved"
    assert ok(ada.get("/preferences")) == {}


def test_neither_a_change_nor_its_undo_overwrites_what_another_tab_did(ada):
    first, second = change(ada, {"email:comment": "off"}), change(ada, {"digest_at": "06:00"})
    ada.prefer(digest_at="10:00", categories={"comment": {"inbox": "off"}})

    assert [ok(ada.patch(GRID, each["undo"]))["outcome"] for each in (first, second)] == ["saved", "conflict"]
    assert ok(ada.get("/preferences")) == {"digest_at": "10:00", "categories": {"comment": {"inbox": "off"}}}


def test_a_date_alone_ends_a_pause_at_the_time_of_their_digest(clock, ada):
    pause = change(ada, {"paused_until": "2027-03-05", "timezone": "Asia/Tokyo"})["grid"]["settings"]["paused_until"]

    assert (pause["value"], pause["date"], pause["time"]) == ("2027-03-04T23:00:00Z", "2027-03-05", "08:00")


def test_a_refusal_names_each_key_in_their_language_and_saves_nothing(clock, ada):
    bad = {"email:alert": "off", "sms:comment": "off", "colour": "", "email:comment": "hourly", "quiet_from": "22:00"}

    def refusals(values):
        refused = problem(ada.patch(GRID, {"set": values | {"inbox:": "off"}}, language="de"), 422)
        return {fault["pointer"].removeprefix("/set/"): fault["detail"] for fault in refused["errors"]}

    assert refusals(bad).keys() == bad.keys() - {"quiet_from"} | {"quiet_until"}
    assert refusals(bad)["email:alert"] == "Dies lässt sich nicht ändern."
    for until in ("soon", "T09:00", "2020-01-01", "0001-01-01", "9999-12-31T23:59", "9999-12-31T23:59:00Z"):
        assert refusals({"paused_until": until}).keys() == {"paused_until"}
    assert ok(ada.get("/preferences")) == {}


def test_it_says_which_addresses_do_not_work_and_never_that_mail_goes_to_one_that_bounces(serve, backend, ada):
    texts = serve("twilio")
    stopped, gone, working = (register(backend, texts, number=number)["address"] for number in range(3))
    now = timezone.now()
    suppress_addresses(Address.objects.filter(address=stopped), "", now=now, stopped_sender=texts.name)
    suppress_addresses(Address.objects.filter(address=gone), "", now=now)
    suppress(Address.objects.get(address=working).person, "ada@example.org", "", now=now)

    grid = ok(ada.get(GRID))

    assert {each["name"]: each["note"] for each in grid["channels"]} == {"inbox": "", "email": "", "sms": working}
    assert [(each["channel"], each["kind"], each["text"].partition(",")[0]) for each in grid["notices"]] == [
        ("email", "bounced", "Mail to ada@example.org bounces"),
        ("sms", "bounced", f"SMS: {gone} cannot be reached"),
        ("sms", "stopped", f"SMS: {stopped} replied STOP"),
    ]
