"""The trace finds a person by any address that they have, or that a message went to."""

import pytest

from audiences.models import Tenant
from digests.addresses.finding import people_at
from tests.support.addresses import offer
from tests.support.clients import ok, problem
from tests.support.console import DIGESTS, mail_at_once, operator, words
from tests.support.maintenance import maintain

NUMBER = "+447700900123"
TYPED = [
    *(NUMBER, "+44 7700 900123", "+44 (0)7700 900-123", "0044 7700.900.123", " 447700900123"),
    *("\u202a+44\u00a07700\u2011900123\u202c", "Ada <+44 7700 900123>", "tel:+44-7700-900123"),
]

pytestmark = pytest.mark.usefixtures("clock", "smtp")


def found(backend, typed):
    return {item["person"] for item in backend.all(f"{backend.tenant}/trace", person=typed)}


def test_a_number_is_found_as_people_type_it_even_once_it_is_removed(serve, billing, backend, rival, workers):
    address = ok(offer(backend, serve("twilio").name, NUMBER))
    olive, oscar = operator("olive", tenants=["acme"]), operator("oscar", tenants=["globex"])
    billing.send("By SMS", deliver_at="2027-03-01T12:01:00Z")

    for is_former in (False, True):
        for typed in TYPED:
            assert found(backend, typed) == {"ada"}, typed
            page = olive.read("/admin/why/", person=typed)
            assert ("By SMS" in page, "no longer have the address" in page) == (True, is_former), typed
        problem(rival.get(f"{rival.tenant}/trace", person=NUMBER), 404)
        assert "Nothing in your tenants" in oscar.read("/admin/why/", person=NUMBER)

        billing.send()
        workers.drain()
        backend.delete(f"{backend.tenant}/addresses/{address['id']}")


def test_an_address_that_changed_hands_finds_both_people(billing, backend, workers):
    mail_at_once()
    billing.send(groups=["finance"])
    workers.drain()
    backend.put_person("ada", email="new@example.org")
    olive = operator("olive", tenants=["acme"])

    assert found(backend, "Ada <ADA@example.org>") == {"ada"}
    assert [digest.person.name for digest in olive.rows(DIGESTS, q="ada@example.org")] == ["Ada"]
    assert len(olive.rows("/admin/digests/attempt/", q="ada@example.org")) == 1

    backend.put_person("grace", email="ada@example.org")
    assert found(backend, "ada@example.org") == {"ada", "grace"}


def test_finding_nobody_does_not_claim_that_nothing_was_sent(billing, backend, workers):
    mail_at_once()
    billing.send()
    workers.drain()
    maintain("erase", "--tenant=acme", "--person=ada")

    detail = problem(backend.get(f"{backend.tenant}/trace", person="ada@example.org"), 404)["detail"]
    page = words(operator("olive", tenants=["acme"]).read("/admin/why/", person="ada@example.org"))

    for said in (detail, page):
        assert "erased" in said and "pruned" in said and "nothing can have reached" not in said


def test_other_peoples_attempts_are_not_read(billing, backend, workers, superuser, read_by):
    mail_at_once()
    billing.send(groups=["finance"])
    workers.drain()
    backend.put_person("ada", email="new@example.org")
    superuser.execute("""
        INSERT INTO digests_attempt
            (digest_id, number, allowed, provider, "to", render_hash, started_at, outcome, detail)
        SELECT digest_id, n, allowed, provider, n || '@example.org', '', started_at, 'failed', ''
        FROM digests_attempt, generate_series(2, 5000) n WHERE "to" LIKE 'grace%';
        ANALYZE digests_attempt
    """)
    tenants = [Tenant.objects.get(key="acme").pk]

    rows, table = read_by(lambda: people_at(tenants, "ada@example.org"))
    superuser.execute("DELETE FROM digests_attempt WHERE number > 1")

    assert rows < 20, table
