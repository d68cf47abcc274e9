from playwright.sync_api import expect


def test_it_is_mirrored_for_an_arabic_reader_on_an_english_page(embed, arrive, ada):
    ada.prefer(language="ar")
    arrive()
    widget = embed(ada.token)
    widget.bell.click()

    close, title = widget.panel.get_by_role("button", name="إغلاق"), widget.panel.get_by_role("heading")
    expect(title).to_have_text("الإشعارات")
    expect(widget.panel).to_have_attribute("lang", "ar")
    expect(widget.panel.locator("time")).to_have_text("الآن")
    assert close.bounding_box()["x"] < title.bounding_box()["x"]


def test_a_count_takes_the_languages_plural_form(embed, arrive, ada):
    for _ in range(4):
        arrive()
    widget = embed(ada.token, language="pl")
    expect(widget.bell).to_have_accessible_name("Powiadomienia, 4 nieprzeczytane")
    arrive()
    expect(widget.bell).to_have_accessible_name("Powiadomienia, 5 nieprzeczytanych")
