"""What open streams cost one web process, and how long a publication takes to reach a browser's screen."""

import asyncio
import resource
import secrets
import shutil
import time
from collections.abc import Iterator

from playwright.sync_api import sync_playwright

from benchmarks.driving import event, percentile_95, set_up
from benchmarks.harness import ROUNDS, Row, alternate, installation, measured, scaled
from benchmarks.loads import meanwhile
from tests.support.installation import Installation
from tests.support.stream import STREAM

STREAMS = scaled(2000)
BUSY_PEOPLE = scaled(20_000)
SAMPLES = max(scaled(40), 5)
PAUSE_SECONDS = 0.2  # Between samples, so that each meets an idle system.

QUIET = ["--disable-background-networking", "--disable-component-update"]

SETUP = {
    "tenants": {"acme": {}},
    "publishers": {
        "app": {
            "enrollments": [{"tenant": "acme", "source": "/app", "capabilities": ["publish"]}],
            "grants": [{"tenant": "acme", "capabilities": ["directory", "sign-in"]}],
        }
    },
}

EMBED = "token => document.body.prepend(Object.assign(document.createElement('messages-inbox'), { token }))"

# Resolves with the wall-clock time of the first frame that holds the title.
WATCH = """title => {
    const root = document.querySelector("messages-inbox").shadowRoot;
    window.shown = new Promise((resolve) => {
        const observer = new MutationObserver(() => {
            if (!root.querySelector(".title")?.textContent.includes(title)) return;
            observer.disconnect();
            requestAnimationFrame(() => resolve(Date.now()));
        });
        observer.observe(root, { childList: true, subtree: true });
    });
}"""


def publish(app, title: str, **audience: object) -> None:
    event = {"specversion": "1.0", "source": "/app", "id": title, "tenant": "acme", "type": "note"}
    app.post("/publications", json={**event, "data": {"title": title, "audience": audience}}).raise_for_status()


def publish_to_screen(running: Installation, app, token: str) -> Iterator[Row]:
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        page = playwright.chromium.launch(executable_path=program, args=QUIET).new_page()
        page.goto(f"{running.url}/inbox/signed-out")  # Any page will do as the host.
        page.add_script_tag(url="/inbox/widget.js")
        page.evaluate(EMBED, token)
        page.locator("[part=bell]").click()
        page.get_by_text("Nothing here yet").wait_for()

        def milliseconds() -> float:
            page.evaluate(WATCH, title := secrets.token_hex(8))
            time.sleep(PAUSE_SECONDS)
            started = time.time()
            publish(app, title, people=["p0"])
            return page.evaluate("shown") - started * 1000

        def idle() -> float:
            return percentile_95([milliseconds() for _ in range(SAMPLES)])

        def loaded() -> float:
            with meanwhile(lambda: other.deliver(event("busy")), every=0):
                return idle()

        other = set_up(running, "busy")
        other.add_people("busy", BUSY_PEOPLE)
        milliseconds()  # Warms the workers.
        slow = alternate(idle=idle, loaded=loaded)
    yield Row("publish to screen, 95th percentile, idle", "ms", slow["idle"], at_most=250)
    work = f"the same, while another tenant delivers to {BUSY_PEOPLE:,} people without a pause"
    yield Row(work, "ms", slow["loaded"], "idle", slow["idle"])


async def open_stream(port: int, token: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"GET {STREAM} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
    assert b" 200 " in await reader.readline()
    await reader.readuntil(b"event: counts")
    return reader, writer


async def many_streams(running: Installation, app, tokens: list[str]) -> list[Row]:
    [web] = running.children("serve")
    with running.as_owner() as owner:
        database_port = owner.info.port

    def database_connections() -> set[int]:
        return {each.laddr.port for each in web.net_connections() if each.raddr and each.raddr.port == database_port}

    connections_before, memory_before = database_connections(), web.memory_info().rss
    async with asyncio.timeout(300):
        streams = await asyncio.gather(*(open_stream(running.port, token) for token in tokens))
        connections = database_connections() - connections_before

        waits, memory = [], []
        for _ in range(ROUNDS):
            started, title = time.perf_counter(), secrets.token_hex(8)
            publish(app, title, everyone=True, **{"except": ["p0"]})
            await asyncio.gather(*(reader.readuntil(title.encode()) for reader, _ in streams))
            waits.append(time.perf_counter() - started)
            memory.append((web.memory_info().rss - memory_before) / 1000 / len(streams))
    for _, writer in streams:
        writer.close()

    work = f"{len(streams):,} open streams"
    return [
        Row(f"{work}: database connections", "connections", [len(connections)], at_most=3),
        Row(f"{work}: memory for each", "kB", memory, at_most=100),
        Row(f"{work}: one announcement reaches them all", "s", waits),
    ]


def run() -> Iterator[Row]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (STREAMS + 1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with installation() as running:
        running.apply(SETUP)
        app, people = running.publisher("app"), [f"p{number}" for number in range(STREAMS + 1)]
        app.post("/tenants/acme/people", json=[{"id": id} for id in people]).raise_for_status()
        watcher, *tokens = (app.post("/tenants/acme/sign-in", json={"person": id}).json()["token"] for id in people)
        # First, so that the connections which streams open are not yet there to be left out of the count.
        yield from measured(lambda: asyncio.run(many_streams(running, app, tokens)))
        yield from publish_to_screen(running, app, watcher)
