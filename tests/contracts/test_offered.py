"""A program that was written against a release keeps working: what was offered may grow, and never shrinks."""

import pytest

import messages_client
from digests.channels import mime
from tests.contracts.offered import breaks, manual, pinned
from tests.contracts.offered.imports import add_imports, parameters_of
from tests.contracts.offered.survey import survey


def test_all_that_was_released_is_still_offered(world):
    assert breaks(pinned(), survey()) == []


def test_a_name_that_the_manual_does_not_show_is_not_offered(monkeypatch):
    fact = "messages_client:Client.retract is not async"
    assert fact in survey([add_imports])["facts"]

    monkeypatch.setattr(manual, "shows", lambda name: name != "retract")

    assert fact not in survey([add_imports])["facts"]


def test_a_lost_name_and_a_changed_signature_are_noticed(monkeypatch):
    before = survey([add_imports])
    monkeypatch.delattr(messages_client.Client, "retract")
    monkeypatch.setattr(mime, "as_mail", lambda outgoing, language: b"")

    assert set(breaks(before, survey([add_imports]))) == {
        "No longer true: messages_client:Client.retract is not async",
        "messages_client:Client.retract is gone",
        "No longer true: messages_client.testing:FakeClient.retract is not async",
        "messages_client.testing:FakeClient.retract is gone",
        "digests.channels.mime:as_mail: language is new and required",
    }


@pytest.mark.parametrize(
    ("changed", "faults"),
    [
        (lambda a, b=1, *, c=2: None, []),
        (lambda a=0, b=1, c=2, d=3, **more: None, []),
        (lambda a, b=1: None, ["c is gone"]),
        (lambda a, b, *, c=2: None, ["b has lost its default, 1"]),
        (lambda a, b=1, *, c=3: None, ["c has lost its default, 2"]),
        (lambda a, new=0, b=1, *, c=2: None, ["b is passed in another way"]),
        (lambda a, /, b=1, *, c=2: None, ["a is passed in another way"]),
        (lambda a, b=1, *, c=2, d: None, ["d is new and required"]),
    ],
)
def test_a_signature_may_only_change_so_that_every_old_call_means_the_same(changed, faults):
    def offer(function):
        return {"facts": [], "calls": {"f": parameters_of(function)}}

    assert breaks(offer(lambda a, b=1, *, c=2: None), offer(changed)) == [f"f: {fault}" for fault in faults]
