"""A network between the browser and the server, which a test can cut."""

import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, server_url):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.is_up = True
        self._server = ("127.0.0.1", urlsplit(server_url).port)
        self._sockets = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def finish_request(self, client, address):
        self._sockets.append(client)
        if self.is_up:
            with socket.create_connection(self._server) as server:
                threading.Thread(target=self._pass_on, args=[server, client], daemon=True).start()
                self._pass_on(client, server)

    @staticmethod
    def _pass_on(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def cut(self):
        self.is_up = False
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def server_close(self):
        self.shutdown()
        self.cut()
        super().server_close()
