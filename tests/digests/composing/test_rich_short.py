"""Markdown, actions, files and a template's `short`, by push, SMS and chat."""

import json
import re

import pytest
from apprise.plugins.telegram import NotifyTelegram

from digests.composing.chat import web_url
from digests.composing.fitting import Link, ShortMessage, fitted
from digests.providers.slack.blocks import blocks_of
from tests.support.addresses import kinds, offer, register
from tests.support.clients import ok
from tests.support.downloads import download
from tests.support.providers import provide, run_for
from tests.support.services import document
from tests.support.templates import save, untitled
from tests.support.visiting import Visitor
from tests.support.webhook import WebhookServer

LINK = "https://acme.example/7"
ACTIONS = [{"label": "Pay", "url": f"{LINK}/pay"}, {"label": "Dispute", "url": f"{LINK}/no"}]
BODY = f"**Due** [*now*]({LINK}/why) <!here>\n\n> Thanks\n\n3. a\n   - b\n4. c\n\n| x | y |\n|-|-:|\n| 1 | 22 |"
RICH = {"format": "markdown", "body": BODY, "url": LINK, "actions": ACTIONS}
AS_TEXT = f"Due now ({LINK}/why) <!here>\n\n> Thanks\n\n3. a\n   - b\n4. c\n\nx  y\n1  22"


def text(words, **style):
    return {"type": "text", "text": words} | ({"style": style} if style else {})


def part(kind, *elements, **more):
    return {"type": f"rich_text_{kind}", "elements": list(elements), **more}


def item(words):
    return part("section", text(words))


@kinds("webpush", "fcm", "twilio", "webhook chat")
def test_push_sms_and_a_webhook_get_clean_text(service, billing, workers):
    billing.send("Invoice", **RICH)
    workers.drain()

    assert service.texts == [f"Invoice\n{AS_TEXT}\n{LINK}"]


def test_short_is_the_whole_of_an_sms_and_the_body_of_a_push(serve, billing, backend, workers):
    services = [serve("twilio"), serve("webpush"), serve("webhook")]
    for service in services:
        register(backend, service)
    save(title="Invoice 7", body="*Long*", short="Invoice 7 is ready.", url=LINK)
    billing.send_all([untitled()])
    workers.drain()

    assert [service.texts[0].removesuffix(f"\n{LINK}") for service in services] == [
        "Invoice 7 is ready.",
        "Invoice 7\nInvoice 7 is ready.",
        "Invoice 7\nLong",
    ]


@kinds("slack")
def test_slack_gets_rich_text_and_buttons(service, billing, workers):
    billing.send("Invoice", **RICH)
    workers.drain()

    title, body, actions = service.events[0]["blocks"]
    assert title["elements"] == [part("section", text("Invoice", bold=True) | {"type": "link", "url": LINK})]
    why = text("now", italic=True) | {"type": "link", "url": f"{LINK}/why"}
    assert body["elements"] == [
        part("section", text("Due", bold=True), text(" "), why, text(" <!here>")),
        part("quote", text("Thanks")),
        part("list", item("a"), style="ordered", offset=2),
        part("list", item("b"), style="bullet", indent=1),
        part("list", item("c"), style="ordered", offset=3),
        part("preformatted", text("x   y\n-  --\n1  22")),
    ]
    assert [{"label": each["text"]["text"], "url": each["url"]} for each in actions["elements"]] == ACTIONS
    assert "Due now" in service.texts[0] and "&lt;!here&gt;" in service.texts[0]


@kinds("slack")
def test_a_render_of_the_last_release_still_goes_to_slack(service, billing, workers, clock, superuser):
    service.answers = [503]
    billing.send()
    workers.drain()
    stored = {"title": "Old", "body": f"*See* {LINK}", "url": "", "language": "en"}
    superuser.execute("UPDATE digests_render SET text = %s", [json.dumps(stored)])
    run_for(70, workers, clock, step=70)

    link = {"type": "link", "url": LINK, "text": LINK}
    assert service.events[1]["blocks"][1]["elements"] == [part("section", text("*See* "), link)]


@pytest.mark.parametrize(
    ("url", "written"),
    [
        (
            "HTTPS://bücher.example:8443/é|[1]?a=%2&b=%20#c#d",
            "https://xn--bcher-kva.example:8443/%C3%A9%7C%5B1%5D?a=%252&b=%20#c%23d",
        ),
        *((url, None) for url in ("acme://7", "https://<a>", "https://me@a.example", f"{LINK}/{'é' * 500}")),
    ],
)
def test_a_link_in_chat_is_well_formed_or_is_text(url, written):
    message = ShortMessage(title="T", body="", url="", language="en", actions=[Link("Go", url)])
    last = blocks_of(message)[-1]["elements"][0]

    assert web_url(url) == written
    assert last["url"] == written if written else last == item(f"Go ({url})")


def test_links_that_leave_no_room_give_way_to_the_page_that_has_them():
    actions = [Link("Long", f"{LINK}/{'x' * 100}"), Link("Pay", LINK)]
    message = ShortMessage(title="T", body="B", url="own", page_url="page", language="en", actions=actions)

    assert fitted(message, lambda each: len(each.text) <= 60).text == f"T\nB\nPay: {LINK}\npage"


@kinds("apprise chat")
def test_apprise_has_the_actions_as_links_after_clean_text(service, billing, workers):
    billing.send("Invoice", **RICH)
    workers.drain()

    assert service.texts[0].replace("\u200b", "") == f"Invoice\n{AS_TEXT}\nPay: {LINK}/pay\nDispute: {LINK}/no\n{LINK}"


def test_telegram_gets_its_own_html(billing, backend, workers, monkeypatch):
    with WebhookServer() as telegram:
        telegram.answer = lambda call: document(200, {"ok": True})
        monkeypatch.setattr(NotifyTelegram, "notify_url", f"{telegram.url}/bot")
        provide(kind="apprise", channel="chat", url="tgram://123456789:a-token/{address}")
        ok(offer(backend, "relay", "4242"))
        billing.send("R&D @ada", **RICH)
        workers.drain()

    [sent] = telegram.events
    assert sent["parse_mode"] == "HTML" and "@ada" not in sent["text"]
    assert set(re.findall(r"<(\w+)", sent["text"])) == {"a", "b", "i", "blockquote", "pre"}
    for words in ("R&amp;D", "<b>Due</b>", "&lt;\u200b!here&gt;", f'<a href="{LINK}/pay">Pay</a>', "1  22"):
        assert words in sent["text"]


def test_matrix_gets_html_beside_its_text(billing, backend, workers):
    with WebhookServer() as matrix:
        matrix.answer = lambda call: document(200, {})
        url = f"matrix://127.0.0.1:{matrix.server_port}/{{address}}?mode=matrix&token=a-token"
        provide(kind="apprise", channel="chat", url=url)
        ok(offer(backend, "relay", "room"))
        billing.send("Invoice", **RICH)
        workers.drain()

    [sent] = matrix.events
    assert sent["format"] == "html" and "<strong>Due</strong>" in sent["text"] and "<!here" not in sent["text"]


@kinds("slack", "apprise chat", "webhook chat")
def test_chat_links_to_a_file_for_as_long_as_it_is_kept(service, billing, workers, clock):
    billing.send(url=LINK, attachments=[billing.attachment(b"the bill")])
    workers.drain()
    clock.advance(days=30)

    [url] = re.findall(r"invoice\.pdf: (\S+)", service.texts[0])
    assert download(url).getvalue() == b"the bill"
    assert url in json.dumps(service.events[0].get("blocks", url))


@kinds("webpush", "twilio")
def test_push_and_sms_lead_to_a_page_that_has_the_files(service, billing, workers):
    billing.send(url=LINK, attachments=[billing.attachment()])
    workers.drain()

    page = Visitor().sign_in("ada").get(re.search(r"\S+/digests/\S+", service.texts[0])[0], follow=True)
    assert "invoice.pdf" in page.text and LINK in page.text
    assert service.texts[0].endswith(LINK) == (service.channel == "sms")
