"""Acceptance beside a plain view on the same server, in batches, with delivery, and from a template."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from benchmarks.driving import Client, event, post_all, set_up, workers_paused
from benchmarks.harness import ROOT, Row, alternate, bytes_stored, installation, scaled, seconds, side, wait_until
from messages_project.launcher.postgres import free_port
from tests.support.installation import Installation

SINGLES, BATCHES, DELIVERED, PEOPLE = scaled(1000), scaled(30), scaled(20_000), 1000
NUMBER, DUE = "{{ attributes.number }}", "{{ attributes.due | date }}"
TEMPLATE = {
    "sample": {"number": 1042, "due": "2026-12-01"},
    "languages": {
        "en": {"title": f"Invoice {NUMBER} is overdue", "body": f"Invoice **{NUMBER}** was due on {DUE}."},
        "de": {"title": f"Rechnung {NUMBER} ist überfällig", "body": f"Rechnung **{NUMBER}** war am {DUE} fällig."},
        "fr": {"title": f"La facture {NUMBER} est en retard", "body": f"La facture **{NUMBER}** était due le {DUE}."},
    },
}
INVOICE_BODY = """Hello {{ person.name | default: "there" }},

| item | amount |
|---|--:|
{% for line in attributes.lines -%}
| {{ line.item }} | {{ line.amount | money: "EUR" }} |
{% endfor %}
"""
PAY = {"label": "Pay", "url": f"https://acme.example/pay/{NUMBER}"}
INVOICE = {
    "sample": TEMPLATE["sample"] | {"lines": [{"item": "Seats", "amount": 120}, {"item": "Storage", "amount": 4.5}]},
    "languages": {
        tag: text | {"body": INVOICE_BODY + text["body"], "actions": [PAY], "mail_subject": text["title"]}
        for tag, text in TEMPLATE["languages"].items()
    },
}


@contextmanager
def server_with_the_plain_view(up: Installation, token: str) -> Iterator[Client]:
    """`messages serve`, with one more route."""
    settings = {name: value for name, value in up.data.announced().items() if "_DATABASE_URL" not in name}
    environment = settings | up.environment | {"DJANGO_SETTINGS_MODULE": "benchmarks.baseline.settings"}
    client = Client(free_port(), token)

    def is_ready() -> bool:
        with suppress(OSError):
            return bool(Client(client.port, token).call("GET", "/contracts"))
        return False

    command = [sys.executable, "-m", "django", "serve", f"--port={client.port}"]
    with (
        (up.folder / "serve.log").open("w") as log,
        subprocess.Popen(command, env=environment, cwd=side.code, stdout=log, stderr=log) as web,
    ):
        try:
            wait_until(is_ready, every=0.2)
            yield client
        finally:
            web.terminate()


def notes(count: int) -> list[dict]:
    return [event("acme", f"p{number % PEOPLE}") for number in range(count)]


def untitled(count: int, template: dict) -> list[dict]:
    """No two make the same text, so that no cache of parsed Markdown helps."""
    return [
        note
        | {"data": {"audience": note["data"]["audience"], "attributes": template["sample"] | {"number": note["id"]}}}
        for note in notes(count)
    ]


def backlog(connection: psycopg.Connection) -> int:
    return connection.execute("SELECT count(*) FROM publications_delivery WHERE step IS NOT NULL").fetchone()[0]


def run() -> Iterator[Row]:
    with installation() as up, up.as_owner() as owner:
        publisher = set_up(up, "acme")
        publisher.add_people("acme", PEOPLE)
        owner.execute("CREATE TABLE plain_event (id bigserial PRIMARY KEY, publisher text, body jsonb)")
        owner.execute("GRANT ALL ON plain_event, plain_event_id_seq TO messages_runtime")

        def drain() -> None:
            wait_until(lambda: not backlog(owner), every=0.1)

        def paused(client: Client, path: str, bodies: list, events: int) -> float:
            with workers_paused(up):
                rate = events / post_all(client, path, bodies)
            drain()
            return rate

        with server_with_the_plain_view(up, publisher.token) as client:
            for path in ("/plain", "/publications"):
                paused(client, path, notes(200), 200)
            rates = alternate(
                7,  # These two are close, and a machine's speed drifts.
                single=lambda: paused(client, "/publications", notes(SINGLES), SINGLES),
                plain=lambda: paused(client, "/plain", notes(SINGLES), SINGLES),
                batched=lambda: paused(client, "/publications", [notes(100) for _ in range(BATCHES)], 100 * BATCHES),
            )
        work = "acceptance of single events, 8 clients, workers paused"
        yield Row(work, "events/s", rates["single"], "a plain DRF view", rates["plain"], at_least=1)
        yield Row("acceptance in batches of 100", "events/s", rates["batched"], "singly", rates["single"], at_least=5)

        left = []

        def delivered() -> float:
            accepting = post_all(publisher, "/publications", notes(DELIVERED))
            left.append(backlog(owner))
            return DELIVERED / (accepting + seconds(drain))

        rates = alternate(
            delivered=delivered, paused=lambda: paused(publisher, "/publications", notes(SINGLES), SINGLES)
        )
        work = f"{DELIVERED:,} one-person publications, accepted and delivered"
        yield Row(work, "events/s", rates["delivered"], "workers paused", rates["paused"], at_least=0.5)
        yield Row("still undelivered when the last was accepted", "deliveries", left)
        [(publications,)] = owner.execute("SELECT count(*) FROM publications_publication")
        yield Row("stored for each, besides its item", "bytes", [bytes_stored(owner, "^publications_") / publications])

        templates = {"a template in three languages": TEMPLATE, "the same, with a table, money and a button": INVOICE}
        for work, template in templates.items() if side.code == ROOT else ():  # An earlier commit may have none.
            up.apply({"templates": {"note": template}})
            paused(publisher, "/publications", untitled(200, template), 200)
            rates = alternate(
                7,
                templated=lambda used=template: paused(publisher, "/publications", untitled(SINGLES, used), SINGLES),
                titled=lambda: paused(publisher, "/publications", notes(SINGLES), SINGLES),
            )
            yield Row(work, "events/s", rates["templated"], "an event with a title", rates["titled"], at_least=0.7)
