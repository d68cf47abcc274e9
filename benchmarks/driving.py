"""Drives an installation over HTTP with as little work on this side as possible, since both share the cores."""

import http.client
import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx

from benchmarks.harness import seconds, wait_until
from tests.support.installation import Installation

API = "/api/messages/v1"
ZONES = [
    "Pacific/Honolulu",
    "America/Los_Angeles",
    "America/Denver",
    "America/Chicago",
    "America/New_York",
    "America/Halifax",
    "America/Sao_Paulo",
    "Atlantic/Azores",
    "Europe/London",
    "Europe/Berlin",
    "Europe/Athens",
    "Europe/Moscow",
    "Asia/Dubai",
    "Asia/Kolkata",
    "Asia/Kathmandu",
    "Asia/Bangkok",
    "Asia/Singapore",
    "Asia/Tokyo",
    "Australia/Sydney",
    "Pacific/Auckland",
]
_ids = itertools.count()
_ADD_OPERATOR = """
from django.contrib.auth.models import User
from audiences.models import Operator, Tenant
user = User.objects.create_user({name!r}, password={password!r}, is_staff=True, is_superuser=not {tenant!r})
for tenant in Tenant.objects.filter(key={tenant!r}):
    Operator.objects.create(user=user, role="administrator").tenants.add(tenant)
"""


class Client:
    """One connection that stays open."""

    def __init__(self, port: int, token: str, timeout: float = 600) -> None:
        self.port, self.token = port, token
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)

    def call(self, method: str, path: str, body: object = None, content_type: str = "application/json") -> dict:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            self._connection.request(method, API + path, content, headers)
            response = self._connection.getresponse()
        except ConnectionError:
            # The server closes a connection that has been idle.
            self._connection.close()
            self._connection.request(method, API + path, content, headers)
            response = self._connection.getresponse()
        answer = response.read()
        assert response.status < 300, answer
        return json.loads(answer)

    def publish(self, event: dict) -> str:
        """Returns the query string that names it."""
        self.call("POST", "/publications", event)
        return urlencode({"source": event["source"], "id": event["id"]})

    def state(self, name: str) -> str:
        return self.call("GET", f"/publications/receipt?{name}")["delivery"]["state"]

    def await_delivery(self, name: str) -> None:
        """Asks seldom while the end is far off, since each answer takes time from the work."""
        started = time.monotonic()

        def is_complete() -> bool:
            delivery = self.call("GET", f"/publications/receipt?{name}")["delivery"]
            if delivery["state"] == "delivering" and delivery["processed"]:
                still_needed = (time.monotonic() - started) * (delivery["audience"] / delivery["processed"] - 1)
                time.sleep(min(still_needed / 3, 0.5))
            return delivery["state"] == "complete"

        wait_until(is_complete, every=0.03)

    def deliver(self, event: dict) -> float:
        """The seconds from the 202 to `complete`."""
        name = self.publish(event)
        return seconds(lambda: self.await_delivery(name))

    def add_people(self, tenant: str, count: int) -> None:
        for start in range(0, count, 100_000):
            numbers = range(start, min(start + 100_000, count))
            self.call("POST", f"/tenants/{tenant}/people", people_file(numbers), "text/csv")


def people_file(numbers: range) -> bytes:
    rows = (f"p{n},p{n}@example.org,Person {n},{ZONES[n % len(ZONES)]},team-{n % 50}\n" for n in numbers)
    return ("id,email,name,timezone,groups\n" + "".join(rows)).encode()


def event(tenant: str, *people: str, groups: Sequence[str] = (), type: str = "note") -> dict:
    """For these people, or these groups, or else for everyone."""
    audience = {"people": people} if people else {"groups": groups} if groups else {"everyone": True}
    data = {"title": "Invoice 1042 is overdue", "body": "It was due on 1 December.", "audience": audience}
    envelope = {"specversion": "1.0", "source": "/bench", "id": f"e{next(_ids)}", "tenant": tenant, "type": type}
    return envelope | {"data": data}


def set_up(installation: Installation, *tenants: str, **settings: object) -> Client:
    """Mail is off, except for the type `mailed`, which is daily. Returns a publisher that may do everything."""
    tenant = {"default": {"email": "off"}, "categories": {"mailed": {"email": "daily"}}, **settings}
    publishing, operating = ["publish", "receipt", "retract"], ["directory", "sign-in", "operate"]
    publisher = {
        "enrollments": [{"tenant": key, "source": "/bench", "capabilities": publishing} for key in tenants],
        "grants": [{"tenant": key, "capabilities": operating} for key in tenants],
    }
    installation.apply({"tenants": dict.fromkeys(tenants, tenant), "publishers": {"bench": publisher}})
    return Client(installation.port, installation.run("token", "--publisher", "bench").stdout.strip())


def signed_in(publisher: Client, tenant: str, person: str) -> Client:
    return Client(publisher.port, publisher.call("POST", f"/tenants/{tenant}/sign-in", {"person": person})["token"])


def post_all(like: Client, path: str, bodies: Sequence[object], *, clients: int = 8) -> float:
    """The seconds that this many clients take to post them all."""
    remaining = iter([json.dumps(body).encode() for body in bodies])

    def post(client: Client) -> None:
        for body in remaining:
            client.call("POST", path, body)

    with ThreadPoolExecutor(clients) as pool:
        return seconds(lambda: list(pool.map(post, [Client(like.port, like.token) for _ in range(clients)])))


def percentile_95(samples: Sequence[float]) -> float:
    return statistics.quantiles(samples, n=20, method="inclusive")[-1] if len(samples) > 1 else samples[0]


def median_ms(work: Callable[[], object], times: int) -> float:
    return 1000 * statistics.median(seconds(work) for _ in range(times))


@contextmanager
def workers_paused(installation: Installation) -> Iterator[None]:
    workers = installation.children(" worker ")
    for worker in workers:
        worker.suspend()
    try:
        yield
    finally:
        for worker in workers:
            worker.resume()


@contextmanager
def console(up: Installation, tenant: str | None = None) -> Iterator[httpx.Client]:
    """Signed in as a new superuser, or as the administrator of one tenant."""
    name, password = tenant or "root", "only for the benchmarks"
    up.run("shell", "--command", _ADD_OPERATOR.format(name=name, password=password, tenant=tenant))
    with httpx.Client(base_url=up.url, trust_env=False, timeout=600) as browser:
        token = browser.get("/admin/login/").cookies["messages_csrf"]
        form = {"username": name, "password": password, "csrfmiddlewaretoken": token}
        assert browser.post("/admin/login/", data=form).status_code == 302
        yield browser
