"""Three days in the demo's life, played through the real steps with the clock set back."""

import hashlib
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, timedelta
from importlib.resources import files
from typing import Any

import yaml

import digests.tasks
import publications.tasks
from audiences.models import Provider
from audiences.queries import person_named, tenant_named
from audiences.routing.channels import EMAIL
from digests.channels import Result
from digests.sending.claims import Claim
from digests.sending.dispatcher import Dispatcher
from digests.sending.summaries import send_in_this_thread
from inbox.items.operations import mark_items
from inbox.items.schemas import Mark
from messages_project.core.problems import Problem
from messages_project.core.queue.wakeups import Queue
from messages_project.core.web.callers import PersonCaller
from publications.acceptance.accepting import accept
from publications.acceptance.authentication import caller_for
from publications.content.files import storage
from publications.delivery.announcing import announce
from publications.models import Publisher
from publications.subjects.mutes import set_mute
from publications.subjects.schemas import MuteChoice, WatcherChange
from publications.subjects.watchers import change_watchers

TENANT, READER = "demo", "ada"
MAILBOX_IS_FULL = Result.failed("452 4.2.2 The mailbox is full", "The mailbox is full.")
# After each scene: at once, past the batched window, and past each retry.
_MINUTES_LATER = (0, 1, 3, 9)
_FILES = files("messages_project.launcher.demo")
_PDF = (_FILES / "invoice.pdf").read_bytes()
_PDF_HASH = hashlib.sha256(_PDF).hexdigest()


def _refuse_mail(*, now: datetime) -> int:
    """Gives the demo its failed digests. An outage would not, since mail waits that out."""
    return send_in_this_thread(Claim(EMAIL.name, Provider.DEFAULT, Provider.DEFAULT, now), lambda call: MAILBOX_IS_FULL)


def envelope(event_id: str, category: str, data: dict[str, Any]) -> dict[str, Any]:
    return {"specversion": "1.0", "source": "/demo", "id": event_id, "tenant": TENANT, "type": category, "data": data}


def _event(default_id: str, data: dict[str, Any]) -> dict[str, Any]:
    attributes = {name: data.pop(name) for name in ("id", "subject") if name in data}
    if not data.keys() & {"replaces", "resolves"}:
        data.setdefault("audience", {"people": [READER]})
    for attachment in data.get("attachments", ()):
        attachment["sha256"] = _PDF_HASH
    return envelope(default_id, data.pop("type"), data) | attributes


def publish(events: list[dict[str, Any]], now: datetime) -> None:
    for result in accept(caller_for(Publisher.objects.get(name=TENANT)), events, now=now):
        if isinstance(result, Problem):
            raise result


def _work(mail: Callable[..., int], since: datetime) -> None:
    steps: list[Callable[..., int]] = [*publications.tasks.STEPS[Queue.DELIVERY], announce]
    steps += [*digests.tasks.STEPS[Queue.DIGESTS], mail]
    for minutes in _MINUTES_LATER:
        while sum(step(now=since + timedelta(minutes=minutes)) for step in steps):
            pass


def play_history(now: datetime) -> None:
    publisher = Publisher.objects.get(name=TENANT)
    reader = person_named(tenant_named(TENANT), READER)
    scenes = yaml.safe_load((_FILES / "history.yaml").read_bytes())
    storage.put(reader.tenant_id, publisher.pk, _PDF_HASH, _PDF, now=now)

    for number, scene in enumerate(scenes):
        then = now - timedelta(hours=scene["hours_ago"])
        if subject := scene.get("watches"):
            change_watchers(reader.tenant, WatcherChange(subject=subject, add=[READER]), now=then)
        if subject := scene.get("mutes"):
            set_mute(reader.pk, MuteChoice(subject=subject, muted=True), now=then)
        publish([_event(f"sample-{number}-{place}", data) for place, data in enumerate(scene["events"])], then)
        with closing(Dispatcher()) as dispatcher:
            _work(_refuse_mail if scene.get("mailboxes_are_full") else dispatcher.send_due, then)
        if scene.get("is_read"):
            mark_items(PersonCaller(reader.pk, reader.tenant_id), Mark.model_validate({"as": "read"}), now=then)
