"""Reads an outside SCIM directory, within bounds. No transaction is open meanwhile."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

import requests

from audiences.directory.settings import Pull
from audiences.models import Observation
from audiences.scim.user_details import IdAttribute, UserDetails, attributes, details_of, line
from messages_project.core import outbound

PAGE_SIZE = 1000
# Groups come with their members.
GROUP_PAGE_SIZE = 100
MIB = 1024 * 1024
MOST_PAGES = 50_000
MOST_PAGE_BYTES = 128 * MIB
MOST_BYTES = 4096 * MIB
MOST_PAGE_SECONDS = 60.0
MOST_SECONDS = 3600.0
GLANCE_SECONDS = 0.2

Outcome = Observation.Outcome

stopping = threading.Event()


class IncompletePull(Exception):
    def __init__(self, outcome: Outcome, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome


class RemoteGroup(NamedTuple):
    name: str
    members: frozenset[str]


class Reading(NamedTuple):
    """One pass over a directory, by the directory's own ids."""

    users: dict[str, UserDetails]
    groups: dict[str, RemoteGroup]


def _text(value: Any) -> str:
    try:
        return line(str(value) if type(value) is int else value)
    except ValueError:
        return ""


def _require_agreement(name: str, first: Mapping[str, object], second: Mapping[str, object]) -> None:
    if differing := sorted(key for key in first.keys() | second.keys() if first.get(key) != second.get(key)):
        detail = f"Two passes disagree on {len(differing)} of the {name}, such as {differing[0]}."
        raise IncompletePull(Outcome.CHANGING, detail)


class DirectoryReader:
    """`heartbeat` is called several times a second, and may raise."""

    def __init__(self, pull: Pull, id_attribute: IdAttribute, heartbeat: Callable[[], None]) -> None:
        self.pages = 0
        self._pull, self._id_attribute, self._heartbeat = pull, id_attribute, heartbeat
        self._bytes = 0
        self._deadline = time.monotonic() + MOST_SECONDS
        self._client = outbound.Client(seconds=MOST_PAGE_SECONDS, most_bytes=MOST_PAGE_BYTES, use_proxy=True)
        # A session returns cookies, by which a load balancer keeps every page on one server.
        self._session = outbound.send_through(self._client, requests.Session())
        self._session.headers["Accept"] = "application/scim+json, application/json"
        self._session.auth = self._authorize

    def read_twice(self) -> Reading:
        """Paging by position skips or repeats a row when the list shifts, and only a second pass shows it."""
        with self._client:
            first, second = self._read(), self._read()
        _require_agreement("users", first.users, second.users)
        _require_agreement("groups", first.groups, second.groups)
        return second

    def _read(self) -> Reading:
        reading = Reading({}, {})
        for scim_id, user in self._list("Users", count=PAGE_SIZE):
            reading.users[scim_id] = details_of(user | {"id": scim_id}, self._id_attribute)
        # Some servers list members only when asked.
        for scim_id, group in self._list("Groups", count=GROUP_PAGE_SIZE, attributes="displayName,members"):
            if not isinstance(members := group.get("members") or [], list):
                raise IncompletePull(Outcome.FAILED, f"The members of the group {scim_id} are not a list.")
            ids = frozenset(_text(attributes(member).get("value")) for member in members)
            reading.groups[scim_id] = RemoteGroup(_text(group.get("displayname")), ids)
        return reading

    def _list(self, endpoint: str, **query: str | int) -> Iterator[tuple[str, dict[str, Any]]]:
        seen: set[str] = set()
        total = None
        while total is None or len(seen) < total:
            stated, resources = self._page(endpoint, query | {"startIndex": len(seen) + 1})
            if total not in (None, stated):
                raise IncompletePull(Outcome.CHANGING, f"/{endpoint} went from {total} to {stated} between two pages.")
            total = stated
            if total > len(seen) and not resources:
                raise IncompletePull(Outcome.CUT_SHORT, f"/{endpoint} ended after {len(seen)} of its {total}.")
            if len(seen) + len(resources) > total:
                raise IncompletePull(Outcome.FAILED, f"/{endpoint} lists more than its totalResults of {total}.")
            for resource in map(attributes, resources):
                if not (scim_id := _text(resource.get("id"))):
                    raise IncompletePull(Outcome.FAILED, f"/{endpoint} lists a resource with no usable id.")
                if scim_id in seen:
                    detail = f"/{endpoint} lists {scim_id} twice: its order shifted, or it ignores startIndex."
                    raise IncompletePull(Outcome.CHANGING, detail)
                seen.add(scim_id)
                yield scim_id, resource

    def _page(self, endpoint: str, query: dict[str, str | int]) -> tuple[int, list[Any]]:
        if self.pages >= MOST_PAGES:
            raise IncompletePull(
                Outcome.CUT_SHORT, f"The pull reached its limit of {MOST_PAGES:,} pages. Push instead."
            )
        status, body = self._fetch(endpoint, query)
        self.pages += 1
        if endpoint == "Groups" and query["startIndex"] == 1 and status in (404, 501):
            return 0, []
        if status != 200:
            # The answer's own words stay out of the record: they may repeat the token.
            cure = "Check `token`." if status in (401, 403) else "Check `url` and the server."
            cure = "Redirects are not followed: put the final address in `url`." if status // 100 == 3 else cure
            raise IncompletePull(Outcome.FAILED, f"/{endpoint} answered {status}. {cure}")
        try:
            page = attributes(json.loads(body))
        except (ValueError, RecursionError):
            page = {}
        total, resources = page.get("totalresults"), page.get("resources") or []
        if type(total) is not int or not isinstance(resources, list):
            raise IncompletePull(Outcome.FAILED, f"/{endpoint} did not answer with a SCIM list. Check `url`.")
        return total, resources

    def _fetch(self, endpoint: str, query: dict[str, str | int]) -> tuple[int, bytes]:
        """Downloads on another thread, so that this one can keep up the heartbeat and notice a shutdown."""
        download: Future[tuple[int, bytes]] = Future()

        def run() -> None:
            try:
                download.set_result(self._download(endpoint, query))
            except Exception as error:
                download.set_exception(error)

        threading.Thread(target=run, name="scim-page", daemon=True).start()
        while True:
            is_done = wait([download], GLANCE_SECONDS).done
            self._heartbeat()
            if stopping.is_set():
                raise IncompletePull(Outcome.INTERRUPTED, "The worker was shut down. Another will pull again.")
            if time.monotonic() > self._deadline:
                raise IncompletePull(
                    Outcome.CUT_SHORT, f"The pull reached its limit of {MOST_SECONDS:g} s. Push instead."
                )
            if is_done:
                return download.result()

    def _download(self, endpoint: str, query: dict[str, str | int]) -> tuple[int, bytes]:
        limits = f"{MOST_PAGE_BYTES // MIB} MiB a page or {MOST_BYTES // MIB} MiB in all"
        too_much = IncompletePull(Outcome.CUT_SHORT, f"/{endpoint} sent more than {limits}.")
        try:
            response = self._session.get(f"{self._pull.url}/{endpoint}", params=query)
        except requests.RequestException as error:
            if isinstance(error, outbound.CallFailed):
                if error.status and error.status != 200:
                    return error.status, b""
                if error.timed_out:
                    detail = f"A page of /{endpoint} took over {MOST_PAGE_SECONDS:g} s."
                    raise IncompletePull(Outcome.CUT_SHORT, detail) from None
                if isinstance(error, outbound.TooLong):
                    raise too_much from None
            raise IncompletePull(Outcome.FAILED, f"/{endpoint} could not be read: {error}") from None
        self._bytes += len(response.content)
        if self._bytes > MOST_BYTES:
            raise too_much
        return response.status_code, response.content

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._pull.token:
            request.headers["Authorization"] = f"Bearer {self._pull.token}"
        return request
