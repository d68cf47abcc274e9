"""The tenant of one run, its people, and the way that clients call the API."""

import random
import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import httpx

from chaos.history import History, Item, Read, Record
from chaos.stage import PUBLISHERS, Stage, until

API = "/api/messages/v1"


class Modes(NamedTuple):
    inbox: str
    email: str
    chat: str = "off"


# Those who follow their inbox throughout.
READERS = {
    "ada": Modes("instant", "instant", "instant"),
    "bob": Modes("instant", "batched"),
    "cyd": Modes("batched", "instant"),
    "dee": Modes("batched", "batched", "batched"),
    "eve": Modes("instant", "off"),
    "fay": Modes("instant", "instant", "instant"),
}
CHAT_ADDRESSES = {"ada": 3, "dee": 2, "fay": 1}
MOVER = "fay"  # Whose addresses bounce.
# Three batches of fanout. They take only items, and some of their inboxes are read at the end.
CROWD, CROWD_READ = 2100, 12
PROFILE = {
    "send_timeout": "1s",
    "backoff": ["500ms"],
    "max_send_attempts": 100,
    "max_buffer_events": 500,
    "skip_read": False,
}
TIMEOUT_SECONDS = 6
TITLE = re.compile(rf"(?:{'|'.join(PUBLISHERS)})-\d+(?:-altered|-r\d)?")
# The share of calls after which a client goes over to the other web server, though nothing has failed.
SWITCHING = 0.1


def as_item(view: dict[str, Any]) -> Item:
    contents = view["entries"] if view["kind"] == "summary" else [view]
    titles = tuple(each["title"] for each in contents)
    resolved = tuple(each["title"] for each in contents if each.get("resolved"))
    return Item(view["id"], view["kind"], titles, bool(view["read_at"]), resolved)


def as_read(person: str, via: str, began: float, items: list[Item]) -> Read:
    titles = tuple(title for item in items for title in item.titles)
    return Read(person, via, began, titles, tuple(title for item in items for title in item.resolved), time.time())


def as_record(event: dict[str, Any]) -> Record:
    data = event["data"]
    events = tuple(entry["publication_id"] for entry in data["entries"])
    about = (data.get(name, "") for name in ("person", "channel", "state"))
    return Record(event["id"], event["type"].removeprefix("messages."), events, *about)


class Api:
    def __init__(self, client: httpx.Client, urls: list[str], history: History) -> None:
        self.client, self._urls, self._history = client, urls, history
        self._turn = 0

    def url(self, path: str) -> str:
        self._turn += random.random() < SWITCHING
        return f"{self._urls[self._turn % len(self._urls)]}{API}{path}"

    def call(self, method: str, path: str, *also: int, **options: Any) -> httpx.Response | None:
        """One try. None if it is not known what happened. `also` are the refusals that the caller expects."""
        with suppress(httpx.TransportError):
            answer = self.client.request(method, self.url(path), **{"timeout": TIMEOUT_SECONDS} | options)
            if self.is_usable(answer, *also):
                return answer
        self._turn += 1
        return None

    def is_usable(self, answer: httpx.Response, *also: int) -> bool:
        if answer.is_success or answer.status_code in also:
            return True
        if answer.status_code != 503 or "Retry-After" not in answer.headers:
            self._history.wrong_answers.append(f"{answer.status_code} to {answer.request.method} {answer.url}")
        return False

    def insist(self, method: str, path: str, *also: int, **options: Any) -> httpx.Response:
        if answer := until(lambda: self.call(method, path, *also, timeout=60, **options), pause=0.5):
            return answer
        raise RuntimeError(f"{method} {path} has long gone unanswered.")

    def listing(self, path: str, **filters: str) -> Iterator[dict[str, Any]]:
        page = {"next": ""}
        while page["next"] is not None:
            page = self.insist("GET", path, params={"limit": 100, "cursor": page["next"], **filters}).json()
            yield from page["items"]


class World:
    def __init__(self, stage: Stage, seed: int) -> None:
        self.stage, self.seed = stage, seed
        self.tenant = f"run-{secrets.token_hex(4)}"
        self.receipts_queue = f"{self.tenant}.receipts"
        self.history = History(
            readers=list(READERS),
            summarised=[name for name, modes in READERS.items() if modes.inbox != "instant"],
            takers={
                channel: [name for name, modes in READERS.items() if getattr(modes, channel) != "off"]
                for channel in stage.providers
            },
            movers=[MOVER],
            batches={name: [] for name in PUBLISHERS},
        )
        # Publishers stop first. Readers and subscribers go on until all has settled.
        self.enough, self.over = threading.Event(), threading.Event()

        stage.broker.declare(self.receipts_queue, **{"x-queue-type": "quorum"})
        stage.messages.apply(self._setup())
        self.publishers = {name: Api(stage.messages.publisher(name), stage.urls, self.history) for name in PUBLISHERS}
        self.operator = self.publishers["hook"]

        crowd = [f"person-{number}" for number in range(CROWD)]
        self.watched = [*READERS, *self.chance("crowd").sample(crowd, CROWD_READ)]
        everyone = self.chance("order").sample([*READERS, *crowd], len(READERS) + CROWD)
        people = [{"id": name, "email": f"{name}@{self.tenant}.test"} for name in everyone]
        self.operator.insist("POST", f"/tenants/{self.tenant}/people", json=people)
        self.people = {name: Api(stage.messages.client("none"), stage.urls, self.history) for name in self.watched}
        self._sign_in()
        for name, modes in READERS.items():
            self.people[name].insist("PATCH", "/preferences", json={"default": modes._asdict()})
        for name, count in CHAT_ADDRESSES.items():
            for number in range(count):
                address = {"person": name, "provider": "chat", "address": f"{name}.room-{number}"}
                self.operator.insist("POST", f"/tenants/{self.tenant}/addresses", json=address)

    def chance(self, purpose: str) -> random.Random:
        return random.Random(f"{self.seed} {purpose}")

    def source(self, publisher: str) -> str:
        return f"/{self.tenant}/{publisher}"

    def about(self, event: str, method: str, route: str, *, insist: bool = False) -> httpx.Response | None:
        """Calls one of a publication's routes as its publisher."""
        publisher = event.partition("-")[0]
        api, identity = self.publishers[publisher], {"source": self.source(publisher), "id": event}
        return (api.insist if insist else api.call)(method, f"/publications/{route}", 404, params=identity)

    def progress_of(self, event: str) -> dict[str, Any]:
        """Its receipt's `delivery`. Empty if there is no receipt yet, or no answer."""
        answer = self.about(event, "GET", "receipt")
        return answer.json()["delivery"] if answer and answer.is_success else {}

    def close(self) -> None:
        for api in (*self.publishers.values(), *self.people.values()):
            api.client.close()

    def keep_signed_in(self) -> None:
        """A token lasts an hour."""
        while not self.over.wait(20 * 60):
            self._sign_in()

    def _sign_in(self) -> None:
        for person, api in self.people.items():
            grant = self.operator.insist("POST", f"/tenants/{self.tenant}/sign-in", json={"person": person})
            api.client.headers["Authorization"] = f"Bearer {grant.json()['token']}"

    def _setup(self) -> dict[str, Any]:
        enrollment = {"tenant": self.tenant, "capabilities": ["publish", "receipt", "retract"]}
        chat = {"kind": "webhook", "channel": "chat", "rate": "50/s", "connections": 12}
        relay = {"kind": "smtp", "url": self.stage.mail.url, "fallback": "spare"}
        spare = {"kind": "smtp", "url": self.stage.fallback.url}
        activity = {"activity": {"tenants": [self.tenant]}}
        return {
            "providers": {"chat": chat | self.stage.chat.subscriber, "relay": relay, "spare": spare},
            "tenants": {
                self.tenant: {
                    "providers": ["chat", "relay"],
                    "default": Modes("instant", "off")._asdict(),
                    "digests": {"all": PROFILE, "batched": {"window": "2s"}},
                }
            },
            "subscribers": {
                "hook": self.stage.webhook.subscriber | activity,
                "queue": {"queue": self.receipts_queue} | activity,
            },
            "publishers": {
                name: {
                    "broker_user": name,
                    "enrollments": [{**enrollment, "source": self.source(name), "subscriber": name}],
                    "grants": [{"tenant": self.tenant, "capabilities": ["directory", "sign-in", "operate", "observe"]}],
                }
                for name in PUBLISHERS
            },
        }
