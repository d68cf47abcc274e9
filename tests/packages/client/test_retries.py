import time
from email.utils import formatdate

import pytest

from messages_client import Client, NoAnswer, Problem, RateLimited, Retry, Unavailable, UnexpectedAnswer
from tests.packages.client.proxy import answer, lose_the_answer, lose_the_request, refuse, rewrite
from tests.packages.client.samples import publication


def test_a_lost_answer_is_retried_as_a_replay(client, proxy, workers, ada):
    proxy.will(lose_the_answer)

    receipt = client.publish(publication())
    workers.fan_out()

    first, second = proxy.requests
    assert first.body == second.body
    assert receipt.replayed
    assert ada.titles() == ["Hello"]


@pytest.mark.parametrize("fault", [lose_the_answer, rewrite(lambda batch: batch["results"].pop())])
def test_a_batch_with_a_lost_or_short_answer_reaches_people_once(client, proxy, workers, ada, fault):
    proxy.will(fault)

    receipts = client.publish_many([publication("a", "A"), publication("b", "B")])
    workers.fan_out()

    assert [receipt.replayed for receipt in receipts] == [True, True]
    assert ada.titles() == ["B", "A"]


def test_passing_faults_are_retried_with_growing_pauses(client, proxy, pauses):
    proxy.will(lose_the_request, answer(502), refuse(500, "internal"), answer(200, b'{"source": "/bil'), answer(504))

    assert not client.publish(publication()).replayed
    assert all(most / 2 <= pause <= most for pause, most in zip(pauses, [0.5, 1, 2, 4, 8], strict=True))


def test_retry_after_is_honoured_in_seconds_and_as_a_date(client, proxy, pauses):
    proxy.will(
        refuse(429, "rate-limited", retry_after="7"),
        refuse(503, "unavailable", retry_after="11"),
        answer(503, retry_after=formatdate(time.time() + 55, usegmt=True)),
    )

    client.publish(publication())

    assert pauses[:2] == [7, 11]
    assert 11 < pauses[2] <= 55


@pytest.mark.parametrize("header", ["soon", "-5", "nan", "Mon, 01 Jan 2001 00:00:00 GMT", "1 Jan 99999 00:00 GMT"])
def test_a_useless_retry_after_leaves_the_usual_pause(client, proxy, pauses, header):
    proxy.will(answer(503, retry_after=header))

    client.publish(publication())

    assert 0.25 <= pauses[0] <= 0.5


def test_a_very_long_retry_after_is_left_to_the_caller(client, proxy, pauses):
    proxy.will(refuse(429, "rate-limited", retry_after="3600"))

    with pytest.raises(RateLimited) as caught:
        client.publish(publication())

    assert (caught.value.retryable, caught.value.retry_after, pauses) == (True, 3600, [])


@pytest.mark.parametrize(
    ("fault", "expected"), [(lose_the_request, NoAnswer), (refuse(503, "unavailable"), Unavailable)]
)
def test_the_last_attempt_raises_what_went_wrong(client, proxy, fault, expected):
    proxy.will(*[fault] * 10)

    with pytest.raises(expected):
        client.publish(publication())

    assert len(proxy.requests) == Retry().attempts


def test_wait_does_not_pause_past_its_timeout(client, proxy, pauses):
    proxy.will(refuse(503, "unavailable", retry_after="30"))

    with pytest.raises(Unavailable):
        client.wait("/billing", "one", timeout=5)

    assert pauses == []


def test_an_unknown_problem_type_is_treated_by_its_status(client, proxy):
    proxy.will(refuse(503, "warming-up"), refuse(402, "unpaid"))

    with pytest.raises(Problem) as caught:
        client.publish(publication())

    assert (type(caught.value), caught.value.type) == (Problem, "urn:messages:problem:unpaid")
    assert len(proxy.requests) == 2


def test_a_redirect_is_not_followed(client, proxy):
    proxy.will(answer(307, location=f"{proxy.url}/elsewhere"))

    with pytest.raises(UnexpectedAnswer, match="Check the base URL"):
        client.publish(publication())

    assert len(proxy.requests) == 1


def test_a_token_function_is_asked_before_each_attempt(proxy, billing, pauses):
    tokens = iter(["stale", f"{billing.token}\n"])
    proxy.will(lose_the_request)

    with Client(f"{proxy.url}/api/messages/v1/", lambda: next(tokens)) as client:
        assert client.publish(publication()).acceptance.publisher == "billing"


def test_a_token_that_cannot_be_sent_is_refused_without_being_quoted(proxy):
    with Client(proxy.url, "secret\nmore") as client, pytest.raises(ValueError, match="one line") as caught:
        client.publish(publication())

    assert "secret" not in str(caught.value)
    assert proxy.requests == []


@pytest.mark.parametrize("url", ["", "127.0.0.1:8000", "ftp://127.0.0.1", "http://127.0.0.1/?a=b"])
def test_a_base_url_that_cannot_work_is_refused_at_once(url):
    with pytest.raises(ValueError, match="base URL"):
        Client(url, "token")
