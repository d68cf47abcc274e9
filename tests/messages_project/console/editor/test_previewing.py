import json

import pytest

from messages_project.console.editor import events
from messages_project.setup.applying import apply_setup
from publications.models import MessageTemplate, Publication
from tests.support.clients import Publisher, event, ok
from tests.support.console import mail_at_once, words
from tests.support.mail import HANG_UP
from tests.support.world import configure
from tests.support.writing import INVOICE, TEMPLATES, TYPE, Editing, invoice, set_template, writer


@pytest.fixture
def editing(world):
    return Editing(writer(), set_template())


def places(answer):
    return [(each["language"], each["field"], each["line"]) for each in answer["mistakes"]]


def test_every_channel_is_shown_though_the_tenant_has_only_mail(editing):
    previews = editing.write(mail_subject="From {{ tenant.name }}").preview(name="<Grace>")["previews"]

    assert list(previews) == ["inbox", "email", "push", "sms", "chat"]
    for preview in previews.values():
        assert "Invoice 7 is ready" in preview["html"]
        assert "Hello &lt;Grace&gt;" in preview["html"]
    assert "<strong>€120.00</strong>" in previews["inbox"]["html"]
    assert previews["email"]["facts"] == {"From": "Acme <notifications@acme.example>", "Subject": "From Acme Ltd"}
    assert "Hello <Grace>" in previews["email"]["text"]
    assert ">Pay</span>" in previews["chat"]["html"]
    assert "no provider" in previews["sms"]["note"]


@pytest.mark.parametrize(("language", "title"), [("de-AT", "Rechnung 7 ist da"), ("ja", "Invoice 7 is ready")])
def test_a_reader_of_any_language_gets_the_closest_text(editing, language, title):
    assert all(title in each["html"] for each in editing.preview(language=language)["previews"].values())


def test_an_sms_says_what_makes_it_long(editing):
    def sms(text):
        return editing.write(short=text, url="https://acme.example").preview()["previews"]["sms"]

    plain, curly, long = sms("It's here. " * 8), sms("It’s here. " * 8), sms("word " * 100)
    assert [each["badge"] for each in (plain, curly, long)] == ["1", "2", "2"]
    assert "GSM" not in plain["note"]
    assert "and not 160. This has: ’" in curly["note"]
    assert "cut to fit 2" in long["note"]


@pytest.mark.parametrize(
    ("texts", "place"),
    [
        ({"body": "One\r\nTwo\r\n{{ attributes.nope }}"}, ("en", "body", 3)),
        ({"body": "One\n{% nope %}"}, ("en", "body", 2)),
        ({"title": " "}, ("en", "title", None)),
        ({"actions.0.url": ""}, ("en", "actions.0.url", None)),
        ({"url": "htps://acme.example"}, ("en", "url", None)),
        ({"body": "x" * 20_001}, ("en", "body", None)),
    ],
)
def test_a_mistake_has_its_place_and_cannot_be_saved(editing, texts, place):
    answer = editing.write(**texts).preview()
    assert (places(answer), answer["previews"]) == ([place], None)
    assert places(editing.save(anyway=True)) == [place]
    assert MessageTemplate.objects.get().live == 1


@pytest.mark.parametrize(
    ("sample", "line"), [('{\n"a": 1,\n“b”: 2}', 3), ("[1]", None), ("[" * 5000, None), ('{"a": NaN}', None)]
)
def test_a_sample_that_cannot_be_read_is_a_mistake(editing, sample, line):
    editing.draft["sample"] = sample
    assert places(editing.preview()) == places(editing.save()) == [("", "sample", line)]


def test_a_missing_value_is_a_slip_or_can_be_added_to_the_sample(editing):
    assert (
        "Did you mean `attributes.number`?"
        in editing.write(body="{{ attributes.Numbr }}").preview()["mistakes"][0]["detail"]
    )
    editing.write(
        body="{{ attributes.a.due | date }}{% for x in attributes.rows %}{{ x.sum | money: x.code }}{% endfor %}"
    )
    for _ in range(2):
        editing.draft["sample"] = editing.preview()["mistakes"][0]["sample"]
    assert "14 March 2030€42.00" in editing.preview()["previews"]["email"]["text"]


def test_what_is_valid_but_seldom_meant_gets_a_caution_and_can_be_saved(editing):
    editing.write(title="**Hi**", body="\n{{ recipient.name | default: 'you' }}", short="{attributes.number}")
    editing.write(mail_subject="{% if attributes.numbr %}a{% endif %}").write("de", body="a<br>b")
    editing.write(
        "de", short="{% for n in (1..2) %}{{ forloop.index }}{{ n }}{% endfor %}{% if attributes.po %}{% endif %}"
    )
    found = {(each["language"], each["field"], each["line"]): each["detail"] for each in editing.preview()["cautions"]}
    expected = {
        ("en", "title", 1): "Only the body",
        ("en", "body", 2): "only `person.name`",
        ("en", "mail_subject", 1): "Did you mean `attributes.number`",
        ("en", "short", 1): "two on each side",
        ("de", "body", 1): "this HTML",
    }
    assert found.keys() == expected.keys()
    assert all(words in found[place] for place, words in expected.items())
    assert editing.save()["outcome"] == "saved"


def test_a_mistake_in_one_translation_leaves_the_others_their_preview(editing):
    editing.write("de", title="{{ nope }}")
    assert editing.preview()["previews"]
    assert not editing.preview(language="de")["previews"]


def test_each_variable_of_an_event_is_listed_with_liquid_that_works(root, billing):
    editing = Editing(root, set_template())
    odd = {
        "due": "2027-03-14",
        "paid": False,
        "note": None,
        "tags": ["a"],
        "lines": [{"item": "Seats"}],
        "a b": {"c": 1},
    }
    invoice(billing, number=1042, **odd)
    chosen = Publication.objects.get().pk
    answer = editing.preview(event=chosen)
    variables = {each["name"]: each for each in answer["variables"]}

    assert variables["attributes.number"]["value"] == "1042"
    assert {'attributes["a b"].c', "person.name", "tenant.name"} <= variables.keys()
    editing.draft["sample"] = answer["extended_sample"]
    assert json.loads(answer["extended_sample"])["lines"] == [{"item": "Example item"}]
    for form in ("inline", "block"):
        shown = editing.write(body=" ".join(each["snippet"][form] for each in variables.values())).preview(event=chosen)
        assert shown["mistakes"] == []
    assert "14 March 2027" in shown["previews"]["email"]["text"]
    assert "- Seats" in shown["previews"]["email"]["text"]


def test_made_up_values_serve_as_zones_and_links_where_the_real_ones_do(editing, billing):
    zones, links = ["Asia/Tokyo", "UTC"], ["acme://invoices/7", "mailto:zoe@acme.example"]
    invoice(billing, zones=zones, links=links, name="Israel")

    sample = json.loads(editing.preview(event=Publication.objects.get().pk)["extended_sample"])

    assert sample["zones"] == ["Europe/London"] * 2
    assert sample["links"] == ["https://example.org/"] * 2
    assert sample["name"] == "Example name"


def test_only_events_that_the_writer_may_see_are_offered_or_reached(billing, rival):
    template = set_template()
    configure(categories={TYPE: {"email": "instant", "sensitive": True}})
    invoice(billing, "was-sensitive", number="secret")
    configure(categories={TYPE: {"email": "instant", "sensitive": False}})
    invoice(rival, "theirs", tenant="globex", number="secret")
    billing.retract(invoice(billing, "retracted", number="secret"))
    billing.send(id="other-type", attributes={"number": "secret"})
    invoice(billing, "fine")
    console = writer(tenants=["acme"])

    def reached():
        editing = Editing(console, template)
        answers = {each.event_id: editing.preview(event=each.pk) for each in Publication.objects.all()}
        assert "secret" not in json.dumps(answers)
        return editing.events, [id for id, answer in answers.items() if not answer["is_event_gone"]]

    assert reached() == (["fine"], ["fine"])
    configure(categories={TYPE: {"email": "instant", "sensitive": True}})
    assert reached() == ([], [])


def test_a_broadcast_counts_once_and_is_concealed_if_any_tenant_marks_it(editing, workers):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    values = {"attributes": INVOICE["sample"], "actor": {"id": "a", "name": "Al", "avatar_url": "https://a.example/a"}}
    sent = event(None, type=TYPE, tenant=None, source="/status", tenants="all", everyone=True, **values)
    ok(Publisher("status").post("/broadcasts", sent), 202)
    workers.drain()
    template, confined = MessageTemplate.objects.get(), writer("olga", tenants=["acme"])

    assert len(Editing(editing.console, template).events) == len(Editing(confined, template).events) == 1
    child = Publication.objects.get(tenant__key="acme")
    answer = Editing(confined, template).preview(event=child.pk)
    assert not answer["is_event_gone"] and "Al" not in words(answer["previews"]["inbox"]["html"])
    configure("globex", categories={TYPE: {"email": "instant", "sensitive": True}})
    assert Editing(confined, template).events == []


def test_a_rare_type_is_found_behind_any_number_of_other_events(editing, billing, monkeypatch):
    monkeypatch.setattr(events, "MOST_SEARCHED", 4)
    invoice(billing, "old")
    for _ in range(5):
        billing.send()
    invoice(billing, "titled", title="Its own")
    assert Editing(editing.console, MessageTemplate.objects.get()).events == ["titled", "old"]


def test_a_new_template_has_the_variables_of_real_events_but_not_their_values(billing):
    invoice(billing, title="Its own", customer="Ada", total=99)
    editing = Editing(writer(), f"{TEMPLATES}editor/?type={TYPE}")
    assert json.loads(editing.draft["sample"]) == {"number": 42, "total": 42, "customer": "Example customer"}
    assert not MessageTemplate.objects.exists()


def test_a_test_is_the_unsaved_draft_and_goes_once_to_the_writer(editing, smtp):
    editing.write("de", body="Noch **nicht** gespeichert")
    first, second = editing.test(language="de"), editing.test(language="de")

    assert first == {"is_sent": True, "words": "A test is on its way to wendy@example.org."}
    assert "a moment ago" in second["words"]
    mail = smtp.only()
    assert (mail.to, mail["Subject"]) == ("wendy@example.org", "[Test] Rechnung 7 ist da")
    assert "Noch nicht gespeichert" in mail.text
    assert MessageTemplate.objects.get().live == 1


def test_a_test_that_fails_says_why(editing, root, smtp):
    smtp.answer = "550 Sender unknown"
    assert "was not sent" in (said := editing.test()["words"]) and "Sender unknown" in said
    smtp.answer = HANG_UP
    assert "may not have been sent" in editing.test(language="de")["words"]
    assert "Mend" in editing.write(title="{{ nope }}").test()["words"]
    assert "no mail address" in Editing(root, MessageTemplate.objects.get()).test()["words"]


def test_a_layout_that_fails_spoils_only_its_own_preview(world, broken_template):
    previews = Editing(writer(), f"{TEMPLATES}editor/?type=broken").preview()["previews"]
    assert "layout for this mail fails" in previews["email"]["note"]
    assert "broken" in words(previews["inbox"]["html"])


def test_the_preview_is_what_a_reader_then_gets(editing, billing, workers, smtp):
    mail_at_once()
    invoice(billing)
    workers.drain()
    shown = editing.preview(event=Publication.objects.get().pk, name="Ada")["previews"]["email"]
    assert shown["facts"]["Subject"] == smtp.only()["Subject"]
    assert shown["text"].splitlines()[:5] == smtp.only().text.splitlines()[:5]


def test_a_template_can_be_written_before_there_is_any_tenant(db):
    editing = Editing(writer(), f"{TEMPLATES}editor/?type={TYPE}").write(title="From {{ tenant.name }}")
    assert all("From Example" in each["html"] for each in editing.preview()["previews"].values())
    assert editing.save()["outcome"] == "saved"
