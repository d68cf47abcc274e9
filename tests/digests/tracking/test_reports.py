"""Opens and clicks that a provider reports, and every way to unsubscribe."""

# ruff: noqa: F811 (the imported fixtures)

import json
import re

import pytest

from digests.models import Digest, Feedback
from tests.digests.providers.test_mail_apis import TAKEN, api, use  # noqa: F401
from tests.digests.providers.test_twilio import reply, texts  # noqa: F401
from tests.digests.tracking.conftest import by_ada
from tests.digests.tracking.test_links import URL, tracked_in
from tests.support.clients import event, ok
from tests.support.console import page_of
from tests.support.maintenance import maintain
from tests.support.providers import explanation, post_feedback
from tests.support.world import configure

ALL = ("a", "b", "c")


@pytest.fixture
def mail(billing, workers, smtp, close_digests, clock):
    """Ada's digest shows two of its three entries. Grace has one too."""
    configure(track_clicks=True, unsubscribe="category", digests={"weekly": {"max_buffer_events": 2}})
    configure(default={"email": "weekly"})
    billing.send_all([*(event(id=name, url=URL) for name in ALL), event(id="hers", people=["grace"])])
    workers.drain(), close_digests()
    return next(each for each in smtp.accepted if each.to.startswith("ada"))


@pytest.fixture
def report(mail, backend):
    token = backend.digest(person="ada")["send_token"]
    return lambda kind: ok(
        backend.post(f"{backend.tenant}/feedback", {"send_token": token, "kind": kind, "detail": URL})
    )


@pytest.fixture
def link(mail):
    return mail["List-Unsubscribe"].strip("<> ")


def test_an_open_and_a_click_count_once_and_keep_no_url(report, recorded, backend, ada):
    for kind in ("opened", "clicked") * 2:
        assert report(kind) == {"matched": 1}

    assert (recorded("opened"), recorded("clicked")) == ([by_ada(*ALL)], [by_ada("a", "b")])
    assert sorted(Feedback.objects.values_list("kind", "detail")) == [("clicked", ""), ("opened", "")]
    assert "reported that it was opened" in explanation(backend, event(id="c"))
    assert ada.counts()["unread"] == 3


def test_a_reported_click_adds_nothing_to_one_by_the_redirect(mail, report, recorded, visitor):
    visitor.get(tracked_in(mail.text)[1])
    report("clicked")

    assert recorded("clicked") == [by_ada("b")]


@pytest.mark.parametrize(("record", "kind"), [("Open", "opened"), ("Click", "clicked")])
def test_a_mail_service_reports_them_whatever_the_setting(
    api, billing, workers, recorded, tables_holding, record, kind
):
    use("postmark", api.url)
    api.answers = [TAKEN["postmark"]]
    billing.send(id="a")
    workers.drain()

    posted = {"RecordType": record, "MessageID": "id-1", "Recipient": "ada@example.org", "OriginalLink": URL}
    assert [ok(post_feedback("relay", posted)) for _ in range(2)] == [{"matched": 1}] * 2
    assert (recorded(kind), tables_holding("acme.example/7")) == ([by_ada("a")], set())


def test_a_mails_link_records_each_real_change_with_its_entries(link, visitor, recorded, backend, root):
    everything = link.partition("?")[0]
    visitor.get(link)
    assert recorded("unsubscribed") == []

    for each in (link, link, everything, everything, f"{everything}?category=other"):
        visitor.post(each)
    again = visitor.submit(visitor.get(everything))
    assert "subscribed again" in again.text
    visitor.submit(visitor.get(everything))

    assert recorded("unsubscribed") == [by_ada(*ALL, category="note"), by_ada(*ALL), by_ada(*ALL)]
    assert "unsubscribed by its link" in explanation(backend, event(id="a"))
    assert root.read(page_of(Digest.objects.get(person__external_id="ada"))).count("<strong>Unsubscribed") == 1
    [exported] = json.loads(maintain("people", "show", "acme", "ada"))["digests"]
    assert all(entry["unsubscribed_at"] for entry in exported["entries"])


@pytest.mark.parametrize("named", ["", "-{hers}", "-x", f"-{'9' * 30}"])
def test_a_link_that_names_no_mail_of_theirs_works_with_no_entries(link, visitor, recorded, backend, named):
    other = re.sub(r"-\d+/", f"{named.format(hers=backend.digest(person='grace')['id'])}/", link.partition("?")[0])

    assert visitor.post(other).status_code == 200
    assert recorded("unsubscribed") == [by_ada()]


@pytest.mark.parametrize("way", ["page", "own API", "backend's API", "directory", "complaint"])
def test_any_other_way_is_recorded_once_with_no_entries(report, reader, ada, backend, recorded, way):
    ada.prefer(digest_at="06:00")
    for _ in range(2):
        match way:
            case "page":
                reader.submit(reader.get("/inbox/preferences"), {"unsubscribed": "on"})
            case "own API":
                ada.prefer(unsubscribed=True)
            case "backend's API":
                ok(backend.patch(f"{backend.tenant}/preferences", {"unsubscribed": True}, person="ada"))
            case "directory":
                people = [{"id": name, "preferences": {"unsubscribed": True}} for name in ("ada", "newcomer")]
                ok(backend.post(f"{backend.tenant}/people", people))
            case "complaint":
                report("complained")
    ada.prefer(digest_at="07:00"), report("complained")

    assert recorded("unsubscribed") == [by_ada()]
    assert "messages.unsubscribed" in [
        each["type"] for each in json.loads(maintain("people", "show", "acme", "ada"))["activity"]
    ]


def test_stop_is_recorded_once_in_each_tenant_until_start(texts, recorded):
    for number, word in enumerate(["STOP", "STOP", "START", "STOP"]):
        reply(word, sid=f"SM{number}")

    by_tenant = sorted(recorded("unsubscribed"), key=lambda data: data["tenant"])
    assert by_tenant == [by_ada(channel="sms")] * 2 + [by_ada(channel="sms", tenant="globex")] * 2
