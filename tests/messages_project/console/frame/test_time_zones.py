"""Each operator reads and types times in a zone of their own."""

import re
from datetime import UTC, datetime

import pytest

from digests.models import Digest
from messages_project.console.models import OperatorZone
from messages_project.core.audit_log.models import AuditRecord
from publications.models import Publication, Publisher
from tests.support.console import DIGESTS, mail_at_once, page_of

ZONE = "/admin/time-zone/"


def test_a_chosen_zone_is_named_and_holds_for_that_operator_alone(clock, olive, root, billing, workers, smtp):
    mail_at_once()
    billing.send()
    workers.drain()
    paths = [
        DIGESTS,
        page_of(Digest.objects.get()),
        page_of(Publication.objects.get()),
        "/admin/why/?person=ada@example.org",
    ]

    assert olive.post(f"{ZONE}?next={DIGESTS}", {"zone": "Asia/Kolkata"}).url == DIGESTS

    for path in paths:
        hers, his = olive.read(path), root.read(path)
        assert "Times in Asia/Kolkata" in hers and "2027-03-01 17:30" in hers and "2027-03-01 12:00" not in hers, path
        assert "Times in UTC" in his and "2027-03-01 12:00" in his, path
    assert "Times in Asia/Kolkata" in olive.get(f"{DIGESTS}0/change/").text


def test_a_time_is_typed_in_the_chosen_zone(root):
    root.post(ZONE, {"zone": "Asia/Kolkata"})
    path = page_of(Publisher.objects.get(name="billing"))

    root.save(path, tokens_valid_after_0="2026-01-05", tokens_valid_after_1="05:30")

    assert Publisher.objects.get(name="billing").tokens_valid_after == datetime(2026, 1, 5, tzinfo=UTC)
    assert 'value="05:30:00"' in root.read(path)


def test_the_last_hour_of_the_calendar_stays_in_utc(olive, billing):
    billing.send(expires_at="9999-12-31T23:30:00Z")
    olive.post(ZONE, {"zone": "Pacific/Kiritimati"})

    assert "9999-12-31 23:30:00 UTC" in olive.read(page_of(Publication.objects.get()))


def test_an_unknown_zone_is_refused_and_one_that_has_gone_is_utc(olive):
    olive.post(ZONE, {"zone": "Europe/Berlin"})

    refused = olive.post(ZONE, {"zone": "Mars/Olympus"}).text
    OperatorZone.objects.update(name="Europe/Atlantis")

    assert "Mars/Olympus is not one of" in refused and "Times in Europe/Berlin" in refused
    assert "Times in UTC" in olive.read("/admin/")


@pytest.mark.parametrize("back", ["https://elsewhere.example/admin/", "//elsewhere.example/", "javascript:1"])
def test_it_leads_back_only_into_the_console(olive, back):
    assert olive.post(f"{ZONE}?next={back}", {"zone": "UTC"}).url == "/admin/"


def test_read_only_fields_and_histories_show_times_as_the_lists_do(clock, root):
    root.post(ZONE, {"zone": "Asia/Kolkata"})
    path = page_of(Publisher.objects.get(name="billing"))
    root.save(path, tokens_valid_after_0="2026-01-05", tokens_valid_after_1="05:30")

    assert "<ins>2026-01-05 05:30:00</ins>" in root.read(path.replace("change", "history"))
    record = root.read(page_of(AuditRecord.objects.latest("pk")))
    assert "<time>2027-03-01 17:30:00</time>" in record and "/history/" not in record
    assert not re.search(r"[ap]\.m\.|noon|midnight", root.read("/admin/auth/user/"))
