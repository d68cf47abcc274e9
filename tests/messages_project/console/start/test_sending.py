import html
import json
import re

import pytest

from messages_project.core.audit_log.models import AuditRecord
from messages_project.setup.applying import apply_setup
from publications.models import Enrollment, Publication
from tests.support.clients import event
from tests.support.console import give_role, operator, page_of, words

PAGE = "/admin/preview/"
FILLED = {"tenant": "acme", "audience": "groups", "names": "finance", "title": "Sec<r>et", "body": "A\r\n**B**"}


@pytest.fixture
def adam(world):
    return operator("adam", role="administrator", tenants=["acme"])


def mail_on(page):
    return html.unescape(re.search('<iframe sandbox [^>]*srcdoc="([^"]*)"', page.text)[1])


def test_it_asks_first_and_sends_once(adam, ada, workers):
    form = adam.get(PAGE)
    asking = adam.submit(form, **FILLED, do="ask")
    assert "Send to 2 people in Acme Ltd?" in asking.text and not Publication.objects.exists()

    sent = adam.submit(asking, do="send")
    repeats = [adam.submit(asking, do="send"), adam.submit(form, **FILLED, do="ask")]
    workers.drain()

    publication = Publication.objects.get()
    assert {each["Location"] for each in [sent, *repeats]} == {page_of(publication)}
    assert (publication.source, publication.body, ada.titles()) == ("/billing", "A\n**B**", ["Sec<r>et"])
    record = AuditRecord.objects.get(action="publication.sent")
    assert (record.actor, record.tenant.key) == ("operator adam", "acme")
    assert record.changes == {"publisher": "billing", "audience": 2}

    assert "This would send it a second time" in adam.submit(adam.get(PAGE), **FILLED, do="ask").text
    adam.confirm(adam.submit(form, **FILLED | {"title": "Another"}, do="ask"), do="send")
    assert Publication.objects.count() == 2


def test_json_is_sent_under_an_id_of_the_consoles_and_by_the_chosen_publisher(adam, billing):
    enrollment = {"tenant": "acme", "source": "/billing", "capabilities": ["publish"]}
    apply_setup({"publishers": {"second": {"enrollments": [enrollment]}}})
    asking = adam.submit(adam.get(PAGE, {"event": json.dumps(event(id="next"))}), tenant="acme", do="ask")

    assert adam.submit(asking, do="send", publisher="rival").status_code == 200
    adam.confirm(asking, do="send", publisher="second")

    sent = Publication.objects.get()
    assert sent.event_id.startswith("console-") and sent.publisher.name == "second"
    billing.send(id="next")


def test_sending_needs_an_administrator_of_that_tenant_and_an_enrollment(adam, olive):
    give_role("adam", "operator", ["globex"])
    for console, tenant in [(olive, "acme"), (adam, "globex")]:
        refused = console.submit(console.get(PAGE), **FILLED | {"tenant": tenant}, do="send", publisher="billing")
        assert refused.status_code == 403
    assert 'value="ask"' not in olive.read(PAGE)

    asking = adam.submit(adam.get(PAGE), **FILLED, source="/billing", do="ask")
    Enrollment.objects.filter(tenant__key="acme").delete()
    assert "No active publisher may publish from this source" in adam.submit(asking, do="send").text
    assert not Publication.objects.exists()


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"url": "javascript:alert(1)"}, "url"),
        ({"title": "x" * 501}, "title"),
        ({"title": "", "body": ""}, "title"),
        ({"attributes": "{"}, "attributes"),
        ({"attributes": "[1]"}, "attributes"),
        ({"audience": "everyone"}, "names"),
        ({"audience": "watchers", "names": ""}, "subject"),
        ({"language": "no such"}, "language"),
        ({"tenant": "globex"}, "tenant"),
    ],
)
def test_a_fault_is_beside_its_field(adam, changes, field):
    page = adam.submit(adam.get(PAGE), **FILLED | changes, do="ask")

    assert list(page.context_data["form"].errors) == [field]


def test_the_form_becomes_json_and_back_unless_that_would_lose_something(adam):
    filled = FILLED | {"audience": "people", "names": "ADA@example.org\nnobody", "attributes": '{"n": 1}'}
    as_json = adam.submit(adam.get(PAGE), **filled, urgent="on", markdown="on", do="switch")
    first = json.loads(as_json.context_data["form"]["event"].value())
    assert first["data"] == {
        "title": "Sec<r>et",
        "body": "A\n**B**",
        "format": "markdown",
        "priority": "urgent",
        "attributes": {"n": 1},
        "audience": {"people": ["ada", "nobody"]},
    }

    round_trip = adam.submit(adam.submit(as_json, do="switch"), do="switch")
    assert json.loads(round_trip.context_data["form"]["event"].value()) == first
    for other in ([], first | {"data": first["data"] | {"dedup_key": "k"}}):
        assert "so it stays JSON" in adam.submit(as_json, event=json.dumps(other), do="switch").text


def test_it_shows_one_of_the_audience_in_the_chosen_language(olive):
    translated = event("Hello", people=["grace"], translations={"de": {"title": "Hallo"}, "cy": {"title": "Helo"}})
    form = olive.get(PAGE, {"event": json.dumps(translated), "tenant": "acme"})

    own, german = olive.submit(form), olive.submit(form, language="de")

    assert "For Grace" in words(own.text) and "Hello" in mail_on(own) and ">Welsh<" in own.text
    assert "Hallo" in mail_on(german) and '<html lang="de"' in mail_on(german)
