"""A category's sender and reply address, and an event's reply address."""

import pytest

from messages_project.core.problems import Invalid
from tests.support.amending import correction
from tests.support.clients import event, pointers
from tests.support.mail import MailServer
from tests.support.providers import attempts, explanation, provide, run_for, states
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")

BILLS = {"mail_from": "billing@acme.example", "reply_to": "Accounts <accounts@acme.example>"}
NO_ADDRESSES = ["nobody", "a@example.org, b@example.org", "a@example.org\r\nBcc: b@example.org", "é@example.org"]


@pytest.fixture(autouse=True)
def _senders(world):
    own = {"mail_from": "Acme <hello@acme.example>", "reply_to": "help@acme.example"}
    configure(default={"email": "instant"}, categories={"bill": BILLS}, **own)


def refusing(word):
    return lambda sender: word in sender and "553 5.7.1 Sender not allowed"


@pytest.mark.parametrize("reply_to", [*NO_ADDRESSES, ""])
def test_acceptance_and_the_preview_refuse_a_reply_address_that_a_tenant_could_not_have(billing, backend, reply_to):
    sent = event(reply_to=reply_to)

    assert pointers(billing.publish(sent)) == ["/data/reply_to"]
    assert pointers(backend.post("/tenants/acme/preview", sent)) == ["/data/reply_to"]


@pytest.mark.parametrize("member", BILLS)
def test_nor_can_a_category_have_one(member):
    for address in NO_ADDRESSES:
        with pytest.raises(Invalid) as refusal:
            configure(categories={"bill": {member: address}})

        assert [fault.location for fault in refusal.value.faults] == [("tenants", "acme", "categories", "bill", member)]


@pytest.mark.parametrize(
    ("events", "sender", "reply_to"),
    [
        ([{"type": "note"}], "hello", "help@acme.example"),
        ([{"type": "bill"}], "billing", BILLS["reply_to"]),
        ([{"type": "bill", "reply_to": "Zoë <zoe@bücher.example>"}], "billing", "Zoë <zoe@xn--bcher-kva.example>"),
        ([{"type": "bill", "reply_to": "zoe@example.org"}] * 2, "billing", BILLS["reply_to"]),
        ([{"type": "bill"}, {"type": "note"}], "hello", "help@acme.example"),
    ],
)
def test_the_narrowest_address_that_covers_the_whole_mail_is_used(
    billing, ada, workers, clock, smtp, events, sender, reply_to
):
    envelopes = []
    smtp.on_sender = envelopes.append
    ada.prefer(default={"email": "daily"})
    billing.send_all([event(**each) for each in events])
    run_for(2 * 86_400, workers, clock, step=86_400)

    assert (smtp.only()["From"], smtp.only()["Reply-To"]) == (f"Acme <{sender}@acme.example>", reply_to)
    assert envelopes == [f"{sender}@acme.example"]


@pytest.mark.parametrize(("member", "header"), [("mail_from", "From"), ("reply_to", "Reply-To")])
def test_a_mail_that_waits_gets_its_categorys_new_address(retry, member, header):
    configure(categories={"note": {member: "New <new@acme.example>"}})

    assert retry()[header] == "New <new@acme.example>"


def test_a_mail_that_waits_gets_a_corrected_reply_address(billing, workers, clock, smtp):
    smtp.answer = "451 Not now"
    original = billing.send(reply_to="wrong@example.org")
    workers.drain()
    smtp.answer = "250 Queued"
    billing.send_all([correction(original, reply_to="right@example.org")])
    run_for(70, workers, clock, step=70)

    assert smtp.only()["Reply-To"] == "right@example.org"


@pytest.mark.parametrize(("refused", "held", "other"), [("billing", "bill", "note"), ("hello", "note", "bill")])
def test_a_refused_sender_holds_back_only_its_own_mail(billing, backend, workers, clock, smtp, refused, held, other):
    smtp.on_sender, people = refusing(refused), backend.add_people(12)
    waiting = billing.send(type=held, people=people)
    workers.drain()
    billing.send(type=other, people=people)
    workers.drain()

    assert (len(smtp.accepted), attempts().count("failed")) == (12, 1)
    assert f"whose sender {refused}@acme.example it refused" in explanation(backend, waiting, "p11")

    run_for(4, workers, clock)
    assert 1 < attempts().count("failed") <= 4

    smtp.on_sender = refusing("nobody")
    run_for(90, workers, clock, step=15)
    assert states() == {"sent": 24}


def test_mending_a_refused_sender_lets_what_waits_go(billing, backend, workers, clock, smtp):
    smtp.on_sender = refusing("billing")
    billing.send(type="bill", people=backend.add_people(5))
    workers.drain()
    configure(categories={"bill": {"mail_from": "invoices@acme.example"}})
    run_for(1, workers, clock)

    assert [mail["From"] for mail in smtp.accepted] == ["Acme <invoices@acme.example>"] * 4


def test_what_waits_for_its_sender_takes_the_fallback_only_in_an_outage(billing, backend, workers, clock, smtp):
    with MailServer() as own:
        own.on_sender = refusing("billing")
        provide(kind="smtp", url=own.url, fallback="default")
        billing.send(type="bill", people=backend.add_people(4))
        workers.drain()
        assert (attempts(), smtp.calls) == (["failed"], [])

    billing.send()
    workers.drain()
    assert len(smtp.accepted) == 4
