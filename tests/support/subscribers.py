import json

import jsonschema_rs
from django.utils import timezone

from audiences.models import Person
from messages_project.setup.applying import apply_setup
from publications.activity.sequencing import sequence
from publications.contract import contract_named
from publications.models import Notification, PendingRecord, Record
from tests.support.clients import event
from tests.support.world import EVERYTHING

RECEIPTS = "builds.receipts"
ACTIVITY = "acme.activity"
BUILDS = {
    "subscribers": {"builds-queue": {"queue": RECEIPTS}},
    "publishers": {
        "builds": {
            "broker_user": "builds",
            "enrollments": [
                {"tenant": "acme", "source": "/builds", "capabilities": EVERYTHING, "subscriber": "builds-queue"},
                {"tenant": "acme", "source": "/watched", "capabilities": ["receipt"], "subscriber": "builds-queue"},
            ],
        }
    },
}

_contract = jsonschema_rs.Draft202012Validator(json.loads(contract_named("notification-1.json")), validate_formats=True)


def build(title="Build passed", **options):
    return event(title, **{"source": "/builds"} | options)


def subscribe(publisher, tenant, subscriber):
    enrollment = {"tenant": tenant, "source": "/billing", "capabilities": EVERYTHING, "subscriber": publisher}
    apply_setup({"subscribers": {publisher: subscriber}, "publishers": {publisher: {"enrollments": [enrollment]}}})


def checked(body):
    """A notification, which must keep to its contract."""
    _contract.validate(notification := json.loads(body))
    return notification


def receipts(broker, count=None):
    return [checked(message.body) for message in broker.take(RECEIPTS, count, "builds")]


def pending():
    return Notification.objects.filter(settled_at=None)


def happen(count, type="unsubscribed", tenant="acme", **columns):
    """Adds that many records about Ada to the feed, and returns their ids in order."""
    ada, now = Person.objects.get(tenant__key=tenant, external_id="ada"), timezone.now()
    columns = {"tenant_id": ada.tenant_id, "person": ada, "channel": "email", "publications": []} | columns
    PendingRecord.objects.bulk_create(PendingRecord(type=type, at=now, **columns) for _ in range(count))
    while sequence(now=now):
        pass
    return [str(uuid) for uuid in Record.objects.order_by("-position").values_list("uuid", flat=True)[:count]][::-1]


def record_ids(batches):
    """Of a webhook's calls, or of a queue's messages."""
    return [record["id"] for batch in batches for record in json.loads(batch.body)]
