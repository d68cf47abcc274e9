import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from messages_project.setup.applying import apply_setup
from tests.messages_project.setup.test_many_tenants import notice, status  # noqa: F401
from tests.support.amending import resolution
from tests.support.clients import Publisher, identity, ok, problem
from tests.support.world import configure

# ruff: noqa: F811


def broadcast(publisher, sent):
    ok(publisher.post("/broadcasts", sent), 202)
    return sent


def outcomes(publisher, sent):
    return ok(publisher.get("/broadcasts/outcomes", **identity(sent)))


@pytest.mark.parametrize("ending", ["resolved", "retracted"])
def test_a_broadcasts_outcomes_are_the_sums_of_its_childrens(status, ada, workers, ending):
    configure("globex", default={"email": "off"})
    sent = broadcast(status, notice(subject="outage/1"))
    assert outcomes(status, sent) == {"inbox": {}, "email": {}}

    workers.fan_out()
    ok(ada.post("/inbox/mark", {"as": "read"}))
    assert outcomes(status, sent) == {"inbox": {"read": 1, "unread": 2}, "email": {"buffered": 2, "off": 1}}

    if ending == "resolved":
        broadcast(status, resolution(sent))
        workers.fan_out()
    else:
        ok(status.post("/broadcasts/retract", **identity(sent)))
    assert outcomes(status, sent)["email"] == {ending: 2, "off": 1}


def test_they_take_as_many_statements_for_many_tenants_as_for_one(status, workers):
    apply_setup({"tenants": {f"t{number}": {} for number in range(5)}})
    few, many = broadcast(status, notice(["acme"])), broadcast(status, notice())
    workers.fan_out()

    def statements(sent):
        with CaptureQueriesContext(connection) as captured:
            assert outcomes(status, sent)["email"]
        return len(captured)

    assert 0 < statements(many) <= statements(few)


def test_they_are_for_those_who_may_read_the_receipt(status, billing):
    regional, sent = Publisher("regional"), broadcast(status, notice())

    assert outcomes(regional, broadcast(regional, notice(["acme"]))) == {"inbox": {}, "email": {}}
    problem(regional.get("/broadcasts/outcomes", **identity(sent)), 404)
    problem(billing.get("/broadcasts/outcomes", **identity(sent)), 403)
    problem(status.get("/broadcasts/outcomes", **identity(billing.send("Not a broadcast"))), 404)
