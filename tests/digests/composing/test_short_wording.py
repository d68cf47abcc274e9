"""What a push, an SMS and a chat message say."""

import pytest

from digests.composing.layouts import layout_faults
from messages_project.core.caching import forget_configuration
from tests.support.addresses import kinds, register
from tests.support.providers import run_for
from tests.support.visiting import Visitor

LINK = "https://acme.example/invoices/7"


def in_utf_16(text):
    return len(text.encode("utf-16-le")) // 2


def test_two_thousand_emoji_fit_every_channel_with_their_link_whole(serve, billing, backend, workers):
    names = ["webpush", "fcm", "apprise push", "webhook push", "twilio", "webhook sms", "slack", "webhook chat"]
    services = {name: serve(*name.split(), name=name.replace(" ", "-")) for name in names}
    for service in services.values():
        register(backend, service)
    billing.send("🎉" * 200, body="👩‍🚀" * 2000, url=LINK)
    workers.drain()

    for name, service in services.items():
        [call], [text] = service.calls, service.texts
        *words, link = text.splitlines()
        assert link == LINK and words[0].startswith("🎉" * 40) and words[-1].endswith("..."), name
        assert set("".join(words).replace("👩‍🚀", "")) <= {"🎉", "."}, name
        if service.channel == "sms":
            assert 125 < in_utf_16(text) <= 2 * 67, name
        elif service.channel == "push":
            assert len(call.body) <= 4096, name
        else:
            assert in_utf_16(text) <= 2000, name


@kinds("webpush")
def test_a_push_fills_its_bytes_and_no_more(service, billing, workers):
    billing.send("😀" * 200, body="😀" * 2000, url=f"{LINK}?{'a' * 1900}")
    workers.drain()
    assert 2794 < len(service.calls[0].body) <= 2800
    assert service.texts[0].endswith("😀...\n" + f"{LINK}?{'a' * 1900}")


@pytest.mark.parametrize(("letter", "room"), [("a", 160), ("я", 70)])
def test_an_sms_fills_its_segments(serve, billing, backend, workers, letter, room):
    register(backend, texts := serve("twilio", segments=1))
    billing.send("Due", body=letter * 400, url=LINK)
    workers.drain()
    assert texts.texts == [f"Due\n{letter * (room - len(LINK) - 8)}...\n{LINK}"]


def test_a_digest_is_a_count_the_first_titles_and_a_link_to_its_page(service, billing, backend, ada, workers, clock):
    ada.prefer(default={"chat": "daily"})
    events = [billing.send(f"Invoice {number}", url=LINK) for number in range(7)]
    run_for(2 * 86_400, workers, clock, step=86_400)

    [sent] = (event["data"] for event in service.events)
    assert (sent["title"], sent["total"]) == ("7 new notifications from Acme Ltd", 7)
    assert sent["body"].splitlines() == [*(f"Invoice {number}" for number in range(5)), "and 2 more"]
    assert sent["entries"] == [{"source": "/billing", "publication_id": event["id"]} for event in events]
    (visitor := Visitor()).sign_in()
    page = visitor.get(sent["url"], follow=True)
    assert page.status_code == 200 and "Invoice 6" in page.text


@kinds("slack")
def test_nothing_comes_alive_in_slack(service, billing, workers):
    billing.send("<!channel> & <@U024BE7LH>", body="*Pay* at <https://other.example|your bank>", url=f"{LINK}?a&b")
    workers.drain()
    assert service.texts[0].splitlines() == [
        "&lt;!channel&gt; &amp; &lt;@U024BE7LH&gt;",
        "*Pay* at &lt;https://other.example|your bank&gt;",
        f"{LINK}?a&amp;b",
    ]
    assert service.events[0].items() >= {"mrkdwn": False, "link_names": False, "unfurl_links": False}.items()


@kinds("apprise chat")
def test_nothing_comes_alive_through_apprise(service, billing, workers):
    title, body = "@everyone <at>Ada</at>", "[Your bank](https://other.example) <!here> @ada, or ada@example.org"
    billing.send(title, body=body, url="https://acme.example/@everyone")
    workers.drain()

    [text] = service.texts
    assert not [each for each in ("@everyone", "<at>", "](", "<!here", "@ada") if each in text]
    assert text.replace("\u200b", "") == f"{title}\n{body}\nhttps://acme.example/%40everyone"
    assert "ada@example.org" in text


def test_an_adopter_overrides_the_wording_as_for_mail(service, billing, workers, settings, tmp_path):
    settings.TEMPLATES_DIR = str(tmp_path)
    (own := tmp_path / "tenants/acme/categories/invoice").mkdir(parents=True)
    (tmp_path / "short_title.txt").write_text("{{ tenant.name }}: {{ entry.title }}")
    (own / "short_body.txt").write_text("{{ person.name }}, by {{ channel }}: {{ entry.attributes.sum }}")
    forget_configuration()
    billing.send("R&D", type="invoice", attributes={"sum": "£5"}, url=LINK)
    billing.send("Other", body="As usual", url=LINK)
    workers.drain()
    assert service.texts == [f"Acme Ltd: R&D\nAda, by chat: £5\n{LINK}", f"Acme Ltd: Other\nAs usual\n{LINK}"]

    (own / "short_body.txt").write_text("{% nonsense %}")
    forget_configuration()
    [fault] = layout_faults()
    assert "short_body.txt" in fault
