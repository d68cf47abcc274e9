import json
import logging
from io import StringIO

import pytest
from django.test import Client

from inbox.items import api
from messages_project.core.database.sql import execute
from messages_project.core.logs import JsonFormatter
from messages_project.setup.applying import apply_setup
from publications import rate_limits
from publications.models import Publication
from tests.support.clients import API, event, ok, problem
from tests.support.world import SETUP


def test_a_publishers_rate_limit_gives_429_until_it_has_refilled(billing, rival, monkeypatch):
    class Time:
        now = 0
        monotonic = classmethod(lambda cls: cls.now)

    monkeypatch.setattr(rate_limits, "time", Time)
    apply_setup({"publishers": {"billing": SETUP["publishers"]["billing"] | {"rate_limit": "2/m"}}})
    billing.send(), billing.send()

    refusal = billing.publish(event())

    problem(refusal, 429, "rate-limited")
    assert (refusal.headers["Retry-After"], Publication.objects.count()) == ("30", 2)
    rival.send(tenant="globex")
    Time.now = 30
    billing.send()
    problem(billing.publish(event()), 429)


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO)
    handler = logging.StreamHandler(StringIO())
    handler.setFormatter(JsonFormatter())
    logging.root.addHandler(handler)
    yield lambda: [json.loads(line) for line in handler.stream.getvalue().splitlines()]
    logging.root.removeHandler(handler)


def test_an_acceptance_is_logged_with_its_request_and_identity_and_nothing_secret(billing, log):
    answer = billing.post("/publications", event("Private", id="a\u2028b"), headers={"X-Request-ID": "from-proxy"})
    ok(answer, 202)

    [line] = log()
    assert answer.headers["X-Request-ID"] == "from-proxy"
    assert (
        line.items()
        >= {"request_id": "from-proxy", "source": "/billing", "id": "a\u2028b", "outcome": "accepted"}.items()
    )
    assert "Private" not in str(line) and billing.token not in str(line)


def test_a_fault_is_a_problem_document_and_is_logged_without_what_it_was_given(ada, log, monkeypatch):
    monkeypatch.setattr(api, "counts_by_type", lambda *_: execute("SELECT %(text)s::int", text="Private"))

    answer = Client(raise_request_exception=False).get(
        f"{API}/inbox/counts", headers={"Authorization": f"Bearer {ada.token}"}
    )
    logging.getLogger("django.request").error("Internal Server Error: %s", "/inbox/sign-in/Private")

    problem(answer, 500, "internal")
    assert (log()[0]["error"], log()[0]["request_id"]) == ("DataError", answer.headers["X-Request-ID"])
    assert "Private" not in str(log())
