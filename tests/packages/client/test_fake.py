"""One suite, against the fake and against the real server."""

import asyncio
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from messages_client import (
    Action,
    Actor,
    Attachment,
    Audience,
    Broadcast,
    Client,
    IdentityConflict,
    Invalid,
    Malformed,
    NoAnswer,
    NotFound,
    PartlyRefused,
    Problem,
    TooLarge,
    Translation,
    WatcherCounts,
    WriteCounts,
)
from messages_client.checking import checked, content_hash
from messages_client.pytest_plugin import fake_messages as fake_messages
from messages_client.testing import FakeClient
from messages_client.transport import encode
from messages_project.core import problems, strict_json
from messages_project.setup.applying import apply_setup
from publications.events import read_event
from tests.packages.client.samples import publication
from tests.support import world
from tests.support.clients import Person, Publisher
from tests.support.environment import ROOT

TOMORROW, YESTERDAY = (datetime.now(UTC) + timedelta(days=days) for days in (1, -1))


@pytest.fixture(params=["fake", "real"])
def messages(request):
    """A client, with two additions: `settle()`, and `titles(person)` for what someone has, oldest first."""
    if request.param == "fake":
        client = request.getfixturevalue("fake_messages")
        for tenant, people in world.PEOPLE.items():
            client.put_people(tenant, people)
        client.settle = lambda: None
        client.titles = lambda person, tenant="acme": [
            each.title for each in client.sent(to=person, tenant=tenant) if each.state == "complete"
        ]
        yield client
        return
    url, workers = request.getfixturevalue("live"), request.getfixturevalue("workers")
    rights = world.SETUP["publishers"]["billing"] | world.SETUP["publishers"]["backend"]
    apply_setup({"publishers": {"app": rights | {"broadcast": {"sources": ["/news"], "tenants": "all"}}}})
    with Client(url, Publisher("app").token) as client:
        client.settle = workers.drain
        client.titles = lambda person, tenant="acme": workers.drain() or Person(person, tenant).titles()[::-1]
        yield client


def correction(id, replaces, title, **fields):
    return publication(id, title, audience=None, replaces=replaces, **fields)


def nested(depth):
    return {"in": nested(depth - 1)} if depth else 1


def test_a_replay_is_told_from_a_conflict(messages):
    first = messages.publish(publication(attributes={"a": 1, "b": 2}))
    again = messages.publish(publication(attributes={"b": 2.0, "a": 1}))

    with pytest.raises(IdentityConflict):
        messages.publish(publication(attributes={"a": 1, "b": 2, "c": None}))

    assert (first.replayed, again.replayed, again.acceptance) == (False, True, first.acceptance)
    assert first.acceptance.content_hash == content_hash(checked(publication(attributes={"a": 1, "b": 2}).to_event()))
    assert messages.titles("ada") == ["Hello"]


def test_a_receipt_says_whether_its_event_is_sensitive(messages):
    if isinstance(messages, FakeClient):
        messages.mark_sensitive("reset")
    else:
        apply_setup({"tenants": {"acme": {"categories": {"reset": {"sensitive": True, "email": "instant"}}}}})
    events = [publication("a"), publication("b", type="reset"), correction("c", "b", "Again", type="reset")]

    first, replayed = messages.publish_many(events), messages.publish_many(events)

    asked = [messages.receipt(each.source, each.id) for each in events]
    assert [each.sensitive for each in (*first, *replayed, *asked)] == [False, True, True] * 3


REFUSED = [
    ({"title": ""}, Invalid, ["/data/title"]),
    ({"attachments": [Attachment(sha256="0" * 64, name="a")]}, Invalid, ["/data/attachments/0/sha256"]),
    ({"attachments": [Attachment(content=b"", name="a\n")]}, Invalid, ["/data/attachments/0/name"]),
    ({"attachments": [Attachment(content=bytes(2**22), name="a")] * 2}, Invalid, ["/data/attachments"]),
    ({"attachments": [Attachment(content=bytes(7 * 2**20 + 1), name="a")]}, TooLarge, []),
    ({"title": None, "body": "Text"}, Invalid, ["/data/title"]),
    ({"audience": None}, Invalid, ["/data/audience"]),
    ({"audience": Audience(people="ada")}, Invalid, ["/data/audience/people"]),
    ({"audience": Audience(people=[7])}, Invalid, ["/data/audience/people/0"]),
    ({"audience": Audience(watchers=True)}, Invalid, ["/subject"]),
    ({"type": "messages.receipt.accepted"}, Invalid, ["/type"]),
    ({"url": "javascript:alert(1)"}, Invalid, ["/data/url"]),
    ({"actions": [Action("", "/pay")]}, Invalid, ["/data/actions/0/label", "/data/actions/0/url"]),
    ({"deliver_at": datetime.fromisoformat("2027-03-14T08:00")}, Invalid, ["/data/deliver_at"]),
    ({"replaces": "other", "priority": "urgent"}, Invalid, ["/data/audience", "/data/priority"]),
    ({"replaces": "never", "audience": None}, Invalid, ["/data/replaces"]),
    ({"resolves": ["note"], "audience": None}, Invalid, ["/subject"]),
    ({"language": "German"}, Invalid, ["/data/language"]),
    ({"language": "pt-BR", "translations": {"pt_br": Translation(title="Olá")}}, Invalid, ["/data/translations/pt_br"]),
    ({"reply_to": "Support"}, Invalid, ["/data/reply_to"]),
    ({"translations": {"de": Translation(title="")}}, Invalid, ["/data/translations/de/title"]),
    ({"attributes": {"a/b": 2**53}}, Invalid, ["/data/attributes/a~1b"]),
    ({"attributes": {"ratio": float("inf")}}, Malformed, []),
    ({"attributes": nested(31)}, Malformed, []),
    ({"body": "a\0b"}, Malformed, []),
    ({"attributes": {"blob": "x" * 600_000}}, TooLarge, []),
]


def test_an_event_that_breaks_the_contract_is_refused_at_the_same_field(messages):
    for changes, expected, pointers in REFUSED:
        with pytest.raises(expected) as caught:
            messages.publish(publication(**changes))
        assert sorted(fault.pointer for fault in caught.value.errors) == pointers, changes

    assert not messages.publish(publication(attributes=nested(30))).replayed


def test_each_of_a_batch_is_judged_alone(messages):
    with pytest.raises(PartlyRefused) as caught:
        messages.publish_many([publication("a", "A"), publication("a", "B"), correction("c", "a", "C")])

    assert [type(each).__name__ for each in caught.value.results] == ["Accepted", "IdentityConflict", "Accepted"]
    assert messages.titles("ada") == ["C"]


@pytest.mark.parametrize(
    ("audience", "reached"),
    [
        (Audience(groups=["Finance"]), "grace"),
        (Audience(people=["ada", "gone"], groups=["eng"]), "ada"),
        (Audience(everyone=True, except_=["grace"]), "lin"),
        (Audience(roles=["admin"], people=["guest"]), "guest lin"),
        (Audience(watchers=True), "guest"),
    ],
)
def test_an_audience_reaches_the_same_people(messages, audience, reached):
    messages.put_person("acme", "lin", roles=["admin"])
    messages.put_person("acme", "guest", groups=["finance"], guest=True)
    messages.put_person("acme", "gone", groups=["finance"])
    messages.change_watchers("acme", "task/1", add=["ada", "guest", "gone"])
    messages.deactivate_person("acme", "gone")

    messages.publish(publication(audience=audience, subject="task/1", actor=Actor("ada", "Ada")))
    messages.settle()

    messages.put_person("acme", "gone", active=True)
    assert [id for id in ("ada", "gone", "grace", "guest", "lin") if messages.titles(id)] == reached.split()


def test_the_last_correction_wins_and_retracting_one_retracts_all(messages):
    messages.publish_many([publication(), correction("two", "one", "Second"), correction("three", "two", "Third")])
    with pytest.raises(Invalid, match="/type"):
        messages.publish(correction("four", "one", "Fourth", type="other"))
    assert messages.titles("ada") == ["Third"]

    messages.retract("/billing", "two")

    assert messages.publish(publication()).delivery.state == "retracted"
    assert messages.titles("ada") == []
    with pytest.raises(NotFound):
        messages.retract("/billing", "four")


def test_time_and_resolutions_decide_a_receipts_state(messages):
    messages.publish(publication("asked", "Asked", subject="expense/1"))
    messages.publish(publication("reminder", subject="expense/1", deliver_at=TOMORROW))
    messages.publish(publication("other", subject="expense/2", deliver_at=TOMORROW))
    messages.publish(publication("old", expires_at=YESTERDAY))
    messages.settle()
    messages.publish(publication("done", subject="expense/1", audience=None, resolves=["note"]))
    messages.settle()

    deliveries = [messages.receipt("/billing", id).delivery for id in ("asked", "reminder", "other", "old")]

    assert [(each.state, bool(each.resolved_at)) for each in deliveries] == [
        ("complete", True),
        ("complete", True),
        ("scheduled", False),
        ("expired", False),
    ]
    assert [each.processed for each in deliveries[:3]] == [1, 0, 0]
    assert messages.titles("ada") == ["Asked"]


def test_a_broadcast_reaches_each_tenant(messages):
    news = Broadcast(source="/news", id="n", type="news", title="Hi", audience=Audience(everyone=True), tenants="all")
    messages.broadcast(news)
    with pytest.raises(Invalid, match="/data/tenants"):
        messages.broadcast(replace(news, id="m", tenants=None))

    assert (messages.titles("grace"), messages.titles("ada", "globex")) == (["Hi"], ["Hi"])
    children = messages.broadcast_receipt("/news", "n").children
    assert {child.tenant: child.delivery.processed for child in children} == {"acme": 2, "globex": 1}
    messages.retract_broadcast("/news", "n")
    assert messages.titles("ada", "globex") == []


def test_people_and_watchers_are_kept_alike(messages):
    people = [{"id": "a/b"}, {"id": "ada", "email": None}, {"id": "grace", "name": "Grace"}]
    assert messages.put_people("acme", people) == WriteCounts(created=1, updated=1, unchanged=1)
    ada = messages.person("acme", "ada")
    assert (ada.email, ada.name, ada.groups) == (None, "Ada", ["eng", "finance"])
    assert [each.id for each in messages.people("acme", email="grace@example.org")] == ["grace"]
    with pytest.raises(Invalid, match="/mail"):
        messages.put_person("acme", "a/b", mail="a@example.org")
    with pytest.raises(NotFound):
        messages.person("acme", "nobody")

    messages.change_watchers("acme", "task/1", add=["ada", "a/b"])
    assert messages.change_watchers("acme", "task/1", add=["a/b"], remove=["ada", "grace"]) == WatcherCounts(0, 1)
    assert [each.person for each in messages.watchers("acme", "task/1")] == ["a/b"]
    assert messages.sign_in("acme", "ada").expires_at > datetime.now(UTC)
    assert messages.sign_out("acme", "ada") is None


def test_the_fake_says_what_went_to_whom_without_a_directory(fake_messages):
    fake_messages.publish(publication("a", audience=Audience(people=["7", "8"]), body="Text", subject="task/1"))
    asyncio.run(fake_messages.async_client().publish(publication("b", type="alert")))
    with fake_messages.outage(), pytest.raises(NoAnswer):
        fake_messages.publish(publication("c"))

    [sent] = fake_messages.sent(to=7)
    assert (sent.id, sent.people, sent.body) == ("a", {"7", "8"}, "Text")
    assert fake_messages.sent(subject="task/1") == [sent]
    assert [each.id for each in fake_messages.sent(type="alert")] == ["b"]
    assert [event["id"] for event in fake_messages.events] == ["a", "b"]
    with pytest.raises(NotImplementedError, match="/outcomes"):
        fake_messages.outcomes("/billing", "a")


CORPUS = [
    (json.loads(line)["event"], kind == "broadcast")
    for kind in ("publication", "broadcast")
    for line in (ROOT / f"tests/contracts/accepted/{kind}-1.jsonl").read_text().split("\n")
    if line
]
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "de", "a\nb", "https://a.example"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["de", "title", "people"]), inner),
    max_leaves=3,
)


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 2)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=500, deadline=None)
@given(st.data())
def test_the_checks_judge_any_changed_event_as_the_server_does(data):
    event, broadcast = CORPUS[data.draw(st.integers(0, len(CORPUS) - 1))]
    event = json.loads(json.dumps(event))
    spots = [*places(event), *((event["data"], name) for name in ("replaces", "resolves", "translations", "new"))]
    holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    holder[key] = data.draw(_VALUES)

    try:
        expected = read_event(strict_json.parse_unchecked(encode(event)), broadcast=broadcast).content_hash
    except problems.Problem as problem:
        expected = problem.status
    try:
        found = content_hash(checked(event, broadcast=broadcast))
    except Problem as problem:
        found = problem.status

    assert found == expected


def test_the_fake_keeps_files_and_takes_an_event_with_no_title(fake_messages):
    first, second = (Attachment(content=each, name="a.pdf", content_type="application/pdf") for each in (b"1", b"2"))
    fake_messages.publish(publication(title=None, attachments=[first]))
    before = fake_messages.sent()
    fake_messages.publish(correction("fix", "one", "Titled", attachments=[second]))
    between = fake_messages.sent()
    fake_messages.publish(correction("again", "one", None))

    shown = [(each.title, each.attachments) for each in (*before, *between, *fake_messages.sent())]
    assert shown == [(None, [first]), ("Titled", [second]), (None, [])]
