"""No body, filter or path gives a 500. The test client raises whatever a view does not handle."""

import json
import os
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from audiences.scim.user_details import details_of
from tests.audiences.scim.support import ENTERPRISE, GROUP, SCIM_JSON, USER

NAMES = [
    *[
        "id",
        "externalId",
        "userName",
        "displayName",
        "active",
        "name",
        "emails",
        "roles",
        "members",
        "groups",
        "manager",
        "meta",
        "schemas",
        "password",
    ],
    *[
        "value",
        "type",
        "primary",
        "display",
        "$ref",
        "timezone",
        "photos",
        "x509Certificates",
        "profileUrl",
        "addresses",
        "department",
    ],
    *[
        "name.givenName",
        "emails.value",
        "members.value",
        "members.$ref",
        "groups.display",
        "meta.created",
        "meta.version",
    ],
    *(USER, GROUP, ENTERPRISE, f"{ENTERPRISE}:manager", f"{ENTERPRISE}:manager.value", f"{GROUP}:members"),
]
ODD = ["", " ", "work", "True", "a@example.org", "%s", "%(x)s", "'", "\\", "{", "\0", "\ud800", "İ" * 255, "THE-USER"]
INSTANTS = ["2027-01-01T00:00:00Z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2027-01-01"]

names = st.sampled_from(NAMES)
texts = st.sampled_from(ODD + INSTANTS) | st.text(max_size=8)
scalars = texts | st.none() | st.booleans() | st.integers() | st.floats()
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=3), max_leaves=5
)
operators = st.sampled_from(["eq", "ne", "co", "sw", "ew", "gt", "le"])
terms = st.builds("{} {} {}".format, names, operators, scalars.map(json.dumps)) | names.map("{} pr".format)
selections = st.builds("{}[{}]".format, names, terms)
filters = st.recursive(
    terms | selections,
    lambda inner: inner.map("not ({})".format) | st.builds("{} or {}".format, inner, inner),
    max_leaves=2,
)
paths = names | selections | st.builds("{}.{}".format, selections, names) | terms | values
operations = st.fixed_dictionaries(
    {"op": st.sampled_from(["add", "Replace", "remove", "move", None])}, optional={"path": paths, "value": values}
)
resources = st.builds(
    lambda name, rest: {"userName": name, "displayName": name} | rest, texts, st.dictionaries(names, values, max_size=2)
)
searches = st.fixed_dictionaries(
    {"filter": filters}, optional={"attributes": names, "startIndex": st.integers(), "count": st.integers(-1, 3)}
)
parameters = st.dictionaries(
    st.sampled_from(["filter", "attributes", "excludedAttributes", "count", "sortBy", "cursor"]), paths, max_size=2
)
collections, singles = st.sampled_from(["/Users", "/Groups"]), st.sampled_from(["/Users/THE-USER", "/Groups/THE-GROUP"])
anywhere = st.builds(
    lambda start, rest: start + quote(rest, errors="surrogatepass"),
    st.sampled_from(["/", "/Users/", "/Groups/", "/Schemas/", "/ResourceTypes/"]),
    texts,
)
methods = st.sampled_from(["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"])
REQUESTS = {
    "resources": st.tuples(st.just("POST"), collections, resources) | st.tuples(st.just("PUT"), singles, resources),
    "patches": st.tuples(st.just("PATCH"), singles, operations.map(lambda one: {"Operations": [one]})),
    "searches": st.tuples(st.just("POST"), st.sampled_from(["/.search", "/Users/.search"]), searches | parameters),
    "paths": st.tuples(methods, anywhere, values),
}

quick = settings(
    max_examples=int(os.environ.get("EXAMPLES", 100)),
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@pytest.mark.long
@pytest.mark.parametrize("kind", REQUESTS)
def test_every_request_gets_a_scim_answer(scim, kind):
    user = scim.user("lin", emails=[{"value": "lin@example.org", "type": "work"}], name={"givenName": "Lin"})
    group = scim.group("ops", user)

    @seed(1)
    @quick
    @given(REQUESTS[kind])
    def ask(request):
        text = json.dumps(request).replace("THE-USER", user["id"]).replace("THE-GROUP", group["id"])
        method, path, body = json.loads(text)
        responses = [scim.request(method, path, body)]
        if kind == "searches":
            query = {name: str(value).encode(errors="surrogatepass") for name, value in body.items()}
            responses.append(scim.request("GET", "/Groups", **query))
        for response in responses:
            assert response.status_code < 500
            assert response.headers["Content-Type"] == SCIM_JSON

    ask()
    assert scim.request("GET", "/").status_code == 200, "What was accepted must be readable."


@seed(1)
@quick
@given(st.dictionaries(names, values))
def test_whatever_a_pulled_user_holds_can_be_stored(document):
    profile = details_of(document, "userName")

    for text in (profile.person_id, profile.name, profile.email, profile.timezone, *profile.roles):
        assert len(text) <= 255
        assert b"\0" not in text.encode()
