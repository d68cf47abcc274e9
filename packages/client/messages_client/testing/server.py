"""Answers the client's requests from memory, as the server would."""

import hashlib
import json
import re
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import unquote

import httpx
from pydantic_core import to_json

from messages_client.activity import Record
from messages_client.answers import Page, SignIn, StoredFile, Watcher, WatcherCounts
from messages_client.checking import invalid
from messages_client.contract import API_PREFIX, Route
from messages_client.errors import FieldFault, Problem, ProblemDocument
from messages_client.testing.directory import Directory
from messages_client.testing.feed import page_of
from messages_client.testing.ledger import Ledger

URL = "http://messages.invalid"
_Answer = tuple[int, object]


def _route_of(request: httpx.Request) -> tuple[Route, dict[str, str]]:
    path = request.url.raw_path.decode().partition("?")[0].removeprefix(API_PREFIX)
    for route in Route:
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", route.path)
        if route.method == request.method and (match := re.fullmatch(pattern, path)):
            return route, {name: unquote(text) for name, text in match.groupdict().items()}
    raise NotImplementedError(f"The fake has no {request.method} {path}.")


def _document(problem: Problem) -> ProblemDocument:
    return ProblemDocument(problem.type, problem.status, problem.detail, problem.errors)


class FakeServer:
    def __init__(self) -> None:
        self.ledger, self.is_down = Ledger(), False
        self.activity: list[Record] = []
        self._lock = threading.Lock()

    def answer(self, request: httpx.Request) -> httpx.Response:
        if self.is_down:
            raise httpx.ConnectError("The fake is having an outage.")
        route, path = _route_of(request)
        if request.headers.get("Content-Type") == "text/csv":
            raise NotImplementedError("The fake reads no people file. Use `put_people`.")
        given = path | dict(request.url.params)
        body = None if route is Route.PUT_FILE else json.loads(request.content or "null")
        with self._lock:
            try:
                if route is Route.PUT_FILE:
                    status, answer = self._put_file(request.content, **path)
                elif route is Route.ACTIVITY:
                    status, answer = 200, page_of(self.activity, request.url.params)
                elif "tenant" in path:
                    status, answer = 200, _for_tenant(self.ledger.directories[path["tenant"]], route, given, body)
                else:
                    status, answer = self._for_publisher(route, given, body)
            except Problem as problem:
                status, answer = problem.status, _document(problem)
            return httpx.Response(status, content=to_json(answer))

    def _put_file(self, content: bytes, tenant: str, sha256: str) -> _Answer:
        if hashlib.sha256(content).hexdigest() != sha256:
            raise invalid(FieldFault("/sha256", "This is not the SHA-256 of the bytes."))
        status = 200 if (tenant, sha256) in self.ledger.files else 201
        self.ledger.files[tenant, sha256] = content
        return status, StoredFile(sha256, len(content))

    def _for_publisher(self, route: Route, given: dict[str, str], body: Any) -> _Answer:
        broadcast = route.path.startswith("/broadcasts")
        match route:
            case Route.PUBLISH if isinstance(body, list):
                return 200, {"results": [self._result_of(event) for event in body]}
            case Route.PUBLISH | Route.BROADCAST:
                record, is_new = self.ledger.accept(body, broadcast=broadcast)
                return 202 if is_new else 200, record.receipt()
            case Route.RECEIPT | Route.BROADCAST_RECEIPT:
                return 200, self.ledger.find(**given, broadcast=broadcast).receipt()
            case Route.RETRACT | Route.RETRACT_BROADCAST:
                record = self.ledger.find(**given, broadcast=broadcast)
                (record.original or record).retracted = True
                return 200, record.receipt()
        raise _not_faked(route)

    def _result_of(self, event: Any) -> dict[str, object]:
        try:
            status, receipt = self._for_publisher(Route.PUBLISH, {}, event)
        except Problem as problem:
            return {"status": problem.status, "problem": _document(problem)}
        return {"status": status, "receipt": receipt}


def _for_tenant(directory: Directory, route: Route, given: dict[str, str], body: Any) -> object:
    match route:
        case Route.GET_PERSON:
            return directory.person(given["id"])
        case Route.PUT_PERSON | Route.DEACTIVATE_PERSON:
            if route is Route.DEACTIVATE_PERSON:
                body = {"id": directory.person(given["id"]).id, "active": False}
            directory.people[given["id"]] = directory.with_changes(given["id"], body)
            return directory.person(given["id"])
        case Route.PUT_PEOPLE:
            people = {each.get("id"): directory.with_changes(each.get("id"), each) for each in body}
            counts = Counter(
                "created"
                if id not in directory.people
                else "unchanged"
                if directory.people[id] == person
                else "updated"
                for id, person in people.items()
            )
            directory.people |= people
            return dict(counts)
        case Route.LIST_PEOPLE:
            email = given.get("email", "").lower()
            return Page([each for each in directory.people.values() if email in ("", str(each.email).lower())], None)
        case Route.CHANGE_WATCHERS:
            return _change_watchers(directory.watchers[body["subject"]], body)
        case Route.LIST_WATCHERS:
            return Page([Watcher(*each) for each in directory.watchers[given["subject"]].items()], None)
        case Route.SIGN_IN:
            return SignIn("fake", f"{URL}/inbox/", datetime.now(UTC) + timedelta(hours=1))
        case Route.SIGN_OUT:
            return body
    raise _not_faked(route)


def _change_watchers(watchers: dict[str, datetime], body: dict[str, Any]) -> WatcherCounts:
    for name in ("add", "remove"):
        if not isinstance(body[name], list) or not all(isinstance(id, str) for id in body[name]):
            raise invalid(FieldFault(f"/{name}", "Give a list of people's ids, as text."))
    added, removed = set(body["add"]) - watchers.keys(), set(body["remove"]) & watchers.keys()
    watchers |= dict.fromkeys(sorted(added), datetime.now(UTC))
    for id in removed:
        del watchers[id]
    return WatcherCounts(len(added), len(removed))


def _not_faked(route: Route) -> NotImplementedError:
    return NotImplementedError(f"The fake has no {route.method} {route.path}. Test that against `messages up`.")
