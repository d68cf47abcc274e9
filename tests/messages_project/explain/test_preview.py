import html
import json
import re
from datetime import datetime

import pytest
from django.test import Client

from audiences.queries import tenant_named
from audiences.routing.rules import Rule
from messages_project.explain.preview import forecast, personal
from messages_project.explain.preview.drafts import draft_of
from publications.delivery import discovery
from tests.support.addresses import register
from tests.support.clients import Person, event, ok, pointers, problem
from tests.support.console import operator, words
from tests.support.world import configure
from tests.system.test_outsiders import contents

pytestmark = pytest.mark.usefixtures("clock")

PREVIEW, PAGE = "/tenants/acme/preview", "/admin/preview/"
QUIET = {"quiet_hours": {"from": "11:00", "until": "15:00"}}
INSTANT = {"default": {"email": "instant"}}
_LINK = re.compile(r"https?://[^\s\"<>]+/inbox/[^\s\"<>]*")


def preview(backend, sent, person=None):
    return ok(backend.post(PREVIEW, sent, person=person))


def without_links(text):
    return _LINK.sub("LINK", text).split()


def test_the_counts_are_those_of_the_real_delivery_and_nothing_is_stored(
    billing, backend, grace, workers, superuser, monkeypatch
):
    monkeypatch.setattr(forecast, "PEOPLE_AT_A_TIME", 2)
    backend.add_people(6, groups=["finance"])
    grace.prefer(unsubscribed=True)
    backend.put_person("p0", email=None)
    backend.put_person("p1", guest=True)
    backend.put_person("p2", active=False)
    ok(Person("p3").put("/preferences/mutes", {"subject": "task/1", "muted": True}))
    audience = {"groups": ["Finance", "nowhere"], "people": ["p2", "nobody"], "without": ["p4"]}
    sent = event(subject="task/1", actor={"id": "p5", "name": "Five"}, **audience)
    before = contents(superuser)

    answer = preview(backend, sent, "ada")

    assert contents(superuser) == before
    assert answer["channels"] == {
        "inbox": {"instant": 3, "ineligible": 1, "muted": 1},
        "email": {"daily": 1, "off": 1, "no_address": 1, "ineligible": 1, "muted": 1},
    }
    assert answer["unknown"] == {"people": ["nobody"], "groups": ["nowhere"]}
    ok(billing.publish(sent), 202)
    workers.drain()
    real, shared = billing.delivery(sent), ("audience", "unknown", "reason")
    assert [answer[name] for name in shared] == [real[name] for name in shared]
    outcome = {"instant": "unread", "daily": "buffered"}
    assert billing.outcomes(sent) == {
        channel: {outcome.get(mode, mode): count for mode, count in counts.items()}
        for channel, counts in answer["channels"].items()
    }


@pytest.mark.parametrize(
    ("tenant", "chosen", "data", "send_at", "says"),
    [
        ({}, {}, {}, "03-02T08:00", "built-in one is `daily`"),
        ({}, {"timezone": "Asia/Tokyo", "default": {"email": "weekly"}}, {}, "03-07T23:00", "weekly digest"),
        ({}, {"default": {"email": "batched"}} | QUIET, {}, "03-01T15:00", "Quiet hours"),
        ({}, QUIET, {"priority": "urgent"}, "03-01T12:00", "urgent"),
        (INSTANT, {}, {"deliver_at": "2027-03-05T10:00:00Z"}, "03-05T10:00", "tenant's default"),
        (INSTANT, {"paused_until": "2027-03-04T09:00:00Z"}, {}, "03-04T09:00", "pause"),
        (INSTANT | {"categories": {"note": {"after": {"email": "10m"}}}}, {}, {}, "03-01T12:10", "wait 10m"),
        ({"categories": {"note": {"email": "daily", "sensitive": True}}}, QUIET, {}, "03-01T12:00", "sensitive"),
        (
            {"brand": {"footer": "Acme, 1 High Street"}, "unsubscribe": "category"},
            {"language": "de-AT"},
            {"translations": {"de": {"title": "Hallo <b>", "body": "Grüße"}}, "actor": {"id": "bo", "name": "Bo"}},
            "03-02T08:00",
            "daily digest",
        ),
    ],
)
def test_the_real_mail_leaves_at_that_time_and_says_the_same(
    billing, backend, ada, workers, clock, smtp, tenant, chosen, data, send_at, says
):
    configure(**tenant)
    ada.prefer(**chosen)
    sent = event(body="Some <i>text</i>", subject="task/1", url="https://acme.example/1", **data)

    said = preview(backend, sent, "ada")["person"]["email"]

    assert said["send_at"] == f"2027-{send_at}:00Z" and says in said["explanation"]
    ok(billing.publish(sent), 202)
    due = datetime.fromisoformat(said["send_at"])
    for moment in (clock.now, due - datetime.resolution) if due > clock.now else ():
        clock.now = moment
        workers.drain()
    assert not smtp.accepted
    clock.now = due
    workers.drain()
    [mail] = smtp.accepted
    assert said["subject"] == mail["Subject"]
    assert [without_links(said[part]) for part in ("text", "html")] == list(map(without_links, (mail.text, mail.html)))


def test_it_joins_the_digest_that_is_open_or_the_weekly_one_if_that_is_full(billing, backend, ada, workers, clock):
    configure(categories={"chat": {"email": "batched"}}, digests={"daily": {"max_buffer_events": 1}})
    billing.send_all([event(), event(type="chat")])
    workers.drain()
    clock.advance(minutes=4)

    batched, daily = (preview(backend, event(type=name), "ada")["person"]["email"] for name in ("chat", "note"))

    assert batched["send_at"] == "2027-03-01T12:10:00Z"
    assert daily["send_at"] == "2027-03-08T08:00:00Z" and "is full" in daily["explanation"]


def test_the_links_in_its_mail_change_nothing(backend, ada, superuser):
    said = preview(backend, event(subject="task/1"), "ada")["person"]["email"]
    links = {html.unescape(link) for link in _LINK.findall(said["text"] + said["html"])}
    before = contents(superuser)

    statuses = {link.split("/")[4]: Client().post(link).status_code for link in links}

    assert (statuses["unsubscribe"], statuses["mute"]) == (404, 404)
    assert contents(superuser) == before


def test_a_short_message_is_shown_too(serve, backend):
    register(backend, serve("webhook", "sms"))

    answer = preview(backend, event("Disk full", people=["ada", "grace"]), "ada")

    assert answer["channels"]["sms"] == {"instant": 1, "no_address": 1}
    assert answer["person"]["sms"]["text"].startswith("Disk full\n") and answer["person"]["sms"]["html"] is None
    assert [answer["person"]["email"][name] for name in ("mode", "cause", "text")] == ["off", "tenant_default", None]


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (event(people=["grace"]), "not_named"),
        (event(people=["ada@example.org"]), "misnamed"),
        (event(everyone=True, actor={"id": "ada", "name": "Ada"}), "actor"),
        (event(subject="task/1", watchers=True), "not_watching"),
        (event(expires_at="2027-03-01T11:00:00Z"), "expired"),
        (event(everyone=True), "too_large"),
    ],
)
def test_it_says_why_someone_would_be_left_out(backend, monkeypatch, sent, cause):
    monkeypatch.setattr(discovery, "MAX_AUDIENCE", 1)

    said = preview(backend, sent, "ada")["person"]

    assert {(each["mode"], each["cause"], each["send_at"], each["text"]) for each in said.values()} == {
        ("off", cause, None, None)
    }


def test_what_would_expire_first_or_cannot_be_rendered_has_no_time(backend, broken_template):
    for sent, says in ((event(expires_at="2027-03-01T13:00:00Z"), "expire"), (event(type="broken"), "no_such_tag")):
        said = preview(backend, sent, "ada")["person"]

        assert said["inbox"]["send_at"] == "2027-03-01T12:00:00Z"
        assert said["email"]["send_at"] is None and says in said["email"]["explanation"]


def test_a_sensitive_event_would_expire_as_a_real_one_does(backend, ada):
    configure(categories={"note": {"sensitive": True, "email": "instant"}})

    draft = draft_of(tenant_named("acme"), event(), now=datetime.fromisoformat("2027-03-01T12:00Z"))

    assert draft.expires_at == datetime.fromisoformat("2027-03-08T12:00Z")


def test_every_rule_has_its_sentence():
    assert personal._BECAUSE.keys() == set(Rule)


def test_it_refuses_what_acceptance_would_and_what_sends_nothing(backend, billing):
    correction = event(replaces="earlier")
    del correction["data"]["audience"]

    assert "person" not in preview(backend, event(tenant=None))
    assert pointers(backend.post(PREVIEW, event(""))) == ["/data/title"]
    assert pointers(backend.post(PREVIEW, event(url="acme://1"))) == ["/data/url"]
    assert pointers(backend.post(PREVIEW, event(tenant="globex"))) == ["/tenant"]
    assert pointers(backend.post(PREVIEW, correction)) == ["/data/replaces"]
    assert pointers(backend.post(PREVIEW, [event()])) == [""]
    problem(backend.post(PREVIEW, event(), person="nobody"), 404)
    problem(billing.post(PREVIEW, event()), 403)


def test_a_read_only_operator_previews_in_their_own_tenants_alone(world):
    console = operator("reader", tenants=["acme"], role="viewer")
    paid = event("Invoice 1042 was paid", groups=["finance"])
    form = console.get(PAGE, {"person": "ADA@example.org", "event": json.dumps(paid)})

    def answer(**changes):
        return console.submit(form, **{"tenant": "acme"} | changes).text

    page = answer()
    assert "It would be for 2 people" in page and "For Ada" in words(page)
    assert "Invoice 1042 was paid" in html.unescape(re.search('<iframe sandbox [^>]*srcdoc="([^"]*)"', page)[1])
    assert "globex" not in form.text and "It would be for" not in answer(tenant="globex")
    assert "Nobody in this tenant" in answer(person="ada@globex.example")
    assert "/specversion: This is required" in answer(event="{}")
    assert 'role="alert"' in answer(event="{")
    assert tenant_named("acme").publication_set.count() == 0
