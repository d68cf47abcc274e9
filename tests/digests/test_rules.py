import json
import random
import re
from datetime import UTC, date, datetime, timedelta
from itertools import islice, pairwise, product

import pytest
import yaml

from audiences.routing.modes import WEEKDAYS, QuietHours
from digests.cutoffs import Schedule, first_open_moment
from digests.profiles import DEFAULTS, Profiles, profile_for
from digests.states import MOVES, State, check_move
from messages_project.core.problems import IllegalTransition
from messages_project.core.zones import zone, zone_names
from tests.support.clients import ok, pointers
from tests.support.environment import ROOT
from tests.support.needs import shared
from tests.support.world import configure

at = datetime.fromisoformat


def test_every_cutoff_vector(ada):
    cases = json.loads(shared("vectors/cutoffs.json").read_bytes())["cases"]

    assert len(cases) == 48
    for case in cases:
        ada.prefer(timezone=case["timezone"], digest_at=case["at"], digest_weekday=case.get("weekday"))
        found = ok(ada.get("/preferences/schedule", mode=case["cadence"], after=case["after"], count=3))["items"]
        assert [{"period": each["period"], "cutoff": each["cutoff"]} for each in found] == case["next"], case["name"]


def test_every_zone_has_one_period_for_each_scheduled_local_date_in_order():
    chance = random.Random(1)
    for name in sorted(zone_names()):
        clock = f"{chance.choice([0, 1, 2, 3, 23, chance.randrange(24)]):02}:{chance.choice([0, 30, 59]):02}"
        weekdays = frozenset(chance.sample(WEEKDAYS, chance.choice([7, 7, 5, 1])))
        skipped = frozenset(date(2027, 1, 1) + timedelta(days=chance.randrange(365)) for _ in range(5))
        schedule = Schedule(name, clock, weekdays, skipped)
        year = (date(2027, 1, 1) + timedelta(days=days) for days in range(365))
        expected = [day.isoformat() for day in year if WEEKDAYS[day.weekday()] in weekdays and day not in skipped]

        periods = list(islice(schedule.periods(at("2026-12-20T00:00Z"), later_than="2026-12-31"), len(expected)))

        assert [period.name for period in periods] == expected
        for period, following in pairwise(periods):
            assert next(schedule.periods(period.cutoff)) == following
            late_by = period.cutoff.astimezone(zone(name)).replace(tzinfo=UTC) - at(f"{period.name}T{clock}Z")
            assert timedelta(0) <= late_by <= timedelta(hours=2)


@pytest.mark.parametrize(
    ("quiet", "moment", "opens"),
    [
        (("22:00", "07:00"), "2027-03-01T21:59+01:00", "2027-03-01T21:59+01:00"),
        (("22:00", "07:00"), "2027-03-01T22:00+01:00", "2027-03-02T07:00+01:00"),
        (("22:00", "07:00"), "2027-03-02T07:00+01:00", "2027-03-02T07:00+01:00"),
        (("12:00", "13:00"), "2027-03-02T12:30+01:00", "2027-03-02T13:00+01:00"),
        (("22:00", "02:30"), "2027-03-28T01:00+01:00", "2027-03-28T03:30+02:00"),
        (("22:00", "02:30"), "2027-10-31T02:10+02:00", "2027-10-31T02:30+02:00"),
        (("22:00", "02:30"), "2027-10-31T02:10+01:00", "2027-10-31T02:30+01:00"),
    ],
)
def test_quiet_hours_end_by_the_wall_clock(quiet, moment, opens):
    hours = QuietHours.model_validate(dict(zip(("from", "until"), quiet, strict=True)))

    assert first_open_moment(at(moment), hours, "Europe/Berlin") == at(opens)


def test_the_schedule_follows_the_profile_the_zone_and_quiet_hours(ada, backend, clock):
    daily = {"at": "06:00", "weekdays": ["tuesday", "wednesday"], "skip_dates": ["2027-03-03"]}
    configure(timezone="Asia/Tokyo", digests={"daily": daily})

    def schedule():
        return [tuple(period.values()) for period in ok(ada.get("/preferences/schedule", count=2))["items"]]

    assert [period[:2] for period in schedule()] == [
        ("2027-03-02", "2027-03-01T21:00:00Z"),
        ("2027-03-09", "2027-03-08T21:00:00Z"),
    ]
    backend.put_person("ada", timezone="Europe/Berlin")
    assert schedule()[0][1] == "2027-03-02T05:00:00Z"
    ada.prefer(timezone="UTC", quiet_hours={"from": "22:00", "until": "07:00"})
    assert schedule()[0] == ("2027-03-02", "2027-03-02T06:00:00Z", "2027-03-02T07:00:00Z")
    assert pointers(ada.get("/preferences/schedule", after="9999-12-31T00:00:00Z", mode="off")) == ["/mode", "/after"]


def test_a_profile_is_the_default_file_under_the_tenants_own_keys():
    Profiles.model_validate(DEFAULTS)
    own = {"all": {"backoff": ["1s", "2s"], "max_send_attempts": 3}, "daily": {"max_send_attempts": 5}}

    assert profile_for({}, "instant").backoff_after(1) == timedelta(seconds=10)
    assert [profile_for(own, "instant").backoff_after(n).seconds for n in (1, 2, 3)] == [1, 2, 2]
    assert [profile_for(own, mode).max_send_attempts for mode in ("daily", "weekly")] == [5, 3]


def test_the_code_allows_exactly_the_pairs_of_the_state_machine_file():
    listed = yaml.safe_load((ROOT / "digests/digest-state-machine.yaml").read_text())["transitions"]

    def is_allowed(origin, target):
        try:
            check_move(origin, target)
        except IllegalTransition:
            return False
        return True

    allowed = {pair for pair in product(State, State) if is_allowed(*pair)}
    assert allowed == {(origin, target) for origin, targets in listed.items() for target in targets}
    assert len(allowed) == 16


def test_the_manual_lists_the_moves_of_the_state_machine_file():
    rows = re.findall(r"(?m)^\| `(\w+)` \|.*\| (.*) \|$", (ROOT / "docs/concepts/digests.md").read_text())

    listed = {origin: re.findall(r"\w+", targets) for origin, targets in rows}
    assert listed == {origin: targets for origin, targets in MOVES.items() if targets}
