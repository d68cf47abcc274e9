"""The overview, a digest's page, the actions and the trace."""

import re
from html import escape

import pytest

from digests.models import Digest, Entry, Render
from messages_project.core.admin import large
from messages_project.core.caching import forget_configuration
from publications.models import Delivery, Notification, Publication
from tests.support.clients import event
from tests.support.console import DIGESTS, ENTRIES, mail_at_once, page_of, words
from tests.support.mail import HANG_UP
from tests.support.threads import mute
from tests.support.world import configure

FAILED = f"{DIGESTS}?attention=not_carried_over"
PUBLICATIONS = "/admin/publications/publication/"


def test_a_quiet_installation_needs_no_attention(olive):
    assert "Nothing needs attention" in olive.read("/admin/")


def test_the_overview_groups_failures_by_cause_and_links_to_them(outage, olive):
    links = re.findall(r'href="([^"]+cause=[^"]+)">([^<]+)', olive.read("/admin/"))
    assert {cause: [d.person.name for d in olive.rows(link.replace("&amp;", "&"))] for link, cause in links} == {
        "The mail server answered 451.": ["Ada"],
        "The mail server did not answer after taking the mail.": ["Grace"],
    }


def test_the_overview_shows_late_work_and_steps_that_keep_raising(clock, olive, billing, workers):
    billing.send()
    workers.drain()
    billing.send()
    Digest.objects.update(failures=3, error="KeyError: <digest>")
    Delivery.objects.filter(state="pending").update(failures=1, error="KeyError: <delivery>")
    clock.advance(days=2)

    overview = words(olive.read("/admin/"))

    assert "Oldest open digest 2 days" in overview
    assert "1 message and 1 event have waited over five minutes" in overview
    assert re.search("&lt;delivery&gt; 1.*&lt;digest&gt; 3", overview)
    assert "has raised 3 times" in olive.read(page_of(Digest.objects.get()))


def test_an_outage_shows_before_any_digest_has_failed(clock, olive, billing, workers, smtp):
    configure(default={"email": "instant"})
    smtp.answer = "451 Not now"
    billing.send(groups=["finance"])
    workers.drain()
    assert "2 messages are waiting to be tried again" in words(olive.read("/admin/"))


def test_the_overview_counts_the_operators_own_unsent_notifications(olive, root, billing, rival):
    billing.send()
    rival.send(tenant="globex")
    Notification.objects.update(settled_at=None, failures=1)
    assert "1 terminal notification could not be sent" in words(olive.read("/admin/"))
    assert "2 terminal notifications" in root.read("/admin/")


def test_a_digests_page_tells_its_story_in_order(clock, olive, billing, workers, smtp):
    configure(digests={"daily": {"max_buffer_events": 2}})
    billing.send_all([event(f"Note {number}", id=str(number)) for number in range(3)])
    workers.drain()
    clock.advance(days=1)
    for smtp.answer in ("451 Try <later>", "250 Queued as 42"):
        workers.drain()
        clock.advance(minutes=2)
    daily, weekly = Digest.objects.order_by("pk")

    story = ["Opened", "Spilled 1 entry to their weekly digest", "closed cutoff", daily.render_hash]
    story += ["Attempt 1 of 8 to ada@example.org failed 451 Try &lt;later&gt;", "Attempt 2", "Queued as 42", "accepted"]
    story += ["3 events", "Note 0", "sent", "Note 2", "spilled now in another message"]
    assert re.search(".*".join(map(re.escape, story)), words(olive.read(page_of(daily))))
    assert f'spilled from <a href="{page_of(daily)}">' in " ".join(olive.read(page_of(weekly)).split())
    assert olive.rows(DIGESTS, q=smtp.only()["Message-ID"]) == [daily]


def test_a_publishers_text_is_only_ever_text(olive, billing, workers, smtp):
    mail_at_once()
    markup = '<img src=x onerror="alert(1)">'
    texts = dict.fromkeys(("id", "type", "subject", "body", "dedup_key"), markup)
    billing.send(markup, **texts, attributes={markup: markup}, people=["ada", markup])
    workers.drain()
    publication, digest = Publication.objects.get(), Digest.objects.get()

    lists = ("publications/delivery", "publications/receipt", "digests/entry", "inbox/item")
    pages = [PUBLICATIONS, f"{PUBLICATIONS}{publication.pk}/change/", page_of(digest), "/admin/why/?person=ada"]
    for path in [*pages, *(f"/admin/{name}/" for name in lists)]:
        response = olive.get(path)
        assert escape(markup) in response.text, path
        assert "<img src=x" not in response.text, path
        assert "script-src 'self';" in response["Content-Security-Policy"]
    mail = olive.get(f"{DIGESTS}{digest.pk}/mail/{Render.objects.get().pk}/")
    assert mail["Content-Security-Policy"].startswith("sandbox; default-src 'none'")


def test_the_ledger_is_searched_and_a_publication_shows_its_outcomes(olive, billing, workers):
    billing.send("Invoice overdue", id="acme/1042", type="invoice", groups=["finance"])
    billing.send("Something else")
    workers.drain()

    for term in ("acme/1042", "invoice", "OVERDUE"):
        [found] = olive.rows(PUBLICATIONS, q=term)
        assert found.event_id == "acme/1042"
    page = words(olive.read(f"{PUBLICATIONS}{found.pk}/change/"))
    assert "Inbox unread 2 Email buffered 2" in page
    assert found.content_hash in page


def test_a_list_costs_the_same_queries_however_long_and_stops_counting(
    olive, billing, backend, workers, monkeypatch, django_assert_max_num_queries
):
    def queries():
        lists = ("digests/digest", "digests/entry", "inbox/item", "publications/publication", "publications/delivery")
        with django_assert_max_num_queries(100) as captured:
            for name in lists:
                olive.read(f"/admin/{name}/")
        return len(captured)

    billing.send()
    workers.drain()
    for_one = queries()
    billing.send_all([event(people=[person]) for person in backend.add_people(60)])
    workers.drain()
    assert queries() == for_one

    monkeypatch.setattr(large, "MOST_COUNTED", 55)
    assert "More than 55 messages" in olive.read(DIGESTS)
    assert olive.choose(DIGESTS, "close_now", Digest.objects.all()[:1], across=True).context_data["eligible"] == 61


def test_closing_asks_first_and_records_who_did_it(olive, billing, backend, workers, smtp):
    billing.send(groups=["finance"])
    workers.drain()

    asked = olive.choose(DIGESTS, "close_now", Digest.objects.filter(person__external_id="ada"))
    assert backend.digest(person="ada")["state"] == "buffering"
    assert "closed early, by operator olive" in words(olive.confirm(asked))
    workers.drain()

    assert smtp.only().to == "ada@example.org"


def test_those_that_may_have_arrived_can_be_left_out(outage, olive, workers, smtp):
    asked = olive.choose(FAILED, "carry_over", Digest.objects.all())
    assert "1 may have arrived already" in asked.text

    olive.confirm(asked, skip_uncertain="on")
    workers.drain()

    assert smtp.only().to == "ada@example.org"
    assert [digest.person.name for digest in olive.rows(FAILED)] == ["Grace"]


def test_what_fails_after_the_question_is_not_carried_over_by_its_answer(outage, olive, billing, workers, smtp):
    asked = olive.choose(FAILED, "carry_over", Digest.objects.all(), across=True)
    smtp.answer = HANG_UP
    billing.send()
    workers.drain()

    assert "2 messages will be sent again" in olive.confirm(asked)
    assert "0 messages will be sent again" in olive.confirm(asked)
    assert len(olive.rows(FAILED)) == 1


@pytest.mark.long
def test_four_thousand_failed_digests_are_sent_again_in_one_action(olive, billing, backend, workers, superuser):
    backend.add_people(4000, groups=["night"])
    sent = billing.send(groups=["night"])
    workers.fan_out()
    superuser.execute("""
        UPDATE digests_digest SET state = 'failed', finished_at = now(), due_at = NULL, attempts_made = 1,
            cause = 'The mail server could not be reached.', send_token = id, period = '2020-01-01';
        INSERT INTO digests_attempt (digest_id, number, allowed, "to", render_hash, started_at, outcome, detail)
        SELECT id, 1, 1, '', '', now(), CASE WHEN row_number() OVER () <= 25 THEN 'unknown' ELSE 'failed' END, ''
        FROM digests_digest;
        INSERT INTO publications_pendingcount (publication_id, channel, measure, count)
        SELECT publication_id, channel, 'failed', 1 FROM digests_entry;
        ANALYZE digests_digest, digests_attempt, digests_entry, audiences_person
    """)

    asked = olive.choose(FAILED, "carry_over", olive.rows(FAILED), across=True)
    assert " and 3,999 more messages again?" in asked.text
    assert "25 may have arrived already" in asked.text
    assert "4,000 messages will be sent again. 25 of those" in olive.confirm(asked)

    assert Digest.objects.filter(state="failed", carried_over_by="operator olive").count() == 4000
    assert Digest.objects.filter(state="closed").count() == 4000
    assert billing.outcomes(sent)["email"] == {"pending": 4000}


def test_a_quarantined_entry_is_released_once_its_template_is_mended(olive, billing, workers, smtp, broken_template):
    mail_at_once()
    billing.send("Held back", type="broken")
    workers.drain()
    assert "no_such_tag" in olive.read("/admin/")

    broken_template.unlink()
    forget_configuration()
    assert "Released 1 entry" in olive.confirm(olive.choose(ENTRIES, "release", Entry.objects.all()))
    workers.drain()

    assert smtp.only()["Subject"].endswith("Held back")


def test_an_address_alone_says_why(outage, olive, ada, billing, workers):
    ada.prefer(default={"email": "off"})
    billing.send("Muted")
    missed = billing.send("Not hers", people=["grace"])
    workers.drain()

    answer = words(olive.read("/admin/why/", person=" ADA@example.org "))
    assert re.search("Muted.*Email off.*For ada.*Email failed.*451 Not &lt;now&gt;", answer)
    assert "Not hers" not in answer
    assert "They were not in the audience" in olive.read("/admin/why/", person="ada@example.org", id=missed["id"])


def test_a_trace_pages_back_through_older_events(olive, billing, workers):
    billing.send_all([event(f"Note {number}.", id=f"{number:02}") for number in range(11)])
    workers.drain()

    first = olive.read("/admin/why/", person="ada")
    [older] = re.findall(r'href="([^"]+)">Older events', first)

    assert "Note 0." not in first
    assert re.findall(r"Note \d+", olive.read(older.replace("&amp;", "&"))) == ["Note 0"]


def test_the_list_of_entries_offers_those_that_a_mute_ended(olive, billing, ada, workers):
    configure(default={"email": "daily"})
    billing.send_all([event("Muted", subject="task/42"), event("Kept")])
    workers.drain()
    mute(ada)

    [query] = re.findall(r'href="(\?outcome[^"]*)">Muted<', olive.read(ENTRIES))

    assert [entry.publication.title for entry in olive.rows(ENTRIES + query)] == ["Muted"]
