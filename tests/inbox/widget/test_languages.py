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


def test_the_keys_are_those_of_the_pages_on_any_keyboard(embed, arrive, ada, page):
    arrive("Older", subject="a"), arrive("Newer")
    widget = embed(ada.token).open()
    expect(widget.item).to_have_count(2)
    page.evaluate("heard = [], addEventListener('keydown', ({ key }) => heard.push(key))")
    undo, keyboard = widget.panel.get_by_role("button", name="Undo"), page.context.new_cdp_session(page)

    def press(key, code, **more):
        keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code, **more})

    press("о", "KeyJ"), press("ث", "KeyE"), press("ث", "KeyE", autoRepeat=True)
    expect(undo).to_be_visible()
    assert ada.titles(status="archived") == ["Newer"]
    page.keyboard.press("Control+z")
    expect(widget.titles.get_by_role("button", name="Newer")).to_be_focused()

    press(".", "KeyE"), press("j", "KeyC"), press("t", "KeyK")  # Dvorak.
    expect(widget.item.last).to_contain_text("Muted")
    page.keyboard.type("s")
    expect(widget.item.last.locator("[data-role=snoozeHour]")).to_be_focused()
    page.keyboard.type("kr")
    expect(widget.badge).to_have_text("1")
    assert page.evaluate("heard") == ["Control", "."]
