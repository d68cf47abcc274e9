"""A small router in front of Django. It hands streams to their handler, and bounds every other body."""

import re

from django.core.wsgi import get_wsgi_application

from messages_project.core.problems import Problem
from messages_project.core.web.bodies import MIB, Body, Message, Receive
from messages_project.core.web.callers import STRANGER

THREADS = 8
RESERVED_THREADS = 4
_FILE_PATH = re.compile(r"/tenants/[^/]+/files/[^/]+$")

_wsgi = get_wsgi_application()

# These can be imported only now that Django is set up.
from inbox.stream.handler import Streams  # noqa: E402
from messages_project.core.web.asgi import DjangoThreads, Download, Send  # noqa: E402
from messages_project.site.errors import refusal_for  # noqa: E402
from messages_project.site.senders import identify  # noqa: E402
from publications.content.files import storage  # noqa: E402

_views = DjangoThreads(_wsgi, "views", identify, shared=THREADS, reserved=RESERVED_THREADS)
# One each, so that the process is seen to be alive even while the database hangs.
_probes = {path: DjangoThreads(_wsgi, path, lambda request: STRANGER) for path in ("/healthz", "/readyz")}
streams = Streams(_wsgi, identify)


def body_limit(path: str) -> int:
    if path.endswith("/people") or path.startswith("/scim/"):
        return 16 * MIB
    return storage.MOST_BYTES if _FILE_PATH.search(path) else 4 * MIB


async def _refuse(scope: Message, problem: Problem, send: Send) -> None:
    refusal = refusal_for(scope["path"], problem)
    headers = [(b"content-type", refusal["Content-Type"].encode()), (b"content-length", b"%d" % len(refusal.content))]
    await send({"type": "http.response.start", "status": refusal.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": refusal.content})


async def application(scope: Message, receive: Receive, send: Send) -> None:
    if (scope["method"], scope["path"]) == ("GET", streams.path):
        await streams(scope, receive, send)
        return
    body = Body(scope, receive, body_limit(scope["path"]))
    try:
        await body.take_if_small()
        answer = await _probes.get(scope["path"], _views).answer(scope, body)
    except Problem as problem:
        await _refuse(scope, problem, send)
        return
    await send(answer.start)
    if isinstance(answer.response, Download):
        await _views.send_pieces(scope, answer.response, receive, send)
    await send({"type": "http.response.body", "body": answer.body})
