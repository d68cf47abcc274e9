"""Returned mail, the plain route, and what erasure, pruning and export do with their records."""

import pytest

from audiences.models import Suppression
from digests.feedback.returned_mail import read_returned_mail
from digests.models import Feedback
from tests.support.clients import ok
from tests.support.maintenance import maintain
from tests.support.providers import SECRET, explanation, post_feedback, provide, suppressed
from tests.support.visiting import Visitor, link_for
from tests.support.world import configure

REPORT = """From: MAILER-DAEMON@example.org
Content-Type: multipart/report; report-type=delivery-status; boundary=b

--b
Content-Type: text/plain

550 5.1.1 ada@example.org does not exist
--b
Content-Type: {type}

Reporting-MTA: dns; example.org{complaint}

Final-Recipient: rfc822; {to}
Action: {action}
Status: {status}

--b
Content-Type: text/rfc822-headers

Message-ID: <{token}@messages.test>

--b--
"""


@pytest.fixture
def sent(instant, billing, workers, smtp, settings):
    settings.FEEDBACK_SECRET = SECRET
    event = billing.send()
    workers.drain()
    return event


@pytest.fixture
def token(sent, backend):
    return backend.digest()["send_token"]


def returned(token, provider="default", secret=SECRET, **changes):
    fields = {"type": "message/delivery-status", "to": "ADA@example.org", "action": "failed", "status": "5.1.1"}
    mail = REPORT.format_map(fields | {"token": token, "complaint": ""} | changes)
    return post_feedback(provider, mail.encode(), content_type="message/rfc822", secret=secret)


def report(caller, token, kind="bounced", **more):
    return caller.post(f"{caller.tenant}/feedback", {"send_token": token, "kind": kind, "detail": "Told so", **more})


@pytest.mark.parametrize("type", ["message/delivery-status", "message/global-delivery-status"])
def test_a_returned_mail_suppresses_once_even_if_it_comes_again_after_a_lift(sent, token, billing, backend, type):
    assert ok(returned(token, type=type)) == {"matched": 1}
    assert (billing.outcomes(sent)["email"], backend.digest()["state"]) == ({"bounced": 1}, "sent")
    assert "ada@example.org does not exist" in explanation(backend, sent)
    [listed] = backend.all(f"{backend.tenant}/suppressions", address="Ada@example.org")

    assert backend.delete(f"{backend.tenant}/suppressions/{listed['id']}").status_code == 204
    ok(returned(token))

    assert (listed["reason"], suppressed(backend), Feedback.objects.count()) == ("bounced", [], 1)


@pytest.mark.parametrize(
    "change",
    [
        {"status": "5.2.2"},
        {"status": "5.7.1"},
        {"status": "4.1.1", "action": "delayed"},
        {"token": "0" * 32},
        {"to": "grace@example.org"},
        {"provider": "relay"},
    ],
    ids=["full", "policy", "delayed", "forged", "someone else", "another provider"],
)
def test_no_other_returned_mail_suppresses_anyone(sent, token, billing, backend, smtp, change):
    provide(tenant="globex", kind="smtp", url=smtp.url, feedback_secret=SECRET)

    assert ok(returned(**{"token": token} | change)) == {"matched": 0}
    assert (billing.outcomes(sent)["email"], suppressed(backend)) == ({"sent": 1}, [])


@pytest.mark.parametrize("type", ["message/delivery-status", "message/global-delivery-status"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_fields_of_a_returned_mail_are_utf_8_whatever_else_it_holds(type, line_end):
    fields = {"type": type, "to": "zoë@example.org", "action": "failed", "status": "5.1.1", "complaint": ""}
    mail = REPORT.format(token="0" * 32, **fields).replace("\n", line_end).encode()

    [report] = read_returned_mail(mail.replace(b"does not exist", "n'a pas été trouvé".encode("latin-1")))

    assert (report.kind, report.address) == ("bounced", "zoë@example.org")


def test_a_byte_order_mark_before_a_mail_changes_nothing():
    fields = {"type": "message/delivery-status", "to": "ada@example.org", "action": "failed", "status": "5.1.1"}
    mail = REPORT.format(token="0" * 32, complaint="", **fields)

    assert read_returned_mail(mail.encode("utf-8-sig")) == read_returned_mail(mail.encode()) != []


def test_feedback_needs_the_whole_secret_and_a_mail(token, settings):
    for refused in (returned(token, secret=SECRET[:-1]), returned(token, secret=""), returned(token, "nobody")):
        assert (refused.status_code, refused["WWW-Authenticate"].split()[0]) == (401, "Basic")
    ok(post_feedback("default", b"\0\xff", content_type="message/rfc822"), 400)
    ok(post_feedback("default", {}), 415)

    settings.FEEDBACK_SECRET = ""
    ok(returned(token, secret=""), 401)
    assert not Feedback.objects.exists()


def test_a_complaint_unsubscribes_once(sent, token, billing, backend, ada):
    ok(returned(token, type="message/feedback-report", complaint="\nFeedback-Type: abuse"))
    assert ok(ada.get("/preferences"))["unsubscribed"] and "spam" in explanation(backend, sent)

    ada.prefer(unsubscribed=False)
    ok(report(backend, token, "complained"))
    assert not ok(ada.get("/preferences"))["unsubscribed"]
    assert (billing.outcomes(sent)["email"], suppressed(backend)) == ({"sent": 1}, [])


def test_a_tenant_reports_only_on_its_own_attempts(sent, token, backend, rival):
    ok(report(rival, token), 404)
    ok(report(backend, token, address="grace@example.org"), 404)
    ok(report(backend, token, "ignored"), 422)
    ok(report(backend, token, "delivered"))

    assert [each["kind"] for each in backend.digest()["attempts"][0]["feedback"]] == ["delivered"]
    ok(report(backend, token))
    ok(rival.delete(f"{rival.tenant}/suppressions/{Suppression.objects.get().pk}"), 404)


def test_a_late_bounce_for_an_old_address_leaves_the_new_one_alone(token, billing, backend, workers, smtp):
    backend.put_person("ada", email="new@example.org")
    ok(report(backend, token))
    billing.send()
    workers.drain()

    assert (smtp.accepted[-1].to, suppressed(backend)) == ("new@example.org", ["ada@example.org"])


def test_the_person_sees_that_their_address_bounces(token, backend):
    visitor = Visitor()
    visitor.submit(visitor.get(link_for("ada")))
    assert "bounces" not in visitor.get("/inbox/preferences").text

    ok(report(backend, token))
    page = visitor.get("/inbox/preferences").text
    assert "Mail to ada@example.org bounces" in page and "Email goes to" not in page


def test_export_shows_the_records_and_erasure_removes_them(sent, token, billing, backend):
    ok(report(backend, token))
    assert str(maintain("people", "show", "acme", "ada")).count("Told so") == 2

    maintain("erase", "--tenant=acme", "--person=ada")
    assert (Suppression.objects.count(), Feedback.objects.count()) == (0, 0)
    assert billing.outcomes(sent)["email"] == {"bounced": 1}


def test_pruning_keeps_a_suppression_while_someone_has_the_address(token, backend, clock):
    configure(retention={"digests": "7d"})
    ok(report(backend, token))
    clock.advance(days=30)
    maintain("prune")
    assert (suppressed(backend), Feedback.objects.count()) == (["ada@example.org"], 0)

    backend.put_person("ada", email="new@example.org")
    maintain("prune")
    assert suppressed(backend) == []


def test_no_draft_outlives_a_full_disk_or_erasure(instant, billing, backend, workers, settings, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    settings.EMAIL_URL = f"filemail://{tmp_path}"
    billing.send()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        workers.drain()
    assert list(tmp_path.iterdir()) == []

    (tmp_path / f".{backend.digest()['id']}-1.draft").write_text("Left by a worker that was killed")
    (tmp_path / ".0-1.draft").write_text("Someone else's")
    maintain("erase", "--tenant=acme", "--person=ada")
    assert [file.name for file in tmp_path.iterdir()] == [".0-1.draft"]
