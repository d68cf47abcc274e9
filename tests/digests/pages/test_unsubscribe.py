import html
import json
import re

import pytest

from tests.support.clients import ok
from tests.support.maintenance import maintain
from tests.support.visiting import Visitor, text_of
from tests.support.world import configure

ONE_CLICK = {"List-Unsubscribe": "One-Click"}


@pytest.fixture
def links(billing, workers, smtp):
    """From the headers of a mail to each."""
    configure(
        default={"email": "instant"}, categories={"alert": {"label": "Alerts", "email": "instant", "locked": True}}
    )
    billing.send(people=["ada", "grace"])
    workers.drain()
    return {mail.to.partition("@")[0]: mail["List-Unsubscribe"].strip("<> ") for mail in smtp.accepted}


def chosen_by(person):
    return ok(person.get("/preferences"))


def test_get_and_head_change_nothing(links, visitor, ada):
    shown, probed = visitor.get(links["ada"]), visitor.head(links["ada"])

    assert (shown.status_code, probed.status_code) == (200, 200)
    assert "Acme Ltd will stop emailing you" in text_of(shown)
    assert "will still be sent: Alerts" in text_of(shown)
    assert chosen_by(ada) == {}


@pytest.mark.parametrize(
    "body",
    [{"data": ONE_CLICK}, {"data": "List-Unsubscribe=One-Click", "content_type": "application/x-www-form-urlencoded"}],
)
def test_one_post_with_no_cookie_stops_all_but_locked_mail(links, visitor, ada, billing, workers, smtp, body):
    answers = [visitor.post(links["ada"], **body) for _ in range(2)]
    billing.send("Optional")
    billing.send("Required", type="alert")
    workers.drain()

    assert [(answer.status_code, dict(answer.cookies)) for answer in answers] == [(200, {}), (200, {})]
    assert chosen_by(ada) == {"unsubscribed": True}
    assert [mail["Subject"] for mail in smtp.accepted[2:]] == ["Required"]


def test_a_link_works_only_for_its_person_whoever_is_signed_in(links, ada, grace):
    graces_browser = Visitor().sign_in("grace")
    adas_key, graces_address = links["ada"].rpartition("/")[2], links["grace"].rpartition("/")[0]

    for wrong in (f"{graces_address}/{adas_key}", links["ada"][:-1], f"/inbox/unsubscribe/{'9' * 30}/é%00"):
        assert graces_browser.post(wrong, ONE_CLICK).status_code == 404
    assert (chosen_by(ada), chosen_by(grace)) == ({}, {})

    graces_browser.post(links["ada"], ONE_CLICK)
    assert (chosen_by(ada), chosen_by(grace)) == ({"unsubscribed": True}, {})


def test_a_link_outlives_the_secret_key_and_signs_nobody_in(links, visitor, ada, settings):
    settings.SECRET_KEY = "another key altogether"
    assert visitor.post(links["ada"], ONE_CLICK).status_code == 200

    assert chosen_by(ada) == {"unsubscribed": True}
    assert visitor.get("/inbox/").status_code == 401


def test_the_page_unsubscribes_and_offers_the_way_back(links, visitor, ada):
    done = visitor.submit(visitor.get(links["ada"]))
    assert "You are unsubscribed" in text_of(done)
    assert chosen_by(ada) == {"unsubscribed": True}

    assert "You are subscribed again" in text_of(visitor.submit(done))
    assert chosen_by(ada) == {}


@pytest.fixture
def link(links):
    """That of a mail about one category."""
    return f"{links['ada']}?category=note"


def press(visitor, page, *labels):
    """Sends each form twice, as a double click may."""
    for label in labels:
        [action] = re.findall(rf'action="([^"]*)">\s*<button[^>]*>{label}<', page.text)
        visitor.post(html.unescape(action))
        page = visitor.post(html.unescape(action))
    return page


@pytest.mark.parametrize(
    "stops", [["Stop these emails"], ["Stop all emails"], ["Stop these emails", "Stop all emails"]]
)
@pytest.mark.parametrize("own", [None, {"note": {"email": "weekly"}}, {"note": {"push": "off"}, "b": {"email": "off"}}])
def test_subscribing_again_is_exactly_as_before(link, visitor, ada, own, stops):
    before = ada.prefer(categories=own)

    done = press(visitor, visitor.get(link), *stops, "Subscribe again")

    assert "as before" in text_of(done)
    assert chosen_by(ada) == before


def test_the_way_back_outlasts_one_click_and_other_choices_and_shows_only_in_the_export(link, visitor, ada):
    ada.prefer(categories={"note": {"email": "weekly"}})
    for each in (link, link, link.replace("=note", "=other"), link.partition("?")[0]):
        Visitor().post(each, ONE_CLICK)
    off = {"email": "off"}
    assert ada.prefer(digest_at="06:00") == {
        "unsubscribed": True,
        "digest_at": "06:00",
        "categories": {"note": off, "other": off},
    }
    exported = json.loads(maintain("people", "show", "acme", "ada"))
    assert exported["modes_before_unsubscribe"] == {"note": "weekly", "other": None}

    press(visitor, visitor.get(link), "Subscribe again")

    assert chosen_by(ada) == {"digest_at": "06:00", "categories": {"note": {"email": "weekly"}, "other": off}}


@pytest.mark.parametrize("stops", [["Stop these emails"], ["Stop these emails", "Stop all emails"]])
@pytest.mark.parametrize("choices", [["daily"], ["daily", "off"]])
def test_subscribing_again_leaves_a_choice_made_in_between(link, visitor, ada, stops, choices):
    ada.prefer(categories={"note": {"email": "weekly"}})
    stopped, reader = press(visitor, visitor.get(link), *stops), Visitor().sign_in()
    for mode in choices:
        reader.submit(reader.get("/inbox/preferences"), {"email:note": mode})

    press(visitor, stopped, "Subscribe again")

    assert chosen_by(ada) == {"categories": {"note": {"email": choices[-1]}}}
    assert "Subscribe again" not in visitor.get(link).text


def test_subscribing_to_one_category_again_leaves_a_later_stop_of_all(link, visitor, ada):
    stopped = press(visitor, visitor.get(link), "Stop these emails")
    ada.prefer(unsubscribed=True)

    assert "You are unsubscribed" in text_of(press(visitor, stopped, "Subscribe again"))
    assert chosen_by(ada) == {"unsubscribed": True}
