"""The console calls things what an operator would."""

import re
from datetime import timedelta

import pytest

from digests.admin.names import message_name
from digests.models import Digest
from messages_project.core.admin.display import age
from publications.models import Enrollment, Publication
from tests.support.amending import correction, resolution
from tests.support.console import DIGESTS, mail_at_once, operator, page_of, words
from tests.support.sensitive import SECRET
from tests.support.world import configure


def test_only_a_real_digest_is_called_one(olive, billing, workers, smtp):
    mail_at_once(categories={"later": {"email": "daily"}})
    billing.send("Invoice <b>paid")
    billing.send("Can wait", type="later")
    workers.drain()
    mail = Digest.objects.get(mode="instant")

    listed, page = olive.read(DIGESTS), words(olive.read(page_of(mail)))

    assert "Mail: Invoice &lt;b&gt;paid" in listed and "Daily digest by mail" in listed
    assert page.startswith("Mail: Invoice &lt;b&gt;paid") and not re.search(
        "[Dd]igest|[Pp]ublication", page.partition("Text part")[0]
    )


@pytest.mark.parametrize(
    ("channel", "mode", "name"),
    [
        ("sms", "instant", "Text"),
        ("push", "instant", "Push"),
        ("chat", "instant", "Chat message"),
        ("chat", "weekly", "Weekly digest by chat"),
        ("inbox", "paused", "Catch-up digest in the inbox"),
    ],
)
def test_each_kind_has_its_name(world, channel, mode, name):
    assert message_name(Digest(pk=0, channel=channel, mode=mode)) == name


def test_a_sensitive_mail_is_named_by_its_category(olive, billing, workers, smtp):
    mail_at_once(categories={"reset": {"sensitive": True, "email": "instant", "label": "Password reset"}})
    billing.send(f"Your code is {SECRET}", type="reset")
    workers.drain()
    mail = Digest.objects.get()

    pages = [olive.read(path) for path in (DIGESTS, page_of(mail), "/admin/digests/entry/", "/admin/digests/attempt/")]
    asked = olive.choose(DIGESTS, "retry_now", [mail]).text

    assert all("Mail: Password reset" in page for page in pages)
    assert "<h1>Retry the mail “Password reset” for Ada now?" in asked
    assert SECRET not in "".join([*pages, asked])


@pytest.mark.parametrize("listing", ["publication", "delivery", "receipt"])
def test_a_list_marks_amendments_and_leads_to_their_original(olive, billing, workers, listing):
    sent = billing.send("Tpyo", id="first", subject="task/1")
    billing.send_all([correction(sent), resolution(sent, id="done")])
    workers.drain()
    original, done = (page_of(Publication.objects.get(event_id=name)) for name in ("first", "done"))

    page = olive.read(f"/admin/publications/{listing}/")

    marks = re.findall(r'>(correction|resolution)</span> <a href="(.*?)"', page)
    assert marks == [("resolution", f"{done}#resolved"), ("correction", original)]
    assert f'This is a resolution of <a href="{original}">' in olive.read(done)


def test_the_overview_counts_only_what_is_late(clock, olive, billing):
    billing.send()
    clock.advance(minutes=6)

    assert "Needs attention 1 event has waited over five minutes" in words(olive.read("/admin/"))


def test_nothing_is_no_minutes_old(clock):
    ages = [age(clock.now - timedelta(seconds=seconds), clock.now) for seconds in (59, 60)]

    assert ages == ["under a minute", "1\xa0minute"]


def test_a_read_only_field_links_only_to_what_the_operator_may_open(world):
    enrollment = Enrollment.objects.filter(tenant__key="acme").first()
    for tenants, is_linked in ((["acme"], False), (None, True)):
        viewer = operator(f"viewer-{is_linked}", role="viewer", tenants=tenants, all_tenants=not tenants)
        page = viewer.read(page_of(enrollment))
        assert (page_of(enrollment.publisher) in page, page_of(enrollment.tenant) in page) == (is_linked, True)
        assert f"<h1><bdi>Enrollment of {enrollment.publisher} for" in page


def test_a_mail_that_waits_for_a_retry_is_listed_with_why_and_when(olive, billing, backend, workers, smtp):
    configure(default={"email": "instant"}, digests={"all": {"backoff": ["2h"]}})
    backend.put_person("ada", name="Ada Lovelace")
    smtp.answer = "452 4.2.2 Mailbox full"
    billing.send()
    workers.drain()

    page, due = words(olive.read(DIGESTS)), Digest.objects.get().due_at

    assert f"Ada Lovelace ada acme {due:%Y-%m-%d %H:%M:%S} 1 452 4.2.2 Mailbox full" in page
