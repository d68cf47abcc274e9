"""A client of the stream, over a real connection. Imports no Django, so the benchmarks use it too."""

import json
from contextlib import contextmanager
from typing import NamedTuple

import httpx

STREAM = "/api/messages/v1/inbox/stream"
_TLS = httpx.create_ssl_context()  # httpx would load every certificate for each request.


class Event(NamedTuple):
    name: str
    id: str | None
    data: dict | None


def parse(lines):
    fields = {}
    for line in lines:
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        else:
            yield Event(fields.get("event", "comment"), fields.get("id"), json.loads(fields.get("data", "null")))
            fields = {}


def _lines(response):
    """Only a line feed ends a line; httpx would also split at Unicode's separators."""
    rest = b""
    for chunk in response.iter_bytes():
        *whole, rest = (rest + chunk).split(b"\n")
        yield from (line.decode() for line in whole)


class Listener:
    def __init__(self, response):
        self.response, self.events, self.last_id = response, parse(_lines(response)), None

    def next(self, name):
        heartbeats = 0
        for event in self.events:
            self.last_id = event.id or self.last_id
            if event.name == name:
                return event
            heartbeats += event.name == "comment"
            assert heartbeats < 5, f"no {name} came"
        raise AssertionError("the stream ended")

    def titles(self, count):
        return [self.next("change").data["item"]["title"] for _ in range(count)]

    def rest(self):
        """The names of the events from here to the stream's end, which must come before three heartbeats do."""
        names = []
        for event in self.events:
            names.append(event.name)
            assert names.count("comment") < 3, "the stream did not end"
        return [name for name in names if name != "comment"]


def _request(url, token, headers, query):
    headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
    return httpx.stream("GET", url + STREAM, headers=headers, params=query, timeout=60, trust_env=False, verify=_TLS)


@contextmanager
def listen(url, token=None, *, headers=None, **query):
    with _request(url, token, headers, query) as response:
        assert response.status_code == 200, response.read()
        yield Listener(response)


def refusal(url, token=None, *, headers=None, **query):
    with _request(url, token, headers, query) as response:
        assert response.status_code != 200
        response.read()
        return response
