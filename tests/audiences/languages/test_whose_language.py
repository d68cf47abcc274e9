"""Where a person's language comes from."""

import pytest
from django.core.management import call_command

from audiences.models import Person
from audiences.routing.cohorts import cohorts_of
from audiences.scim.user_details import details_of
from messages_project.core.problems import Problem
from tests.support.clients import ok, pointers
from tests.support.visiting import Visitor
from tests.support.world import configure

LABELS = {"note": {"label": "Notes", "labels": {"de": "Notizen", "fr": "Remarques", "ja": "メモ", "pt_br": "Notas"}}}


def label_for(person):
    [category] = ok(person.get("/preferences/categories"))["items"]
    return category["label"]


def languages():
    return dict(Person.objects.filter(tenant__key="acme").values_list("external_id", "language"))


def upload(backend, text):
    return ok(backend.post(f"{backend.tenant}/people", text.encode(), content_type="text/csv"))


def test_their_choice_comes_before_the_directorys_the_tenants_and_the_installations(backend, ada, settings):
    configure(categories=LABELS)
    labels = [label_for(ada)]
    settings.INSTALLATION_LANGUAGE = "pt-br"
    configure(categories={"note": {"labels": LABELS["note"]["labels"]}})
    labels.append(label_for(ada))
    configure(language="fr")
    labels.append(label_for(ada))
    assert backend.put_person("ada", language="DE_at")["language"] == "de-AT"
    labels.append(label_for(ada))
    assert ada.prefer(language="ja_jp") == {"language": "ja-JP"}
    labels.append(label_for(ada))
    ada.prefer(language=None)
    assert backend.put_person("ada", language=None)["language"] is None
    labels.append(label_for(ada))

    assert labels == ["Notes", "Notas", "Remarques", "Notizen", "メモ", "Remarques"]


def test_a_page_puts_the_browsers_language_after_the_persons_and_before_the_tenants(backend, ada):
    configure(language="fr", categories={"note": {"labels": LABELS["note"]["labels"]}})
    browser = Visitor().sign_in("ada")

    def shown(accepted):
        page = browser.get("/inbox/preferences", headers={"Accept-Language": accepted}).text
        widget = ok(ada.get("/inbox/widget", language=accepted.split(",")[-1].split(";")[0]))["categories"]["note"]
        assert f"<bdi>{widget}</bdi>" in page
        return widget

    assert [shown(""), shown("*"), shown("sv,ja;q=0.5")] == ["Remarques", "Remarques", "メモ"]
    backend.put_person("ada", language="de")
    assert shown("ja") == "Notizen"


def test_the_plain_label_is_in_the_tenants_language(ada):
    configure(language="en-GB", categories={"note": {"label": "Colours", "labels": {"en-US": "Colors"}}})
    labels = []
    for language in (None, "en-US", "sv"):
        ada.prefer(language=language)
        labels.append(label_for(ada))

    assert labels == ["Colours", "Colors", "Colours"]


def test_what_is_no_tag_is_refused(backend, ada):
    assert pointers(backend.put(f"{backend.tenant}/people/ada", {"language": "German"})) == ["/language"]
    assert pointers(ada.patch("/preferences", {"language": "de DE"})) == ["/language"]
    with pytest.raises(Problem, match="BCP 47"):
        configure(language="German")
    with pytest.raises(Problem, match="pt-BR and pt_br mean the same"):
        configure(categories={"note": {"labels": {"pt-BR": "a", "pt_br": "b"}}})


def test_a_file_refuses_nobody_over_a_language(backend):
    backend.put_person("grace", language="fr")

    answer = upload(backend, "id,Locale,name,preferredLanguage\nada,x,A,pt_br\ngrace,x,G,French\nalan,x,T\n")

    assert languages() == {"ada": "pt-BR", "grace": "fr", "alan": ""}
    assert answer["ignored_columns"] == ["Locale"]
    [note] = answer["notes"]
    assert note.startswith("line 3: language: 'French' was left out.")
    assert "notes" not in upload(backend, "id,language\nada,\n")
    assert languages()["ada"] == ""


def test_an_export_has_the_column_only_if_someone_has_a_language(backend, capfd):
    def export():
        call_command("people", "export", "acme")
        return capfd.readouterr().out

    assert export().splitlines()[0] == "id,email,name,timezone,groups,roles,active"
    backend.put_person("ada", language="de", guest=True)
    exported = export()

    assert [line.split(",")[-1] for line in exported.splitlines()] == ["language", "de", ""]
    assert upload(backend, exported)["unchanged"] == 2


@pytest.mark.parametrize(
    ("user", "language", "noted"),
    [
        ({"preferredLanguage": "da, en-gb;q=0.8", "locale": "fr"}, "da", []),
        ({"locale": "en_US"}, "en-US", []),
        ({"preferredLanguage": "German", "locale": "de-DE"}, "de-DE", ["preferredLanguage"]),
        ({"locale": 7}, "", ["locale"]),
    ],
)
def test_scim_gives_the_preferred_language_or_else_the_locale(user, language, noted):
    details = details_of({"userName": "ada", **user}, "userName")

    assert (details.language, [note.partition(":")[0] for note in details.notes]) == (language, noted)


def test_the_chooser_names_each_language_in_itself_and_saves_it(backend, ada):
    configure(categories=LABELS)
    backend.put_person("ada", language="sv")
    browser = Visitor().sign_in("ada")
    page = browser.get("/inbox/preferences")
    assert '<option value="ja" lang="ja">日本語</option>' in page.text
    assert "(Svenska)</option>" in page.text

    assert browser.submit(page, {"language": "German"}).status_code == 422
    browser.submit(page, {"language": "de"})
    assert ok(ada.get("/preferences")) == {"language": "de"}
    page = browser.get("/inbox/preferences")
    assert '<option value="de" selected lang="de">Deutsch</option>' in page.text
    browser.submit(page, {"language": ""})
    assert ok(ada.get("/preferences")) == {}


def test_language_splits_no_cohort(backend, ada, grace):
    backend.put_person("ada", language="de")
    grace.prefer(language="ja")

    cohorts = cohorts_of(Person.objects.filter(tenant__key="acme").values_list("pk", flat=True))

    assert (len(cohorts), len(set(cohorts.values()))) == (2, 1)
