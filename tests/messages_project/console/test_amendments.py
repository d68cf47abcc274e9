from messages_project.setup.applying import apply_setup
from publications.models import Publication
from tests.messages_project.setup.test_many_tenants import notice
from tests.support.amending import correction, resolution
from tests.support.clients import Person, Publisher, ok
from tests.support.console import operator, page_of, words

PUBLICATIONS = "/admin/publications/publication/"


def row_of(sent):
    return Publication.objects.get(event_id=sent["id"])


def test_a_publications_page_has_its_revisions_and_its_resolution(olive, billing, workers):
    original = billing.send("Tpyo", subject="task/1")
    fix, done = correction(original, "<b>Typo</b>"), resolution(original)
    billing.send_all([fix, done])
    workers.drain()

    pages = [olive.read(page_of(row_of(sent))) for sent in (original, fix, done)]

    assert "&lt;b&gt;Typo&lt;/b&gt; shown The original Tpyo" in words(pages[0])
    assert "Approved by Cy" in pages[0] and page_of(row_of(done)) in pages[0]
    assert "Corrects Tpyo" in words(pages[1]) and "Had an earlier text Nobody" in words(pages[1])
    assert ["not the text that people see" in page for page in pages] == [True, False, False]
    assert "What it resolved Tpyo" in words(pages[2])


def test_an_operator_retracts_one_under_their_name(olive, billing, backend, ada, workers):
    original = billing.send()
    ok(billing.publish(fix := correction(original)), 202)
    workers.drain()

    asked = olive.choose(PUBLICATIONS, "retract", [row_of(fix)])
    assert "Retract the correction “Corrected”?" in asked.text and ada.items()
    assert "by operator olive" in words(olive.confirm(asked))

    assert ada.items() == [] and billing.delivery(original)["state"] == "retracted"
    assert "Retracted 0 events" in olive.confirm(asked)
    [traced] = backend.all(f"{backend.tenant}/trace", person="ada")
    assert "The operator olive retracted it at" in traced["channels"]["inbox"]["explanation"]


def test_an_operator_of_another_tenant_retracts_nothing(billing):
    sent, outsider = billing.send(), operator("gil", tenants=["globex"])

    outsider.confirm(outsider.choose(PUBLICATIONS, "retract", [row_of(sent)]), newest=row_of(sent).pk)

    assert billing.delivery(sent)["state"] == "pending"


def test_an_operator_of_one_tenant_retracts_only_its_child_of_a_broadcast(world, ada, workers):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    for each in (sent := notice(), correction(sent, "At ten")):
        ok(Publisher("status").post("/broadcasts", each), 202)
    workers.drain()
    gil, child = operator("gil", tenants=["globex"]), row_of(sent).children.get(tenant__key="globex")
    assert "At ten shown" in words(gil.read(page_of(child)))

    gil.confirm(gil.choose(PUBLICATIONS, "retract", [child]))

    assert (ada.titles(), Person("ada", "globex").titles()) == (["At ten"], [])


def test_a_read_only_operator_retracts_nothing(billing):
    sent, reader = billing.send(), operator("rae", tenants=["acme"], role="viewer")
    assert "Retract" not in words(reader.read(page_of(row_of(sent))))

    confirmed = {"asked_at": "2030-01-01T00:00:00Z", "newest": row_of(sent).pk}
    reader.post(PUBLICATIONS, {"action": "retract", "_selected_action": [row_of(sent).pk], **confirmed})

    assert billing.delivery(sent)["state"] == "pending"


def test_markdown_is_shown_as_readers_see_it(olive, billing, workers):
    german = {"de": {"title": "Hallo", "body": "*kursiv*"}}
    original = billing.send(format="markdown", body="**bold** <i>", translations=german)
    billing.send_all([correction(original, format="markdown", body="`code`")])
    workers.drain()

    page = olive.read(page_of(row_of(original)))

    assert "<strong>bold</strong> &lt;i&gt;" in page and "<em>kursiv</em>" in page and "<code>code</code>" in page
