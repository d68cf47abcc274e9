from publications.models import Publication
from tests.messages_project.console.test_editing import acme, adas_page
from tests.support.console import category_page, page_of, words


def test_a_publications_page_lists_its_translations_as_text(olive, billing):
    billing.send("Hello", language="en-gb", translations={"de": {"title": "<b>Hallo</b>", "body": "Ein Text"}})

    shown = words(olive.read(page_of(Publication.objects.get())))

    assert "Language en-GB" in shown and "Translations de &lt;b&gt;Hallo&lt;/b&gt; Ein Text" in shown


def test_a_tenant_and_a_person_are_given_a_language(olive):
    olive.save(page_of(acme()), language="pt_br")
    olive.save(category_page(acme()), type="note", **{"labels._key": "no", "labels._value": "Notater"})
    olive.save(adas_page(), language="ZH-tw")

    assert (acme().language, acme().categories["note"]["labels"]) == ("pt-BR", {"no": "Notater"})
    assert acme().person_set.get(external_id="ada").language == "zh-TW"
