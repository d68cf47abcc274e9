"""Programs write the first and the last instant to mean "always" and "never"."""

import json
from itertools import product

import pytest

from publications.models import Publication
from tests.support.clients import event, ok, pointers
from tests.support.console import operator
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("delayed_categories")

PREVIEW = "/tenants/acme/preview"
FIRST, LAST = "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"
ZONES = ["UTC", "Pacific/Kiritimati", "Etc/GMT+12"]
HABITS = [{}, {"quiet_hours": {"from": "22:00", "until": "07:00"}}, {"paused_until": "9000-12-31T23:59:59Z"}]
CATEGORIES = {
    "late": {"after": {"email": "36500d"}},
    "reset": {"sensitive": True, "email": "instant", "inbox": "instant"},
}


@pytest.mark.parametrize("mode", ["instant", "batched", "daily", "weekly"])
def test_a_preview_of_the_last_days_has_an_answer(backend, ada, mode):
    configure(default={"inbox": mode, "email": mode}, categories=CATEGORIES)

    for zone, habit, type, at in product(ZONES, HABITS, ["note", *CATEGORIES], ["9999-12-30T00:00:00Z", LAST]):
        ada.prefer(**{"timezone": zone, "quiet_hours": None, "paused_until": None} | habit)
        answer = ok(backend.post(PREVIEW, event(type=type, deliver_at=at), person="ada"))

        for said in answer["person"].values():
            assert "Overflow" not in said["explanation"]
            assert said["send_at"] >= at if said["send_at"] else "never" in said["explanation"] or answer["reason"]


def test_the_console_says_what_would_never_leave(world):
    console = operator("reader", tenants=["acme"], role="viewer")
    form = console.get("/admin/preview/", {"person": "ada", "event": ""})

    page = console.submit(form, tenant="acme", event=json.dumps(event(deliver_at=LAST))).text

    assert "Due at <time>9999-12-31 23:59:59" in page and "past the end of the year 9999" in page


@pytest.mark.parametrize("zone", ZONES)
def test_such_events_are_accepted_listed_and_traced(billing, backend, ada, workers, smtp, zone):
    configure(default={"email": "instant"}, categories=CATEGORIES, timezone=zone)
    ada.prefer(quiet_hours={"from": "05:00", "until": "05:01"})
    console = operator("reader", tenants=["acme"])
    times = [{name: at} for name in ("deliver_at", "expires_at") for at in (FIRST, LAST)]
    events = [event(type=type, **given) for type in ("note", "reset") for given in times]

    for each in events:
        ok(backend.post(PREVIEW, each, person="ada"))
        ok(billing.publish(each), 202)
    workers.drain()

    assert [billing.delivery(each)["state"] for each in events] == ["complete", "scheduled", "expired", "complete"] * 2
    assert len(ada.titles()) == len(smtp.accepted) == 4
    for each in events:
        assert ok(backend.get("/tenants/acme/trace", person="ada", source=each["source"], id=each["id"]))["items"]
    pages = [f"/admin/publications/publication/{pk}/change/" for pk in Publication.objects.values_list("pk", flat=True)]
    for page in ("/admin/publications/publication/", "/admin/why/?person=ada@example.org", *pages):
        assert console.get(page).status_code == 200
    for at in (FIRST, LAST):
        ok(backend.get("/tenants/acme/trace", person="ada", since=at))
        assert pointers(ada.patch("/preferences", {"paused_until": at})) == ["/paused_until"]


@pytest.mark.parametrize("type", ["note", "late"])
def test_the_trace_knows_that_an_expiry_comes_before_the_year_10000(billing, backend, type):
    configure(categories=CATEGORIES | {"late": CATEGORIES["late"] | {"email": "instant"}})
    billing.send(type=type, deliver_at="9999-12-31T12:00:00Z", expires_at=LAST)

    [item] = ok(backend.get("/tenants/acme/trace", person="ada"))["items"]

    assert "will not be sent" in item["channels"]["email"]["explanation"]
