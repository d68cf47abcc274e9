import os
import select
import socket

from tests.support.webhook import WebhookServer


def reply(body=b"", status=200, **headers):
    """An answer for a `WebhookServer`, after which the connection stays open."""

    def answer(handler):
        handler.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(body)
        handler.close_connection = False

    return answer


def use_proxy(monkeypatch, url):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTP_PROXY", url)
    monkeypatch.setenv("HTTPS_PROXY", url)


class Proxy(WebhookServer):
    """Answers plain requests itself, and joins every tunnel to `server`."""

    def __init__(self, server):
        super().__init__()
        self.url, self.tunnels = self.url.removesuffix("/receipts"), []

        class Handler(self.RequestHandlerClass):
            def do_CONNECT(self):
                self.server.tunnels.append((self.path, self.headers["Proxy-Authorization"]))
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                self.close_connection = True
                with socket.create_connection(server.server_address) as far:
                    other = {far: self.connection, self.connection: far}
                    while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                        other[ready].sendall(data)

        self.RequestHandlerClass = Handler
