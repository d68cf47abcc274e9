"""Each sample as it is, from outsiders, and with each of its values replaced by each odd one."""

import json
from itertools import count
from urllib.parse import quote

import jsonschema_rs
import pytest
from django.test import Client

from audiences.models import Person as Member
from inbox import links
from messages_project.setup.applying import apply_setup
from publications.contract import contract_named, inline
from tests.contracts.test_openapi import closed
from tests.support.clients import Caller, Person, Publisher, event
from tests.support.visiting import Visitor
from tests.system.samples import ALL_GRANTS, UNCHANGED_SINCE_THE_RELEASE, providers, samples  # noqa: F401
from tests.system.test_outsiders import contents, outsiders  # noqa: F401

# ruff: noqa: F811

FILE = json.loads(contract_named("openapi-1.json"))
OPERATIONS = {
    entry["operationId"]: (method.upper(), route, entry)
    for route, methods in FILE["paths"].items()
    for method, entry in methods.items()
}
ODD_TEXT = ["", "\0", "a\r\nb", "İ'%_\\ 😀", "é" * 3000, "9" * 30, "-1", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]
ODD_JSON = [*ODD_TEXT, "\ud800", None, True, 2**53 - 1, -1.5, [], [[]], {}, {"": {}}]


def changed(value, odd_ones):
    """Each copy in which one member, or one name, is odd."""
    yield from odd_ones
    if isinstance(value, list):
        yield from ([each, *value[1:]] for each in changed(value[0], odd_ones))
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from (value | {name: each} for each in changed(member, odd_ones))
        yield from (value | {name: member} for name in ("", "\0", "é" * 3000))


def variants(sample):
    for odd in ODD_TEXT:
        yield from (sample._replace(ids=sample.ids | {name: quote(odd)}) for name in sample.ids)
        yield from (sample._replace(query=sample.query | {name: odd}) for name in sample.query)
    if sample.body is not None:
        yield from (sample._replace(body=body) for body in changed(sample.body, ODD_JSON))


def test_every_new_operation_has_a_sample_whose_answer_matches_the_file(samples):
    assert samples.keys() == OPERATIONS.keys() - UNCHANGED_SINCE_THE_RELEASE

    for name, sample in samples.items():
        method, route, entry = OPERATIONS[name]
        answer = sample.send(method, route)
        assert answer.status_code < 300, (name, answer.content)
        if content := inline(entry["responses"][str(answer.status_code)], FILE).get("content"):
            described = content[answer["Content-Type"].partition(";")[0]]
            jsonschema_rs.validate(closed(described["schema"]), answer.json(), validate_formats=True)


def test_a_good_request_from_the_wrong_caller_is_refused_and_changes_nothing(samples, outsiders, ada, superuser):
    others = {f"all but {lacking}": [each for each in ALL_GRANTS if each != lacking] for lacking in ALL_GRANTS}
    apply_setup({"publishers": {n: {"grants": [{"tenant": "acme", "capabilities": c}]} for n, c in others.items()}})
    callers = {who: Caller(token) for who, token in outsiders.items()} | {"her namesake": Person("ada", "globex")}
    before, let_in = contents(superuser), []

    for name, sample in samples.items():
        method, route, _ = OPERATIONS[name]
        # Any person may call their own routes, but not with another's device or undo token.
        is_for_anyone = sample.caller is ada and name not in ("removeDevice", "undoMark")
        for who, caller in callers.items():
            if method == "GET" or not (is_for_anyone and who in ("another person", "her namesake")):
                answer = sample.send(method, route, caller=caller)
                if is_for_anyone and answer.status_code == 200:
                    assert who in ("another person", "her namesake") and b"/push/" not in answer.content
                elif answer.status_code not in ((401, 403, 404, 422) if name == "undoMark" else (401, 403, 404)):
                    let_in.append((name, who, answer.status_code))
    feedback = OPERATIONS["postProviderFeedback"][:2]
    assert {samples["postProviderFeedback"].send(*feedback, secret=each).status_code for each in ("", "a")} == {401}
    assert let_in == [] and contents(superuser) == before

    for name, sample in samples.items():
        method, route, _ = OPERATIONS[name]
        if "{tenant}/" in route and name != "putFile":  # That one takes an enrollment, and no grant.
            statuses = [sample.send(method, route, caller=Publisher(each)).status_code for each in others]
            assert statuses.count(403) == 1, name


@pytest.mark.long
def test_no_odd_value_gives_a_500_or_trips_a_worker(samples, workers, clock):
    faults, numbers = [], count()
    for name, sample in samples.items():
        method, route, _ = OPERATIONS[name]
        for each in variants(sample):
            if name == "publish" and isinstance(each.body, dict) and each.body.get("id") == sample.body["id"]:
                each = each._replace(body=each.body | {"id": str(next(numbers))})
            try:
                assert each.send(method, route).status_code < 500
            except Exception as error:
                faults.append((name, str(each[1:])[:600], repr(error)[:200]))
        workers.drain()

    assert faults == []
    clock.advance(days=8)
    workers.drain()


@pytest.mark.usefixtures("samples")
def test_no_odd_value_in_a_new_form_gives_a_500(providers, root):
    her, visitor, (browsers, _) = Member.objects.get(email="ada@example.org"), Client(), providers
    visitor.cookies = Visitor().sign_in().cookies  # With no CSRF check, so that each form is read.
    device = {"provider": browsers.name, "label": "PC", "address": json.dumps(browsers.address(2))}
    forms = [
        (visitor, "/inbox/preferences/add-device", device),
        (visitor, "/inbox/preferences/remove-device", {"device": "1"}),
        (visitor, "/inbox/preferences", {"end_pause": "", "timezone": "UTC"}),
        (visitor, "/inbox/preferences", {"email:note": "off", "digest_at": "07:00", "paused_until": "2027-04-01"}),
        (visitor, "/inbox/preferences", {"undo": ""}),
        (visitor, "/inbox/mutes", {"unmute": "task/1", "cursor": ""}),
        (visitor, links.mute_url(her.pk, her.unsubscribe_key, "").partition("?")[0], {"subject": "a", "do": "mute"}),
        (visitor, links.unsubscribe_url(her.pk, her.unsubscribe_key, 1), {"category": "note"}),
        (root, "/admin/preview/", {"tenant": "acme", "person": "ada", "event": json.dumps(event())}),
        (
            root,
            "/admin/providers/",
            {"provider": "mail", "action": "test", "address": "a@example.org", "tenant": "acme"},
        ),
    ]

    for client, path, fields in forms:
        good = client.post(path, fields, query_params=fields)
        assert good.status_code < 400 and "sign-in" not in good.get("Location", ""), path
        for given in (fields | {name: odd} for name in fields for odd in ODD_TEXT):
            assert client.post(path, given, query_params=given).status_code < 500, (path, given)
    for path in ("/inbox/read/{}", "/inbox/mute/{0}/{0}?subject=a", "/inbox/accents/{}.css"):
        assert {visitor.post(path.format(quote(odd))).status_code for odd in ODD_TEXT} <= {403, 404}, path
