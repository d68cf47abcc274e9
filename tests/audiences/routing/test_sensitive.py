import pytest

from audiences.queries import tenant_named
from messages_project.core.problems import Invalid
from messages_project.setup.applying import apply_setup
from publications.models import Publication
from tests.support.clients import Person, Publisher, event, ok
from tests.support.sensitive import CONTENT, SECRET, mark
from tests.support.visiting import Visitor
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("sensitive_categories")


def traced(backend):
    [item] = ok(backend.get("/tenants/acme/trace", person="ada"))["items"]
    return item


@pytest.mark.parametrize(
    "preferences",
    [
        {"categories": {"reset": {"email": "weekly", "inbox": "instant"}}},
        {"quiet_hours": {"from": "09:00", "until": "17:00"}},
        {"paused_until": "2027-03-05T00:00:00Z"},
    ],
    ids=["a digest", "quiet hours", "a pause"],
)
def test_each_goes_alone_and_at_once_on_the_named_channels(preferences, billing, backend, ada, workers, smtp):
    mark(email="daily")
    ada.prefer(**preferences)
    sent = [billing.send(**CONTENT, dedup_key="same") for _ in range(2)]
    workers.drain()

    assert [mail["Subject"].count(SECRET) for mail in smtp.accepted] == [1, 1]
    assert (ada.items(), billing.outcomes(sent[0])) == ([], {"inbox": {"off": 1}, "email": {"sent": 1}})


def test_a_delay_does_not_hold_it_and_a_named_inbox_shows_it(billing, ada, workers, smtp):
    mark(inbox="daily", after={"email": "10m"})
    billing.send(**CONTENT)
    workers.drain()

    assert ada.titles() == [CONTENT["title"]]
    assert CONTENT["url"] in smtp.only().text


def test_it_stays_sensitive_whatever_the_settings_become(billing, backend, ada, workers, smtp):
    billing.send(**CONTENT)
    configure(categories={"reset": {"email": "weekly", "inbox": "instant"}})
    workers.drain()

    assert (len(smtp.accepted), ada.items()) == (1, [])
    assert (traced(backend)["title"], traced(backend)["channels"]["inbox"]["cause"]) == ("[sensitive]", "sensitive")


def test_a_category_must_name_a_channel_and_people_are_offered_no_other(ada):
    mark(locked=False)
    with pytest.raises(Invalid, match="only on the channels that it names"):
        configure(categories={"reset": {"sensitive": True}})

    [category] = ok(ada.get("/preferences/categories"))["items"]
    assert (category["inbox"], category["email"], category["locked_channels"]) == ("off", "instant", ["inbox"])
    page = Visitor().sign_in("ada").get("/inbox/preferences").text
    assert ('name="email:reset"' in page, 'name="inbox:reset"' in page) == (True, False)


def test_a_broadcast_is_sensitive_in_all_its_tenants_if_one_said_so_at_its_acceptance(ada, workers, smtp, clock):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    broadcast = event(**CONTENT, tenant=None, source="/status", everyone=True, tenants="all")
    assert ok(Publisher("status").post("/broadcasts", broadcast), 202)["sensitive"] is True
    configure(categories={})
    workers.drain()

    titles = {str(each.tenant): each.title_for_operators for each in Publication.objects.all()}
    assert titles == {"None": "[sensitive]", "acme": "[sensitive]", "globex": "[sensitive]"}
    assert (ada.items(), len(Person("ada", "globex").items()), len(smtp.accepted)) == ([], 1, 3)
    clock.advance(days=7)
    workers.drain()
    assert Person("ada", "globex").items() == []


@pytest.mark.parametrize("preferences", [{"unsubscribed": True}, {"categories": {"reset": {"email": "off"}}}])
@pytest.mark.parametrize(("category", "mails"), [({}, 1), ({"locked": False}, 0)])
def test_it_is_locked_unless_the_category_says_otherwise(preferences, category, mails, billing, ada, workers, smtp):
    mark(**category)
    ada.prefer(**preferences)
    billing.send(**CONTENT)
    workers.drain()

    assert len(smtp.accepted) == mails


def test_the_implied_lock_goes_when_the_category_is_no_longer_sensitive(ada):
    stored = tenant_named("acme").categories["reset"]
    configure(categories={"reset": stored | {"sensitive": False}})

    assert ok(ada.get("/preferences/categories"))["items"][0]["locked"] is False


@pytest.mark.parametrize(
    ("times", "end"),
    [
        ({}, "2027-03-08T12:00:00Z"),
        ({"deliver_at": "2027-04-01T00:00:00Z"}, "2027-04-08T00:00:00Z"),
        ({"expires_at": "2027-05-01T00:00:00Z"}, "2027-05-01T00:00:00Z"),
    ],
)
def test_it_expires_a_week_after_it_takes_effect_unless_it_says_when(times, end, billing, ada, workers, clock):
    mark(inbox="instant")
    sent, _ = billing.send(**CONTENT, **times), billing.send("Plain")
    mended = billing.send(**CONTENT | {"title": "Mended"}, replaces=sent["id"], audience=None)
    clock.set(end)
    clock.advance(seconds=-1)
    workers.drain()
    assert set(ada.titles()) == {"Mended", "Plain"}

    clock.advance(seconds=1)
    workers.drain()

    assert ada.titles() == ["Plain"]
    assert [billing.delivery(each)["state"] for each in (sent, mended)] == ["expired", "complete"]


def test_its_week_may_pass_the_end_of_the_calendar(billing, workers):
    sent = billing.send(**CONTENT, deliver_at="9999-12-30T00:00:00Z")
    workers.drain()

    assert billing.delivery(sent)["state"] == "scheduled"


def test_every_receipt_says_whether_it_is_sensitive(billing):
    events = [event(**CONTENT), event("Plain")]
    first = [result["receipt"] for result in ok(billing.post("/publications", events))["results"]]
    configure(categories={})

    for receipts in (first, map(ok, map(billing.publish, events)), map(ok, map(billing.receipt, events))):
        assert [receipt["sensitive"] for receipt in receipts] == [True, False]
