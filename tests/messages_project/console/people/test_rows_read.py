"""The search and a person's page read few rows, however many there are."""

from functools import partial

import pytest

from audiences.models import Person
from publications.delivery import discovery
from tests.support import piling
from tests.support.console import operator, page_of

pytestmark = pytest.mark.long

PEOPLE = 40_000
_PEOPLE = """
    INSERT INTO audiences_person (tenant_id, external_id, name, email)
    SELECT id, 'u' || n, 'Customer ' || left(md5(n::text), 8), 'user' || n || '@example.org'
    FROM audiences_tenant, generate_series(1, %s) n WHERE key = 'acme'
"""
_NUMBERS = """
    INSERT INTO audiences_address (tenant_id, person_id, provider, channel, address, label, since)
    SELECT tenant_id, id, 'twilio', 'sms', '+4477' || lpad(substr(external_id, 2), 8, '0'), '', now()
    FROM audiences_person WHERE email LIKE 'user%'
"""
_SUPPRESSIONS = """
    INSERT INTO audiences_suppression (tenant_id, person_id, address, reason, detail, since)
    SELECT tenant_id, id, 'old-' || email, 'bounced', '', now() FROM audiences_person WHERE email LIKE 'user%'
"""


@pytest.mark.breaks_a_promise  # No tenant lists the numbers' provider.
def test_hits_misses_and_common_words_read_few_rows(read_by, world, superuser, monkeypatch):
    monkeypatch.setattr(piling, "TABLES", ["audiences_person", "audiences_address", "audiences_suppression"])
    superuser.execute(_PEOPLE, [PEOPLE])
    for statement in (_NUMBERS, _SUPPRESSIONS, "VACUUM ANALYZE"):
        superuser.execute(statement)
    root, oscar = operator("root", is_superuser=True), operator("oscar", tenants=["globex"])

    def search(console, typed, expected):
        page = console.get("/admin/search/", {"q": typed, "all": ""})
        assert len(page.context_data["people"]) == expected, typed

    for case in (
        *((root, typed, 1) for typed in ("u31415", "user31415@example.org", "er31415@exa", "07700 031415")),
        *((root, typed, 20) for typed in ("customer", "@example.org", "us", "user31", "+4477")),
        *((root, typed, 0) for typed in ("nobody", "nobody@example.org", "customer nobody", "07999 999999", "x")),
        *((oscar, typed, 0) for typed in ("customer", "user31415", "+4477")),
    ):
        rows, table = read_by(partial(search, *case))
        assert rows < PEOPLE / 8, (case[1], table)


def test_a_page_reads_only_their_own_batch_of_a_large_audience(
    read_by, billing, backend, workers, superuser, monkeypatch
):
    monkeypatch.setattr(discovery, "BATCH_SIZE", 5)
    backend.add_people(1000, preferences={"default": {"email": "off"}})
    billing.send("For everyone", everyone=True)
    workers.drain()
    superuser.execute("VACUUM ANALYZE")
    root, path = operator("root", is_superuser=True), page_of(Person.objects.get(external_id="p900"))

    def visit():
        assert "The person had switched this channel off" in root.read(path)

    rows, table = read_by(visit)

    assert rows < 20, table
