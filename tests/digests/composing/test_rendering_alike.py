"""The quick way to run a template, and what a claim's readers share, change nothing that anyone is sent."""

import logging
import random
import re

import pytest
from django.db import transaction

from digests.buffering.closing import close_due
from digests.composing import layouts, rendering
from digests.models import Digest, Render
from tests.support.amending import correction
from tests.support.clients import Person, event, ok
from tests.support.providers import provide
from tests.support.world import configure

WORDS = [
    "Hello",
    "<b>&'\"",
    "{{ person.name }} {% now 'Y' %}",
    "%s %(total)s %%",
    "مرحبا",
    "日本語 🙂",
    "=3D 0",
    "> *a*",
]
ZONES = ["Europe/Berlin", "Asia/Kathmandu", "UTC"]
HUGE_LINK = "https://example.org/" + "x" * 3000
PICTURES = [None, "https://example.org/a?b&c"]
EXTENDS = '{% extends "messages/body.html" %}'


def random_event(rng, people, files):
    optional = {
        "subject": rng.choice(["task/1", "task/<2>"]),
        "body": "\r\n".join(rng.choices(WORDS, k=rng.choice([1, 3, 60]))),
        "url": rng.choice([HUGE_LINK, "https://example.org/?a=1&b='2'", "https://example.org/"]),
        "actions": [{"label": rng.choice(WORDS), "url": rng.choice([HUGE_LINK, *["https://example.org/a"] * 3])}],
        "actor": {"id": f"actor-{rng.randrange(5)}", "name": rng.choice(WORDS), "avatar_url": rng.choice(PICTURES)},
        "format": "markdown",
        "attachments": files,
        "dedup_key": rng.choice("abc"),
        "translations": {tag: {"title": f"{tag} {rng.choice(WORDS)}"} for tag in ("de", "ar")},
    }
    chosen = {name: value for name, value in optional.items() if rng.random() < 0.5}
    category = rng.choice(["note"] * 6 + ["bill", "bill", "terms", "reset"])
    return event(rng.choice(WORDS), type=category, people=rng.sample(people, len(people) // 2), **chosen)


def close_random_digests(rng, billing, backend, workers, clock, folder):
    provide("rooms", kind="file", channel="chat", folder=str(folder))
    configure(
        name=rng.choice(WORDS),
        brand=rng.choice([{}, {"logo_url": "https://example.org/a?b&c", "accent": "#fe0", "footer": "<A>\nB"}]),
        unsubscribe=rng.choice(["all", "category"]),
        digests={"all": {"max_buffer_events": rng.choice([3, 6])}},
        categories={
            "note": {"label": "<Notes>", "labels": {"de": "Notizen"}},
            "terms": {"email": "instant", "locked": True},
            "reset": {"email": "instant", "sensitive": True},
        },
    )
    people = [f"reader-{number}" for number in range(16)]
    for name in people:
        traits = {"timezone": rng.choice(ZONES), "language": rng.choice(["en", "de", "ar", "sv"])}
        backend.put_person(name, email=f"{name}@example.org", name=name, guest=rng.random() < 0.2, **traits)
        ok(backend.post("/tenants/acme/addresses", {"person": name, "provider": "rooms", "address": name}))
        modes = {channel: rng.choice(["instant", "batched", "daily", "weekly"]) for channel in ("email", "chat")}
        Person(name).prefer(default=modes)
    files = [billing.attachment(name="<&>.pdf")]
    events = billing.send_all([random_event(rng, people, files) for _ in range(24)])
    billing.send_all([correction(rng.choice(events))])
    workers.fan_out()
    clock.advance(days=rng.choice([1, 8]))
    while close_due(now=clock.now):
        pass


def rendered(clock, limit):
    """What every closed digest would say. The database is left as it was."""
    with transaction.atomic():
        digests = list(Digest.objects.filter(state="closed").select_related("person"))
        for start in range(0, len(digests), limit):
            rendering._render_closed(digests[start : start + limit], now=clock.now)
        assert not Digest.objects.filter(state="failed").exists()
        renders = list(Render.objects.order_by("digest").values("digest", "subject", "text", "html", "inputs", "hash"))
        transaction.set_rollback(True)
    return renders


@pytest.mark.parametrize("seed", range(3))
def test_one_claim_says_what_django_says_to_each_alone(
    seed, billing, backend, workers, clock, tmp_path, monkeypatch, caplog
):
    close_random_digests(random.Random(seed), billing, backend, workers, clock, tmp_path)

    with monkeypatch.context() as patch, caplog.at_level(logging.DEBUG, layouts.logger.name):
        patch.delattr(layouts, "Context")  # None of ours may need Django to render it.
        together = rendered(clock, limit=1000)
    monkeypatch.setattr(layouts, "_quick", lambda *_: None)

    assert not caplog.records
    assert len(together) > 30
    assert together == rendered(clock, limit=1)


@pytest.fixture
def announce(billing, workers, smtp):
    configure(default={"email": "instant"})

    def announce(*arguments, **data):
        billing.send(*arguments, everyone=True, **data)
        workers.drain()
        return {mail.to.partition("@")[0]: mail for mail in smtp.accepted}

    return announce


def test_the_link_that_stands_in_for_a_huge_one_is_each_readers_own(announce):
    mails = announce(url=HUGE_LINK, actions=[{"label": "Open", "url": HUGE_LINK}])

    for digest in Digest.objects.select_related("person"):
        assert set(re.findall(r"digests/(\w+)", mails[digest.person.external_id].everything)) == {digest.send_token}


@pytest.mark.parametrize(
    "files",
    [
        {"entry.html": "For {{ person.name|upper }}"},
        {"messages/entry.html": "For {{ person.name|upper }}"},
        {"messages/thread.html": "For {{ person.name|upper }}"},
        {"body.html": EXTENDS + "{% block header %}For {{ person.name|upper }}{% endblock %}"},
    ],
)
def test_any_template_of_an_adopters_may_read_the_person(announce, templates, files):
    announce()
    templates(files)

    mails = announce()

    assert {name: re.findall(r"For (\w+)", mail.html) for name, mail in mails.items()} == {
        "ada": ["ADA"],
        "grace": ["GRACE"],
    }


def test_the_next_claim_shows_a_correction_and_new_settings(billing, backend, workers, clock, smtp):
    configure(default={"email": "instant"})
    original = billing.send("Wrong", everyone=True)
    workers.fan_out()
    assert rendering.render_due(now=clock.now, limit=1) == 1

    billing.send_all([correction(original, "Right")])
    configure(brand={"accent": "#004400"}, categories={"note": {"label": "Memos"}})
    workers.fan_out()
    assert rendering.render_due(now=clock.now, limit=1) == 1

    html = Render.objects.latest("pk").html
    assert "Wrong" not in html
    assert ">Right</h1>" in html and "Memos" in html and "#004400" in html
