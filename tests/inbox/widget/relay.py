"""A network between the browser and the server that a test can cut."""

import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


def _hang_up(*ends):
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    _hang_up(source, target)


class _Link(BaseRequestHandler):
    def handle(self):
        self.server.clients.append(self.request)
        if self.server.is_up:
            with socket.create_connection(("127.0.0.1", self.server.port_behind)) as behind:
                threading.Thread(target=_copy, args=(behind, self.request), daemon=True).start()
                _copy(self.request, behind)


class Relay(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Link)
        self.port_behind, self.clients, self.is_up = urlsplit(url).port, [], True
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def cut(self):
        self.is_up = False
        _hang_up(*self.clients)

    def __exit__(self, *_):
        self.cut()
        self.shutdown()
        self.server_close()
