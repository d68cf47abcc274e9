"""What `sample` has none of: amendments, threads, other channels, languages and waits. Each is left half done."""

import json

from messages_project.monitoring.audit import audit
from messages_project.setup.applying import apply_setup
from tests.deployment.sample import FILLED_AT, NEXT_DAY, SOON, as_it_was, at, mail_server
from tests.support import world
from tests.support.addresses import addresses, offer
from tests.support.amending import correction, resolution
from tests.support.clients import Follower, Person, Publisher, event, ok
from tests.support.services import Webhook
from tests.support.threads import assert_threads_equal_items, mute, threads, watch
from tests.support.workers import Workers

READERS = ["ada", "grace", "paused", "muting", "german", "bouncing"]
_CY = {"id": "cy", "name": "Cy"}
EVENTS = {
    each["id"]: each
    for each in [
        event("Tpyo", id="corrected"),
        event("Msitake", id="to-correct"),
        event("Approve", id="resolved", type="approval", subject="order/1"),
        event("Escalating", id="escalating", type="approval", subject="order/2"),
        event("Comment", id="watched", subject="task/42", watchers=True, actor=_CY),
        event("Held", id="held", type="alert", people=["paused"]),
        event("Invoice", id="translated", people=["german"], translations={"de": {"title": "Rechnung"}}),
        event("Bounced", id="bounced", type="alert", people=["bouncing"]),
        event("Chat", id="retried-chat", type="ping", people=["grace"]),
        event("Code 482913", id="sensitive", type="code", people=["retried"]),
    ]
}
AMENDMENTS = [
    correction(EVENTS["corrected"], "Typo", id="correction"),
    resolution(EVENTS["resolved"], id="resolution"),
]
PENDING = correction(EVENTS["to-correct"], "Mistake", id="pending-correction")
CATEGORIES = {
    "alert": {"email": "instant"},
    "ping": {"email": "off", "chat": "instant"},
    "approval": {"email": "instant", "after": {"email": "1h"}},
    "code": {"sensitive": True, "inbox": "off", "email": "instant"},
}
MAIL_TO_COME = {
    "ada@example.org": ["Escalating", "Mistake", "Typo"],
    "grace@example.org": ["Comment"],
    "paused@example.org": ["Held"],
    "german@example.org": ["Rechnung"],
    "retried@example.org": ["Code 482913"],
}


def _answers():
    billing, backend, people = Publisher("billing"), Publisher("backend"), list(map(Person, READERS))
    return {
        "receipts": [ok(billing.receipt(each)) for each in (*EVENTS.values(), *AMENDMENTS, PENDING)],
        "outcomes": [billing.outcomes(each) for each in EVENTS.values()],
        "digests": backend.digests(),
        "suppressions": backend.all(f"{backend.tenant}/suppressions"),
        "addresses": addresses(backend, "grace"),
        "threads": [threads(person) for person in people],
        "mutes": [person.all("/preferences/mutes") for person in people],
        "preferences": [ok(person.get("/preferences")) for person in people],
        "cursor": ok(people[0].get("/inbox/items"))["changes_cursor"],
    }


def _set_up(chat):
    world.build()
    settings = {"providers": ["chat"], "default": {"chat": "off"}, "categories": CATEGORIES}
    apply_setup({"providers": {"chat": chat.settings}, "tenants": {"acme": settings}})
    backend = Publisher("backend")
    for id in (*READERS[2:], "retried"):
        backend.put_person(id, email=f"{id}@example.org", **({"language": "de"} if id == "german" else {}))
    ok(offer(backend, "chat", "room-1", "grace"))
    watch(backend, add=["grace", "muting"])
    mute(Person("muting"))
    Person("paused").prefer(paused_until="2027-03-02T06:00:00Z")


def fill():
    """Fills an empty database. Returns what the API then says, and where the chat service was."""
    refusals = {"bouncing@example.org": "550 5.1.1 No such user", "retried@example.org": "452 4.2.2 Mailbox full"}
    with at(FILLED_AT), mail_server() as server, Webhook() as chat:
        _set_up(chat)
        server.on_recipient, chat.answer = lambda sender, address: refusals.get(address), lambda call: 500
        for events in (list(EVENTS.values()), AMENDMENTS):
            Publisher("billing").send_all(events)
            Workers().drain()
        ok(Publisher("billing").publish(PENDING), 202)
        return {"answers": _answers(), "chat": chat.url}


def with_chat_at(frozen, url):
    return json.loads(json.dumps(frozen).replace(frozen["chat"], url))


def assert_whole(answers, chat):
    with at(FILLED_AT):
        assert as_it_was(_answers(), answers) == answers
        assert not any(audit().values())
        after_the_bounce = Publisher("billing").send("Suppressed", type="alert", people=["bouncing"])
    with mail_server() as server:
        for instant in (SOON, NEXT_DAY):
            with at(instant):
                Workers().drain()

    titles = {"Suppressed", "Typo", "Mistake", "Rechnung", *(each["data"]["title"] for each in EVENTS.values())}
    mailed = {}
    for mail in server.calls:
        mailed[mail.to] = sorted(
            [*mailed.get(mail.to, []), *(line for line in mail.text.splitlines() if line in titles)]
        )
    assert mailed == MAIL_TO_COME
    assert [chat.read(call)[:2] for call in chat.calls] == [["room-1", "Chat"]]
    with at(NEXT_DAY):
        assert Publisher("billing").outcomes(after_the_bounce)["email"] == {"suppressed": 1}
        changes = Follower(Person("ada"), answers["cursor"]).catch_up()
        assert [change["item"]["title"] for change in changes] == ["Mistake"]
        assert_threads_equal_items(Person("ada"))
        assert not any(audit().values())
