from collections import Counter

import pytest
from django.test import Client

from messages_project.console import sign_in as throttle
from messages_project.site.models import SignInTries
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
