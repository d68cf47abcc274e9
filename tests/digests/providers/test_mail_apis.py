"""Postmark and Amazon SES, against servers that answer as their documentation says."""

import json
from base64 import b64decode

import pytest

from digests.models import Attempt
from digests.providers.anymail.adapter import AnymailAdapter
from digests.providers.states import Scope, states_in_force
from messages_project.launcher.postgres import free_port
from tests.support.clients import ok
from tests.support.mail import Mail
from tests.support.providers import SECRET, answering, post_feedback, provide, suppressed
from tests.support.webhook import WebhookServer
from tests.support.workers import Gate

TOKEN = "a-server-token"
TAKEN = {
    "postmark": answering(200, {"ErrorCode": 0, "Message": "OK", "MessageID": "id-1", "To": "ada@example.org"}),
    "amazon_ses": answering(200, {"MessageId": "id-1"}),
}
INACTIVE = (
    "You tried to send to recipient(s) that have been marked as inactive. Found inactive addresses: ada@example.org. "
    "Inactive recipients are ones that have generated a hard bounce, a spam complaint, or a manual suppression."
)


def use(service, url):
    keys = {"aws_access_key_id": "an-id", "aws_secret_access_key": TOKEN, "region_name": "eu-west-1"}
    settings = {
        "postmark": {"server_token": TOKEN, "api_url": url},
        "amazon_ses": {"client_params": keys | {"endpoint_url": url}},
    }
    provide(kind="anymail", service=service, settings=settings[service], feedback_secret=SECRET)


@pytest.fixture
def api(instant, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with WebhookServer() as server:
        yield server


def ses_error(status, name):
    return answering(status, {"message": f"No, {TOKEN}."}, x_amzn_ErrorType=name)


@pytest.mark.parametrize("service", TAKEN)
def test_the_mail_leaves_whole_and_the_attempt_has_the_services_id(api, billing, backend, workers, service):
    use(service, api.url)
    api.answers = [TAKEN[service]]
    billing.send("Grüße", body="Hello there")
    workers.drain()

    digest, [sent] = backend.digest(), api.events
    if service == "postmark":
        headers, subject, text = {h["Name"]: h["Value"] for h in sent["Headers"]}, sent["Subject"], sent["TextBody"]
        assert (sent["To"], sent["Metadata"]) == ("ada@example.org", {"send_token": digest["send_token"]})
    else:
        headers = Mail(b64decode(sent["Content"]["Raw"]["Data"]))
        subject, text = headers["Subject"], headers.text
    assert (subject, headers["List-Unsubscribe-Post"]) == ("Grüße", "List-Unsubscribe=One-Click")
    assert "Hello there" in text and digest["send_token"] in headers["Message-ID"]
    assert headers["List-Unsubscribe"].strip().startswith("<http://messages.test/")
    assert [(a["outcome"], a["provider"], a["provider_id"]) for a in digest["attempts"]] == [("sent", "relay", "id-1")]


@pytest.mark.parametrize(
    ("service", "answer", "outcome", "then"),
    [
        ("postmark", answering(422, {"ErrorCode": 406, "Message": INACTIVE}), "failed", "suppressed"),
        ("postmark", answering(422, {"ErrorCode": 400, "Message": "Sender signature not found"}), "failed", None),
        ("postmark", answering(401, {"ErrorCode": 10, "Message": f"Bad token {TOKEN}"}), "failed", "paused"),
        ("postmark", 429, "failed", "slowed"),
        ("postmark", 307, "failed", "paused"),
        ("postmark", 500, "unknown", None),
        ("postmark", answering(200, "Welcome"), "unknown", None),
        ("postmark", lambda handler: None, "unknown", None),
        ("postmark", None, "failed", "paused"),
        ("amazon_ses", ses_error(429, "TooManyRequestsException"), "failed", "slowed"),
        ("amazon_ses", ses_error(400, "MessageRejected"), "failed", None),
        ("amazon_ses", ses_error(403, "InvalidSignatureException"), "failed", "paused"),
        ("amazon_ses", ses_error(500, "InternalFailure"), "unknown", None),
        ("amazon_ses", lambda handler: None, "unknown", None),
        ("amazon_ses", None, "failed", "paused"),
    ],
)
def test_each_answer_is_one_call_and_has_its_consequence(
    api, billing, backend, workers, clock, service, answer, outcome, then
):
    use(service, api.url if answer else f"http://127.0.0.1:{free_port()}")
    api.answer = lambda call: answer
    billing.send()
    workers.drain()

    [attempt], pacing = backend.digest()["attempts"], states_in_force(clock.now).get(Scope("relay"))
    seen = {
        "suppressed": suppressed(backend),
        "paused": pacing and pacing.circuit_open_until,
        "slowed": pacing and pacing.slowed_to,
    }
    assert (attempt["outcome"], len(api.calls)) == (outcome, bool(answer))
    assert [name for name, value in seen.items() if value] == ([then] if then else [])
    assert TOKEN not in attempt["detail"]


def postmark(type="HardBounce", record="Bounce", **more):
    return {"RecordType": record, "Type": type, "MessageID": "id-1", "Email": "ada@example.org", **more}


def ses(type="Permanent", code="smtp; 550 5.1.1 user unknown"):
    recipients = [{"emailAddress": "ada@example.org", "diagnosticCode": code}]
    bounce = {"bounceType": type, "bounceSubType": "General", "bouncedRecipients": recipients}
    event = {"eventType": "Bounce", "mail": {"messageId": "id-1"}, "bounce": bounce}
    return {"Type": "Notification", "MessageId": "sns-1", "Message": json.dumps(event)}


SNS = {"x-amz-sns-message-type": "Notification", "x-amz-sns-message-id": "sns-1"}


@pytest.mark.parametrize(
    ("service", "event", "outcome"),
    [
        ("postmark", postmark(), "bounced"),
        ("postmark", postmark("SoftBounce", Details="mailbox full"), "sent"),
        ("postmark", postmark("AutoResponder"), "sent"),
        ("postmark", postmark(Details="smtp;550 5.7.1 Refused by policy"), "sent"),
        ("postmark", postmark(Email="grace@example.org"), "sent"),
        ("postmark", postmark(MessageID="another"), "sent"),
        ("amazon_ses", ses(), "bounced"),
        ("amazon_ses", ses(code=None), "bounced"),
        ("amazon_ses", ses("Transient", "smtp; 552 5.2.2 mailbox full"), "sent"),
    ],
)
def test_only_a_hard_bounce_of_that_mail_suppresses(api, billing, backend, workers, service, event, outcome):
    use(service, api.url)
    api.answers = [TAKEN[service]]
    sent = billing.send()
    workers.drain()

    ok(post_feedback("relay", event, headers=SNS))

    assert billing.outcomes(sent)["email"] == {outcome: 1}
    assert suppressed(backend) == (["ada@example.org"] if outcome == "bounced" else [])


@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_bounce_that_comes_before_the_result_is_not_lost(api, billing, backend, workers, monkeypatch, has_metadata):
    use("postmark", api.url)
    api.answers = [TAKEN["postmark"]]
    sent = billing.send()
    gate = Gate(monkeypatch, AnymailAdapter, "send")
    sender = gate.hold(workers.drain)
    event = postmark(Metadata=api.events[0]["Metadata"] if has_metadata else {})

    ok(post_feedback("relay", event), 200 if has_metadata else 503)
    gate.open()
    sender.result(60)
    if not has_metadata:
        ok(post_feedback("relay", event))

    assert (billing.outcomes(sent)["email"], Attempt.objects.get().outcome) == ({"bounced": 1}, "sent")


@pytest.mark.parametrize("service", TAKEN)
def test_a_misshapen_body_is_refused(api, service):
    use(service, api.url)
    for body in (b"", b"\xff", b"[]", b"7", b"null", b"[" * 100_000, b'{"RecordType": []}'):
        assert post_feedback("relay", body, headers=SNS).status_code in (400, 403), body[:20]
