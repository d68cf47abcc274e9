from collections import Counter

import pytest
from django.contrib.auth.models import User
from django.test import Client

from messages_project.console.sign_in import throttle
from messages_project.site.models import SignInTries
from tests.messages_project.console.sign_in.support import USERS, recorded, turn_passwords_off
from tests.support.console import PASSWORD
from tests.support.workers import together


def sign_in(password, *, name="olive", address="192.0.2.1"):
    """The address is only a label on a request that never leaves the process."""
    return Client(REMOTE_ADDR=address).post("/admin/login/", {"username": name, "password": password})


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(throttle, "MOST_FROM_ADDRESS", 7)
    monkeypatch.setattr(throttle, "MOST_FOR_NAME", 7)


def test_after_five_wrong_passwords_even_the_right_one_waits(clock, olive):
    assert [sign_in("wrong").status_code for _ in range(5)] == [200] * 5
    clock.advance(minutes=5)

    refused = sign_in(PASSWORD)
    assert (refused.status_code, refused["Retry-After"]) == (429, "600")
    assert "Wait 10 min" in refused.text
    assert sign_in(PASSWORD, name=" ｏlive ").status_code == 429

    clock.advance(minutes=10)
    assert sign_in(PASSWORD).status_code == 302


def test_one_address_cannot_lock_a_user_out(olive, low_limits):
    for _ in range(9):
        sign_in("wrong")
    assert sign_in(PASSWORD, address="192.0.2.2").status_code == 302


def test_many_names_from_one_address_and_one_name_from_many_are_throttled(olive, low_limits):
    for number in range(7):
        assert sign_in("wrong", name=f"user{number}").status_code == 200
    assert sign_in(PASSWORD).status_code == 429

    for number in range(7):
        assert sign_in("wrong", address=f"192.0.2.{number + 10}").status_code == 200
    assert sign_in(PASSWORD, address="192.0.2.2").status_code == 429


def test_signing_in_uses_up_nothing(olive):
    for _ in range(3):
        assert [sign_in(password).status_code for password in [*["wrong"] * 4, PASSWORD]] == [200] * 4 + [302]
    assert sorted(SignInTries.objects.values_list("count", flat=True)) == [12, 12]


def test_racing_guesses_on_separate_connections_share_the_limit(olive):
    assert Counter(together([lambda: sign_in("wrong").status_code] * 10)) == {200: 5, 429: 5}


def test_sign_ins_are_recorded_but_never_a_name_that_is_no_accounts(olive):
    sign_in("olive", name=PASSWORD)
    sign_in(PASSWORD).client.post("/admin/logout/")
    for _ in range(7):
        sign_in("wrong")

    address = {"address": "192.0.2.1"}
    assert recorded("actor", "action", "label", "changes") == [
        ("anonymous", "user.sign_in_failed", "no account", {"reason": "unknown name"} | address),
        ("operator olive", "user.signed_in", "user olive", {"with": "password"} | address),
        ("operator olive", "user.signed_out", "user olive", {}),
        *[("anonymous", "user.sign_in_failed", "user olive", {"reason": "password refused"} | address)] * 5,
    ]


def test_with_passwords_off_and_no_issuer_the_page_says_what_to_do(world, settings):
    turn_passwords_off(settings)
    assert "no issuer is set up for operators" in Client().get("/admin/login/").text


def test_a_new_password_is_recorded_whoever_sets_it(olive, root):
    olive.submit(olive.get("/admin/password_change/"), old_password=PASSWORD, new_password1="a", new_password2="b")
    new = dict.fromkeys(["new_password1", "new_password2", "password1", "password2"], "battery staple")
    olive.submit(olive.get("/admin/password_change/"), old_password=PASSWORD, **new)
    root.post(f"{USERS}{User.objects.get(username='olive').pk}/password/", new)

    assert recorded("actor", "action", "label") == [
        (f"operator {name}", "user.password_changed", "user olive") for name in ("olive", "root")
    ]
