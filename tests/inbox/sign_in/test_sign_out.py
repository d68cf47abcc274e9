"""What a backend's sign-out does to tokens. The widget's tests have the sessions, and the bell."""

import time

import jwt
import pytest
from django.conf import settings

from tests.support.clients import Caller, ok, problem
from tests.support.maintenance import maintain
from tests.support.stream import listen, refusal
from tests.support.visiting import Visitor


def sign_in(backend, person="ada"):
    return Caller(ok(backend.post(f"{backend.tenant}/sign-in", {"person": person}))["token"])


def sign_out(backend, person="ada"):
    ok(backend.post(f"{backend.tenant}/sign-out", {"person": person}))


def statuses(*callers):
    return [caller.get("/inbox/counts").status_code for caller in callers]


def test_it_ends_every_token_that_sign_in_gave_that_person_before_it_and_no_other(backend, rival, ada):
    earlier, others = [sign_in(backend), sign_in(backend)], [sign_in(backend, "grace"), sign_in(rival), ada]
    assert statuses(*earlier) == [200, 200]

    sign_out(backend)
    later = sign_in(backend)

    assert statuses(*earlier, later, *others) == [401, 401, 200, 200, 200, 200]
    assert "signed out" in problem(earlier[0].patch("/preferences", {"unsubscribed": True}), 401)["detail"]
    sign_out(backend)
    assert statuses(later) == [401]


def test_it_ends_the_streams_of_those_tokens_before_they_tell_of_anything_more(live, backend, ada, billing, workers):
    token = sign_in(backend).token
    with listen(live, token) as ended, listen(live, ada.token) as lasting:
        ended.next("counts")
        sign_out(backend)
        billing.send("Afterwards")
        workers.fan_out()
        assert (ended.rest(), lasting.titles(1)) == ([], ["Afterwards"])
    problem(refusal(live, token), 401)

    with listen(live, sign_in(backend).token) as quiet:
        quiet.next("counts")
        sign_out(backend)
        assert quiet.rest() == []


def test_the_pages_own_button_ends_no_token(backend):
    bell = sign_in(backend)
    Visitor().sign_in().sign_out()
    assert statuses(bell) == [200]


def test_a_return_after_a_deactivation_brings_back_no_token_that_was_ended(backend):
    adas, graces = sign_in(backend), sign_in(backend, "grace")
    for person in ("ada", "grace"):
        backend.put_person(person, active=False)
    sign_out(backend)
    for person in ("ada", "grace"):
        backend.put_person(person, active=True)
    assert statuses(adas, graces) == [401, 200]


def test_a_token_is_not_for_a_later_person_with_the_same_id(backend):
    first = sign_in(backend)
    maintain("erase", "--tenant=acme", "--person=ada")
    backend.put_person("ada")
    assert statuses(first, sign_in(backend)) == [401, 200]


@pytest.mark.parametrize(("hours", "afterwards"), [(1, 401), (720, 200)], ids=["from sign-in", "from the command"])
def test_a_token_of_release_0_2_0_works_and_ends_as_any_other(backend, hours, afterwards):
    now = time.time()
    claims = {"iss": "urn:messages:issuer", "aud": "urn:messages:people", "sub": "ada", "tenant": "acme"}
    old = Caller(jwt.encode(claims | {"iat": now, "exp": round(now + hours * 3600)}, settings.SIGNING_KEYS[0]))
    assert statuses(old) == [200]
    sign_out(backend)
    assert statuses(old) == [afterwards]
