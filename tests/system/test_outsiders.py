"""Walks every route that Django knows, so that a new one is covered the day that it is added."""

import re
from datetime import timedelta

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize

from audiences.identity.tokens import issue_publisher_token
from digests.models import Digest
from inbox.models import Item
from messages_project.setup.applying import apply_setup
from messages_project.setup.grants import runtime_grants
from tests.support.clients import API, Publisher, event

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
# These tell nothing of any tenant, or only lead to a sign-in.
PUBLIC = re.compile(
    rf"{API}/(contracts.*|docs|openapi\.json)|/(healthz|readyz|admin/login/)"
    r"|/inbox/(signed-out|sign-in|push(-worker)?\.js|manifest\.json)"
)
# A person may call these, and they concern only that person.
OWN = re.compile(
    rf"{API}/(inbox/(items|threads|counts|mark|undo|changes|stream|widget)|preferences.*)|/inbox/push/check"
)


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        regex = prefix + pattern.pattern.regex.pattern.removeprefix("^")
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, regex)
        else:
            template, _ = normalize(regex)[0]
            yield f"/{template}"


class Filler(dict):
    def __missing__(self, name):
        return "1"


@pytest.fixture
def secret(billing, workers):
    sent = billing.send("Top secret", id="1", priority="urgent")
    workers.drain()
    return sent


def fill(template):
    digest = Digest.objects.get()
    ids = {"/people/": "ada", "/digests/": digest.pk, "/items/": Item.objects.get().pk}
    own_id = next((value for part, value in ids.items() if part in template), "1")
    return template % Filler(tenant="acme", id=own_id, token=digest.send_token, person=digest.person_id)


@pytest.fixture
def outsiders(rival, grace):
    apply_setup({"publishers": {"idle": {}}})
    return {
        "nobody": None,
        "an expired publisher": issue_publisher_token("backend", timedelta(seconds=-5)),
        "a publisher with no rights": Publisher("idle").token,
        "another tenant's publisher": rival.token,
        "another person": grace.token,
    }


def contents(superuser):
    tables = sorted(runtime_grants().keys() - {"django_session", "messages_site_signintries", "publications_tokenuse"})
    return [superuser.execute(f"SELECT row::text FROM {table} row ORDER BY 1").fetchall() for table in tables]


def test_no_route_lets_an_outsider_see_or_change_anything(secret, outsiders, superuser):
    paths = sorted(set(map(fill, routes())))
    before = contents(superuser)
    let_in = []

    for path in paths:
        query = "?source=/billing&id=1" if re.search("(receipt|outcomes|retract)$", path) else ""
        body = event(tenant=None, everyone=True, tenants="all") if "broadcast" in path else event()
        body = {"template": "any"} if path.endswith("/tenants/acme") else body
        # The admin takes no token, so one outsider stands for all.
        for who, token in list(outsiders.items())[: 1 if path.startswith("/admin/") else None]:
            client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {token}"} if token else {})
            for method in METHODS:
                answer = getattr(client, method.lower())(
                    path + query, **{} if method == "GET" else {"data": body, "content_type": "application/json"}
                )
                assert not re.search(b"Top secret|ada@example.org", answer.getvalue()), (path, who)
                is_expected = PUBLIC.fullmatch(path) or (who == "another person" and OWN.fullmatch(path))
                is_own_item = who == "another person" and "/inbox/items/" in path and answer.status_code == 422
                if answer.status_code not in (302, 400, 401, 403, 404, 405, 410) and not (is_expected or is_own_item):
                    let_in.append((method, path, who, answer.status_code))

    assert let_in == []
    assert contents(superuser) == before
    assert {f"{API}/tenants/acme/trace", "/scim/v2/acme/Users", "/metrics", "/inbox/preferences"} <= set(paths)
