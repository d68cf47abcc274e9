"""Putting files, naming them in events, downloading them, and their end."""

import asyncio
import hashlib
import json
import random
from email.message import EmailMessage
from functools import partial
from urllib.parse import urlsplit

import pytest
from django.utils import timezone

from audiences.queries import tenant_named
from messages_project.privacy.export import dossier
from messages_project.setup.applying import apply_setup
from messages_project.site import asgi
from publications.content.files import storage
from publications.content.files.links import lasting_url
from publications.models import File, Publication
from tests.support.amending import correction, resolution
from tests.support.clients import API, Publisher, event, ok, pointers, problem
from tests.support.downloads import download
from tests.support.maintenance import as_maintenance, maintain
from tests.support.sensitive import SECRET, mark, remove
from tests.support.visiting import Visitor
from tests.support.workers import Gate, in_background, together, until_someone_waits_for_a_lock
from tests.support.world import EVERYTHING, configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")

MIB = storage.MIB
NOT_PUT = {"sha256": "0" * 64, "name": "a.pdf", "content_type": "application/pdf"}


def urls(person):
    return [file["url"] for item in person.items() for file in item["attachments"]]


def lasting(sent):
    publication = Publication.objects.get(event_id=sent["id"])
    return [lasting_url(publication, each) for each in publication.attachments]


def sweep():
    return as_maintenance(lambda: list(storage.remove_unused_files(now=timezone.now())))


def test_a_file_is_stored_once_under_the_hash_of_its_bytes(billing):
    stored = {"sha256": hashlib.sha256(b"abc").hexdigest(), "size": 3}

    answers = together([partial(billing.put_file, b"abc")] * 4)

    assert sorted(each.status_code for each in answers) == [200, 200, 200, 201]
    assert [each.json() for each in answers] == [stored] * 4
    for wrong in (stored["sha256"].upper(), "0" * 64, "%00"):
        assert stored["sha256"] in problem(billing.put_file(b"abc", wrong), 422)["detail"]
    problem(billing.put_file(b"abd", stored["sha256"]), 422)
    assert [bytes(each.content) for each in File.objects.all()] == [b"abc"]


@pytest.mark.parametrize(("name", "tenant"), [("backend", "acme"), ("rival", "acme"), ("billing", "%00")])
def test_only_who_may_publish_in_a_tenant_puts_files_there(world, name, tenant):
    problem(Publisher(name, tenant).put_file(b"abc"), 403)


class Exchange:
    """One request to the ASGI application, which counts how much of its body is asked for."""

    def __init__(self, method, path, chunks=(b"",), **headers):
        headers = [(name.replace("_", "-").encode(), str(value).encode()) for name, value in headers.items()]
        self.scope = {"method": method, "path": path, "query_string": b"", "http_version": "1.1"}
        self.scope["headers"] = [(b"host", b"localhost"), *headers]
        self.chunks, self.asked, self.sent, self.leaves_after = chunks, 0, [], None

    async def _receive(self):
        if self.asked < len(self.chunks):
            self.asked += 1
            more = self.asked < len(self.chunks)
            return {"type": "http.request", "body": self.chunks[self.asked - 1], "more_body": more}
        await self._left.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message):
        self.sent.append(message)
        if len(self.pieces) == self.leaves_after:
            self._left.set()
            await asyncio.sleep(0)

    @property
    def pieces(self):
        return [message["body"] for message in self.sent if message.get("body")]

    def status(self):
        self._left = asyncio.Event()
        asyncio.run(asgi.application(self.scope, self._receive, self._send))
        return self.sent[0]["status"]


def test_a_file_that_is_too_large_is_refused_before_it_is_read(billing):
    path = f"{API}/tenants/acme/files/{hashlib.sha256(bytes(7 * MIB)).hexdigest()}"
    put = partial(Exchange, "PUT", path, authorization=f"Bearer {billing.token}")
    declared, chunked = put([bytes(MIB)] * 20, content_length=7 * MIB + 1), put([bytes(MIB)] * 20)

    assert [(each.status(), each.asked) for each in (declared, chunked)] == [(413, 0), (413, 8)]
    assert put([bytes(MIB)] * 7).status() == 201


def test_a_download_leaves_in_pieces_and_stops_when_its_reader_does(billing, ada, workers):
    content = random.Random(1).randbytes(MIB + 1)
    billing.send(attachments=[billing.attachment(content)])
    workers.drain()
    whole, broken_off = (Exchange("GET", urlsplit(urls(ada)[0]).path) for _ in range(2))
    broken_off.leaves_after = 2

    assert (whole.status(), broken_off.status()) == (200, 200)
    assert (b"".join(whole.pieces), max(map(len, whole.pieces))) == (content, storage.PIECE_BYTES)
    assert len(broken_off.pieces) == 2


def test_items_and_summaries_list_files_that_download_with_no_token(billing, ada, grace, workers, clock):
    grace.prefer(default={"inbox": "daily"})
    files = [billing.attachment(), billing.attachment(name="copy.pdf"), billing.attachment(b"", "empty", "text/plain")]
    billing.send(attachments=files, people=["ada", "grace"])
    billing.send("None", attachments=[])
    workers.drain()
    clock.advance(days=1)
    workers.drain()

    plain, item = ada.items()
    assert (plain["attachments"], grace.items()[0]["entries"][0]["attachments"]) == ([], item["attachments"])
    first = item["attachments"][0]
    assert first == {"name": "invoice.pdf", "content_type": "application/pdf", "size": 8, "url": first["url"]}
    assert [(each["Content-Disposition"], each.getvalue()) for each in map(download, urls(ada))] == [
        ('attachment; filename="invoice.pdf"', b"%PDF-1.7"),
        ('attachment; filename="copy.pdf"', b"%PDF-1.7"),
        ('attachment; filename="empty"', b""),
    ]
    head = download(first["url"], "HEAD")
    assert (head["Content-Length"], head.getvalue()) == ("8", b"")


def test_a_download_is_never_shown_run_or_cached(billing, ada, workers):
    names = {
        "請求書 🧾.html": "請求書 🧾.html",
        "فاتورة\u200f.pdf": "فاتورة\u200f.pdf",
        '../a\\b"; filename="x%41.exe': '.._a_b"; filename="x%41.exe',
        "invoice\u202efdp.exe": "invoicefdp.exe",
        "..": "file",
    }
    kind = 'Text/HTML; name="x.exe"; Charset="shift_jis"'
    billing.send(attachments=[billing.attachment(b"<script>", name, kind) for name in names])
    workers.drain()

    for answer, name in zip(map(download, urls(ada)), names.values(), strict=True):
        exact = EmailMessage()
        exact["Content-Disposition"] = "attachment; " + answer["Content-Disposition"].rpartition("; ")[2]
        assert (answer["Content-Disposition"].partition(";")[0], exact.get_filename()) == ("attachment", name)
        assert answer["Content-Type"] == "text/html; charset=shift_jis"
        assert answer["Content-Security-Policy"] == "sandbox; default-src 'none'"
        assert (answer["X-Content-Type-Options"], answer["Cache-Control"]) == ("nosniff", "no-store")


def test_an_items_link_lasts_an_hour_and_a_mails_as_long_as_the_content(billing, ada, workers, clock):
    sent = billing.send(attachments=[billing.attachment()])
    workers.drain()
    clock.advance(minutes=1)
    [url] = urls(ada)
    clock.advance(minutes=8)
    assert urls(ada) == [url]

    clock.advance(hours=1)
    assert download(url).status_code == 200
    clock.advance(minutes=1)
    assert [download(each).status_code for each in (url, *urls(ada), *lasting(sent))] == [404, 200, 200]
    # A page that has stayed open still serves its own reader.
    assert [Visitor().sign_in(who).get(urlsplit(url).path).status_code for who in ("ada", "grace")] == [200, 404]
    link, signature = url.rsplit(".", 1)
    assert download(f"{link.rpartition('-')[0]}-0.{signature}").status_code == 404


@pytest.mark.parametrize("end", ["retraction", "expiry", "correction", "pruning", "erasure"])
def test_every_link_ends_with_the_content(billing, ada, workers, clock, end, monkeypatch):
    expiry = {"expires_at": "2027-03-01T12:01:00Z"} if end == "expiry" else {}
    sent = billing.send(attachments=[billing.attachment()], **expiry)
    workers.drain()
    links = [*urls(ada), *lasting(sent)]
    assert [download(url).status_code for url in links] == [200, 200]

    if end == "retraction":
        ok(billing.retract(sent))
    elif end == "expiry":
        clock.advance(minutes=1)
    elif end == "correction":
        ok(billing.publish(correction(sent)), 202)
        workers.drain()
    elif end == "pruning":
        configure(retention={"content": "1d"})
        for _ in range(2):
            clock.advance(days=3)
            workers.drain()
        maintain("prune")
    else:
        billing.attachment(b"never named")
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        maintain("erase", "--tenant", "acme", "--yes")

    assert [download(url).status_code for url in links] == [404, 404]
    assert File.objects.exists() == (end not in ("pruning", "erasure"))


def test_a_correction_replaces_the_files_and_keeps_the_links_of_those_that_stay(billing, ada, workers):
    kept, dropped, added = (billing.attachment(content) for content in (b"kept", b"dropped", b"added"))
    sent = billing.send(attachments=[dropped, kept])
    assert pointers(billing.publish(correction(sent, attachments=[NOT_PUT]))) == ["/data/attachments/0/sha256"]
    ok(billing.publish(correction(sent, attachments=[kept | {"name": "renamed.pdf"}, added])), 202)
    workers.drain()

    assert [download(url).getvalue() for url in urls(ada)] == [b"kept", b"added"]
    gone, renamed = map(download, lasting(sent))
    assert (gone.status_code, renamed["Content-Disposition"]) == (404, 'attachment; filename="renamed.pdf"')


def test_an_event_names_only_what_its_publisher_put_in_its_tenant(billing, rival, backend):
    enrollments = [{"tenant": key, "source": "/other", "capabilities": EVERYTHING} for key in ("acme", "globex")]
    apply_setup({"publishers": {"other": {"enrollments": enrollments}}})
    other = Publisher("other")
    files = [other.attachment(b"own"), Publisher("other", "globex").attachment(b"a"), billing.attachment(b"b"), NOT_PUT]
    whole, refused = (event(source="/other", attachments=each) for each in (files[:1], files))
    faults = [f"/data/attachments/{place}/sha256" for place in (1, 2, 3)]

    assert pointers(other.publish(refused)) == pointers(backend.post("/tenants/acme/preview", refused)) == faults
    ok(backend.post("/tenants/acme/preview", whole, person="ada"))
    results = ok(other.post("/publications", [refused, whole, whole, event(source="/other")]))["results"]
    assert [each["status"] for each in results] == [422, 202, 200, 202]


def test_what_is_past_a_limit_or_misplaced_is_refused(billing):
    large, small = billing.attachment(bytes(7 * MIB // 2)), billing.attachment(b"1")
    apply_setup({"publishers": {"herald": {"broadcast": {"sources": ["/billing"], "tenants": "all"}}}})
    sent = billing.send(subject="a", attachments=[large, large])

    for files, where in [
        ([large, large, small], ""),
        ([small] * 6, ""),
        ([small | {"name": "a\r\nBcc: x"}], "/0/name"),
        ([small | {"name": ""}], "/0/name"),
        ([small | {"content_type": "text/plain; a\r\nBcc: x"}], "/0/content_type"),
        ([small | {"content_type": "text/plain\n"}], "/0/content_type"),
        ([small | {"content_type": "pdf"}], "/0/content_type"),
        ([small | {"size": 0}], "/0/size"),
    ]:
        assert pointers(billing.publish(event(attachments=files))) == [f"/data/attachments{where}"]
    assert pointers(billing.publish(resolution(sent, attachments=[small]))) == ["/data/attachments"]
    broadcast = event(tenant=None, everyone=True, tenants="all", attachments=[small])
    assert "A broadcast cannot have" in problem(Publisher("herald").post("/broadcasts", broadcast), 422)["detail"]


def test_a_file_that_nothing_names_goes_a_week_after_it_was_last_put(billing, clock):
    billing.send(attachments=[billing.attachment(b"named")])
    unnamed, _ = billing.attachment(b"unnamed"), billing.attachment(b"renewed")
    clock.advance(days=6)
    for again in (b"renewed", b"named"):
        ok(billing.put_file(again))

    assert sweep() == []
    for days, left in ((1, {b"named", b"renewed"}), (6, {b"named"})):
        clock.advance(days=days)
        assert sweep() == ["files: removed 1 that no event names"]
        assert {bytes(each.content) for each in File.objects.all()} == left
    problem(billing.publish(event(attachments=[unnamed])), 422)


def test_a_file_goes_with_the_last_content_that_names_it_and_a_replay_needs_none(billing, workers, clock):
    configure(retention={"content": "3d"}, default={"email": "off"})
    file, sent, stored = billing.attachment(), [], []
    for _ in range(2):
        sent.append(billing.send(attachments=[file]))
        workers.drain()
        clock.advance(days=2)
    for _ in range(2):
        maintain("prune")
        stored.append(File.objects.count())
        clock.advance(days=2)

    assert stored == [1, 0]
    ok(billing.publish(sent[0]), 200)
    problem(billing.publish(event("Other", id=sent[0]["id"], attachments=[file])), 409)


def test_a_file_that_is_being_accepted_is_not_removed(billing, ada, workers, clock, monkeypatch):
    sent = event(attachments=[billing.attachment()])
    clock.advance(days=8)
    gate = Gate(monkeypatch, storage, "sizes_of")
    accepting = gate.hold(lambda: billing.publish(sent))
    removed = sweep()
    gate.open()

    assert (removed, accepting.result(60).status_code, sweep()) == ([], 202, [])
    workers.drain()
    assert download(*urls(ada)).getvalue() == b"%PDF-1.7"


def test_a_file_that_is_being_removed_is_not_accepted(billing, superuser):
    sent = event(attachments=[billing.attachment()])
    with superuser.transaction():
        superuser.execute("DELETE FROM publications_file")
        accepting = in_background(lambda: billing.publish(sent))
        until_someone_waits_for_a_lock()

    assert pointers(accepting.result(60)) == ["/data/attachments/0/sha256"]


def test_operators_see_the_names_of_files_unless_they_are_sensitive(billing, backend, root, workers, clock, smtp):
    mark(inbox="instant")
    configure(default={"email": "instant"})
    billing.send(type="reset", attachments=[billing.attachment(b"code", f"{SECRET}.pdf")])
    billing.send(attachments=[billing.attachment(name="<b>.pdf")])
    workers.drain()

    def seen(place):
        publication, digest = Publication.objects.order_by("pk")[place], backend.digests(channel="email")[place]
        pages = (f"publications/publication/{publication.pk}", f"digests/digest/{digest['id']}")
        trace = backend.get("/tenants/acme/trace", person="ada", id=publication.event_id)
        return [trace.text, *(root.read(f"/admin/{page}/change/") for page in pages)]

    trace, *pages = seen(1)
    assert "had “<b>.pdf” attached." in trace and all("&lt;b&gt;.pdf" in page for page in pages)
    concealed = "".join(seen(0))
    assert "had its files attached." in concealed
    assert not any(each in concealed for each in (SECRET, "/inbox/files/", hashlib.sha256(b"code").hexdigest()))
    exported = json.loads(dossier(tenant_named("acme"), "ada").model_dump_json())
    assert [[file["name"] for file in item["attachments"]] for item in exported["items"]] == [[], ["<b>.pdf"]]
    assert SECRET not in str(exported)


def test_sensitive_bytes_go_with_their_content_even_after_a_replay(billing, workers, clock, tables_holding):
    mark()
    sent = billing.send(type="reset", attachments=[billing.attachment(b"code", f"{SECRET}.pdf")])
    workers.drain()
    ok(billing.put_file(b"code"))
    ok(billing.publish(sent))
    clock.advance(hours=25)

    assert remove()
    assert (tables_holding(SECRET), File.objects.count()) == (set(), 0)


def test_a_replay_that_meets_pruning_does_not_keep_a_file_for_ever(billing, workers, clock, monkeypatch):
    mark()
    sent = billing.send(type="reset", attachments=[billing.attachment(b"code")])
    workers.drain()
    clock.advance(hours=25)
    ok(billing.put_file(b"code"))
    gate = Gate(monkeypatch, storage, "release")
    pruning = gate.hold(remove)
    replaying = in_background(lambda: billing.publish(sent))
    until_someone_waits_for_a_lock()
    gate.open()

    assert pruning.result(60) and replaying.result(60).status_code == 200
    assert sweep() and not File.objects.exists()


def test_one_transaction_of_pruning_removes_only_so_many_files(billing, workers, clock, monkeypatch):
    mark()
    billing.send(type="reset", attachments=[billing.attachment(content) for content in (b"a", b"b", b"c")])
    workers.drain()
    clock.advance(hours=25)
    monkeypatch.setattr(storage, "REMOVED_AT_A_TIME", 1)

    assert remove() and File.objects.count() == 2
    assert sweep() and not File.objects.exists()
