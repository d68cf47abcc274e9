from datetime import timedelta

from messages_project.setup.applying import apply_setup
from publications.models import Notification
from publications.outbox import sending, webhooks
from tests.support.clients import event


def test_many_refused_notifications_do_not_starve_many_good_ones(billing, clock, monkeypatch):
    enrollment = {"tenant": "acme", "source": "/billing", "capabilities": ["publish"], "subscriber": "hook"}
    hook = {"url": "http://hook.invalid/", "secret": "abcdabcd"}
    apply_setup({"subscribers": {"hook": hook}, "publishers": {"billing": {"enrollments": [enrollment]}}})
    monkeypatch.setattr(webhooks._Endpoint, "call", lambda _, message: "400" if b'"bad-' in message.body else None)
    billing.send_all([event(id=f"bad-{number}") for number in range(600)])
    Notification.objects.update(failures=7, retry_at=clock.now)
    billing.send_all([event(id=f"good-{number}") for number in range(200)])

    for seconds in range(0, 90, 6):
        while sending.notify(now=clock.now + timedelta(seconds=seconds)):
            pass

    assert Notification.objects.exclude(settled_at=None).count() == 200
