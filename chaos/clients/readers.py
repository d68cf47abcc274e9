"""Clients that follow an inbox or the activity by a cursor, and those that take what Messages sends."""

import json
import re
import time
from contextlib import suppress
from typing import Any

import amqp
import httpx

from chaos.history import Batch, Change, Item, Mark, Notification, Record, Send
from chaos.providers import ACCEPT, Arrival
from chaos.world import TITLE, World, as_item, as_read, as_record
from tests.support import mail

# A stream's reads are dated from its opening, so it is opened anew this often.
STREAM_SECONDS = 2


class Reader:
    """Keeps one cursor for the whole run, and follows it by the feed and by the stream in turn."""

    def __init__(self, world: World, person: str) -> None:
        self._world, self._history, self._person = world, world.history, person
        self._api, self._chance = world.people[person], world.chance(person)
        self._cursor = ""
        self._unread: list[str] = []

    def run(self) -> None:
        while not self._world.over.wait(self._chance.uniform(0.1, 0.5)):
            self._chance.choices([self._poll, self._listen, self._list, self._mark], [5, 1, 3, 2])[0]()
        while self._take(time.time(), self._api.insist("GET", "/inbox/changes", params=self._position(100))):
            pass

    def _position(self, limit: int) -> dict[str, Any]:
        return {"cursor": self._cursor, "limit": limit}

    def _poll(self) -> None:
        began = time.time()
        if answer := self._api.call("GET", "/inbox/changes", params=self._position(self._chance.choice([2, 100]))):
            self._take(began, answer)

    def _take(self, began: float, answer: httpx.Response) -> bool:
        page = answer.json()
        self._apply("feed", began, page["changes"], page["cursor"])
        return bool(page["more"])

    def _apply(self, via: str, began: float, changes: list[dict[str, Any]], cursor: str) -> None:
        items = [as_item(change["item"]) if change["op"] == "upsert" else None for change in changes]
        for change, item in zip(changes, items, strict=True):
            self._history.changes.append(Change(self._person, item.id if item else change["id"], item))
            if item and not item.read:
                self._unread.append(item.id)
        self._saw(via, began, list(filter(None, items)))
        self._cursor = cursor

    def _saw(self, via: str, began: float, items: list[Item]) -> None:
        self._history.reads.append(as_read(self._person, via, began, items))

    def _listen(self) -> None:
        if not self._cursor:
            return  # A stream with no cursor starts from now.
        began, fields = time.time(), {}
        opening = self._api.client.stream(
            "GET", self._api.url("/inbox/stream"), params={"cursor": self._cursor}, timeout=STREAM_SECONDS
        )
        with suppress(httpx.TransportError), opening as answer:
            for line in answer.iter_lines() if self._api.is_usable(answer) else ():
                if line:
                    name, _, fields[name] = line.partition(": ")
                    continue
                if fields.pop("event", "") == "change":
                    self._apply("stream", began, [json.loads(fields["data"])], fields["id"])
                if time.time() > began + STREAM_SECONDS:
                    return

    def _list(self) -> None:
        began = time.time()
        if answer := self._api.call("GET", "/inbox/items"):
            self._saw("list", began, [as_item(view) for view in answer.json()["items"]])

    def _mark(self) -> None:
        if self._unread and not self._world.enough.is_set():  # The activity must come to an end.
            began, item = time.time(), self._unread.pop()
            answer = self._api.call("PATCH", f"/inbox/items/{item}", 404, json={"read": True})
            is_confirmed = bool(answer and answer.is_success)
            self._history.marks.append(Mark(self._person, item, is_confirmed))
            if answer and is_confirmed:
                self._saw("item", began, [as_item(answer.json())])


class Follower:
    """Keeps one cursor of the activity, and adds what it gets to `records`."""

    def __init__(self, world: World, records: list[Record]) -> None:
        self._world, self._records, self._chance = world, records, world.chance("follower")
        self._position: dict[str, str] = {}

    def run(self) -> None:
        while not self._world.over.wait(self._chance.uniform(0.1, 0.5)):
            query = self._position | {"limit": self._chance.choice([2, 1000])}
            if answer := self._world.operator.call("GET", "/activity", params=query):
                self._take(answer)
        self.read_to_the_end()

    def read_to_the_end(self) -> None:
        while self._take(self._world.operator.insist("GET", "/activity", params=self._position)):
            pass

    def _take(self, answer: httpx.Response) -> bool:
        page = answer.json()
        self._records += map(as_record, page["items"])
        self._position = {"cursor": page["cursor"]}
        return bool(page["more"])


class Recipients:
    """The two subscribers, the mailboxes and the chat rooms."""

    def __init__(self, world: World) -> None:
        self._world, self._stage = world, world.stage
        self._calls_seen = len(self._stage.webhook.calls)
        self._sends_seen = {channel: len(provider.arrivals) for channel, provider in self._stage.providers.items()}

    def read_the_queue(self) -> None:
        while not self._world.over.wait(0.2):
            with suppress(OSError, amqp.AMQPError), self._stage.broker.channel("queue") as channel:
                while not self._world.over.is_set():
                    if delivered := channel.basic_get(self._world.receipts_queue):
                        self._received("queue", delivered.message_id, delivered.body)
                        channel.basic_ack(delivered.delivery_tag)
                    else:
                        time.sleep(0.2)

    def read_the_servers(self) -> None:
        is_over = False
        while not is_over:
            is_over = self._world.over.wait(0.2)
            for call in self._stage.webhook.calls[self._calls_seen :]:
                self._calls_seen += 1
                with suppress(json.JSONDecodeError):  # Its sender died halfway through the body.
                    self._received("hook", call.headers.get("webhook-id", ""), call.body)
            for channel, take in (("email", self._mailed), ("chat", self._chatted)):
                for arrival in self._stage.providers[channel].arrivals[self._sends_seen[channel] :]:
                    self._sends_seen[channel] += 1
                    take(arrival)

    def _received(self, subscriber: str, id: str, body: bytes) -> None:
        if not isinstance(content := json.loads(body), list):
            self._notified(subscriber, content)
        elif records := tuple(as_record(each) for each in content if each["data"]["tenant"] == self._world.tenant):
            self._world.history.batches[subscriber].append(Batch(id, records))

    def _notified(self, subscriber: str, event: dict[str, Any]) -> None:
        data = event["data"]
        # A stage may serve several runs, each with a tenant of its own.
        if data["tenant"] == self._world.tenant:
            receipt_id = data["acceptance"]["receipt_id"] if event["type"] == "messages.receipt.accepted" else None
            self._world.history.notifications.append(Notification(event["id"], subscriber, data["id"], receipt_id))

    def _mailed(self, arrival: Arrival) -> None:
        if arrival.address.endswith(f"@{self._world.tenant}.test"):
            letter = mail.Mail(arrival.body)
            titles = [line for line in letter.text.splitlines() if TITLE.fullmatch(line)]
            # A thread's heading may repeat the title of an earlier message.
            headings = re.findall("^### (.*?)\r?$", letter.text, re.MULTILINE)
            titles += sorted(set(TITLE.findall(letter.everything)) - {*titles, *headings})
            self._sent("email", arrival, str(letter["Message-ID"]).strip("<>").partition("@")[0], titles, [])

    def _chatted(self, arrival: Arrival) -> None:
        data = json.loads(arrival.body)["data"]
        if data["tenant"] == self._world.tenant:
            titles = TITLE.findall(f"{data['title']} {data['body']}")
            listed = [entry["publication_id"] for entry in data["entries"][len(titles) :]]
            self._sent("chat", arrival, data["send_token"], titles, listed)

    def _sent(self, channel: str, arrival: Arrival, token: str, titles: list[str], listed: list[str]) -> None:
        person = re.split("[.@]", arrival.address)[0]
        answer = {ACCEPT: "accepted", mail.HANG: "none", mail.HANG_UP: "none"}.get(arrival.reaction, "refused")
        send = Send(channel, token, person, arrival.address, arrival.at, tuple(titles), answer, tuple(listed))
        self._world.history.sends.append(send)
