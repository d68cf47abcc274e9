"""Mail that carries files."""

import email
import email.policy
import json
import random
import smtplib
import threading
from base64 import b64decode, b64encode

import pytest
from django.db import OperationalError

from digests.channels import Result, mime
from digests.models import Render
from digests.providers.smtp import adapter as smtp_adapter
from digests.sending import dispatcher, files
from digests.sending.connections import Connections
from publications.content.files import storage
from tests.digests.providers.test_mail_apis import ALL_TAKEN, use
from tests.support.amending import correction
from tests.support.clients import ok
from tests.support.mail import Mail, MailServer
from tests.support.providers import attempts, explanation
from tests.support.sensitive import SECRET, mark
from tests.support.templates import save, untitled
from tests.support.webhook import WebhookServer

pytestmark = pytest.mark.usefixtures("instant")

# No text in any charset, with every kind of line end, a line of one dot, and our own boundaries.
AWKWARD = b"\xff\xfeFrom a\nb\r\n.\r\n--=_files--\r--=_messages\x00 "
LARGE = random.Random(1).randbytes(3 * smtp_adapter.BLOCK_BYTES)


def attached(mail):
    parts = list(mail.parsed.iter_attachments())
    assert not any(part.defects or part["Content-Disposition"].defects for part in parts)
    return [(part.get_filename(), part.get_content_type(), part.get_payload(decode=True)) for part in parts]


@pytest.mark.parametrize("way", ["smtp", "smtp without pipelining", "file"])
def test_names_and_bytes_arrive_as_they_were(billing, workers, settings, tmp_path, way):
    given = [
        ("請求書🧾" * 60 + ".csv", "text/csv", AWKWARD),
        ("Größe 100%.pdf", "application/pdf", LARGE),
        ('a"; b=c.eml', "message/rfc822", AWKWARD),
        ("../=?utf-8?q?=0A?=\u202e", "multipart/mixed; boundary==_files", AWKWARD),
        ("empty.txt", "text/plain", b""),
    ]
    with MailServer(pipelining=way == "smtp") as server:
        settings.EMAIL_URL = f"filemail://{tmp_path}" if way == "file" else server.url
        billing.send(body=".\n.dot", attachments=[billing.attachment(content, *rest) for *rest, content in given])
        workers.drain()
    [mail] = server.accepted or [Mail(each.read_bytes()) for each in tmp_path.iterdir()]

    given[2:4] = [(name, "application/octet-stream", AWKWARD) for name in ('a"; b=c.eml', ".._=_utf-8?q?=0A?=")]
    assert attached(mail) == given
    assert ".dot" in mail.text and "..dot" not in mail.text and "Hello" in mail.html
    assert mail.raw.isascii() and max(map(len, mail.raw.split(b"\r\n"))) < 998


def test_a_templated_event_has_its_files(billing, backend, workers, smtp):
    save("Invoice {{ attributes.number }} for {{ person.name }}")
    sent = untitled(attachments=[billing.attachment()])
    ok(backend.post("/tenants/acme/preview", sent, person="ada"))
    assert [billing.publish(sent).status_code for _ in range(2)] == [202, 200]
    workers.drain()

    assert (smtp.only()["Subject"], attached(smtp.only())[0][2]) == ("Invoice 7 for Ada", b"%PDF-1.7")


def test_a_digest_attaches_nothing(billing, backend, ada, workers, smtp, clock):
    ada.prefer(default={"email": "daily"})
    sent = billing.send(attachments=[billing.attachment()])
    workers.drain()
    clock.advance(days=1)
    workers.drain()

    assert smtp.only().parsed.get_content_type() == "multipart/alternative"
    assert "did not attach “invoice.pdf”" in explanation(backend, sent)


def test_a_retry_has_the_files_of_the_latest_correction(billing, workers, smtp, clock):
    smtp.answer = "451 Later"
    sent = billing.send(attachments=[billing.attachment(b"wrong")])
    workers.drain()
    ok(billing.publish(correction(sent, "Hello", attachments=[billing.attachment(b"right")])), 202)
    workers.drain()
    smtp.answer = "250 Queued"
    clock.advance(minutes=2)
    workers.drain()

    assert [attached(mail)[0][2] for mail in smtp.calls] == [b"wrong", b"right"]
    assert len(set(Render.objects.values_list("hash"))) == 2


def test_a_mail_past_the_servers_size_is_not_offered_and_holds_up_no_other(billing, backend, workers, settings):
    with MailServer(data_size_limit=100_000) as server:
        settings.EMAIL_URL = server.url
        large = billing.send(attachments=[billing.attachment(LARGE)])
        billing.send(attachments=[billing.attachment()])
        workers.drain()

    assert (attempts(), len(server.recipients)) == (["failed", "sent"], 1)
    assert "the server takes 100,000" in explanation(backend, large)


def test_a_mail_that_broke_off_before_its_end_certainly_did_not_arrive(billing, workers, smtp, monkeypatch):
    def send(server, data, whole=smtplib.SMTP.send):
        whole(server, data)
        if len(data) >= smtp_adapter.BLOCK_BYTES:
            raise TimeoutError

    monkeypatch.setattr(smtplib.SMTP, "send", send)
    billing.send(attachments=[billing.attachment(LARGE)])
    workers.drain()

    assert (attempts(), smtp.calls) == (["failed"], [])


def test_the_mails_of_a_window_share_one_reading_and_one_encoding(
    billing, backend, workers, smtp, settings, monkeypatch
):
    settings.MAIL_CONNECTIONS, done = 4, []
    for owner, name in ((storage, "pieces"), (mime, "_base64_lines")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda it, real=real: done.append(threading.current_thread().name) or real(it))
    billing.send(attachments=[billing.attachment()], people=backend.add_people(4))
    workers.drain()

    assert (len(smtp.accepted), done) == (4, ["MainThread", "sending"])


def test_a_window_of_different_files_is_cut_to_what_memory_allows(billing, workers, smtp, monkeypatch):
    for module in (files, dispatcher):
        monkeypatch.setattr(module, "AHEAD_BYTES", 150)
    held, add = [], Connections.add
    monkeypatch.setattr(Connections, "add", lambda self, *given: add(self, *given) or held.append(self.file_bytes()))
    # As after a run of small mails, which leaves a long window.
    monkeypatch.setattr(Connections, "room", lambda self, allowed, looks_ahead: 0 if self.in_hand else 100)
    contents = [bytes([number]) * 100 for number in range(7)]
    for content in contents:
        billing.send(attachments=[billing.attachment(content)])
    workers.drain()

    assert sorted(attached(mail)[0][2] for mail in smtp.accepted) == contents
    assert (max(held), attempts()) == (200, ["sent"] * 7)


def test_a_file_that_cannot_be_read_now_costs_no_attempt(billing, workers, smtp, monkeypatch):
    def fail_once(file, pieces=storage.pieces):
        monkeypatch.setattr(storage, "pieces", pieces)
        raise OperationalError

    monkeypatch.setattr(storage, "pieces", fail_once)
    billing.send(attachments=[billing.attachment()])
    workers.drain()

    assert (attempts(), attached(smtp.only())[0][2]) == (["sent"], b"%PDF-1.7")


class OwnAdapter:
    def __init__(self, url): ...

    def send(self, outgoing):
        [file] = outgoing.attachments
        return Result.sent(f"{file.name} {file.content_type} {file.content} {file.base64}")

    def close(self): ...


def test_an_adopters_adapter_gets_the_files(billing, backend, workers, settings):
    settings.MAIL_ADAPTER = f"{__name__}.OwnAdapter"
    billing.send(attachments=[billing.attachment(b"abc")])
    workers.drain()

    assert backend.digest()["attempts"][0]["detail"] == "invoice.pdf application/pdf b'abc' YWJj"


def _texts_in(value):
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _texts_in(each)]
    return [value]


@pytest.mark.parametrize("service", ALL_TAKEN)
def test_a_mail_service_gets_the_name_and_the_very_bytes(billing, backend, workers, monkeypatch, service):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with WebhookServer() as api:
        use(service, api.url)
        api.answers = [ALL_TAKEN[service]]
        billing.send(attachments=[billing.attachment(AWKWARD, "請求書.csv", "text/csv; charset=shift_jis")])
        workers.drain()

    [call] = api.calls
    assert attempts() == ["sent"]
    if service == "amazon_ses":
        mail = Mail(b64decode(call.event["Content"]["Raw"]["Data"]))
        assert attached(mail) == [("請求書.csv", "text/csv", AWKWARD)]
        assert json.loads(mail["X-Metadata"]) == {"send_token": backend.digest()["send_token"]}
    elif service == "mailgun":
        heading = f"Content-Type: {call.headers['Content-Type']}\r\n\r\n".encode()
        form = email.message_from_bytes(heading + call.body, policy=email.policy.default)
        assert [(part.get_filename(), part.get_payload(decode=True)) for part in form.iter_parts()][-1] == (
            "請求書.csv",
            AWKWARD,
        )
    else:
        assert {"請求書.csv", b64encode(AWKWARD).decode()} <= set(_texts_in(call.event))


def test_a_providers_words_do_not_give_away_the_name_of_a_sensitive_file(billing, backend, workers, smtp):
    mark()
    smtp.answer = f"250 Scanned {SECRET}.pdf"
    billing.send(type="reset", attachments=[billing.attachment(name=f"{SECRET}.pdf")])
    workers.drain()
    report = {"send_token": backend.digest()["send_token"], "kind": "bounced", "detail": f"Blocked {SECRET}.pdf"}
    ok(backend.post("/tenants/acme/feedback", report))

    shown = str(backend.digest())
    assert "Scanned" in shown and "Blocked" in shown and SECRET not in shown
