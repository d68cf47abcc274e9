"""What operators see of the outbox and of refusals."""

import json

import pytest
from django.contrib.auth.models import User
from django.test import Client

from audiences.models import Operator, Tenant
from messages_project.setup.applying import apply_setup
from publications.ingress.intake import take_in
from publications.models import Notification, Refusal, Subscriber
from publications.outbox.metrics import collect
from tests.support.console import CONFIRMED
from tests.support.subscribers import BUILDS, build, pending, subscribe
from tests.support.webhook import SECRET

ADMIN = "/admin/publications"


def operator(*tenants, role="operator"):
    user = User.objects.create(username=f"operator-{User.objects.count()}", is_staff=True)
    made = Operator.objects.create(user=user, all_tenants=not tenants, role=role)
    made.tenants.set(Tenant.objects.filter(key__in=tenants))
    client = Client()
    client.force_login(user)
    return client


def page(client, path, **query):
    response = client.get(f"{ADMIN}/{path}/", query)
    assert response.status_code == 200
    return response.text


@pytest.fixture
def trouble(clock, billing, hook, workers):
    """Billing's webhook has been failing for three minutes, and two messages were refused."""
    apply_setup(BUILDS)
    subscribe("billing", "acme", hook.subscriber | {"url": hook.url.replace("//", "//u:hunter2@") + "/hunter2?hunter2"})
    hook.answers = [500, 500]
    billing.send(id="first-invoice")
    billing.send(id="second-invoice")
    take_in("builds", [json.dumps(build("", id="<b>untitled</b>")).encode()], now=clock.now)
    take_in("stranger", [json.dumps(build(id="unasked-for")).encode()], now=clock.now)
    workers.drain()
    clock.advance(minutes=3)


def test_the_metrics_show_backlog_age_and_refusals(clock, trouble):
    samples = {
        (each.name, *each.labels.values()): each.value for metric in collect(clock.now) for each in metric.samples
    }

    assert samples == {
        ("messages_outbox_backlog", "billing"): 2,
        ("messages_outbox_backlog", "builds-queue"): 1,
        ("messages_outbox_oldest_age_seconds", "billing"): 180,
        ("messages_outbox_oldest_age_seconds", "builds-queue"): 180,
        ("messages_ingress_refusals", "forbidden"): 1,
        ("messages_ingress_refusals", "invalid"): 1,
    }


def test_the_admin_shows_a_subscribers_backlog_and_never_its_secrets(trouble):
    client, pk = operator(), Subscriber.objects.get(name="billing").pk

    for text in (page(client, "subscriber"), page(client, f"subscriber/{pk}/change")):
        assert f'?state=pending&amp;subscriber={pk}">2</a>' in text
        assert "3\xa0minutes" in text
        assert "The webhook answered 500." in text
        assert "hunter2" not in text
        assert SECRET.removeprefix("whsec_") not in text
    backlog = page(client, "notification", state="pending", subscriber=pk)
    assert ("first-invoice" in backlog, "untitled" in backlog) == (True, False)
    assert "second-invoice" not in page(client, "notification", q="first-invoice")


def test_an_operator_of_one_tenant_sees_only_what_is_that_tenants(trouble):
    everyone, acme, globex = operator(), operator("acme"), operator("globex")

    assert "unasked-for" in page(everyone, "refusal")
    assert "unasked-for" not in page(acme, "refusal")
    for model, row in (
        ("refusal", Refusal.objects.get(sender="builds")),
        ("notification", pending().get(publication=None)),
    ):
        for path in (model, f"{model}/{row.pk}/change"):
            assert "&lt;b&gt;untitled&lt;/b&gt;" in page(acme, path)
        assert "untitled" not in page(globex, model)
        assert globex.get(f"{ADMIN}/{model}/{row.pk}/change/").status_code == 302
    assert "first-invoice" not in page(globex, "notification")
    assert acme.get(f"{ADMIN}/subscriber/").status_code == 403


def test_retry_now_ends_a_pause_unless_the_operator_may_only_read(clock, trouble, workers):
    clock.advance(minutes=-3)
    billing = Subscriber.objects.get(name="billing")

    for client, left in ((operator(role="viewer"), 2), (operator(), 0)):
        client.post(f"{ADMIN}/subscriber/", {"action": "retry", "_selected_action": billing.pk, **CONFIRMED})
        workers.drain()
        assert Notification.objects.filter(subscriber=billing, settled_at=None).count() == left
