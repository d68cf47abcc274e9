from collections import Counter
from functools import partial

import pytest
from django.utils import timezone

from audiences import preferences
from digests.buffering import closing
from digests.models import Digest, Entry
from publications.delivery import discovery, fanout
from tests.support.clients import event, ok
from tests.support.workers import Gate, in_background, together, until_someone_waits_for_a_lock
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")


def outcomes(digest):
    return [entry["outcome"] for entry in digest["entries"]]


def titles_in(mail, among):
    return [title for title in among if title in mail.text.splitlines()]


@pytest.mark.parametrize(
    ("mode", "due"),
    [
        ("instant", "2027-03-01T12:00:00Z"),
        ("batched", "2027-03-01T12:20:00Z"),
        ("daily", "2027-03-02T06:30:00Z"),
        ("weekly", "2027-03-05T17:00:00Z"),
    ],
)
def test_each_mode_leaves_at_its_cutoff_and_not_before(billing, backend, workers, clock, smtp, mode, due):
    profiles = {"batched": {"window": "20m"}, "daily": {"at": "07:30"}, "weekly": {"at": "18:00", "weekday": "friday"}}
    configure(default={"email": mode}, timezone="Europe/Berlin", digests=profiles)
    sent = billing.send("Invoice")
    workers.fan_out()
    clock.set(due)
    clock.advance(seconds=-1)
    workers.drain()
    assert smtp.calls == []

    clock.set(due)
    workers.drain()

    digest, mail = backend.digest(), smtp.only()
    assert (digest["mode"], digest["state"], digest["cutoff"]) == (mode, "sent", due)
    assert (mail.to, mail["Subject"], mail["From"]) == (
        "ada@example.org",
        "Invoice",
        "Acme <notifications@acme.example>",
    )
    assert digest["send_token"] in mail["Message-ID"]
    assert billing.outcomes(sent)["email"] == {"sent": 1}


def test_after_three_days_of_downtime_a_person_gets_one_digest(billing, workers, clock, smtp):
    billing.send("Monday")
    workers.drain()
    for title in ("Tuesday", "Wednesday", "Thursday"):
        clock.advance(days=1)
        billing.send(title)
    workers.drain()

    assert len(titles_in(smtp.only(), ["Monday", "Tuesday", "Wednesday", "Thursday"])) == 4


def test_duplicates_fold_into_the_newest(billing, backend, workers, clock, smtp):
    billing.send_all(
        [
            event("Old", dedup_key="k"),
            event("Other type", dedup_key="k", type="other"),
            event("New", dedup_key="k"),
            event("No key"),
            event("No key"),
        ]
    )
    workers.drain()
    clock.advance(days=1)
    workers.drain()

    assert outcomes(backend.digest()) == ["deduplicated", "sent", "sent", "sent", "sent"]
    assert titles_in(smtp.only(), ["Old", "New"]) == ["New"]


def test_the_profile_names_the_keys_and_an_entry_that_lacks_one_never_folds(billing, backend, workers, clock):
    configure(digests={"all": {"dedup_keys": ["source", "attributes.build"]}})
    builds = [{"build": 1}, {"build": "1"}, {"build": 1.0}, {}, {}]
    billing.send_all([event(type=f"t{n}", attributes=each) for n, each in enumerate(builds)])
    workers.drain()
    clock.advance(days=1)
    workers.drain()

    assert outcomes(backend.digest()) == ["deduplicated", "sent", "sent", "sent", "sent"]


def test_retracting_the_first_of_three_leaves_a_digest_of_two(billing, backend, workers, clock, smtp):
    first, *_ = billing.send_all([event(title) for title in ("One", "Two", "Three")])
    workers.drain()
    ok(billing.retract(first))
    clock.advance(days=1)
    workers.drain()

    assert titles_in(smtp.only(), ["One", "Two", "Three"]) == ["Two", "Three"]
    assert "2 notifications" in smtp.only()["Subject"]
    assert outcomes(backend.digest()) == ["retracted", "sent", "sent"]


def test_an_entry_read_in_the_inbox_is_left_out_unless_locked_or_urgent(billing, backend, ada, workers, clock, smtp):
    configure(categories={"legal": {"email": "daily", "locked": True}})
    billing.send_all([event("Read"), event("Locked", type="legal"), event("Urgent", priority="urgent")])
    workers.fan_out()
    ok(ada.post("/inbox/mark", {"as": "read"}))
    clock.advance(days=1)
    workers.drain()

    assert sorted(mail["Subject"] for mail in smtp.accepted) == ["Locked", "Urgent"]
    assert outcomes(backend.digest(mode="daily")) == ["already_read", "sent"]


@pytest.mark.parametrize(("skip_read", "state", "mails"), [(True, "skipped_empty", 0), (False, "sent", 1)])
def test_a_buffer_with_nothing_left_sends_nothing(billing, backend, ada, workers, clock, smtp, skip_read, state, mails):
    configure(digests={"all": {"skip_read": skip_read}})
    billing.send()
    workers.drain()
    ok(ada.post("/inbox/mark", {"as": "read"}))
    clock.advance(days=1)
    workers.drain()

    assert (backend.digest()["state"], len(smtp.calls)) == (state, mails)


def test_overflow_spills_to_the_weekly_buffer_with_a_record(billing, backend, ada, workers, clock, smtp):
    configure(digests={"daily": {"max_buffer_events": 2}})
    sent = billing.send_all([event(title) for title in "ABCDE"])
    workers.drain()
    clock.advance(days=1)
    workers.drain()
    ada.prefer(digest_at="09:00")

    daily, weekly = backend.digests()
    assert outcomes(daily) == ["sent", "sent", "spilled", "spilled", "spilled"]
    assert [(spill["to"], spill["count"]) for spill in daily["spills"]] == [(weekly["id"], 3)]
    assert (weekly["mode"], outcomes(weekly)) == ("weekly", ["buffered"] * 3)
    assert billing.outcomes(sent[4])["email"] == {"buffered": 1}

    clock.advance(days=7)
    workers.drain()
    assert [titles_in(mail, "ABCDE") for mail in smtp.accepted] == [["A", "B"], ["C", "D", "E"]]


def test_a_duplicate_follows_its_spilled_entry_and_can_come_back(billing, workers, clock, smtp):
    configure(digests={"daily": {"max_buffer_events": 1}})
    _, old, new = billing.send_all([event("Kept"), event("Old", dedup_key="k"), event("New", dedup_key="k")])
    workers.drain()
    clock.advance(days=1)
    workers.drain()
    assert billing.outcomes(old)["email"] == {"deduplicated": 1}

    ok(billing.retract(new))
    clock.advance(days=7)
    workers.drain()
    assert [mail["Subject"] for mail in smtp.accepted] == ["Kept", "Old"]


@pytest.mark.parametrize("closed_at_a_time", [1, 100])
@pytest.mark.parametrize("weekly_first", [True, False])
def test_daily_and_weekly_cutoffs_at_one_instant_lose_no_spilled_entry(
    billing, workers, clock, smtp, closed_at_a_time, weekly_first
):
    configure(categories={"news": {"email": "weekly"}}, digests={"daily": {"max_buffer_events": 1}})
    clock.set("2027-03-07T12:00:00Z")
    events = [event("W", type="news"), event("A"), event("B"), event("C")]
    for each in events if weekly_first else reversed(events):
        billing.send_all([each])
        workers.drain()

    clock.set("2027-03-08T08:00:00Z")
    while closing.close_due(now=clock.now, limit=closed_at_a_time):
        pass
    workers.drain()
    clock.advance(days=7)
    workers.drain()

    assert Counter(title for mail in smtp.accepted for title in titles_in(mail, "WABC")) == Counter("WABC")


def test_a_change_of_mode_moves_what_is_buffered_at_once(billing, backend, ada, workers, clock, smtp):
    billing.send_all([event("Moves"), event("Stays", type="other")])
    workers.drain()

    ada.prefer(categories={"note": {"email": "weekly"}})
    assert [(d["mode"], outcomes(d)) for d in backend.digests()] == [
        ("daily", ["moved", "buffered"]),
        ("weekly", ["buffered"]),
    ]

    ada.prefer(categories={"note": {"email": "instant"}})
    workers.drain()
    assert smtp.only()["Subject"] == "Moves"

    clock.advance(days=7)
    workers.drain()
    assert [digest["state"] for digest in backend.digests()] == ["sent", "skipped_empty", "sent"]
    assert len(smtp.accepted) == 2


def test_a_change_of_zone_or_time_moves_the_cutoff_at_once(billing, backend, ada, workers):
    billing.send()
    workers.drain()

    backend.put_person("ada", timezone="America/New_York")
    assert (backend.digest()["period"], backend.digest()["cutoff"]) == ("2027-03-01", "2027-03-01T13:00:00Z")

    ada.prefer(digest_at="06:00")
    assert (backend.digest()["period"], backend.digest()["cutoff"]) == ("2027-03-02", "2027-03-02T11:00:00Z")


def test_a_change_of_the_tenants_settings_moves_what_is_buffered(billing, backend, workers):
    billing.send(people=["ada", "grace"])
    workers.drain()

    configure(default={"email": "weekly"}, timezone="Asia/Tokyo")
    while preferences.follow_tenant_settings(now=timezone.now(), limit=1):
        pass

    assert [(d["cutoff"], outcomes(d)) for d in backend.digests(mode="weekly")] == [
        ("2027-03-07T23:00:00Z", ["buffered"])
    ] * 2


@pytest.mark.parametrize("buffered_before_the_move", [True, False])
def test_moving_west_just_after_a_digest_never_reopens_its_period(
    billing, backend, ada, workers, clock, smtp, buffered_before_the_move
):
    ada.prefer(timezone="Europe/Berlin")
    billing.send("Before")
    workers.drain()
    clock.set("2027-03-02T07:01:00Z")
    workers.drain()

    billing.send("After")
    if buffered_before_the_move:
        workers.drain()
    ada.prefer(timezone="America/New_York")
    workers.drain()
    clock.set("2027-03-02T13:01:00Z")
    workers.drain()

    assert [(d["period"], d["state"]) for d in backend.digests()] == [
        ("2027-03-02", "sent"),
        ("2027-03-03", "buffering"),
    ]
    assert len(smtp.accepted) == 1


@pytest.mark.parametrize("fanout_first", [True, False])
def test_a_change_of_mode_that_races_a_fanout_still_moves_its_entry(billing, backend, ada, monkeypatch, fanout_first):
    billing.send()
    discovery.discover(now=timezone.now())
    deliver, prefer = partial(fanout.deliver, now=timezone.now()), partial(ada.prefer, default={"email": "weekly"})
    gate = Gate(monkeypatch, *((fanout, "cohorts_of") if fanout_first else (preferences, "people_changed")))

    first = gate.hold(deliver if fanout_first else prefer)
    second = in_background(prefer if fanout_first else deliver)
    if fanout_first:
        until_someone_waits_for_a_lock()
    else:
        assert second.result(60) == 0
    gate.open()

    assert first.result(60) and (second.result(60) if fanout_first else deliver())
    assert [digest["mode"] for digest in backend.digests() if "buffered" in outcomes(digest)] == ["weekly"]


@pytest.mark.parametrize("append_first", [True, False])
def test_an_append_that_races_a_close_strands_no_entry(billing, workers, clock, smtp, monkeypatch, append_first):
    billing.send("Early")
    workers.drain()
    clock.advance(days=1)
    billing.send("Racing")
    discovery.discover(now=clock.now)
    append, close = partial(fanout.deliver, now=clock.now), partial(closing.close_due, now=clock.now)
    gate = Gate(monkeypatch, *((fanout, "save_progress") if append_first else (closing, "cohorts_of")))

    first = gate.hold(append if append_first else close)
    second = in_background(close if append_first else append)
    assert second.result(60) == 0
    gate.open()
    assert first.result(60) == 1
    for _ in range(2):
        workers.drain()
        clock.advance(days=1)

    mails = [titles_in(mail, ["Early", "Racing"]) for mail in smtp.accepted]
    assert mails == ([["Early", "Racing"]] if append_first else [["Early"], ["Racing"]])


def test_two_fanouts_that_open_one_persons_buffer_at_once_give_one_mail(billing, workers, clock, smtp, monkeypatch):
    monkeypatch.setattr(fanout._STEP._lines[0], "_limit", 1)
    billing.send_all([event("One"), event("Two")])
    discovery.discover(now=clock.now)

    together([partial(fanout.deliver, now=clock.now)] * 2)
    fanout.deliver(now=clock.now)  # One may have been set aside.
    assert Entry.objects.count() == 2
    clock.advance(days=1)
    workers.drain()

    assert Digest.objects.count() == 1
    assert titles_in(smtp.only(), ["One", "Two"]) == ["One", "Two"]


def test_switching_mail_off_and_on_again_releases_no_backlog(billing, ada, workers, clock, smtp):
    ada.prefer(quiet_hours={"from": "11:00", "until": "13:00"}, categories={"held": {"email": "instant"}})
    before = billing.send_all([event("Buffered"), event("Held by quiet hours", type="held")])
    workers.drain()
    ada.prefer(unsubscribed=True)
    during = billing.send("While off")
    workers.drain()

    ada.prefer(unsubscribed=False)
    clock.advance(days=8)
    workers.drain()

    assert smtp.calls == []
    assert [billing.outcomes(each)["email"] for each in (*before, during)] == [{"off": 1}] * 3
