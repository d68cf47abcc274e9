"""Our own words: that each catalogue is whole, and how an adopter corrects one."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone
from django.utils.translation import gettext, trans_real

from audiences.languages import conventions
from audiences.languages.catalogues import SHIPPED
from audiences.languages.extraction import source_words
from audiences.languages.po_files import faults_in, forms_of, is_translated, read
from audiences.languages.speaking import speaking, spoken_language
from inbox.pages.edits import snoozes
from inbox.templatetags.inbox_pages import day, day_in_sentence, on_day
from inbox.threads.bylines import byline
from messages_project.core.startup import CannotStart
from messages_project.launcher.environment import check_settings
from tests.support.visiting import Visitor

TWELVE = ["ar", "de", "es", "fr", "it", "ja", "ko", "nl", "pl", "pt", "zh-Hans", "zh-Hant"]
WEDNESDAY = datetime(2027, 3, 3, 14, 5, tzinfo=UTC)


def gaps_in(path):
    """The words that it lacks, and those that Messages no longer says."""
    has = {(tuple(forms_of(each.id)), each.context) for each in read(path) if each.id and is_translated(each)}
    needs = {(tuple(forms_of(each.id)), each.context) for each in source_words() if each.id}
    yield from sorted(f"{path}: “{forms[0]}” is not translated." for forms, _ in needs - has)
    yield from sorted(f"{path}: “{forms[0]}” is no longer used." for forms, _ in has - needs)


@pytest.fixture
def own(tmp_path, settings, monkeypatch):
    """Writes an adopter's catalogues, which no later test sees."""
    monkeypatch.setattr(trans_real, "_translations", {})
    settings.CATALOGUES_DIR = str(tmp_path)

    def own(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return own


def said(tag, text):
    with speaking(tag, ""):
        return gettext(text)


@pytest.mark.parametrize("tag", sorted({*TWELVE, *(path.stem for path in SHIPPED.iterdir())}))
def test_a_catalogue_has_every_string_with_its_placeholders(tag):
    """If this fails, run `make catalogues` and translate what is new."""
    path = SHIPPED / f"{tag}.po"

    assert [*gaps_in(path), *faults_in(path)] == []
    assert "Model-translated" in path.read_text()[:200]


@pytest.mark.parametrize(
    ("tag", "right", "wrong", "complaint"),
    [
        ("de", 'msgstr "Im Browser lesen"', 'msgstr ""', "“Read online” is not translated"),
        ("de", 'msgid "Read online"', '#, fuzzy\nmsgid "Read online"', "“Read online” is not translated"),
        ("de", 'msgid "Read online"', 'msgid "Read it online"', "“Read it online” is no longer used"),
        ("de", "Standard (%(choice)s)", "Standard (%(wahl)s)", "must keep %(choice)s"),
        ("de", "Ausgewählt: {count}", "Ausgewählt", "must keep {count}"),
        ("de", "Im Browser lesen", "100 % online", "must not add %"),
        ("de", "gehen an <bdi>%(address)s</bdi>", "gehen an <bdi>%(address)s", "must keep </bdi>"),
        ("de", "EEEE, d. MMMM", "EEEEEEEEE", "is not a date pattern"),
        ("pl", '[2] "%(total)s powiadomień"', '[2] ""', "needs 3 plural forms"),
        ("ar", '[3] "%(total)s إشعارات"', '[3] "إشعارات"', "must keep %(total)s"),
    ],
)
def test_that_check_finds_a_damaged_catalogue(tmp_path, tag, right, wrong, complaint):
    path = tmp_path / f"{tag}.po"
    path.write_text((SHIPPED / path.name).read_text().replace(right, wrong))

    assert complaint in "".join([*gaps_in(path), *faults_in(path)])


@pytest.mark.parametrize(
    ("wanted", "spoken"),
    [("pt-BR", "pt"), ("zh", "zh-Hans"), ("zh-TW", "zh-Hant"), ("zh-HK", "zh-Hant"), ("en-GB", "en"), ("nb", "fr")],
)
def test_a_reader_gets_the_closest_catalogue_or_their_tenants(wanted, spoken):
    with speaking(wanted, "fr"):
        assert spoken_language() == spoken


@pytest.mark.parametrize(
    ("tag", "day", "clock", "names"),
    [
        ("en", "Wednesday 3 March", "14:05", "A, B and C"),
        ("de", "Mittwoch, 3. März", "14:05", "A, B und C"),
        ("es", "miércoles, 3 de marzo", "14:05", "A, B y C"),
        ("pl", "środa, 3 marca", "14:05", "A, B i C"),
        ("ja", "3月3日(水)", "14:05", "A、B、C"),
        ("zh-TW", "3月3日 星期三", "14:05", "A、B和C"),
        ("ar", "الأربعاء، 3 مارس", "2:05 م", "A وB وC"),
    ],
)
def test_dates_and_lists_follow_the_language(tag, day, clock, names):
    with speaking(tag, ""):
        assert [conventions.written(WEDNESDAY, style) for style in ("day", "clock")] == [day, clock]
        assert conventions.listed("ABC") == names


def test_a_byline_has_the_languages_plurals():
    with speaking("pl", ""):
        lines = [byline(["A", "B", "C"], total) for total in (4, 7, 24)]

    assert lines == ["A, B i 2 inne osoby", "A, B i 5 innych osób", "A, B i 22 inne osoby"]


def test_an_arabic_byline_reads_from_the_right_even_if_it_begins_with_a_latin_name():
    with speaking("ar", ""):
        assert all(byline(["Ann", "Ben", "Cy"], total).startswith("\N{RIGHT-TO-LEFT MARK}") for total in (2, 3, 9))


@pytest.mark.parametrize(
    ("tag", "first", "next_week"),
    [
        ("en", "monday", 8),
        ("en-US", "sunday", 8),
        ("ja", "sunday", 8),
        ("ar", "saturday", 7),
        ("tlh", "monday", 8),
        ("fr-US", "sunday", 8),
        ("en-EG", "saturday", 7),
        ("ja-DE", "monday", 8),
    ],
)
def test_the_week_follows_the_readers_region(ada, tag, first, next_week):
    ada.prefer(language=tag)
    (browser := Visitor()).sign_in("ada")

    assert re.findall(r'<option value="(\w+day)"', browser.get("/inbox/preferences").text)[0] == first
    with speaking(tag, ""):
        assert snoozes(WEDNESDAY)[-1].until.day == next_week


def test_a_tag_that_cldr_lacks_keeps_its_script_or_its_region():
    assert [str(conventions.locale_of(tag)) for tag in ("zh-Hant-US", "de-CH-u-co-phonebk")] == ["zh_Hant", "de_CH"]


def test_the_installations_language_reaches_people_but_not_the_console(world, settings):
    settings.INSTALLATION_LANGUAGE = "de"

    assert "Diese Seite gibt es nicht" in Client().get("/no-such-page").text
    assert "Log in" in Client().get("/admin/login/", headers={"Accept-Language": "de"}).text
    with pytest.raises(CannotStart, match="MESSAGES_LANGUAGE must be a language tag"):
        check_settings({"MESSAGES_LANGUAGE": "German"})


def test_an_adopters_file_lies_over_ours(own):
    own("de.po", 'msgid "Undo"\nmsgstr "Zurück damit"\n\nmsgid "Open"\nmsgstr ""')
    own("de_ch.po", '\ufeffmsgid "Close"\nmsgstr "Schliessen"')
    own("en.po", 'msgid "Snooze"\nmsgstr "Later"')

    assert [said("de", text) for text in ("Undo", "Close", "Open")] == ["Zurück damit", "Schließen", "Öffnen"]
    assert [said("de-CH", text) for text in ("Undo", "Close", "Open")] == ["Zurück damit", "Schliessen", "Öffnen"]
    assert said("en-GB", "Snooze") == "Later"
    call_command("check")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_is_read_as_utf_8_whatever_its_header_says(own, line_end):
    header = ['msgid ""', 'msgstr "Content-Type: text/plain; charset=iso-8859-1\\n"']
    own("de.po", line_end.join([*header, 'msgid "Undo"', 'msgstr "Zurück damit" ']))

    assert said("de", "Undo") == "Zurück damit"


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("de.po", 'msgid "Default (%(choice)s)"\nmsgstr "%(wahl)s"', r"de.po:1: .* must keep %\(choice\)s"),
        ("de.po", "Guten Tag", "de.po:1: this line cannot be read"),
        ("de.po", 'msgid "Open"\nmsgstr\u00a0"Auf"', "de.po:2: this line cannot be read"),
        *(("de.po", f'msgid "Open"\nmsgstr {text}', "de.po:2: .* begin and end") for text in ('"Auf', 'Auf"', "Auf")),
        ("de.po", 'msgid "Open"\nmsgstr ""\n"Auf', "de.po:3: .* begin and end"),
        ("de.po", 'msgid "Open"\nmsgstr "Öffnen"'.encode("latin-1"), "UTF-8"),
        ("German.po", "", "not a language tag"),
    ],
)
def test_a_broken_file_is_named_and_breaks_no_page(own, name, text, complaint):
    own(name, text)

    with pytest.raises(CommandError, match=complaint):
        call_command("check")
    assert said("de", "Default (%(choice)s)") == "Standard (%(choice)s)"


def test_the_command_starts_from_ours_and_keeps_what_was_edited(tmp_path, capsys):
    (edited := tmp_path / "sv.po").write_text('msgid "Close"\nmsgstr "Stäng"')

    call_command("catalogue", tmp_path / "pt-PT.po", edited)

    assert "pt-PT.po: 0 left" in capsys.readouterr().out
    assert 'msgid "Close"\nmsgstr "Stäng"' in edited.read_text()
    assert 'msgid "Undo"\nmsgstr ""' in edited.read_text()
    with pytest.raises(CommandError, match="language tag"):
        call_command("catalogue", tmp_path / "Swedish.po")


@pytest.mark.parametrize(
    ("tag", "days", "names"),
    [
        ("en", 0, ["Today", "today", "today"]),
        ("en", -2, ["Monday 1 March", "Monday 1 March", "on Monday 1 March"]),
        ("en", 2, ["Friday 5 March", "Friday 5 March", "on Friday"]),
        ("en", 7, ["Wednesday 10 March", "Wednesday 10 March", "on Wednesday 10 March"]),
        ("de", 1, ["Morgen", "morgen", "morgen"]),
        ("de", 2, ["Freitag, 5. März", "Freitag, 5. März", "am Freitag"]),
    ],
)
def test_a_day_is_named_as_its_place_in_a_sentence_needs(monkeypatch, tag, days, names):
    monkeypatch.setattr(timezone, "now", lambda: WEDNESDAY)
    with speaking(tag, ""):
        assert [name(WEDNESDAY + timedelta(days)) for name in (day, day_in_sentence, on_day)] == names
