"""One large file, mailed to many: what is stored, and what the worker holds."""

import hashlib
import random
import threading
import time
from collections.abc import Iterator
from functools import partial
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import NamedTuple

from benchmarks.driving import event, set_up
from benchmarks.harness import Row, alternate, as_superuser, bytes_stored, installation, scaled, wait_until
from benchmarks.mailing import UNDER_WAY

SINCE = "0.3.0"
FILE_BYTES, MANY, FEW = 5_000_000, scaled(1000), scaled(100)


class _Session(StreamRequestHandler):
    """Counts each mail's bytes and drops them. The tests' server would keep them all, and be what is measured."""

    def handle(self) -> None:
        self.wfile.write(b"220 Ready\r\n")
        for command in self.rfile:
            if command.upper() == b"DATA\r\n":
                self.wfile.write(b"354 Go on\r\n")
                size, ending = 0, b""
                while ending != b"\r\n.\r\n":
                    if not (block := self.rfile.read1(1024 * 1024)):
                        return
                    size, ending = size + len(block), (ending + block[-5:])[-5:]
                self.server.sizes.append(size)
            self.wfile.write(b"250 OK\r\n")


class _Sink(ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Session)
        self.sizes: list[int] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Sending(NamedTuple):
    stored_mb: float
    peak_mb: float
    mails_a_second: float


def send(people: int) -> Sending:
    """In an installation of its own, since a process keeps the memory that it once needed."""
    with _Sink() as smtp, installation(EMAIL_URL=f"smtp://127.0.0.1:{smtp.server_address[1]}") as up:
        publisher = set_up(up, "acme", default={"email": "instant"})
        publisher.add_people("acme", people)
        content = random.Random(1).randbytes(FILE_BYTES)
        file = {"sha256": hashlib.sha256(content).hexdigest(), "name": "report.pdf", "content_type": "application/pdf"}
        published, workers, memory = event("acme"), up.children(" worker "), []
        published["data"]["attachments"] = [file]

        def has_sent_all() -> bool:
            memory.append(sum(worker.memory_info().rss for worker in workers))
            return len(smtp.sizes) >= people

        with as_superuser(up) as database:
            publisher.call("PUT", f"/tenants/acme/files/{file['sha256']}", content, "application/octet-stream")
            publisher.publish(published)
            started = time.perf_counter()
            wait_until(has_sent_all)
            taken = time.perf_counter() - started
            wait_until(lambda: not database.execute(UNDER_WAY).rowcount)
            assert len(smtp.sizes) == people and min(smtp.sizes) > FILE_BYTES, "a mail was doubled, or had no file"
            stored = bytes_stored(database, "^publications_file")
            assert bytes_stored(database, "^digests_render") < people * FILE_BYTES / 20, "the renders hold the file"
        return Sending(stored / 1e6, max(memory) / 1e6, people / taken)


def run() -> Iterator[Row]:
    figures = alternate(many=partial(send, MANY), few=partial(send, FEW))
    stored, peak, rate = map(list, zip(*figures["many"], strict=True))
    work = f"a file of 5 MB, mailed to {MANY:,} people"
    yield Row(work, "mails/s", rate)
    yield Row("its tables", "MB", stored, "the file", [FILE_BYTES / 1e6] * len(stored), at_most=1.2)
    yield Row(
        "the worker's peak memory", "MB", peak, f"for {FEW:,}", [few.peak_mb for few in figures["few"]], at_most=1.1
    )
