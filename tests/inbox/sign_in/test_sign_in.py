from copy import deepcopy
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.visiting import Visitor, link_for, text_of, titles_on
from tests.support.workers import together
from tests.support.world import configure

APP = "https://app.acme.example/notifications"


def test_a_link_signs_a_person_in_to_their_inbox(visitor, billing, workers):
    billing.send("Invoice ready")
    workers.fan_out()

    inbox = visitor.submit(visitor.get(link_for("ada")))

    assert titles_on(inbox) == ["Invoice ready"]
    assert "(1) Inbox · Acme Ltd" in text_of(inbox)


def test_a_scanner_that_opens_a_link_neither_uses_it_up_nor_is_signed_in(visitor):
    link, scanner = link_for("ada"), Visitor()

    assert (scanner.get(link).status_code, scanner.head(link).status_code) == (200, 200)

    assert scanner.get("/inbox/").status_code == 401
    assert visitor.submit(visitor.get(link)).status_code == 200


def test_a_link_works_once_even_for_several_at_the_same_moment(world):
    link, visitors = link_for("ada"), [Visitor() for _ in range(4)]
    forms = {visitor: visitor.get(link) for visitor in visitors}

    answers = together([lambda v=visitor: v.submit(forms[v], follow=False).status_code for visitor in visitors])

    assert sorted(answers) == [303, 410, 410, 410]


@pytest.mark.parametrize("is_first_answer_lost", [True, False])
def test_a_double_click_on_a_link_signs_in(visitor, is_first_answer_lost):
    form = visitor.get(link_for("ada", next="/inbox/preferences"))
    cookies = deepcopy(visitor.cookies)
    visitor.submit(form, follow=False)
    if is_first_answer_lost:
        visitor.cookies = cookies

    landed = visitor.submit(form)

    assert (landed.status_code, landed.redirect_chain) == (200, [("/inbox/preferences", 303)])


def test_a_used_link_is_dead_after_a_moment_and_after_signing_out(visitor, clock):
    link = link_for("ada")
    form = visitor.get(link)
    cookies = deepcopy(visitor.cookies)
    visitor.submit(form)
    assert visitor.get(link).status_code == 410

    visitor.sign_out()
    assert visitor.submit(form).status_code == 403

    clock.advance(seconds=11)
    visitor.cookies = cookies
    assert visitor.submit(form).status_code == 410


def test_only_someone_who_signed_out_is_told_so(reader, backend):
    configure(sign_in_url=APP)
    backend.put_person("ada", active=False)
    for path in ("/inbox/", "/inbox/signed-out"):
        assert "Your account has been deactivated" in text_of(reader.get(path))

    backend.put_person("ada", active=True)
    for browser in (reader, Visitor()):
        assert "Your session has ended" in text_of(browser.get("/inbox/signed-out"))


def test_a_link_expires_after_an_hour(visitor, clock):
    form = visitor.get(link_for("ada"))
    clock.advance(minutes=61)

    refusal = visitor.submit(form)

    assert refusal.status_code == 410
    assert "expired or has been used" in text_of(refusal)


def test_another_site_cannot_submit_a_link(visitor):
    link = link_for("ada")

    refusal = visitor.post(link)

    assert refusal.status_code == 403
    assert "reload the page" in text_of(refusal)
    assert visitor.get(link).status_code == 200


def test_signing_in_replaces_the_session_and_signing_out_ends_it(reader):
    first = reader.cookies["messages_session"].value
    second = reader.sign_in("grace").cookies["messages_session"].value

    assert "You have signed out" in text_of(reader.sign_out())

    assert reader.get("/inbox/").status_code == 401
    for key in (first, second):
        reader.cookies["messages_session"] = key
        assert reader.get("/inbox/").status_code == 401


def test_deactivating_a_person_ends_their_session_and_their_links(reader, backend):
    link = link_for("ada")
    backend.put_person("ada", active=False)

    assert [reader.get(path).status_code for path in ("/inbox/", "/inbox/preferences", link)] == [401, 401, 410]


def test_a_visitor_from_a_mail_goes_through_the_tenants_app_and_lands_where_the_link_pointed(visitor):
    configure(sign_in_url=f"{APP}?from=mail#top")

    sent_to = urlsplit(visitor.get("/inbox/preferences?tenant=acme")["Location"])
    query = parse_qs(sent_to.query)
    landed = visitor.submit(visitor.get(link_for("ada", next=query["next"][0])))

    assert (sent_to.netloc, sent_to.fragment, query["from"]) == ("app.acme.example", "top", ["mail"])
    assert landed.redirect_chain == [("/inbox/preferences?tenant=acme", 303)]
    assert landed.status_code == 200


def test_a_browser_remembers_where_it_signs_in_but_is_not_sent_there_on_signing_out(reader):
    configure(sign_in_url=APP)

    assert reader.sign_out().redirect_chain == [("/inbox/signed-out", 303)]
    assert reader.get("/inbox/")["Location"] == f"{APP}?next=%2Finbox%2F"


@pytest.mark.parametrize("target", ["https://other.example/", "//other.example", "/\\other.example", "javascript:1"])
def test_a_target_on_another_site_is_replaced_by_the_inbox(visitor, target):
    configure(sign_in_url=APP)

    assert visitor.get("/inbox/sign-in", {"tenant": "acme", "next": target})["Location"] == f"{APP}?next=%2Finbox%2F"


def test_a_visitor_with_nowhere_to_sign_in_is_told_what_to_do(visitor):
    for tenant in ("acme", "nobody", "\0", ""):
        answer = visitor.get("/inbox/", {"tenant": tenant})

        assert answer.status_code == 401
        assert "open your notifications from the app" in text_of(answer)


def test_a_link_for_another_tenant_does_not_show_this_ones_page(reader):
    answer = reader.get("/inbox/preferences?tenant=globex")

    assert answer.status_code == 403
    assert "This link is for another account" in text_of(answer)
