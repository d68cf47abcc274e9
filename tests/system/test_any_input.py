import contextlib
import json

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

from audiences.directory import people_file
from audiences.directory.spreadsheet import escape, unescape
from audiences.schemas import PersonView
from messages_project.core import strict_json
from messages_project.core.problems import Problem
from messages_project.core.web import cursors
from messages_project.setup.applying import apply_setup
from publications.events import read_event
from tests.support.clients import API, event, ok
from tests.support.world import GRANTS, SETUP


def quick(examples):
    limits = settings(
        max_examples=examples,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    return lambda test: seed(1)(limits(test))


ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=20)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=8,
)
MEMBERS = ["title", "body", "url", "actions", "audience", "priority", "deliver_at", "expires_at", "attributes"]


@quick(500)
@given(st.sampled_from(MEMBERS), st.sampled_from([*event(), "time", "other"]), ANY_JSON, st.booleans())
def test_any_json_anywhere_in_an_event_is_read_or_refused(member, attribute, value, in_data):
    sent = event()
    (sent["data"] if in_data else sent)[member if in_data else attribute] = value
    try:
        read = read_event(strict_json.parse_unchecked(json.dumps(sent).encode()))
    except Problem as problem:
        assert json.dumps(problem.document(), ensure_ascii=False).encode()
    else:
        assert (
            read_event(json.loads(read.canonical, parse_int=float) | {"specversion": "1.0"}).canonical == read.canonical
        )


@quick(300)
@given(st.binary(max_size=40) | st.text('{}[]",:0-e.\\u ', max_size=20).map(str.encode))
def test_any_bytes_are_json_as_the_standard_library_reads_it_or_are_refused(body):
    with contextlib.suppress(Problem):
        assert strict_json.parse(body) == json.loads(body)


@quick(300)
@given(ANY_TEXT | st.integers().map(lambda number: cursors.encode("items", number)))
def test_any_cursor_is_a_position_that_a_column_can_hold_or_is_refused(superuser, cursor):
    with contextlib.suppress(Problem):
        assert 0 <= cursors.decode("items", cursor) < 2**63


@quick(500)
@given(st.sampled_from(["", "id,name,groups,active\n", "ID;email\r\n"]), st.text("ab,;\t|'\"\r\n=@ \0é", max_size=30))
def test_any_people_file_reads_back_from_its_own_export_or_is_refused(header, rows):
    try:
        people = people_file.read((header + rows).encode()).people
    except Problem as problem:
        assert "line " in problem.detail
    else:
        exported = "".join(people_file.write(PersonView(**person.model_dump()) for person in people))
        assert [each.model_dump() for each in people_file.read(exported.encode()).people] == [
            each.model_dump() for each in people
        ]


@quick(500)
@given(st.text("'=+ a1E", max_size=6))
def test_any_cell_survives_being_escaped_and_stripped(text):
    assert unescape(escape(text).strip()) == text


@pytest.mark.long
@pytest.mark.parametrize("mode", list(GenerationMode))
def test_no_request_made_from_the_openapi_file_gives_a_500(billing, ada, workers, mode):
    backend = {"broadcast": {"sources": ["/billing"], "tenants": "all"}}
    backend["grants"] = [{"tenant": "acme", "capabilities": [*GRANTS, "erase"]}]
    apply_setup({"publishers": {"billing": SETUP["publishers"]["billing"] | backend}})
    apply_setup({"tenant_templates": {"plan": {"provisioners": ["billing"]}}})
    billing.send(priority="urgent")
    workers.drain()
    schema = schemathesis.openapi.from_wsgi(f"{API}/openapi.json", get_wsgi_application())
    operations = [result.ok() for result in schema.get_all_operations()]
    statuses = []

    for operation in operations:
        token = ada.token if "personToken" in str(operation.definition.raw.get("security")) else billing.token

        @quick(8)
        @given(operation.as_strategy(generation_mode=mode))
        def call(case):
            # Otherwise nearly every request would end at the grant or the enrollment.
            if "tenant" in (case.path_parameters or {}):
                case.path_parameters["tenant"] = "acme"
            if isinstance(case.body, dict) and "specversion" in case.body:
                case.body |= {"source": "/billing"} | ({"tenant": "acme"} if case.body.get("tenant") else {})
            if isinstance(case.body, dict) and "template" in case.body:
                case.path_parameters["tenant"], case.body["template"] = "hooli", "plan"
            for given_in in (case.query, case.body):
                if isinstance(given_in, dict) and isinstance(given_in.get("person"), str):
                    given_in["person"] = "grace"
            answer = case.call(headers={"Authorization": f"Bearer {token}"})  # noqa: B023
            assert answer.status_code < 500, (case, answer.content)
            statuses.append(answer.status_code)

        # Some operations take nothing that could be wrong.
        with contextlib.suppress(schemathesis.core.control.SkipTest, Unsatisfiable):
            call()

    workers.drain()
    assert len(operations) > 30 and len(statuses) > 100
    assert (200 if mode == GenerationMode.POSITIVE else 422) in statuses
    assert ok(billing.get("/tenants/acme/people/ada"))
