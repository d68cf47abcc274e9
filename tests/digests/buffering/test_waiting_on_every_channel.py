"""Delays and pauses with mail, push, SMS and chat together."""

import pytest

from tests.support.addresses import outcome, register
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("delayed_categories")

LADDER = {
    "push": "instant",
    "email": "instant",
    "sms": "instant",
    "chat": "off",
    "after": {"email": "10m", "sms": "30m"},
}


@pytest.fixture
def services(serve, backend):
    started = {service.channel: service for service in map(serve, ("webpush", "twilio", "slack"))}
    for service in started.values():
        register(backend, service)
    configure(default={"email": "instant", "sms": "instant"}, categories={"incident": LADDER})
    return started


@pytest.fixture
def calls(services, smtp):
    return lambda: {name: len(each.calls) for name, each in (services | {"email": smtp}).items() if each.calls}


def test_a_ladder_climbs_from_push_to_mail_to_a_text(calls, billing, after):
    billing.send(type="incident")
    after(minutes=9, seconds=59)
    assert calls() == {"push": 1}
    after(seconds=1)
    after(minutes=19, seconds=59)
    assert calls() == {"push": 1, "email": 1}
    after(seconds=1)
    assert calls() == {"push": 1, "email": 1, "sms": 1}


@pytest.mark.parametrize(("minutes", "mail"), [(5, "already_read"), (20, "sent")])
def test_reading_the_item_ends_the_ladder_where_it_stands(minutes, mail, calls, billing, ada, after):
    sent = billing.send(type="incident", priority="urgent")
    after(minutes=minutes)
    ada.change(ada.items()[0], read=True)
    after(hours=1)

    assert [outcome(billing, sent, channel) for channel in ("push", "email", "sms")] == ["sent", mail, "already_read"]
    assert "sms" not in calls()


def test_each_channel_gets_one_catch_up(calls, services, billing, ada, after, smtp):
    ada.prefer(paused_until="2027-03-02T12:00:00Z")
    sent = [billing.send("Budget"), billing.send("Outage", type="incident"), billing.send("Lunch")]
    after(hours=23)
    assert (calls(), len(ada.items())) == ({}, 3)

    after(hours=1)
    after(days=1)
    assert calls() == {"push": 1, "email": 1, "sms": 1, "chat": 1}
    for text in (smtp.only().everything, *services["push"].texts, *services["sms"].texts):
        assert all(event["data"]["title"] in text for event in sent)
    assert "Outage" not in services["chat"].texts[0]


def test_what_is_urgent_crosses_a_pause_on_every_channel(calls, billing, ada, after):
    ada.prefer(paused_until="2027-03-02T12:00:00Z")
    billing.send(priority="urgent")
    after(minutes=1)

    assert calls() == {"push": 1, "email": 1, "sms": 1, "chat": 1}
