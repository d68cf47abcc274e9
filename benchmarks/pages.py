"""Pages of items, from the API and as HTML, with the same bodies as Markdown and as plain text."""

import re
from collections.abc import Iterator
from functools import partial
from html import unescape
from http.client import HTTPConnection
from itertools import product

import httpx

from benchmarks.driving import API, Client, event, median_ms, post_all, set_up, signed_in
from benchmarks.harness import ROOT, ROUNDS, Row, alternate, installation, scaled, side, wait_until

PAGES = scaled(30)  # For each figure.
WARM_UP = 5
# Where each begins, and the items on a page.
SURFACES = {"JSON": (f"{API}/inbox/items", 20), "HTML": ("/inbox/", 50)}
BODIES = [
    "I looked into **build {n}** again. The total is rounded in `receipt.py` for each line, so it can be a cent off. "
    "Could you check [the fix](https://code.acme.example/pulls/{n}) before Friday?",
    "> Could we move release {n} up a week?\n\nYes, if the *export* job is done by then. Two things are left:\n\n"
    "- the progress bar\n- the mail that says it is ready",
    "Invoice {n} is due on **1 March**.\n\n| Item | Hours | Amount |\n|---|--:|--:|\n| Design review | 4 | €480.00 |\n"
    "| Development | 8 | €760.00 |\n| Support | 1 | €95.00 |\n\nPay at https://billing.acme.example/invoices/{n}.",
    "Your request for **{n} EUR** was approved by Grace. It will be paid with your next salary.",
    "## Deploy {n} failed\n\nThe step `migrate` stopped after 42 seconds:\n\n```\nERROR: deadlock detected\n"
    "DETAIL: Process {n} waits for ShareLock on transaction 77.\n```\n\nNothing was released, and the last version is "
    "still running.\n\n1. Read [the log](https://ci.acme.example/runs/{n}).\n2. Run it again once the nightly import "
    "has ended.\n3. If it fails twice, tell whoever is on call.",
]


class Reader:
    """One connection, with a person's token and their session."""

    def __init__(self, publisher: Client, person: str, first_page: str) -> None:
        entry = publisher.call("POST", "/tenants/acme/sign-in", {"person": person})
        with httpx.Client(trust_env=False) as browser:
            token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(entry["url"]).text)[1]
            assert browser.post(entry["url"], data={"csrfmiddlewaretoken": token}).status_code == 303
        cookies = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
        is_api = first_page.startswith(API)
        self.headers = {"Authorization": f"Bearer {entry['token']}"} if is_api else {"Cookie": cookies}
        self.first_page = self.next_page = first_page
        self.connection = HTTPConnection("127.0.0.1", publisher.port)

    def read(self, path: str) -> bytes:
        self.connection.request("GET", path, headers=self.headers)
        response = self.connection.getresponse()
        assert response.status == 200
        return response.read()

    def read_again(self) -> None:
        self.read(self.first_page)

    def read_on(self) -> None:
        answer = self.read(self.next_page)
        before = b'"next":"' if answer.startswith(b"{") else b'rel="next" href="/inbox/?cursor='
        cursor = answer.rpartition(before)[2].partition(b'"')[0]
        self.next_page = f"{self.first_page}?cursor={unescape(cursor.decode())}"

    def time(self, reading: str) -> float:
        self.connection.close()  # The server may have, while the other side was measured.
        return median_ms(getattr(self, reading), PAGES)


def _events(person: str, format: str, numbers: range) -> Iterator[dict]:
    for number in numbers:
        made = event("acme", person)
        made["data"]["body"] = BODIES[number % len(BODIES)].format(n=number)
        made["data"] |= {"format": format} if format == "markdown" else {}
        yield made


def page_rows() -> Iterator[Row]:
    formats = ["text", "markdown"] if side.code == ROOT else ["text"]
    people = {pair: f"p{number}" for number, pair in enumerate(product(SURFACES, formats))}
    with installation() as up:
        publisher = set_up(up, "acme")
        publisher.add_people("acme", len(people))
        for number, ((surface, format), person) in enumerate(people.items(), 1):
            first, items = 10_000 * number, SURFACES[surface][1] * (WARM_UP + ROUNDS * PAGES + 1)
            events = list(_events(person, format, range(first, first + items)))
            post_all(publisher, "/publications", [events[at : at + 100] for at in range(0, items, 100)], clients=1)
            counts = partial(signed_in(publisher, "acme", person).call, "GET", "/inbox/counts")
            wait_until(lambda counts=counts, items=items: counts()["unread"] == items, every=0.2)
        with up.as_owner() as owner:
            owner.execute("VACUUM ANALYZE")
        # Acceptance has parsed every body, and a new process knows none of them.
        up.stop()
        up.start()

        for surface, (path, size) in SURFACES.items():
            readers = {format: Reader(publisher, people[surface, format], path) for format in formats}
            for reader, _ in product(readers.values(), range(WARM_UP)):
                reader.read_on()
            for reading, which in (("read_again", "read before"), ("read_on", "never read")):
                times = alternate(**{format: partial(each.time, reading) for format, each in readers.items()})
                yield Row(f"{size} plain items as {surface}, {which}", "ms", times["text"])
                if "markdown" in times:
                    work = f"{size} Markdown items as {surface}, {which}"
                    yield Row(work, "ms", times["markdown"], "plain", times["text"], at_most=1.2)
