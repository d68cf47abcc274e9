"""Every action asks first and records who did it, and no form says that it did what it did not."""

import re

import pytest
from django.contrib import admin
from django.urls import reverse

from audiences.models import Address, Person
from audiences.suppressions import suppress
from messages_project.core.audit_log.models import AuditRecord
from messages_project.privacy.erasure_requests import request_erasure
from tests.support.addresses import offer
from tests.support.clients import event, ok
from tests.support.console import DIGESTS, form_of, page_of, words
from tests.support.maintenance import maintain

ACTIONS = [
    (reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist"), getattr(action, "__name__", action))
    for model, page in admin.site._registry.items()
    for action in page.actions or ()
]


@pytest.fixture
def person(serve, backend, clock):
    ok(offer(backend, serve("twilio").name, "+447700900123"))
    suppress(person := Address.objects.get().person, "ada@example.org", "550 5.1.1", now=clock.now)
    return person


def test_every_action_asks_first(root):
    answers = {action: root.post(action[0], {"action": action[1], "_selected_action": 1}) for action in ACTIONS}

    assert len(answers) > 10
    assert [action for action, answer in answers.items() if 'name="asked_at"' not in answer.text] == []


@pytest.mark.parametrize(
    ("model", "action", "recorded"),
    [("address", "remove", "Address removed"), ("suppression", "lift", "Suppression lifted")],
)
def test_removing_and_lifting_are_in_the_persons_history_until_they_are_erased(person, olive, model, action, recorded):
    path = f"/admin/audiences/{model}/"
    [row] = olive.rows(path)

    asked = olive.choose(path, action, [row], across=True)
    assert row.address in asked.text and olive.rows(path) == [row]
    olive.confirm(asked)

    assert olive.rows(path) == []
    assert f"{recorded} by operator olive" in words(olive.read(f"/admin/audiences/person/{person.pk}/history/"))
    maintain("erase", "--tenant=acme", "--person=ada")
    assert not AuditRecord.objects.filter(person__isnull=False).exists()


def test_a_confirmation_shows_what_was_selected(olive, billing, workers):
    path = "/admin/publications/publication/"
    billing.send_all([event(f"<b>Note {number}.") for number in range(12)])
    workers.drain()
    rows = olive.rows(path)

    one, every = (olive.choose(path, "retract", rows[:1], across=across).text for across in (False, True))

    assert "<h1>Retract the event “&lt;b&gt;Note 11.”?" in one and "also selected" not in one
    assert "<h1>Retract the event “&lt;b&gt;Note 11.” and 11 more events?" in every
    assert [len(set(re.findall(r"&lt;b&gt;Note (\d+)", page))) for page in (one, every)] == [1, 10]
    assert "You also selected 2 more." in every
    assert "ada acme" in words(olive.choose(DIGESTS, "close_now", olive.rows(DIGESTS)).text)


def test_what_bounces_after_the_question_stays_suppressed(person, olive, clock):
    path = "/admin/audiences/suppression/"
    asked = olive.choose(path, "lift", olive.rows(path), across=True)
    suppress(person, "later@example.org", "550 5.1.1", now=clock.now)

    assert "Lifted 1 suppression" in olive.confirm(asked)
    assert [row.address for row in olive.rows(path)] == ["later@example.org"]


def test_someone_who_is_being_erased_gets_nothing_back(person, olive, clock):
    stale = olive.get(form_of(person))
    request_erasure(person.tenant, "ada", by="backend", now=clock.now)
    given = {"tenant": person.tenant_id, "person_id": "ada", "provider": "twilio", "address": "+447700900124"}

    assert "Asked for by backend" in olive.read(page_of(person))
    assert "being erased" in olive.refusals(form_of(person), active="on")["active"][0]
    assert "being erased" in olive.refusals("/admin/audiences/address/add/", **given)["person_id"][0]
    assert olive.submit(stale, name="Ada L").status_code == 302
    assert not Person.objects.get(pk=person.pk).active
