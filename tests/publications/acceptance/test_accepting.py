import hashlib
import json
from collections import Counter
from functools import partial

import pytest
from django.db import connection
from django.test import Client

from messages_project.core.database import group_commit
from messages_project.setup.applying import apply_setup
from publications.acceptance import accepting
from publications.models import Delivery, Notification, Publication, Receipt
from tests.support.clients import Caller, Publisher, event, identity, ok, problem
from tests.support.workers import Gate, eventually, in_background, together, until_someone_waits_for_a_lock


def stored():
    return [model.objects.count() for model in (Publication, Delivery, Receipt, Notification)]


def enroll(name, *capabilities, tenant="acme", source="/billing"):
    enrollment = {"tenant": tenant, "source": source, "capabilities": list(capabilities)}
    apply_setup({"publishers": {name: {"enrollments": [enrollment]}}})
    return Publisher(name)


def test_an_event_is_accepted_as_four_rows_before_any_delivery(billing, ada):
    receipt = ok(billing.publish(event(id="acme/invoice-1")), 202)

    assert (receipt["source"], receipt["id"], receipt["tenant"]) == ("/billing", "acme/invoice-1", "acme")
    assert receipt["acceptance"]["publisher"] == "billing"
    assert receipt["delivery"]["state"] == "pending"
    assert stored() == [1, 1, 1, 1]
    assert ada.items() == []


def test_the_content_hash_is_that_of_the_documented_object(billing):
    sent = event("Zoë", id="1", subject="s", body=None, attributes={"b": None, "a": 1.0}) | {"traceparent": "x"}
    canonical = (
        '{"data":{"attributes":{"a":1,"b":null},"audience":{"people":["ada"]},"title":"Zoë"},'
        '"dataschema":"urn:messages:publication:1","id":"1","source":"/billing","subject":"s",'
        '"tenant":"acme","type":"note"}'
    )

    receipt = ok(billing.publish(sent), 202)

    assert receipt["acceptance"]["content_hash"] == f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}"


def test_a_replay_after_a_lost_answer_gets_the_first_acceptance_and_reaches_a_person_once(billing, ada, workers):
    invoice = event("Invoice ready")
    first = ok(billing.publish(invoice), 202)
    workers.drain()
    reworded = dict(reversed(invoice.items())) | {
        "time": "2027-01-01T00:00:00Z",
        "subject": None,
        "dataschema": "urn:messages:publication:1",
    }

    replay = ok(billing.post("/publications", json.dumps(reworded, indent=4).encode()))
    workers.drain()

    assert replay["acceptance"] == first["acceptance"]
    assert replay["delivery"]["state"] == "complete"
    assert stored() == [1, 1, 1, 1]
    assert ada.titles() == ["Invoice ready"]


def test_other_content_under_a_used_identity_is_a_conflict(billing):
    first = billing.send("First", id="1")

    problem(billing.publish(event("Second", id="1")), 409, "identity-conflict")

    assert stored() == [1, 1, 1, 1]
    assert ok(billing.publish(first))


def test_a_conflict_across_tenants_reveals_nothing_of_the_first(billing, rival):
    first = ok(billing.publish(event("Secret", id="1")), 202)

    refusal = rival.publish(event("Secret", id="1", tenant="globex"))

    assert "global" in problem(refusal, 409, "identity-conflict")["detail"]
    for private in ("acme", "Secret", *first["acceptance"].values()):
        assert private not in refusal.text


@pytest.mark.parametrize("stray", [{"tenant": "globex"}, {"tenant": "nowhere"}, {"source": "/other"}])
def test_publishing_outside_an_enrollment_is_forbidden_before_any_look_at_the_identity(billing, rival, stray):
    rival.send(id="1", tenant="globex")

    problem(billing.publish(event(id="1") | stray), 403, "forbidden")

    assert stored() == [1, 1, 1, 1]


def test_nothing_in_a_payload_authenticates_anyone(billing, backend):
    claiming = event() | {"publisher": "billing", "authorization": f"Bearer {billing.token}", "authid": "billing"}

    problem(Caller(None).post("/publications", claiming), 401)
    problem(backend.publish(claiming), 403)
    assert stored() == [0, 0, 0, 0]


def test_a_crash_before_commit_leaves_nothing_and_the_retry_is_new(billing, superuser):
    invoice = event()
    with superuser.transaction():
        # The publication and its receipt are written by the time that the last row waits for this.
        superuser.execute("LOCK audiences_tenant IN EXCLUSIVE MODE")
        answer = in_background(lambda: billing.publish(invoice))
        superuser.execute("SELECT pg_terminate_backend(%s)", [until_someone_waits_for_a_lock()])

        refusal = answer.result(60)

    problem(refusal, 503, "unavailable")
    assert refusal.headers["Retry-After"]
    assert stored() == [0, 0, 0, 0]
    ok(billing.publish(invoice), 202)


def test_a_crash_after_commit_is_recovered_by_the_replay(billing, monkeypatch):
    invoice = event()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(accepting, "_first_receipt", lambda *_: exit(1))
        billing.publish(invoice)
    connection.close()

    assert ok(billing.publish(invoice))["acceptance"]["receipt_id"] == str(Receipt.objects.get().receipt_id)
    assert stored() == [1, 1, 1, 1]


def test_twenty_racing_copies_give_one_acceptance(billing, racers):
    answers = together([partial(billing.publish, event(id="1"))] * 20)

    assert Counter(answer.status_code for answer in answers) == {202: 1, 200: 19}
    assert len({answer.json()["acceptance"]["receipt_id"] for answer in answers}) == 1
    assert stored() == [1, 1, 1, 1]


def test_racing_contents_give_one_winner(billing, racers):
    answers = together([partial(billing.publish, event(f"Version {n}", id="1")) for n in range(10)])

    statuses = [answer.status_code for answer in answers]
    assert Counter(statuses) == {202: 1, 409: 9}
    assert Publication.objects.get().title == f"Version {statuses.index(202)}"


@pytest.fixture
def in_one_statement(billing, monkeypatch):
    """Makes the calls while another acceptance is under way, so that they are written together. Returns futures."""

    def call(*functions):
        monkeypatch.setattr(group_commit, "PATIENCE_SECONDS", 60)
        gate = Gate(monkeypatch, accepting, "fetch")
        gate.hold(billing.send)
        futures = list(map(in_background, functions))
        eventually(lambda: len(accepting._insert_together._waiting) == len(functions))
        gate.open()
        return futures

    return call


def test_requests_that_share_a_statement_each_get_their_own_acceptance(billing, rival, in_one_statement):
    ours, theirs = event(id="ours"), event(id="theirs", tenant="globex")

    futures = in_one_statement(partial(billing.publish, ours), partial(rival.publish, theirs))

    told = [ok(future.result(60), 202)["acceptance"] for future in futures]
    assert told == [ok(billing.receipt(ours))["acceptance"], ok(rival.receipt(theirs))["acceptance"]]
    assert [each["publisher"] for each in told] == ["billing", "rival"]
    written_by = Publication.objects.filter(event_id__in=["ours", "theirs"]).extra(select={"commit": "xmin::text"})
    assert len({publication.commit for publication in written_by}) == 1
    ok(rival.retract(theirs))


def test_an_event_that_the_database_refuses_fails_no_other_in_its_statement(billing, in_one_statement, monkeypatch):
    row_of = accepting._row

    def spoiled(caller, event, *rest):
        return row_of(caller, event, *rest) | ({"title": "\0"} if event.id == "bad" else {})

    monkeypatch.setattr(accepting, "_row", spoiled)
    monkeypatch.setattr(Client, "store_exc_info", lambda *_, **__: None)  # It would raise in every thread's client.

    bad, good = in_one_statement(*(partial(billing.publish, event(id=id)) for id in ("bad", "good")))

    ok(good.result(60), 202)
    problem(bad.result(60), 500)
    assert stored() == [2, 2, 2, 2]


def test_an_acceptance_that_is_stuck_holds_up_no_later_one(billing, monkeypatch):
    gate = Gate(monkeypatch, accepting, "fetch")
    stuck = gate.hold(billing.send)

    in_background(billing.send).result(30)

    assert not stuck.done()
    gate.open()
    stuck.result(60)


def test_racing_batches_in_opposite_orders_accept_each_event_once(billing):
    events = [event() for _ in range(100)]

    answers = together([partial(billing.post, "/publications", events[::step]) for step in (1, -1, 1, -1)])

    assert Counter(result["status"] for a in answers for result in ok(a)["results"]) == {202: 100, 200: 300}


def test_each_event_of_a_batch_is_judged_on_its_own_and_in_order(billing, ada, workers):
    events = [
        event("Z first", id="z"),
        event("Z first", id="z"),
        event("Other", id="z"),
        event(tenant="globex"),
        event(""),
        event(body="DUPLICATE"),
        event(attributes={"big": "x" * 600_000}),
        7,
        event("A last", id="a"),
    ]
    body = json.dumps(events).replace('"DUPLICATE"', '"a", "body": "b"').encode()

    results = ok(billing.post("/publications", body, content_type="application/cloudevents-batch+json"))["results"]
    workers.drain()

    assert [result["status"] for result in results] == [202, 200, 409, 403, 422, 400, 413, 422, 202]
    assert all(("receipt" in result) != ("problem" in result) for result in results)
    assert ada.titles() == ["A last", "Z first"]


def test_a_batch_with_the_type_of_one_event_is_told_the_right_type(billing):
    refusal = billing.post("/publications", json.dumps([event()]).encode(), content_type="application/cloudevents+json")

    assert "application/cloudevents-batch+json" in ok(refusal, 422)["detail"]


def test_binary_and_structured_forms_are_one_publication(billing):
    sent = event(id='a/ü "1" %41', subject="x y")
    headers = {f"ce-{name}": value for name, value in sent.items() if name != "data"}
    headers |= {"ce-id": "a/%C3%BC%20%221%22%20%2541", "ce-subject": '"x y"', "ce-custom": "%FF"}

    first = ok(billing.post("/publications", sent["data"], content_type="", headers=headers), 202)

    assert first["id"] == sent["id"]
    assert ok(billing.publish(sent))["acceptance"] == first["acceptance"]


def test_a_publisher_without_the_receipt_capability_is_told_nothing_of_delivery(world):
    blind = enroll("blind", "publish", "retract")
    invoice = event()

    answers = [ok(blind.publish(invoice), 202), ok(blind.publish(invoice)), ok(blind.retract(invoice))]

    assert not any("delivery" in answer for answer in answers)


@pytest.mark.parametrize("route", ["receipt", "outcomes"])
def test_receipts_need_the_capability_and_the_exact_enrollment(billing, rival, route):
    invoice = billing.send()

    def ask(caller, about=invoice):
        return caller.get(f"/publications/{route}", **identity(about))

    ok(ask(billing))
    ok(ask(enroll("auditor", "receipt")))
    problem(ask(enroll("blind", "publish")), 403)
    problem(ask(enroll("elsewhere", "receipt", source="/other")), 403)
    assert problem(ask(rival), 404) == problem(ask(rival, event()), 404)


def test_only_the_publisher_that_it_was_accepted_from_retracts(billing, rival):
    invoice = billing.send()
    colleague = enroll("colleague", "publish", "receipt", "retract")
    ok(colleague.publish(invoice))

    assert problem(colleague.retract(invoice), 404) == problem(rival.retract(invoice), 404)
    problem(enroll("auditor", "receipt").retract(invoice), 403)
    assert billing.delivery(invoice)["state"] == "pending"
    assert ok(billing.retract(invoice)) == ok(billing.retract(invoice))
