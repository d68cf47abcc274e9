"""The frame and the lists, as a browser lays them out."""

from uuid import uuid4

import pytest
from django.contrib import admin
from django.urls import reverse
from playwright.sync_api import expect

from audiences.models import Group, Observation, Person, ScimGroup, ScimUser
from audiences.suppressions import suppress
from digests.models import Digest
from messages_project.privacy.erasure_requests import request_erasure
from messages_project.setup.applying import apply_setup
from publications.models import Mute, Notification, Refusal, Subscriber, Watcher
from tests.support.addresses import offer
from tests.support.amending import correction
from tests.support.browser import accessibility_faults
from tests.support.clients import Publisher, ok
from tests.support.console import mail_at_once, operator
from tests.support.world import EVERYTHING, GRANTS
from tests.support.writing import INVOICE

WORD, KEY = "W" * 200, "w" * 60
CAUSE = f"{'the server went on and on ' * 6}{'x' * 60} THE-END"
WITH_CAUSES = {"digest", "attempt", "suppression", "observation", "refusal", "notification", "subscriber"}
# How far the page, or anything around a cell, reaches past its own edge.
OVERFLOW = """() => Math.max(...[document.documentElement, ...document.querySelectorAll(
    "#changelist-form, #result_list tbody :is(th, td)")].map((each) => each.scrollWidth - each.clientWidth))"""


@pytest.fixture
def console(page, live, root):
    page.context.add_cookies([{"name": name, "value": each.value, "url": live} for name, each in root.cookies.items()])
    return page


@pytest.fixture
def long_rows(world, clock, workers, smtp, serve):
    """A row in every list, with names that cannot be broken and causes that do not fit on a line."""
    enrolled = {"tenant": KEY, "source": f"/{WORD}", "capabilities": EVERYTHING}
    issuer = {"for": "people", "issuer": WORD, "audience": WORD, "jwks_url": "http://127.0.0.1:9/", "tenants": [KEY]}
    apply_setup(
        {
            "tenants": {KEY: {"name": WORD, "templates": {KEY: INVOICE}}},
            "issuers": {KEY: issuer},
            "subscribers": {KEY: {"queue": KEY}},
            "publishers": {KEY: {"enrollments": [enrolled], "grants": [{"tenant": KEY, "capabilities": GRANTS}]}},
        }
    )
    mail_at_once(KEY)
    operator(KEY * 2, tenants=[KEY])
    publisher, smtp.answer = Publisher(KEY, KEY), f"451 {CAUSE}"
    publisher.put_person(WORD, name=WORD, email=f"{KEY}@{KEY}.example", groups=[WORD])
    sent = publisher.send(WORD, id=WORD, type=WORD, tenant=KEY, source=f"/{WORD}", people=[WORD, "nobody"])
    workers.drain()
    ok(publisher.publish(correction(sent, WORD)), 202)
    ok(offer(Publisher("backend"), serve("twilio").name, "+447700900123"))

    person, now = Person.objects.get(external_id=WORD), clock.now
    tenant = person.tenant
    suppress(person, f"{WORD}@example.org", CAUSE, now=now)
    publisher.put_person("gone")
    request_erasure(tenant, "gone", by=KEY, now=now)
    Watcher.objects.create(tenant=tenant, person=person, subject=WORD, since=now)
    Mute.objects.create(person=person, subject=WORD, since=now)
    scim = {
        "tenant": tenant,
        "scim_id": WORD,
        "external_id": WORD,
        "notes": CAUSE,
        "created_at": now,
        "modified_at": now,
    }
    ScimUser.objects.create(person=person, **scim)
    ScimGroup.objects.create(group=Group.objects.filter(tenant=tenant).first(), **scim)
    Observation.objects.create(tenant=tenant, outcome="failed", detail=CAUSE, started_at=now, lease_until=now)
    claimed = dict.fromkeys(("sender", "tenant_key", "source", "event_id"), WORD)
    refusal = Refusal.objects.create(
        **claimed, code="invalid-event", problem={"detail": CAUSE}, first_refused_at=now, last_refused_at=now
    )
    Digest.objects.update(cause=CAUSE)
    Subscriber.objects.update(error=CAUSE)
    failing = {"subscriber": Subscriber.objects.get(), "failures": 1, "retry_at": now, "error": CAUSE}
    Notification.objects.create(event_id=uuid4(), refusal=refusal, armed_at=now, **failing)


@pytest.mark.long
def test_no_list_is_pushed_aside_or_cuts_off_a_cause(long_rows, console, live):
    faults = []
    for model in admin.site._registry:
        name = model._meta.model_name
        console.goto(live + reverse(f"admin:{model._meta.app_label}_{name}_changelist"))
        if name == "provider":  # It leads to the providers' own page.
            continue
        assert console.locator("#result_list tbody tr").count(), f"Give {name} a row in long_rows."
        if name in WITH_CAUSES and CAUSE not in console.locator("#result_list").inner_text():
            faults.append(f"{name} cuts off its cause")
        for width in (1280, 375):
            console.set_viewport_size({"width": width, "height": 800})
            if (pixels := console.evaluate(OVERFLOW)) > 0:
                faults.append(f"{name} is {pixels} px too wide at {width}")

    assert faults == []


def test_the_frame_is_accessible_and_worked_by_keyboard(console, live, billing):
    billing.send()
    console.goto(f"{live}/admin/publications/delivery/")
    assert accessibility_faults(console) == {}

    console.locator("summary", has_text="State").press("Enter")
    expect(choice := console.get_by_role("link", name="Retracted")).to_be_visible()
    console.keyboard.press("Escape")
    expect(choice).to_be_hidden()
    console.locator("summary", has_text="State").click()
    console.get_by_role("heading", name="Deliveries").click()
    expect(choice).to_be_hidden()

    console.keyboard.press("/")
    console.keyboard.type("a/b")
    expect(console.get_by_label("Search everything")).to_have_value("a/b")


def test_the_browsers_zone_is_offered_until_it_is_chosen(console, live):
    console.context.new_cdp_session(console).send("Emulation.setTimezoneOverride", {"timezoneId": "Europe/Berlin"})
    console.goto(f"{live}/admin/ledger/")

    console.get_by_role("link", name="Times in UTC").click()
    console.get_by_role("button", name="Use this browser’s zone").click()

    expect(console.get_by_role("heading", name="Ledger")).to_be_visible()
    console.get_by_role("link", name="Times in Europe/Berlin").click()
    console.wait_for_load_state()
    expect(console.get_by_label("Show times in")).to_have_value("Europe/Berlin")
    expect(console.get_by_text("This browser is set to")).to_be_hidden()
