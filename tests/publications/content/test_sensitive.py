import json
import logging
from io import StringIO

import pytest
from django.contrib import admin
from django.core.management import call_command
from django.urls import reverse
from django.utils import timezone

from digests.composing.redaction import without_content
from digests.models import Attempt, Digest, Entry, Feedback, Render
from messages_project.core.logs import JsonFormatter
from publications.ingress.intake import take_in
from publications.models import Publication, Publisher, Refusal
from tests.support.clients import event, ok
from tests.support.console import page_of
from tests.support.sensitive import CONTENT, SECRET, mark, remove
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("sensitive_categories")


def all_that_operators_see(root, backend):
    seen = {path: root.read(path) for path in ("/admin/", "/admin/why/?person=ada", "/admin/providers/")}
    for model in admin.site._registry:
        if model._meta.managed and not model._meta.proxy:
            paths = [reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")]
            seen |= {path: root.read(path) for path in [*paths, *map(page_of, model.objects.all())]}
    for render in Render.objects.all():
        path = reverse("admin:digests_digest_mail", args=[render.digest_id, render.pk])
        seen[path] = root.read(path)
    for path in ("trace?person=ada", "digests", *(f"digests/{digest.pk}" for digest in Digest.objects.all())):
        route, _, person = path.partition("?person=")
        seen[path] = str(ok(backend.get(f"/tenants/acme/{route}", **({"person": person} if person else {}))))
    call_command("people", "show", "acme", "ada", stdout=(printed := StringIO()))
    return seen | {"export": printed.getvalue()}


def test_no_page_answer_export_or_log_has_the_content(root, billing, backend, ada, workers, smtp, caplog):
    caplog.set_level(logging.INFO)
    mark(inbox="instant")
    first = billing.send(**CONTENT)
    workers.drain()
    report = {"send_token": Digest.objects.get().send_token, "kind": "delivered", "detail": f"Saw {SECRET}"}
    assert backend.post("/tenants/acme/feedback", report).status_code < 300
    smtp.answer = f"554 5.7.1 Blocked for linking to {CONTENT['url'][:-1]}, {CONTENT['title']}"
    billing.send(**CONTENT)
    billing.send(f"Done {SECRET}", type="reset", subject=CONTENT["subject"], resolves=["other"], audience=None)
    billing.send("Plain", type="note")
    configure(categories={})
    billing.send(**CONTENT | {"title": f"Now {SECRET}"}, replaces=first["id"], audience=None)
    workers.drain()
    assert f"Now {SECRET}" in ada.titles()

    seen = all_that_operators_see(root, backend) | {"log": "".join(map(JsonFormatter().format, caplog.records))}

    assert [path for path, text in seen.items() if SECRET[:-1] in text] == []
    hashes = Publication.objects.exclude(type="note").values_list("content_hash", flat=True)
    assert [path for path, text in seen.items() if any(each[:20] in text for each in hashes)] == []
    for path in ("export", "trace?person=ada", "/admin/publications/publication/", "/admin/inbox/item/"):
        assert "[sensitive]" in seen[path]
        assert "Plain" in seen[path]
    assert "554 5.7.1 Blocked" in Attempt.objects.get(outcome="failed").detail
    assert Feedback.objects.get().detail == "Saw …"


@pytest.mark.parametrize("model", ["publication", "receipt", "delivery"])
def test_the_consoles_search_does_not_confirm_a_guess(model, root, billing):
    billing.send(**CONTENT)
    billing.send(**CONTENT | {"type": "note"})

    for guess in (SECRET, CONTENT["subject"]):
        assert len(root.rows(f"/admin/publications/{model}/", q=guess)) == 1
    assert len(root.rows(f"/admin/publications/{model}/", q="reset")) == 1


@pytest.mark.parametrize("name", ["entry.txt", "subject.txt"])
def test_a_templates_error_does_not_quote_it(name, broken_template, billing, workers, tables_holding):
    (folder := broken_template.parents[1] / "reset").mkdir()
    (folder / name).write_text("{% include entry.title %}")
    billing.send(**CONTENT)
    workers.drain()

    assert "TemplateDoesNotExist" in Entry.objects.get().detail + Digest.objects.get().cause
    assert tables_holding(SECRET) == {"publications_publication", "publications_translation"}


@pytest.mark.parametrize("quoted", ["Code: 4829", "Code:\\n4829", "code%3A4829", "code=3D4829"])
def test_a_short_code_is_found_however_the_provider_quotes_it(quoted):
    render = Render(sensitive=True, text=json.dumps({"body": "Code:\n4829"}))

    kept = without_content(f"Refused {quoted}", render)

    assert kept.startswith("Refused …")
    assert "4829" not in kept


def test_a_refusal_does_not_quote_it(root, billing, tables_holding):
    Publisher.objects.filter(name="billing").update(broker_user="billing")
    faults = [{"url": SECRET}, {"title": SECRET * 500}, {"expires_at": SECRET}, {"body": f"{SECRET}\x00"}]
    bodies = [json.dumps(event(**CONTENT | fault)).encode() for fault in faults]

    assert not any(take_in("billing", [*bodies, bodies[0][:-3]], now=timezone.now()))

    assert (Refusal.objects.count(), tables_holding(SECRET)) == (5, set())
    assert not any(refusal.body_hash in root.read(page_of(refusal)) for refusal in Refusal.objects.all())


def test_feedback_that_comes_after_the_removal_keeps_only_its_status(billing, backend, workers, clock):
    billing.send(**CONTENT)
    workers.drain()
    clock.advance(days=2)
    remove()
    report = {"send_token": Digest.objects.get().send_token, "kind": "bounced", "detail": f"550 5.1.1 {SECRET}"}
    backend.post("/tenants/acme/feedback", report)

    assert Feedback.objects.get().detail == "5.1.1 …"
