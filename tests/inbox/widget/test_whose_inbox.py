"""One browser, and two people who take turns at it."""

from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from messages_project.setup.applying import apply_setup
from tests.support.clients import Publisher, ok, pointers, problem
from tests.support.stream import listen
from tests.support.visiting import Visitor, link_for, open_inbox, text_of
from tests.support.workers import eventually
from tests.support.world import configure

APP = "https://app.acme.example/notifications"
SIGN_OUT = "/tenants/acme/sign-out"
NO_ANSWER = "new Promise(() => {})"


@pytest.mark.parametrize("name", ["inbox_url", "preferences_url"])
def test_a_widgets_link_opens_only_for_its_own_person(grace, name):
    configure(sign_in_url=APP)
    link, browser = ok(grace.get("/inbox/widget"))[name], Visitor().sign_in("ada")

    onward = browser.get(link).headers["Location"]
    assert onward.startswith(f"{APP}?")
    [target] = parse_qs(urlsplit(onward).query)["next"]

    as_before = browser.get(target)
    assert as_before.status_code == 403 and "This link is for another account" in text_of(as_before)
    browser.sign_in("grace")
    assert [browser.get(each).status_code for each in (link, target)] == [200, 200]


def test_a_backend_ends_all_of_one_persons_sessions_and_unused_links(backend):
    browsers = [Visitor().sign_in(name) for name in ("ada", "ada", "grace")] + [Visitor().sign_in(tenant="globex")]
    links = [link_for("ada"), link_for("grace")]

    assert [ok(backend.post(SIGN_OUT, {"person": "ada"})) for _ in range(2)] == [{"person": "ada"}] * 2

    assert [browser.get("/inbox/").status_code for browser in browsers] == [401, 401, 200, 200]
    assert [Visitor().get(link).status_code for link in links] == [410, 200]
    assert browsers[0].sign_in("ada").get("/inbox/").status_code == 200


def test_ending_a_session_ends_its_stream(live, backend):
    key = Visitor().sign_in("ada").session.session_key
    with listen(live, headers={"Cookie": f"messages_session={key}"}) as stream:
        stream.next("counts")
        ok(backend.post(SIGN_OUT, {"person": "ada"}))
        assert stream.rest() == []


def signed_in_bell(embed, backend, page):
    """Ada's, open, and with a stream that hears nothing, as in a hidden tab."""
    page.route("**/inbox/stream?*", lambda route: None)
    widget = embed(ok(backend.post("/tenants/acme/sign-in", {"person": "ada"}))["token"])
    widget.element.evaluate("node => { node.getToken = () => window.next() }")
    expect(widget.open().item).to_have_count(1)
    return widget


@pytest.mark.parametrize("action", ["Archive", "Mute this thread"])
def test_what_was_chosen_in_one_persons_bell_is_never_done_for_the_next(
    embed, backend, ada, grace, arrive, page, action
):
    for title in ("One", "Two"):
        arrive(title, subject="task/1"), arrive(f"Grace's {title}", subject="task/1", people=["grace"])
    widget = signed_in_bell(embed, backend, page)
    ok(backend.post(SIGN_OUT, {"person": "ada"}))
    page.evaluate("token => { window.next = () => token }", grace.token)

    widget.item.hover()
    widget.press(action)

    expect(widget.titles).to_have_text(["Grace's Two"])
    for person in (ada, grace):
        assert (len(person.items()), person.all("/preferences/mutes")) == (2, [])


def test_an_action_goes_through_with_a_new_token_of_the_same_person(embed, backend, ada, arrive, page):
    arrive()
    widget = signed_in_bell(embed, backend, page)
    ok(backend.post(SIGN_OUT, {"person": "ada"}))
    page.evaluate("token => { window.next = () => token }", ada.token)

    widget.item.hover()
    widget.press("Archive")

    expect(widget.panel.get_by_role("button", name="Undo")).to_be_visible()
    assert ada.items() == []


@pytest.mark.parametrize("answer", ["null", "'<html>\\n<p>Sign in'", "Promise.reject('no')", NO_ANSWER])
def test_the_bell_is_emptied_however_the_host_fails_to_give_a_new_token(embed, backend, arrive, page, answer):
    arrive()
    page.clock.install()
    widget = embed(ok(backend.post("/tenants/acme/sign-in", {"person": "ada"}))["token"])
    widget.element.evaluate(f"node => {{ node.getToken = () => (window.wasAsked = true, {answer}) }}")
    expect(widget.open().item).to_have_count(1)

    ok(backend.post(SIGN_OUT, {"person": "ada"}))
    eventually(lambda: page.evaluate("window.wasAsked"))
    if answer == NO_ANSWER:
        page.clock.run_for(5_000)

    expect(widget.item).to_have_count(0)
    expect(widget.badge).to_be_hidden()


def test_signing_out_needs_the_grant_and_a_person(backend, rival):
    apply_setup({"publishers": {"hr": {"grants": [{"tenant": "acme", "capabilities": ["directory", "operate"]}]}}})
    browser = Visitor().sign_in("ada")

    for outsider in (Publisher("hr"), rival):
        problem(outsider.post(SIGN_OUT, {"person": "ada"}), 403)
    problem(backend.post(SIGN_OUT, {"person": "nobody"}), 404)
    assert pointers(backend.post(SIGN_OUT, {})) == ["/person"]
    assert browser.get("/inbox/").status_code == 200


@pytest.mark.parametrize("name", ["Ada", "Augusta Ada King, Countess of Lovelace, " * 3])
def test_a_phone_shows_whose_inbox_it_is(live, backend, page, name):
    backend.put_person("ada", name=name.strip())
    page.set_viewport_size({"width": 320, "height": 640})

    open_inbox(page)

    expect(page.locator(".who")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)
