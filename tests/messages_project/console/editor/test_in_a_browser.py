import json

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from publications.models import Publication, TemplateVersion
from tests.support.browser import accessibility_faults
from tests.support.console import PASSWORD, page_of
from tests.support.workers import eventually
from tests.support.writing import TEMPLATES, Editing, invoice, set_template, writer


@pytest.fixture
def template(world):
    return set_template()


@pytest.fixture
def editor(page, live, template):
    """Wendy's browser, on the template. No script may fail, and nothing may breach the page's policy."""
    errors = []
    page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.context.add_cookies(
        [{"name": name, "value": each.value, "url": live} for name, each in writer().cookies.items()]
    )
    page.set_viewport_size({"width": 1400, "height": 900})
    page.goto(live + page_of(template))
    yield page
    assert errors == []


def field(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shown(page):
    return page.frame_locator("#frame iframe:not(.loading)").locator("body")


def stored():
    return json.loads(TemplateVersion.objects.latest("pk").definition)["languages"]


def test_a_writer_mends_a_mistake_tests_and_saves_with_double_clicks(editor, smtp):
    expect(shown(editor)).to_contain_text("Invoice 7 is ready")
    field(editor, "Body").fill("Hello\n{{ attributes.numbr }}")
    expect(editor.locator("#en-body-mistakes")).to_contain_text("Line 2: attributes.numbr is missing")
    expect(editor.locator(".lines .wrong")).to_have_text("{{ attributes.numbr }}")
    expect(editor.get_by_text("the last preview that worked")).to_be_visible()
    expect(shown(editor)).to_contain_text("€120.00")

    field(editor, "Body").fill("{{ attributes.due | date }} <br>")
    expect(editor.locator("#en-body-mistakes")).to_contain_text("attributes.due is missing")
    button(editor, "Add it to the sample").click()
    expect(shown(editor)).to_contain_text("14 March 2030")
    expect(editor.locator("#en-body-mistakes .caution")).to_contain_text("this HTML")

    field(editor, "Body").fill("Due: ")
    editor.get_by_role("button", name="attributes.total").dblclick()
    editor.keyboard.type(" from {{ tenant.n")
    editor.keyboard.press("Enter")
    editor.keyboard.type(" {{ tenant.k")
    editor.keyboard.press("Tab")
    expect(shown(editor)).to_contain_text("Due: 120 from Acme Ltd acme")
    assert editor.locator("#frame iframe").last.get_attribute("sandbox") == "allow-same-origin"
    assert accessibility_faults(editor) == {}

    button(editor, "Send me a test").dblclick()
    expect(editor.get_by_text("A test is on its way")).to_be_visible()
    button(editor, "Save").dblclick()
    expect(editor.get_by_text("Saved as version 2")).to_be_visible()
    assert "Due: 120 from Acme Ltd" in smtp.only().text
    assert stored()["en"]["body"] == "Due: {{ attributes.total }} from {{ tenant.name }} {{ tenant.key }}"
    assert TemplateVersion.objects.count() == 2


def test_a_conflict_shows_both_texts_and_outlives_a_reload(editor, template):
    editor.on("dialog", lambda dialog: dialog.accept())
    Editing(writer("tom"), template).write(title="Theirs", short="Also theirs").save()
    field(editor, "Title").fill("Mine")
    editor.keyboard.press("Control+s")
    expect(editor.locator(".conflict pre")).to_have_text("Theirs")

    editor.reload()
    button(editor, "Save").click()
    expect(editor.get_by_text("Choose between your text and theirs")).to_be_visible()
    expect(field(editor, "Title")).to_have_value("Mine")
    button(editor, "Keep mine").click()
    editor.keyboard.press("Enter")
    expect(editor.get_by_text("Saved as version 3")).to_be_visible()
    assert (stored()["en"]["title"], stored()["en"]["short"]) == ("Mine", "Also theirs")


@pytest.mark.long
def test_a_draft_outlives_leaving_back_and_an_expired_session(editor):
    asked = []
    editor.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    field(editor, "Title").click()
    field(editor, "Title").fill("Not saved")
    editor.get_by_role("link", name="History").click()
    editor.wait_for_url("**/history/")
    editor.go_back()
    expect(field(editor, "Title")).to_have_value("Not saved")
    assert asked == ["beforeunload"]

    Session.objects.all().delete()
    button(editor, "Save").click()
    expect(editor.get_by_text("The save was not confirmed")).to_be_visible()
    editor.get_by_role("link", name="Sign in again").click()
    editor.get_by_label("Username").fill("wendy")
    editor.get_by_label("Password").fill(PASSWORD)
    editor.keyboard.press("Enter")
    expect(editor.get_by_text("Your unsaved changes")).to_be_visible()
    button(editor, "Save").click()
    expect(editor.get_by_text("Saved as version 2")).to_be_visible()

    editor.reload()
    expect(editor.locator("#status")).to_contain_text("Version 2 is live")
    assert (stored()["en"]["title"], asked) == ("Not saved", ["beforeunload"])


@pytest.mark.long
@pytest.mark.parametrize("status", [200, 500])
def test_a_slow_preview_does_not_take_away_the_reason_why_a_later_save_failed(editor, status):
    expect(shown(editor)).to_contain_text("Invoice 7")
    held = []
    editor.route("**/preview/?*", lambda route: held.append((route, route.fetch())), times=1)
    field(editor, "Title").fill("Not saved")
    [(route, answer)] = eventually(lambda: editor.wait_for_timeout(20) or held)
    Session.objects.all().delete()
    button(editor, "Save").click()
    expect(editor.get_by_text("The save was not confirmed")).to_be_visible()

    route.fulfill(response=answer) if status == 200 else route.fulfill(status=status)

    expect(editor.locator("#editor")).to_have_attribute("aria-busy", "false")
    assert editor.get_by_role("link", name="Sign in again").is_visible()


@pytest.mark.long
def test_slow_answers_undo_nothing_that_was_typed_since(editor):
    expect(shown(editor)).to_contain_text("Invoice 7")
    held = []

    def type_during(call, begin, text):
        editor.route(f"**/{call}/?*", lambda route: held.append(route), times=1)
        begin()
        eventually(lambda: editor.wait_for_timeout(20) or held)
        field(editor, "Title").fill(text)
        held.pop().continue_()

    type_during("preview", lambda: field(editor, "Title").fill("{{ nope }}"), "Second")
    expect(shown(editor)).to_contain_text("Second")
    expect(editor.locator("#en-title-mistakes")).to_be_empty()

    type_during("save", button(editor, "Save").click, "Third")
    expect(editor.get_by_text("Saved as version 2")).to_be_visible()
    expect(editor.locator("#status")).to_have_text("Unsaved changes")
    button(editor, "Save").click()
    expect(editor.get_by_text("Saved as version 3. ")).to_be_visible()
    assert stored()["en"]["title"] == "Third"


@pytest.mark.long
def test_languages_and_buttons_are_added_removed_and_marked(editor, backend):
    backend.put_person("lina", language="ar")
    editor.reload()
    field(editor, "Title").fill("New")
    button(editor, "+ Add a button").click()
    editor.keyboard.type("Help")
    editor.keyboard.press("Tab")
    editor.keyboard.type("https://acme.example/help")
    button(editor, "Remove button 1").click()
    editor.get_by_role("tab", name="German older").click()
    button(editor, "It is still right").click()
    button(editor, "+ Arabic (1 person)").click()
    expect(editor.get_by_role("tab", name="Arabic to translate")).to_be_visible()
    expect(field(editor, "Title")).to_have_css("direction", "rtl")
    button(editor, "Remove this language").click()
    button(editor, "Undo").click()
    button(editor, "+ Add a language").click()
    editor.keyboard.type("pt_br\n")
    expect(editor.get_by_role("tab", name="Portuguese (Brazil)")).to_be_visible()
    button(editor, "Save").click()

    expect(editor.get_by_text("Saved as version 2")).to_be_visible()
    assert list(stored()) == ["en", "de", "ar", "pt-BR"]
    assert stored()["en"]["actions"] == [{"label": "Help", "url": "https://acme.example/help"}]
    assert TemplateVersion.objects.get(number=2).template.checked == {"de": 2}


@pytest.mark.long
def test_on_a_dark_phone_a_new_template_is_saved_past_a_failing_event(editor, live, billing):
    invoice(billing, "lacking")
    invoice(billing, po="X")
    editor.set_viewport_size({"width": 360, "height": 740})
    editor.emulate_media(color_scheme="dark")
    editor.goto(live + TEMPLATES)
    editor.get_by_role("link", name="invoice.issued").click()
    editor.get_by_role("link", name="Give a tenant its own").click()
    button(editor, "Start writing").click()
    field(editor, "Title").fill("Order ")
    button(editor, "Variables").click()
    expect(editor.get_by_text("Text is shown with stand-ins")).to_be_hidden()
    editor.get_by_label("Values from").select_option(index=1)
    expect(editor.get_by_text("Text is shown with stand-ins")).to_be_visible()
    editor.get_by_role("button", name="Add these to the sample").click()
    editor.get_by_role("button", name="attributes.po").click()
    button(editor, "Preview").click()
    expect(shown(editor)).to_contain_text("Order X")

    button(editor, "Save").click()
    button(editor, f"Event {Publication.objects.get(event_id='lacking').pk}").click()
    expect(editor.locator("#en-title-mistakes")).to_contain_text("With this event: attributes.po is missing")
    assert accessibility_faults(editor) == {}
    assert editor.evaluate("document.documentElement.scrollWidth") == 360
    button(editor, "Save").click()
    button(editor, "Save anyway").click()
    expect(editor.get_by_text("Saved as version 1. It fails on 1 of the last 2")).to_be_visible()
    assert editor.url == live + page_of(TemplateVersion.objects.get(template__tenant__key="acme").template)
