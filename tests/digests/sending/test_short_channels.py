"""Push, SMS and chat are digests like any other."""

import json
import logging
from io import StringIO

import pytest
from django.core.management import call_command

from audiences.models import Address
from digests.models import Attempt, Digest
from digests.sending.connections import Connection
from messages_project.core.queue.wakeups import Queue
from messages_project.setup.applying import apply_setup
from tests.messages_project.monitoring.test_metrics import scrape
from tests.support.addresses import addresses, every_kind, kinds, offer, outcome, register
from tests.support.clients import ok
from tests.support.console import operator, page_of, words
from tests.support.maintenance import maintain
from tests.support.providers import attempts, explanation, run_for, suppressed
from tests.support.services import document
from tests.support.webhook import hang
from tests.support.workers import Gate, eventually, in_background
from tests.support.world import configure

ADDRESSES = "/admin/audiences/address/"
QUIET = {"from": "11:00", "until": "13:00"}


def render_all(workers):
    workers.drain(Queue.DELIVERY, Queue.DISCOVERY, Queue.DIGESTS)


def test_push_and_chat_are_on_and_sms_is_off_until_someone_chooses(serve, billing, backend, ada, workers):
    configure(default={"email": "off"})
    services = [serve("webhook", channel, name=channel) for channel in ("push", "sms", "chat")]
    for service in services:
        register(backend, service)
    ada.prefer(unsubscribed=True)
    first = billing.send()
    workers.drain()
    ada.prefer(default={"sms": "instant", "push": "off"})
    second = billing.send()
    workers.drain()

    assert [outcome(billing, first, each.channel) for each in services] == ["sent", "off", "sent"]
    assert [outcome(billing, second, each.channel) for each in services] == ["off", "sent", "sent"]
    assert [len(each.calls) for each in services] == [1, 1, 2]


def test_adding_and_removing_a_provider_leaves_old_outcomes_right(serve, billing, backend, ada, workers, clock):
    before = billing.send()
    workers.drain()
    register(backend, service := serve("webhook"))
    sent = billing.send(people=["ada", "grace"])
    workers.drain()
    service.answers = [400]
    retrying = billing.send()
    workers.drain()
    ada.prefer(default={"chat": "daily"})
    buffered = billing.send()
    workers.drain()

    apply_setup({"tenants": {"acme": {"providers": []}}}, discard_waiting=True)
    workers.drain()
    after = billing.send()
    workers.drain()

    assert billing.outcomes(sent)["chat"] == {"sent": 1, "no_address": 1}
    assert [outcome(billing, event, "chat") for event in (retrying, buffered)] == ["off", "off"]
    assert "no longer had a provider" in explanation(backend, buffered, channel="chat")
    assert billing.outcomes(after).keys() == {"inbox", "email"}

    configure(providers=["webhook"])
    run_for(2 * 86_400, workers, clock, step=86_400)
    assert [billing.outcomes(event).get("chat", {}) for event in (before, after)] == [{}, {}]
    assert (len(service.calls), addresses(backend)) == (2, [service.address()])


def test_a_retraction_before_the_attempt_stops_it_and_one_during_a_call_stops_the_retry(
    service, billing, workers, clock
):
    rendered = billing.send()
    render_all(workers)
    ok(billing.retract(rendered))
    workers.drain(Queue.MAIL)
    assert service.calls == []

    calling = billing.send()
    service.answer = lambda call: in_background(lambda: ok(billing.retract(calling))).result(60) and 400
    run_for(140, workers, clock, step=70)
    assert (len(service.calls), attempts()) == (1, ["failed"])
    assert [outcome(billing, event, "chat") for event in (rendered, calling)] == ["retracted", "retracted"]


@pytest.mark.parametrize("change", ["retraction", "quiet hours", "removal"])
def test_a_change_during_one_call_keeps_it_sent_and_stops_the_others(
    service, billing, backend, ada, workers, clock, monkeypatch, change
):
    oldest = backend.all(f"{backend.tenant}/addresses")[0]
    register(backend, service, 1)
    event = billing.send()
    render_all(workers)
    gate = Gate(monkeypatch, Connection, "call")
    sender = gate.hold(lambda: workers.drain(Queue.MAIL))
    {
        "retraction": lambda: ok(billing.retract(event)),
        "quiet hours": lambda: ada.prefer(quiet_hours=QUIET),
        "removal": lambda: backend.delete(f"{backend.tenant}/addresses/{oldest['id']}"),
    }[change]()
    workers.drain(Queue.UPKEEP)
    gate.open()
    sender.result(60)
    run_for(7200, workers, clock, step=7200)

    assert (service.reached, outcome(billing, event, "chat")) == ([service.address(1)], "sent")


def test_quiet_hours_that_begin_after_the_render_hold_all_but_what_is_urgent(service, billing, ada, workers, clock):
    billing.send("Can wait")
    billing.send("Fire", priority="urgent")
    render_all(workers)
    ada.prefer(quiet_hours=QUIET)
    run_for(3599, workers, clock, step=3599)
    assert [event["data"]["title"] for event in service.events] == ["Fire"]
    run_for(1, workers, clock)
    assert [event["data"]["title"] for event in service.events] == ["Fire", "Can wait"]


def test_what_was_read_meanwhile_is_not_sent(service, billing, ada, workers):
    event = billing.send()
    render_all(workers)
    ada.change(ada.items()[0], read=True)
    workers.drain()
    assert (service.calls, outcome(billing, event, "chat")) == ([], "already_read")


@kinds("webhook sms")
def test_feedback_concerns_only_the_address_that_it_names(service, billing, backend, workers):
    register(backend, service, 1)
    event = billing.send()
    workers.drain()
    bounce = {"send_token": backend.digest()["send_token"], "kind": "bounced", "detail": "Unknown subscriber"}

    ok(backend.post(f"{backend.tenant}/feedback", bounce | {"address": service.address(1)}))
    assert (outcome(billing, event, "sms"), suppressed(backend)) == ("sent", [service.address(1)])
    billing.send()
    workers.drain()
    assert service.reached[2:] == [service.address(0)]

    ok(backend.post(f"{backend.tenant}/feedback", bounce | {"address": service.address(0)}))
    assert outcome(billing, event, "sms") == "bounced"


def test_a_chat_services_word_on_a_mail_address_does_not_stop_mail(serve, billing, backend, ada, workers, smtp):
    serve("webhook").answers = [410]
    ok(offer(backend, "webhook", "ada@example.org"))
    billing.send()
    workers.drain()
    ada.prefer(default={"email": "instant"})
    event = billing.send()
    workers.drain()
    assert [outcome(billing, event, channel) for channel in ("email", "chat")] == ["sent", "suppressed"]


@pytest.mark.parametrize("channel", ["chat", "push"])
def test_a_provider_that_hangs_gets_only_its_connections(serve, billing, backend, workers, settings, channel):
    settings.MAIL_CONNECTIONS = 2
    hanging, working = serve("webhook", "chat", name="hanging"), serve("webhook", channel, name="working")
    hanging.answer = lambda call: hang
    register(backend, hanging)
    register(backend, working, person="grace")
    for person in ["ada"] * 4 + ["grace"] * 3:
        billing.send(people=[person])
    render_all(workers)

    worker = in_background(lambda: workers.drain(Queue.MAIL))
    try:
        eventually(lambda: len(working.calls) == 3 and len(hanging.calls) >= 2)
        assert len(hanging.calls) == 2
        assert Digest.objects.filter(state="rendered", line="hanging").count() == 2
    finally:
        hanging.released.set()
        worker.result(60)


@every_kind
def test_a_secret_that_the_service_repeats_appears_nowhere(service, billing, backend, ada, root, workers, caplog):
    caplog.set_level(logging.DEBUG)
    known = "" if service.name == "fcm" else service.secrets[0]  # Google is never shown the private key.
    service.answer = lambda call: document(400, {"error": f"{call.headers.get('Authorization')} {known}"})
    event = billing.send()
    workers.drain()

    assert attempts() == ["failed"]
    pages = ["/admin/providers/", ADDRESSES, page_of(Digest.objects.get()), page_of(Address.objects.get())]
    answers = [backend.digest(), addresses(backend), ok(ada.get("/preferences/devices")), scrape()]
    seen = [*map(root.read, pages), json.dumps(answers), explanation(backend, event, channel=service.channel)]
    seen += [
        str(list(Attempt.objects.values())),
        caplog.text,
        call_command("people", "show", "acme", "ada", stdout=StringIO()),
    ]
    assert not [secret for secret in service.secrets if secret in " ".join(seen)]


@kinds("twilio")
def test_the_console_adds_finds_and_removes_addresses_within_an_operators_tenants(service, backend, root):
    olive, outsider = operator("olive", tenants=["acme"]), operator("oscar", tenants=["globex"])
    given = {"tenant": Address.objects.get().tenant_id, "person_id": "grace", "provider": "twilio"}
    assert "E.164" in str(olive.refusals(f"{ADDRESSES}add/", **given, address="07700 900123")["address"])
    assert "person_id" in olive.refusals(f"{ADDRESSES}add/", **given | {"person_id": "nobody"}, address="+447700900123")
    assert "tenant" in outsider.refusals(f"{ADDRESSES}add/", **given, address="+447700900123")
    for _ in range(2):
        olive.save(f"{ADDRESSES}add/", **given, address="+447700900123")
    assert addresses(backend, "grace") == ["+447700900123"]

    assert olive.rows(ADDRESSES, q="grace") == olive.rows(ADDRESSES, q="+447700900123") != []
    assert outsider.rows(ADDRESSES) == []
    outsider.confirm(outsider.choose(ADDRESSES, "remove", Address.objects.all()))
    olive.confirm(olive.choose(ADDRESSES, "remove", olive.rows(ADDRESSES, q="grace")))
    assert (addresses(backend), addresses(backend, "grace")) == ([service.address()], [])


@kinds("twilio")
def test_the_console_shows_what_was_said_and_sends_a_test(service, billing, root, workers):
    billing.send("<b>Due</b>", body="Pay by Friday")
    workers.drain()
    assert "&lt;b&gt;Due&lt;/b&gt;\nPay by Friday" in root.read(page_of(Digest.objects.get()))
    assert scrape()["send_attempts_total sms sent"] == 1

    def test(address):
        given = {"action": "test", "provider": "twilio", "tenant": "acme", "address": address}
        return words(root.post("/admin/providers/", given, follow=True).text)

    assert "Nothing was sent. Address: Give an E.164 number" in test("ada@example.org")
    assert "twilio took the test" in test("+447700900999")
    assert service.reached[1:] == ["+447700900999"] and service.texts[1].startswith("A test from Messages")


@kinds("twilio")
def test_export_pruning_and_erasure_cover_addresses(service, billing, backend, workers, clock, tables_holding):
    register(backend, service, 1)
    service.answers = [service.gone]
    event = billing.send("Ancient")
    workers.drain()
    exported = json.loads(call_command("people", "show", "acme", "ada", stdout=StringIO()))
    assert [(each["address"], each["suppressed"]) for each in exported["addresses"]] == [
        (service.address(1), True),
        (service.address(0), False),
    ]
    assert [each["channel"] for each in exported["suppressions"]] == ["sms"] and "Ancient" in str(exported["digests"])

    configure(retention={"content": "30d"})
    run_for(40 * 86_400, workers, clock, step=40 * 86_400)
    maintain("prune")
    assert (tables_holding("Ancient"), outcome(billing, event, "sms")) == (set(), "sent")
    assert tables_holding("+4477009001") == {"audiences_address", "audiences_suppression", "messages_site_auditrecord"}

    billing.send()
    workers.drain()
    maintain("erase", "--tenant=acme", "--person=ada")
    assert tables_holding("+4477009001") == set()
