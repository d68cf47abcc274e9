"""One test leaves nothing at work for the next."""

import socket
import threading
import time
from urllib.parse import urlsplit

from messages_project.core.web.asgi import DjangoThreads
from tests.support.live_server import end_requests


def test_a_request_whose_sender_has_left_is_waited_for(live, monkeypatch):
    began, ended, answer = threading.Event(), threading.Event(), DjangoThreads._answer

    def slowly(*arguments):
        began.set()
        time.sleep(0.2)
        answered = answer(*arguments)
        ended.set()
        return answered

    monkeypatch.setattr(DjangoThreads, "_answer", slowly)
    with socket.create_connection(("127.0.0.1", urlsplit(live).port)) as sender:
        sender.sendall(b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert began.wait(60)

    end_requests()

    assert ended.is_set()
