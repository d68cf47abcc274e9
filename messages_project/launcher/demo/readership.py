"""Four weeks in a second tenant, whose people read, click and unsubscribe, so that the statistics have a story."""

from datetime import datetime, timedelta
from importlib.resources import files
from random import Random
from typing import Any

import yaml
from django.db import transaction

from audiences.directory.writing import write_people
from audiences.locks import lock_people
from audiences.models import Provider
from audiences.preferences import unsubscribe_from
from audiences.queries import tenant_named
from audiences.routing.channels import EMAIL
from audiences.schemas import PersonRecord
from digests.buffering.closing import close_due
from digests.channels import Result
from digests.composing.rendering import render_due
from digests.models import Entry
from digests.sending.attempts import Call
from digests.sending.claims import Claim
from digests.sending.summaries import send_in_this_thread
from digests.states import State
from digests.tracking.recording import record_followed_link
from inbox.items.counting import record_click
from inbox.items.operations import patch_items
from inbox.items.schemas import ItemPatch
from inbox.models import Item
from messages_project.core.web.callers import PersonCaller
from messages_project.launcher.demo.history import MAILBOX_IS_FULL, envelope, publish
from publications.content.templates.definitions import Definition
from publications.content.templates.versions import save_version
from publications.delivery.discovery import discover
from publications.delivery.fanout import deliver

SECOND_TENANT, DAYS = "lighthouse", 28
PEOPLE = [f"member-{number}" for number in range(1, 31)]
URL = "https://example.org/lighthouse"


class Readership:
    def __init__(self, now: datetime) -> None:
        self.now, self.tenant = now, tenant_named(SECOND_TENANT)
        self.dice = Random(1)  # Every demo tells the same story.
        self.categories = yaml.safe_load((files(__package__) / "readership.yaml").read_bytes())
        self.chances: dict[str, dict[str, Any]] = {}  # By the event's id.

    def play(self) -> None:
        write_people(self.tenant, [PersonRecord(id=name, email=f"{name}@example.org") for name in PEOPLE])
        for ago in range(DAYS, -1, -1):
            then = self.now - timedelta(days=ago)
            self._save_versions(ago, then)
            publish([self._event(name, ago) for name, each in self.categories.items() if not ago % each["every"]], then)
        for step in (discover, deliver, close_due, render_due, self._send):
            while step(now=self.now):
                pass
        self._use_inboxes()
        self._use_mail()

    def _is(self, chance: float) -> bool:
        return self.dice.random() < chance

    def _save_versions(self, ago: int, then: datetime) -> None:
        for name, category in self.categories.items():
            if version := category.get("versions", {}).get(ago):
                category |= version
                text = {"title": version["title"], "url": URL}
                definition = Definition.model_validate({"sample": {"minutes": 5}, "languages": {"en": text}})
                save_version(None, name, definition, by="Wren", now=then, based_on=None)

    def _event(self, name: str, ago: int) -> dict[str, Any]:
        category = self.chances[f"{name}-{ago}"] = dict(self.categories[name])
        content = {"attributes": {"minutes": 5}} if "versions" in category else {"title": category["title"], "url": URL}
        people = self.dice.sample(PEOPLE, round(len(PEOPLE) * category["audience"] * self.dice.uniform(0.5, 1)))
        return envelope(f"{name}-{ago}", name, content | {"audience": {"people": people}}) | {"tenant": SECOND_TENANT}

    def _send(self, *, now: datetime) -> int:
        """These mails go nowhere, so that the data folder holds only those of the first tenant."""

        def answer(call: Call) -> Result:
            return MAILBOX_IS_FULL if self._is(0.02) else Result.sent("250 Queued")

        return send_in_this_thread(Claim(EMAIL.name, Provider.DEFAULT, Provider.DEFAULT, now), answer, limit=200)

    def _use_inboxes(self) -> None:
        items = Item.objects.filter(person__tenant=self.tenant).order_by("person", "publication")
        read: dict[int, list[int]] = {}
        clicked = []
        for pk, person, event_id in items.values_list("pk", "person", "publication__event_id"):
            luck, chances = self.dice.random(), self.chances[event_id]
            if luck < chances["read"]:
                read.setdefault(person, []).append(pk)
            if luck < chances["click"]:
                clicked.append(pk)
        for person, ids in read.items():
            patch_items(PersonCaller(person, self.tenant.pk), ids, ItemPatch(read=True), now=self.now)
        with transaction.atomic(durable=True):
            lock_people(read)
            for pk in clicked:
                record_click(pk, now=self.now)

    def _use_mail(self) -> None:
        mailed = Entry.objects.filter(digest__tenant=self.tenant, digest__state=State.SENT).select_related(
            "publication"
        )
        for entry in mailed.order_by("person", "publication"):
            chances = self.chances[entry.publication.event_id]
            if self._is(chances["click"] / 2):
                record_followed_link(entry.digest_id, entry.publication_id, now=self.now)
            elif self._is(chances["leave"]):
                unsubscribe_from(entry.person_id, entry.publication.type, digest_id=entry.digest_id, now=self.now)
