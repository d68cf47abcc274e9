import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib import admin
from django.db import connection
from django.urls import reverse

from audiences.models import Tenant
from messages_project.core.audit_log.models import AuditRecord
from publications.models import MessageTemplate, Publication, TemplateVersion
from tests.support.console import PASSWORD, Console, operator, page_of, words
from tests.support.world import configure
from tests.support.writing import INVOICE, TEMPLATES, TYPE, Editing, invoice, set_template, writer


@pytest.fixture
def template(world):
    return set_template()


@pytest.fixture
def mine(template):
    return Editing(writer(), template)


@pytest.fixture
def theirs(template):
    return Editing(writer("tom"), template)


def stored():
    return json.loads(TemplateVersion.objects.latest("pk").definition)


def history_of(template):
    return f"{TEMPLATES}{template.pk}/history/"


def test_a_save_words_the_next_event_and_is_recorded(mine, billing):
    invoice(billing)
    answer = mine.write(title="Bill {{ attributes.number }}").save()
    invoice(billing)

    assert answer["words"] == "Saved as version 2. It works on the last event."
    assert [each.title for each in Publication.objects.order_by("pk")] == ["Invoice 1 is ready", "Bill 1"]
    assert TemplateVersion.objects.get(number=2).saved_by == "operator wendy"
    assert AuditRecord.objects.get().changes == {"version": {"before": 1, "after": 2}}


def test_line_ends_and_the_samples_layout_are_no_change(mine):
    mine.write(body=mine.draft["languages"]["en"]["body"].replace("\n", "\r\n"), short=" ")
    mine.draft["sample"] = json.dumps(INVOICE["sample"])
    assert mine.save()["words"] == "Nothing was new, so version 1 stays live."


def test_two_saves_at_once_make_one_version(mine):
    def save(_):
        try:
            return mine.post("save", draft=mine.draft, base=mine.base).json()["outcome"]
        finally:
            connection.close()

    mine.write(title="Twice")
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(save, range(2))) == ["saved", "saved"]
    assert TemplateVersion.objects.count() == 2


def test_the_last_twenty_events_are_tried_and_the_writer_may_go_on(mine, template, billing, rival):
    for number in range(21):
        invoice(billing, f"n{number}", **({"po": "X"} if number not in (0, 5, 20) else {}))
    mine.draft["sample"] = json.dumps(INVOICE["sample"] | {"po": "X"})
    refused = words(mine.write(body="Hello\n{{ attributes.po }}").save()["html"])

    assert "fail on 2 of the last 20 events" in refused
    assert "English, body, line 2" in refused and "attributes.po" in refused
    pks = dict(Publication.objects.values_list("event_id", "pk"))
    assert refused.endswith(f"Event {pks['n20']} Event {pks['n5']}")
    assert TemplateVersion.objects.count() == 1
    assert "It fails on 2 of the last 20" in mine.save(anyway=True)["words"]

    invoice(rival, "fell-back", tenant="globex")
    outsider = writer("olga", tenants=["acme"])
    assert "failed on 1 recent event" in mine.console.read(TEMPLATES)
    assert f"Event {Publication.objects.latest('pk').pk} got version 1" in words(mine.console.read(page_of(template)))
    assert "failed on" not in outsider.read(TEMPLATES) + outsider.read(page_of(template))


def test_events_with_their_own_title_are_tried_only_until_others_come(mine, billing):
    billing.send(type=TYPE)
    assert "brought their own title" in mine.write(short="One").save()["html"]
    assert "Readers will not see it yet" in mine.save(anyway=True)["words"]
    invoice(billing)
    assert mine.write(short="Two").save()["words"] == "Saved as version 3. It works on the last event."


def test_a_sensitive_event_that_fell_back_is_not_named(mine, template, billing):
    configure(categories={TYPE: {"email": "instant", "sensitive": True}})
    mine.draft["sample"] = json.dumps(INVOICE["sample"] | {"po": "X"})
    mine.write(short="{{ attributes.po }}").save()
    invoice(billing, "reset-for-ada")
    page = mine.console.read(page_of(template))
    assert "got version 1. English, short text, line 1" in words(page) and "reset-for-ada" not in page


def test_changes_to_different_fields_languages_and_sample_keys_merge(mine, theirs):
    theirs.draft["sample"] = json.dumps(INVOICE["sample"] | {"a": 1})
    theirs.write(title="Theirs {{ attributes.a }}").write("fr", title="Facture").save()
    mine.draft["sample"] = json.dumps(INVOICE["sample"] | {"b": 2})
    del mine.draft["languages"]["de"]

    assert "operator tom has saved version 2" in mine.preview()["meanwhile"]
    assert "with what operator tom saved" in mine.write(body="Mine {{ attributes.b }}").save()["words"]
    english = INVOICE["languages"]["en"] | {"title": "Theirs {{ attributes.a }}", "body": "Mine {{ attributes.b }}"}
    assert stored() == {
        "sample": INVOICE["sample"] | {"a": 1, "b": 2},
        "languages": {"en": english, "fr": {"title": "Facture"}},
    }


def test_a_conflict_keeps_both_texts_and_saves_nothing(mine, theirs):
    theirs.write(title="Theirs", short="Only theirs").save()
    answer = mine.write(title="Mine").save()

    assert [(each["field"], each["theirs"]) for each in answer["conflicts"]] == [("title", "Theirs")]
    assert stored()["languages"]["en"]["title"] == "Theirs"
    assert mine.save()["outcome"] == "saved"
    assert [stored()["languages"]["en"][name] for name in ("title", "short")] == ["Mine", "Only theirs"]


@pytest.mark.parametrize("removes_first", [True, False])
def test_a_language_that_one_removes_and_another_edits_stays(mine, theirs, removes_first):
    del mine.draft["languages"]["de"]
    theirs.write("de", title="Neu")
    first, second = (mine, theirs) if removes_first else (theirs, mine)
    first.save()
    assert [each["language"] for each in second.save()["conflicts"]] == ["de"]
    assert second.draft["languages"]["de"]["title"] == "Neu"


def test_one_buttons_words_are_never_joined_to_anothers_link(mine, template):
    mine.write(**{"actions.1.label": "Help", "actions.1.url": "https://acme.example/help"}).save()
    moved = {"actions.0.label": "Help", "actions.0.url": "https://acme.example/help"}
    Editing(mine.console, template).write(**moved, **{"actions.1.label": "", "actions.1.url": ""}).save()

    conflicts = mine.write(**{"actions.0.label": "Pay now"}).save()["conflicts"]
    assert {each["field"]: each["theirs"] for each in conflicts} == moved


def test_two_who_begin_the_same_template_lose_nothing(world):
    first, second = (Editing(writer(name), f"{TEMPLATES}editor/?type=new&tenant=acme") for name in ("wendy", "tom"))
    first.write(title="First").save()
    assert second.write(body="Second").save()["outcome"] == "saved"
    assert stored()["languages"] == {"en": {"title": "First", "body": "Second"}}


def test_a_translation_is_older_until_it_is_edited_or_marked(mine, template):
    def german():
        return mine.preview()["languages"]["de"]["standing"]

    assert german() == "current"
    mine.write(title="Changed")
    assert german() == "older"
    mine.save()
    mine.write("fr", title="Facture").save()
    assert german() == "older"
    assert "German: older" in mine.console.read(TEMPLATES)

    mine.draft["checked"] = ["de"]
    assert mine.save()["words"] == "Marked as still right: German."
    assert (german(), TemplateVersion.objects.count()) == ("current", 3)
    mine.write(title="Changed again").save()
    assert german() == "older"
    mine.write("de", title="Geändert").save()
    assert german() == "current"


def test_the_languages_wanted_are_those_of_the_tenant_and_its_people(backend, rival):
    configure(language="nl")
    for id, language in (("a", "fr"), ("b", "fr-CA"), ("c", "ja")):
        backend.put_person(id, language=language)
    rival.put("/tenants/globex/people/x", {"language": "ko"})
    wanted = Editing(writer(), set_template("acme")).start["wanted"]
    assert {each["tag"]: each["readers"] for each in wanted} == {
        "nl": "a tenant’s language",
        "fr": "2 people",
        "ja": "1 person",
    }


def test_the_history_shows_differences_and_a_restore_is_a_new_version(mine, template):
    mine.write(title="Bill <b> {{ attributes.number }} is ready").save()
    page = mine.console.read(history_of(template))
    assert "<del>Invoice</del><ins>Bill &lt;b&gt;</ins> {{ attributes.number }} is ready" in page
    assert "by operator wendy" in page

    for _ in range(2):
        mine.console.post(history_of(template), {"version": 1, "based_on": 2})
    assert (TemplateVersion.objects.count(), stored()) == (3, INVOICE)
    stale = mine.console.post(history_of(template), {"version": 2, "based_on": 1}, follow=True)
    assert "Nothing was restored" in stale.text


def test_a_restore_is_tried_on_recent_events_too(mine, template, billing):
    mine.write(body="No total").save()
    billing.send(None, type=TYPE, attributes={"number": 1})
    asked = mine.console.post(history_of(template), {"version": 1, "based_on": 2})
    assert "fail on 1 of the last 1 event" in asked.text
    mine.console.submit(asked, anyway="")
    assert stored() == INVOICE


def test_a_tenant_gets_its_own_from_the_installations_and_gives_it_up(template, billing):
    console = writer(tenants=["acme"])
    editing = Editing(console, console.post(f"{TEMPLATES}add/", {"type": TYPE, "tenant": "acme"})["Location"])
    assert editing.draft["languages"]["de"]["title"] == INVOICE["languages"]["de"]["title"]
    editing.write(title="Ours").save()
    invoice(billing)
    console.submit(console.get(editing.live["urls"]["remove"]))
    invoice(billing)

    assert [each.title for each in Publication.objects.order_by("pk")] == ["Ours", "Invoice 1 is ready"]
    assert "removed this template" in editing.preview()["meanwhile"]
    assert "Restore version 1" in console.get(editing.live["urls"]["edit"], follow=True).text


@pytest.mark.parametrize(
    ("role", "tenants"), [("editor", ["acme"]), ("operator", ["acme"]), ("analyst", None), ("viewer", None)]
)
def test_who_may_only_look_at_the_installations_changes_nothing(template, smtp, role, tenants):
    console = operator("olive", role=role, tenants=tenants, all_tenants=not tenants)
    editing = Editing(console, template).write(title="Mine")

    assert editing.preview()["previews"] and 'id="save"' not in editing.page.text
    assert editing.post("save", draft=editing.draft, base=editing.base).status_code == 403
    assert editing.post("test", draft=editing.draft, language="en").status_code == 403
    for view in ("history", "delete"):
        assert console.post(f"{TEMPLATES}{template.pk}/{view}/", {"version": 1, "based_on": 1}).status_code == 403
    assert console.get(f"{TEMPLATES}editor/?type=new").status_code == 403
    assert (MessageTemplate.objects.get().live, smtp.accepted) == (1, [])


def test_another_tenants_template_is_like_none(world):
    theirs, console = set_template("globex"), writer(tenants=["acme"])
    assert console.rows(TEMPLATES) == []
    for view in ("change", "history", "delete"):
        assert console.get(f"{TEMPLATES}{theirs.pk}/{view}/").status_code == 404
    for view in ("editor", "preview", "save", "test"):
        assert console.post(f"{TEMPLATES}{view}/?type={TYPE}&tenant=globex").status_code == 404


def test_an_editor_reaches_nothing_but_templates(template, root):
    reach = {"roles-0-role": "editor", "roles-0-all_tenants": "on"}
    root.save("/admin/auth/user/add/", username="wendy", password1=PASSWORD, password2=PASSWORD, **reach)
    assert "editor in all tenants" in root.read("/admin/auth/user/")
    (console := Console()).login(username="wendy", password=PASSWORD)
    assert console.get("/admin/")["Location"] == TEMPLATES
    others = [model._meta for model in admin.site._registry if model is not MessageTemplate]
    lists = [reverse(f"admin:{each.app_label}_{each.model_name}_changelist") for each in others]
    for path in [*lists, page_of(Tenant.objects.first()), "/admin/why/", "/admin/preview/", "/admin/providers/"]:
        assert console.get(path).status_code in (302, 403), path
        assert path not in console.read(TEMPLATES)
    assert console.post("/admin/providers/", {"action": "retry", "provider": "default"}).status_code == 403


@pytest.mark.parametrize("body", [" ", "[]", '{"draft": {"languages": {}}}', '{"draft": "\\u0000"}'])
def test_a_question_that_cannot_be_read_is_refused(mine, body):
    for url in mine.start["urls"].values():
        assert mine.console.post(url, body, content_type="application/json").status_code in (400, 422)
