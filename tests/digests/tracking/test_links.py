"""Which links are tracked, on each channel, and where they lead."""

import json
import re
from html import escape

import pytest
from django.db import OperationalError, connection

from audiences.queries import tenant_named
from digests.composing.fitting import sms_segments
from digests.composing.mail import Composer
from digests.models import Digest
from tests.digests.tracking.conftest import by_ada
from tests.support import sensitive
from tests.support.addresses import kinds
from tests.support.clients import event, ok
from tests.support.console import page_of
from tests.support.maintenance import maintain
from tests.support.providers import explanation
from tests.support.visiting import Visitor, text_of
from tests.support.world import configure

URL, PAY, WHY, BARE = (f"https://acme.example/{path}" for path in ("7?a=1&b=%20#c", "pay", "why", "a_bare_one"))
RICH = {
    "url": URL,
    "actions": [{"label": "Pay", "url": PAY}],
    "format": "markdown",
    "body": f"See [why]({WHY}), or {BARE}.",
}


def tracked_in(text):
    return re.findall(r"https?://messages\.test/inbox/go/[\w/-]+", text)


def targets_of(text):
    return [Visitor().head(link)["Location"] for link in tracked_in(text)]


@pytest.fixture
def mail(instant, billing, workers, smtp):
    """Sends an event in a tenant that tracks clicks."""
    configure(track_clicks=True)

    def mail(*arguments, **data):
        billing.send(*arguments, **data)
        workers.drain()
        return smtp.accepted[-1]

    return mail


@pytest.fixture
def link(mail):
    return tracked_in(mail(id="invoice", url=URL).text)[0]


def test_both_parts_lead_through_the_redirect_and_html_shows_the_real_address(mail):
    sent = mail(**RICH)

    assert targets_of(sent.text) == targets_of(sent.html) == [WHY, BARE, PAY, URL]
    assert "acme.example" not in sent.text
    assert re.findall(r".https://acme\.example[^<]*", sent.html) == [f">{BARE}"]


def test_a_click_counts_once_for_its_own_entry_and_reads_nothing(
    mail, billing, workers, smtp, close_digests, visitor, recorded, ada, backend, root
):
    configure(default={"email": "daily"})
    first, second = billing.send_all([event(id=name, people=["ada", "grace"], **RICH) for name in ("first", "second")])
    workers.drain(), close_digests()
    [links] = [tracked_in(each.text)[4:] for each in smtp.accepted if each.to.startswith("ada")]

    visitor.head(links[0]), visitor.get(links[0], headers={"Sec-Purpose": "prefetch"})
    assert recorded("clicked") == []
    answers = [visitor.get(each) for each in links * 2]

    assert {(each.status_code, each["Cache-Control"], len(each.cookies)) for each in answers} == {(302, "no-store", 0)}
    assert recorded("clicked") == [by_ada("second")]
    assert ada.counts()["unread"] == 2
    assert ["link was followed" in explanation(backend, each) for each in (first, second)] == [False, True]
    assert root.read(page_of(Digest.objects.get(person__external_id="ada"))).count("<strong>Clicked") == 1
    [exported] = json.loads(maintain("people", "show", "acme", "ada"))["digests"]
    assert ["clicked_at" in entry for entry in exported["entries"]] == [False, True]


def test_readers_share_an_entry_but_not_its_links(mail, smtp, visitor, recorded, monkeypatch):
    made, make = [], Composer._new_piece
    monkeypatch.setattr(Composer, "_new_piece", lambda *arguments: made.append(1) or make(*arguments))
    mail(id="invoice", people=["ada", "grace"], url=URL)

    for each in sorted(smtp.accepted, key=lambda each: each.to):
        visitor.get(tracked_in(each.html)[0])

    assert len(made) == 1
    assert recorded("clicked") == [by_ada("invoice"), by_ada("invoice", person="grace")]


@pytest.mark.parametrize(
    ("tenants", "own", "is_tracked"), [(False, None, False), (False, True, True), (True, False, False)]
)
def test_a_categorys_own_value_wins(mail, tenants, own, is_tracked):
    configure(track_clicks=tenants, categories={"note": {} if own is None else {"track_clicks": own}})

    assert targets_of(mail(url=URL).text) == [URL] * is_tracked


def test_some_links_are_never_tracked(mail, billing, workers, smtp, close_digests, settings):
    configure(default={"email": "daily"}, link_schemes=["acme"])
    sensitive.mark()
    kept = ["acme://invoices/7", f"{settings.BASE_URL}/inbox/preferences", f"{PAY}/{'x' * 1600}"]
    actions = [{"label": "Go", "url": url} for url in kept]
    billing.send(subject="invoice/7", actions=actions, attachments=[billing.attachment()])
    secret = mail(**sensitive.CONTENT)
    close_digests()

    digest = smtp.accepted[-1]
    assert tracked_in(secret.everything + digest.everything) == []
    assert all(each in digest.text for each in (*kept, "/inbox/files/", "/inbox/mute/", "/inbox/unsubscribe/"))


def test_an_adopters_layouts_get_tracked_links(mail, templates):
    printed = "{{ entry.url }} {{ entry.actions.0.url }} {{ entry.body }} {{ entry.body_text }}"
    html = '<a href="{{ entry.url }}">{{ entry.url }}</a> {{ entry.body_html }} {{ entry.body|urlize }}'
    templates({"entry.txt": printed, "entry.html": html, "subject.txt": "{{ entry.url }}"})

    sent = mail(**RICH | {"format": "text", "body": f"See {BARE}."})

    assert (targets_of(sent.text), targets_of(sent.html)) == ([URL, PAY, BARE, BARE], [URL, BARE, BARE])
    assert re.findall(r">(http[^<]*)</a>", sent.html) == [escape(URL), BARE, BARE]
    assert sent["Subject"] == URL


def test_a_mail_full_of_links_keeps_its_size_and_every_link_whole(mail):
    sent = mail(body="\n".join(f"{BARE}/{number}" for number in range(400)))

    assert len(sent.raw) < 100_000
    assert (found := targets_of(sent.text)) == [f"{BARE}/{number}" for number in range(max(len(found), 10))]


def test_an_address_is_passed_on_as_a_browser_would_read_it(mail):
    assert targets_of(mail(url="HTTPS://acme.example/é|[1]?q={a}%2F").text) == [
        "HTTPS://acme.example/%C3%A9|[1]?q={a}%2F"
    ]


def test_a_link_that_is_cut_or_altered_leads_nowhere(link, visitor, recorded):
    start, _, key = link.partition("/go/")
    cut = [key[:end] for end in range(0, len(key), 7)]
    altered = [f"{key[:at]}{'1' if key[at] == '0' else '0'}{key[at + 1 :]}" for at in range(0, len(key), 5)]

    for wrong in (*cut, *altered, key[:-1], f"{key}0", f"{key}/", "é/%00"):
        answer = visitor.get(f"{start}/go/{wrong}")
        assert (answer.status_code, answer.get("Location")) == (404, None)
    assert "This link does not work" in text_of(answer)
    assert recorded("clicked") == []


def test_a_link_works_while_its_key_is_listed(link, settings, visitor):
    settings.SECRET_KEY, settings.SIGNING_KEYS = "another", ["a new key", *settings.SIGNING_KEYS]
    assert targets_of(link) == [URL]

    settings.SIGNING_KEYS = ["a new key"]
    assert visitor.get(link).status_code == 404


def test_a_link_leads_on_after_retraction_pruning_and_erasure(link, billing, workers, clock, visitor):
    ok(billing.retract(event(id="invoice")))
    workers.drain()
    assert visitor.get(link)["Location"] == URL

    configure(retention={"digests": "1d"})
    clock.advance(days=5)
    maintain("prune")
    assert (Digest.objects.count(), visitor.get(link)["Location"]) == (0, URL)

    maintain("erase", "--tenant", "acme", "--person", "ada")
    assert visitor.get(link)["Location"] == URL


def test_a_link_leads_on_while_the_database_is_away_or_the_person_is_locked(link, visitor, superuser, recorded):
    def away(*_):
        raise OperationalError("It is away.")

    with connection.execute_wrapper(away):
        assert visitor.get(link)["Location"] == URL
    with superuser.transaction():
        superuser.execute("SELECT FROM audiences_person FOR NO KEY UPDATE")
        assert visitor.get(link)["Location"] == URL

    assert recorded("clicked") == []


def test_a_mail_that_was_carried_over_counts_once_by_either_copy(mail, billing, backend, workers, smtp, recorded):
    configure(digests={"all": {"max_send_attempts": 1}})
    smtp.answer = "451 Not now"
    billing.send(id="invoice", url=URL)
    workers.drain()
    Visitor().get(tracked_in(smtp.calls[0].text)[0])
    smtp.answer = "250 Queued"
    ok(backend.post(f"{backend.tenant}/digests/carry-over", {"ids": [backend.digest()["id"]], "close": True}))
    workers.drain()

    for each in smtp.calls:
        Visitor().get(tracked_in(each.text)[0])

    assert (len(smtp.calls), recorded("clicked")) == (2, [by_ada("invoice")])


def test_operators_and_previews_get_the_real_addresses(mail, root, backend):
    mail(**RICH)
    digest = Digest.objects.get()
    shown = [
        root.read(page_of(digest)),
        root.read(f"/admin/digests/digest/{digest.pk}/mail/{digest.latest_render.pk}/"),
        maintain("people", "show", "acme", "ada"),
        backend.post(f"{backend.tenant}/preview", event(**RICH), person="ada").content.decode(),
    ]

    assert [(tracked_in(each), escape(URL) in each) for each in shown] == [([], True)] * 4


@pytest.mark.parametrize("is_on", [True, False])
def test_a_change_of_the_setting_reaches_a_mail_that_waits(mail, billing, workers, smtp, clock, is_on):
    configure(track_clicks=not is_on)
    smtp.answer = "451 Not now"
    billing.send(url=URL)
    workers.drain()

    configure(track_clicks=is_on)
    smtp.answer = "250 Queued"
    clock.advance(minutes=2)
    workers.drain()

    assert targets_of(smtp.only().text) == [URL] * is_on


def test_the_console_sets_it(mail, root):
    root.save(page_of(tenant_named("acme")), track_clicks=None)

    assert tracked_in(mail(url=URL).text) == []


@pytest.fixture
def texted(service, billing, workers):
    configure(track_clicks=True)

    def texted(*arguments, **data):
        billing.send(*arguments, **data)
        workers.drain()
        return service.texts[-1]

    return texted


@pytest.mark.parametrize(
    ("service", "targets"),
    [("webpush", [URL]), ("fcm", [URL]), ("twilio", [BARE, URL]), ("webhook", [BARE, URL])],
    indirect=["service"],
)
def test_push_sms_and_chat_are_tracked_where_a_link_can_be_followed(service, targets, texted, recorded, root):
    text = texted(id="invoice", url=URL, body=BARE)
    Visitor().get(tracked_in(text)[-1])

    assert targets_of(text) == targets
    assert recorded("clicked") == [by_ada("invoice", channel=service.channel)]
    assert tracked_in(root.read(page_of(Digest.objects.get()))) == []


@kinds("webhook")
def test_plain_text_leaves_an_address_in_code_or_in_a_label_and_cuts_no_link(texted):
    text = texted(format="markdown", body=f"Run `curl {PAY}`, see [{BARE}]({WHY}) or [ask]({WHY}/not?).")

    assert targets_of(text) == [WHY]
    assert f"curl {PAY}, see {BARE} (" in text and f"ask ({WHY}/not?)" in text


@kinds("slack")
@pytest.mark.parametrize("format", ["text", "markdown"])
def test_slack_shows_the_real_address_and_links_to_the_redirect(service, texted, format):
    texted(**RICH | {"format": format})

    blocks = json.dumps(service.events[0]["blocks"])
    assert targets_of(blocks) == [URL, WHY, BARE, PAY]
    assert f'"text": "{BARE}"' in blocks and '"text": "http://messages' not in blocks


@kinds("twilio")
def test_an_sms_gives_up_words_for_a_tracked_link_but_never_its_title_or_a_link(texted):
    wordy = texted("Invoice", body="word " * 100, url=URL)
    assert (targets_of(wordy), sms_segments(wordy)) == ([URL], 2)

    assert texted(title := "請求書" * 20, url=URL) == f"{title}\n{URL}"
    assert texted("Invoice", body=(body := f"{'word ' * 30}{BARE}"), url=URL) == f"Invoice\n{body}\n{URL}"


@kinds("webpush")
def test_the_page_of_a_push_with_several_entries_has_their_tracked_links(
    service, billing, workers, close_digests, reader, recorded
):
    configure(track_clicks=True, default={"email": "off", "push": "daily"})
    billing.send_all([event(id="first", url=URL), event(id="second", body=BARE)])
    workers.drain(), close_digests()

    page = reader.get(service.texts[0].splitlines()[-1]).text
    reader.get(tracked_in(page)[1])

    assert targets_of(page) == [URL, BARE] and f">{BARE}</a>" in page
    assert recorded("clicked") == [by_ada("second", channel="push")]
