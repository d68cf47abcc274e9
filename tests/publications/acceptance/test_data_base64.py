import base64

import pytest

from tests.support.clients import event, in_base64, ok, pointers, problem


def test_an_event_has_one_content_hash_however_its_data_comes(billing, ada, workers):
    sent = event("Größe", body=None, attributes={"n": 1.0})

    first = ok(billing.publish(in_base64(sent)), 202)["acceptance"]
    workers.drain()

    assert ok(billing.publish(sent), 200)["acceptance"] == first
    assert ok(billing.publish(sent | {"data_base64": "beside data"}), 200)["acceptance"] == first
    assert [each["status"] for each in ok(billing.post("/publications", [in_base64(sent)]))["results"]] == [200]
    problem(billing.publish(in_base64(event("Other", id=sent["id"]))), 409)
    assert ada.titles() == ["Größe"]


@pytest.mark.parametrize("encoded", ["not base64", "ö", 7, [], "", "bm8gSlNPTg==", "/w=="])
def test_what_is_not_json_in_base64_is_refused_by_name(billing, encoded):
    assert pointers(billing.publish(in_base64(event()) | {"data_base64": encoded})) == ["/data_base64"]


def test_decoded_data_is_checked_like_any_other(billing):
    assert pointers(billing.publish(in_base64(event("")))) == ["/data/title"]
    twice = base64.b64encode(b'{"title": "a", "title": "b"}').decode()
    assert "given twice" in problem(billing.publish(in_base64(event()) | {"data_base64": twice}), 400)["detail"]
