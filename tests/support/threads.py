"""Making threads, and working them out from a person's items as the manual defines them."""

import pytest

from audiences.models import Tenant
from inbox.models import Item
from tests.support.clients import event, ok


@pytest.fixture
def comment(billing, workers):
    """Each of these people says something about the subject, in this order."""

    def comment(*names, subject="task/42", **data):
        events = [
            event(f"{name} on {subject}", subject=subject, actor={"id": name.lower(), "name": name}, **data)
            for name in names
        ]
        billing.send_all(events)
        workers.fan_out()
        return events

    return comment


def threads(person, **query):
    return person.all("/inbox/threads", **query)


def mute(person, subject="task/42", muted=True):
    return ok(person.put("/preferences/mutes", {"subject": subject, "muted": muted}))


def watch(backend, subject="task/42", **change):
    return ok(backend.post(f"{backend.tenant}/watchers", {"subject": subject, **change}))


def first_titles(person):
    """By subject. The order in which items first came is not in the API, where a snooze changes it."""
    items = {int(item["id"]): item for status in (None, "archived", "snoozed") for item in person.items(status=status)}
    newest_first = Item.objects.filter(pk__in=items).order_by("-created_at", "-publication")
    return {item.subject: items[item.pk]["title"] for item in newest_first if item.subject}


def grouped_items(person, **query):
    titles, choices = first_titles(person), Tenant.objects.get(key="acme").choices
    muted = {each["subject"] for each in person.all("/preferences/mutes")}
    groups = {}
    for item in person.items(**query):
        groups.setdefault(item["subject"] or int(item["id"]), []).append(item)
    for items in groups.values():
        actors = {}
        for actor in filter(None, (item["actor"] for item in items)):
            actors.setdefault(actor["id"], actor)
        waiting = (item for item in items if item["type"] and not (item["read_at"] or item["resolved"]))
        urgent = next((item for item in waiting if choices.is_urgent(item["type"], item["priority"])), None)
        yield {
            "subject": items[0]["subject"],
            "title": titles.get(items[0]["subject"], items[0]["title"]),
            "latest": items[0],
            "urgent": bool(urgent),
            "urgent_item": urgent,
            "count": len(items),
            "unread": sum(not item["read_at"] for item in items),
            "actors": list(actors.values())[:3],
            "actor_count": len(actors),
            "muted": items[0]["subject"] in muted,
        }


def assert_threads_equal_items(person, **query):
    assert threads(person, **query) == list(grouped_items(person, **query))
