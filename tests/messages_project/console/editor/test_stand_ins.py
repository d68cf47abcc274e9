import json

import pytest

from messages_project.console.editor.stand_ins import StandIns, spelled_out_in
from publications.content.templates.definitions import Definition
from publications.models import Publication
from tests.support.console import operator, words
from tests.support.writing import INVOICE, TEMPLATES, TYPE, Editing, invoice, set_template, writer

STAND_INS = StandIns({"paid"}, ["acme"])


def titled(title, **sample):
    return {"sample": sample, "languages": {"en": {"title": title}}}


def test_text_keeps_only_its_shape():
    shapes = {
        "Zoë O’Quill, 12 High St.\n": "Xxx X’Xxxxx, 11 Xxxx Xx.\n",
        "Зоя 山田 ٤٢ किरण Ⓩ": "Xxx xx 11 xxxx x",
        "+44 (20) 7946-0958": "+11 (11) 1111-1111",
        "zoe@corp.example": "xxx@xxxx.xxxxxxx",
        "See [it](https://zoe.example/u?t=9f).": "Xxx [xx](https://xxx-xxxxxxx/x?x=1x).",
        "acme://u/zoe": "acme://x/xxx",
        "zoe:quill": "xxx:xxxxx",
        "-12.50": "-11.11",
        "20270314": "11111111",
        "2027-13-45": "9999-99-99",
        "2027-03-14 Zoe": "1111-11-11 Xxx",
        "Wm9lIFE=": "eHh4eHg=",
        "paid by Zoe": "xxxx xx Xxx",
        "Bob": "Xxx",
        "ZOE": "XXX",
        "Israel": "Xxxxxx",
    }
    assert {text: STAND_INS.of(text) for text in shapes} == shapes
    assert STAND_INS.of({"first_name": "BOB", "user": "bob"}) == {"first_name": "XXX", "user": "xxx"}


def test_what_a_template_needs_stays():
    dates = ["2027-03-14", "2027-03-14T08:00:00.5+01:00", "2027-03-14t08:00:00z", "08:30"]
    kept = [7, 1.5, True, None, "", "0.00", *dates, "EUR", {"currency": "eur"}, "Europe/Berlin", "UTC", "paid"]
    assert STAND_INS.of(kept) == kept


def test_only_keys_that_are_variable_names_stay_and_none_is_lost():
    given = {"due_date": 1, "größe": 2, "line-2": 3, "Al Li": 4, "Jo Wu": 5, "u123456": 6}
    assert STAND_INS.of(given) == {"due_date": 1, "größe": 2, "line-2": 3, "Xx Xx": 4, "Xx Xx 4": 5, "x111111": 6}


def test_a_template_spells_out_what_its_tags_quote_and_its_sample_holds():
    title = """Will's "bill" {% if a == “paid” %}{{ 'due, late' | split: ", " }}{% endif %}"""
    found = spelled_out_in(Definition.model_validate(titled(title, rows=[{"a b": "Pro plan"}])))
    assert found == {"paid", "due, late", "due", "late", ", ", "", "rows", "a b", "Pro plan"}


@pytest.fixture
def about_griselda(billing):
    """The live version has failed on it."""
    set_template()
    template = set_template(definition=titled("{{ attributes.po | plus: 1 }}", po=1))
    attributes = INVOICE["sample"] | {
        "po": "Griselda",
        "link": "https://a.example/griselda",
        "cc": {"griselda@a.example": 1},
    }
    actor = {"id": "griselda", "name": "Griselda Quill", "avatar_url": "https://a.example/griselda.png"}
    billing.send(None, id="for-griselda", type=TYPE, subject="users/griselda", actor=actor, attributes=attributes)
    return template


@pytest.mark.parametrize("role", ["editor", "analyst", "operator"])
def test_only_someone_who_may_look_people_up_is_shown_a_person(about_griselda, smtp, role):
    console = writer() if role == "editor" else operator("rae", all_tenants=True, role=role)
    editing, event = Editing(console, about_griselda), Publication.objects.get().pk
    editing.write(title="{{ attributes.po }} {{ actor.name }} {{ subject }}")
    answer = editing.preview(event=event)
    shown = [editing.page.text, *(json.dumps(answer[part]) for part in ("variables", "previews", "extended_sample"))]
    if role != "analyst":
        shown.append(editing.write(body="{{ attributes.po | money: 'EUR' }}").save()["html"])

    assert {"griselda" in each.lower() for each in shown} == {role == "operator"}
    assert answer["has_stand_ins"] == (role != "operator")
    if role == "editor":
        editing.write(body="", url="{{ attributes.link | default: 'https://a.example' }}").test(event=event)
        assert smtp.only()["Subject"] == "[Test] Xxxxxxxx Xxxxxxxx Xxxxx xxxxx/xxxxxxxx"
        assert "https://x-xxxxxxx/xxxxx" in smtp.only().text


def test_no_other_page_of_an_editors_names_a_person(about_griselda, workers):
    workers.drain()
    console = writer()
    statistics = [f"/admin/statistics/?{query}" for query in ("", f"category={TYPE}", "csv=days", "csv=tenants")]
    for path in ("/admin/", TEMPLATES, f"{TEMPLATES}{about_griselda.pk}/history/", *statistics):
        page = console.get(path, follow=True)
        assert (page.status_code, "griselda" in page.text.lower()) == (200, False), path
    assert console.get("/admin/search/?q=griselda").status_code == 403


def test_a_first_sample_has_no_key_that_names_a_person(billing):
    invoice(billing, title="Its own", cc={"Griselda Quill": 1})
    sample = json.loads(Editing(writer(), f"{TEMPLATES}editor/?type={TYPE}").draft["sample"])
    assert sample["cc"] == {"Xxxxxxxx Xxxxx": 42}


def test_a_value_is_shown_once_a_saved_version_spells_it_out(billing):
    template = set_template()
    invoice(billing, status="paid")
    editing, event = Editing(writer(), template), Publication.objects.get().pk
    editing.draft["sample"] = json.dumps(INVOICE["sample"] | {"status": "paid"})
    editing.write(title='{% if attributes.status == "paid" %}Thanks{% else %}Pay{% endif %}')

    def subject(editing):
        return editing.preview(event=event)["previews"]["email"]["facts"]["Subject"]

    assert subject(editing) == "Pay"
    editing.save()
    assert subject(editing) == subject(Editing(editing.console, f"{TEMPLATES}editor/?type={TYPE}&tenant=acme"))
    assert subject(editing) == "Thanks"


def test_a_guess_cannot_be_tested_by_which_events_fail(billing):
    template = set_template()
    invoice(billing, contact="Ada")
    editing = Editing(writer(), template)

    def outcome(test):
        return editing.write(title=f"{{% if {test} %}}{{{{ attributes.missing }}}}{{% endif %}}Bill").save()["outcome"]

    assert {outcome(f'attributes.contact and attributes.contact != "{name}"') for name in ("Ada", "Eve")} == {
        "failures"
    }
    assert outcome('attributes.contact == "Ada"') == "saved"


def test_a_trial_finds_the_real_failures_and_invents_none(billing):
    good = {
        "note": "Hi",
        "sum": "12.50",
        "due": "2027-03-14T08:00:00Z",
        "zone": "Asia/Tokyo",
        "link": "https://a.example",
    }
    template = set_template(definition=titled("Bill", **good))
    good |= {"note": "Zoe", "sum": "7.25", "due": "2028-01-01", "zone": "Europe/Rome", "link": "https://b.example/zoe"}
    faults = [{}, {"note": None}, {"note": "Zoe " * 200}, {"sum": "ten"}, {"due": "2027-13-45"}, {"link": "zoe:quill"}]
    for fault in faults:
        invoice(billing, **good | fault)
    editing = Editing(writer(), template).write(
        mail_subject="{{ attributes.note }}",
        body="{{ attributes.sum | number }} {{ attributes.due | date: zone: attributes.zone }}",
        url="{{ attributes.link }}",
    )

    told = words(editing.save()["html"])
    assert "fail on 5 of the last 6" in told and "stand-ins" in told
    assert all(each in told for each in ("is missing", "over 500", "needs a number", "needs a date", "link_schemes"))


def test_a_trial_passes_over_what_the_live_version_does_only_with_stand_ins(billing):
    template = set_template(definition=titled('{{ attributes.price | remove: " net" | money: "EUR" }}', price="1 net"))
    invoice(billing, price="25 net")
    invoice(billing, price="25 net")
    assert "It works on the last 2 events" in Editing(writer(), template).write(body="New").save()["words"]
