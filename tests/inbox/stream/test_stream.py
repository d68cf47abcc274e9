from datetime import timedelta

import pytest
from django.test import Client

from audiences.identity.tokens import issue_person_token
from audiences.queries import person_named, tenant_named
from inbox.sign_in import sessions
from inbox.stream import handler, hub
from messages_project.core.web import cursors
from messages_project.core.web.session_store import SessionStore
from tests.support.clients import API, Caller, Person, event, ok, pointers, problem
from tests.support.stream import listen, refusal
from tests.support.workers import eventually
from tests.support.world import configure


def row_id(name):
    return person_named(tenant_named("acme"), name).pk


@pytest.fixture
def session(world):
    session = SessionStore()
    sessions.begin(session, row_id("ada"))
    session.save()
    return session


def cookie(session):
    return {"Cookie": f"messages_session={session.session_key}"}


@pytest.fixture
def hints_only(monkeypatch):
    """Takes away the roll call, which would make up for a hint that was not heard."""
    monkeypatch.setattr(hub, "need_attention", lambda subscriptions: [False] * len(subscriptions))


def test_a_stream_starts_from_now_and_tells_each_change_and_the_counts(live, billing, ada, workers):
    billing.send("Before")
    workers.fan_out()
    with listen(live, ada.token) as stream:
        assert stream.response.headers["Content-Type"] == "text/event-stream"
        assert stream.response.headers["X-Accel-Buffering"] == "no"
        assert next(stream.events)[::2] == ("counts", {"unread": 1, "unseen": 1})

        invoice = billing.send("Invoice")
        workers.fan_out()
        arrival, item = stream.next("change"), ada.items()[0]
        assert arrival.data == {"op": "upsert", "item": item}
        assert arrival.id == ok(ada.get("/inbox/items"))["changes_cursor"]
        assert stream.next("counts").data == {"unread": 2, "unseen": 2}

        ada.change(item, seen=True)
        assert stream.next("counts").data == {"unread": 2, "unseen": 1}

        ok(billing.retract(invoice))
        workers.drain()
        assert stream.next("change").data == {"op": "remove", "id": item["id"]}
        assert stream.next("counts").data == {"unread": 1, "unseen": 1}


def test_a_hint_alone_wakes_each_of_a_persons_streams(live, billing, ada, workers, hints_only, superuser):
    with listen(live, ada.token) as one, listen(live, ada.token) as other:
        one.next("counts"), other.next("counts")
        eventually(lambda: superuser.execute("SELECT FROM pg_stat_activity WHERE query LIKE 'LISTEN %'").rowcount)
        billing.send("Both")
        workers.fan_out()
        assert one.titles(1) == other.titles(1) == ["Both"]


def test_listening_resumes_when_its_connection_is_lost(live, billing, ada, workers, hints_only, superuser):
    listeners = "FROM pg_stat_activity WHERE query LIKE 'LISTEN %' AND state = 'idle'"
    with listen(live, ada.token) as stream:
        [lost] = eventually(lambda: superuser.execute(f"SELECT pid, pg_terminate_backend(pid) {listeners}").fetchall())
        eventually(lambda: superuser.execute(f"SELECT {listeners} AND pid <> {lost[0]}").rowcount)
        billing.send("Heard again")
        workers.fan_out()
        assert stream.titles(1) == ["Heard again"]


def test_a_stream_carries_only_its_own_persons_items(live, billing, rival, ada, workers):
    with listen(live, ada.token) as stream:
        billing.send("For Grace", people=["grace"])
        rival.send("For the other Ada", tenant="globex")
        workers.fan_out()
        billing.send("For Ada")
        workers.fan_out()
        assert stream.titles(1) == ["For Ada"]


def test_a_client_that_keeps_reconnecting_misses_nothing_and_repeats_nothing(live, billing, ada, workers):
    with listen(live, ada.token) as stream:
        stream.next("counts")  # Dropped before any change.
    titles = [f"Note {number}" for number in range(130)]
    billing.send_all([event(title) for title in titles])
    workers.fan_out()

    heard, first_cursor = [], stream.last_id
    for count in (1, 9, 120):
        # As a browser does, it repeats its first address and adds the header.
        with listen(live, ada.token, headers={"Last-Event-ID": stream.last_id}, cursor=first_cursor) as stream:
            heard += stream.titles(count)
    assert heard == ada.titles()[::-1]
    assert sorted(heard) == sorted(titles)


def test_what_was_retracted_before_the_sweep_comes_as_a_removal(live, billing, ada, workers):
    cursor = ok(ada.get("/inbox/items"))["changes_cursor"]
    secret = billing.send("Secret")
    workers.fan_out()
    ok(billing.retract(secret))
    with listen(live, ada.token, cursor=cursor) as stream:
        assert stream.next("change").data["op"] == "remove"
        assert stream.next("counts").data == {"unread": 0, "unseen": 0}


def test_a_publishers_text_cannot_make_an_event(live, billing, ada, workers):
    body = 'one\n\nevent: counts\r\ndata: {"unread": 99}\n\n\u2028 🎉'
    with listen(live, ada.token) as stream:
        billing.send(body=body)
        workers.fan_out()
        assert stream.next("change").data["item"]["body"] == body
        assert stream.next("counts").data["unread"] == 1


def test_a_quiet_stream_has_heartbeats(live, ada, monkeypatch):
    monkeypatch.setattr(handler, "HEARTBEAT_SECONDS", 0.05)
    with listen(live, ada.token) as stream:
        assert stream.next("comment") and stream.next("comment")


def test_a_stream_ends_with_its_token(live, world):
    token = issue_person_token("acme", "ada", timedelta(seconds=3))
    with listen(live, token) as stream:
        assert stream.rest() == ["counts"]
    problem(refusal(live, token), 401)


def test_a_stream_ends_with_the_membership(live, backend, ada, session):
    with listen(live, ada.token) as by_token, listen(live, headers=cookie(session)) as by_cookie:
        by_token.next("counts"), by_cookie.next("counts")
        backend.put_person("ada", active=False)
        assert by_token.rest() == by_cookie.rest() == []
    problem(refusal(live, ada.token), 401)


def test_the_pages_session_opens_a_stream_until_sign_out(live, billing, workers, session):
    signed_in = cookie(session)
    with listen(live, headers=signed_in | {"Origin": live}) as stream:
        billing.send("By cookie")
        workers.fan_out()
        assert stream.titles(1) == ["By cookie"]
        stream.next("counts")
        sessions.end(session)
        assert stream.rest() == []
    problem(refusal(live, headers=signed_in), 401)


def test_nothing_is_written_after_sign_out_even_before_the_roll_call(live, billing, workers, session, monkeypatch):
    with listen(live, headers=cookie(session)) as stream:
        stream.next("counts")
        monkeypatch.setattr(hub, "need_attention", lambda all: [bool(Person("ada").items())] * len(all))
        sessions.end(session)
        billing.send("Too late")
        workers.fan_out()
        assert stream.rest() == []


def test_a_cookie_is_no_use_to_another_origin_or_beside_a_bad_token(live, session):
    configure(allowed_origins=["https://app.acme.example"])
    refused = refusal(live, headers=cookie(session) | {"Origin": "https://app.acme.example"})
    problem(refused, 401)
    assert "Access-Control-Allow-Credentials" not in refused.headers
    problem(refusal(live, "not-a-token", headers=cookie(session)), 401)


def test_a_garbled_cookie_is_the_same_as_none(live, world):
    garbled = {"Cookie": r'messages_session="aaaaaaaa\000"'}
    problem(refusal(live, headers=garbled), 401)
    assert [Client().get(path, headers=garbled).status_code for path in ("/inbox/", "/admin/")] == [401, 302]


def test_refusals_are_problem_documents(live, billing, ada, grace):
    graces = ok(grace.get("/inbox/items"))["changes_cursor"]
    ahead = cursors.encode(f"changes:{row_id('ada')}", 7)

    problem(refusal(live), 401, "unauthenticated")
    problem(refusal(live, billing.token), 401, "unauthenticated")
    problem(refusal(live, token=None, access_token=ada.token), 401, "unauthenticated")
    assert pointers(refusal(live, ada.token, cursor="nonsense")) == ["/cursor"]
    assert pointers(refusal(live, ada.token, cursor=graces)) == ["/cursor"]
    assert pointers(refusal(live, ada.token, headers={"Last-Event-ID": b"\xff\xfe"})) == ["/Last-Event-ID"]
    assert pointers(refusal(live, ada.token, since="now")) == ["/since"]
    problem(refusal(live, ada.token, cursor=ahead), 410, "cursor-expired")
    problem(ada.post("/inbox/stream"), 405)


def test_the_openapi_file_describes_the_stream(db):
    described = ok(Caller(None).get("/openapi.json"))["paths"][f"{API}/inbox/stream"]["get"]
    assert list(described["responses"]["200"]["content"]) == ["text/event-stream"]
    assert {parameter["name"] for parameter in described["parameters"]} == {"cursor", "Last-Event-ID"}
    assert described["security"] == [{"pageSession": []}, {"personToken": []}]
