"""Both ends of SCIM: a client that pushes to Messages, and a real scim2-server for it to pull."""

import json
import threading
from functools import cache
from urllib.parse import parse_qsl, urlencode
from wsgiref.simple_server import WSGIRequestHandler, make_server

import httpx
from django.test import Client
from scim2_server.memory import InMemoryStorage
from scim2_server.testserver.application import BearerTokenApplication
from scim2_server.testserver.cli import ThreadingWSGIServer
from scim2_server.utils import load_default_provider

from tests.support.clients import ok

SCIM_JSON = "application/scim+json"
USER = "urn:ietf:params:scim:schemas:core:2.0:User"
GROUP = "urn:ietf:params:scim:schemas:core:2.0:Group"
ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
TOKEN = "a-secret-of-the-directory"


def refusal(response, status, scim_type=None):
    document = ok(response, status)
    assert response.headers["Content-Type"] == SCIM_JSON
    assert document["schemas"] == ["urn:ietf:params:scim:api:messages:2.0:Error"]
    assert (document["status"], document.get("scimType")) == (str(status), scim_type), document
    return document["detail"]


def person(backend, id):
    return ok(backend.get(f"{backend.tenant}/people/{id}"))


def user_body(name, /, **attributes):
    return {"schemas": [USER], "userName": name, **attributes}


def members(*users):
    return [{"value": user["id"]} for user in users]


class Provisioner:
    def user(self, name, /, **attributes):
        return ok(self.request("POST", "/Users", user_body(name, **attributes)), 201)

    def group(self, name, *users):
        body = {"schemas": [GROUP], "displayName": name, "members": members(*users)}
        return ok(self.request("POST", "/Groups", body), 201)

    def on(self, method, resource, body=None, **query):
        return self.request(method, f"/{resource['meta']['resourceType']}s/{resource['id']}", body, **query)

    def patch(self, resource, *operations, **query):
        body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": operations}
        return self.on("PATCH", resource, body, **query)

    def change(self, resource, op, path, value=None):
        response = self.patch(resource, {"op": op, "path": path} | ({} if value is None else {"value": value}))
        assert response.status_code in (200, 204), response.content

    def delete(self, resource):
        assert self.on("DELETE", resource).status_code == 204

    def read(self, resource, **query):
        return ok(self.on("GET", resource, **query))

    def member_ids(self, group):
        return {member["value"] for member in self.read(group).get("members", ())}


class Scim(Provisioner):
    def __init__(self, token, tenant="acme"):
        self.base, self.headers = f"/scim/v2/{tenant}", {"Authorization": f"Bearer {token}"}

    def request(self, method, path, body=None, **query):
        content = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
        url = f"{self.base}{path}" + (f"?{urlencode(query)}" if query else "")
        return Client().generic(method, url, content, SCIM_JSON, headers=self.headers)


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


_provider = cache(load_default_provider)


class Directory(Provisioner):
    """`before_page(path, start)` runs before each page is served, and may answer in its place."""

    def __init__(self):
        self.pages, self.before_page = [], lambda path, start: None
        self._application = BearerTokenApplication(InMemoryStorage(), _provider(), bearer_tokens=[TOKEN])
        self._server = make_server("127.0.0.1", 0, self._serve, ThreadingWSGIServer, _Quiet)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v2"
        self.pull = {"url": self.url, "token": TOKEN, "every": "15m", "stale_after": "2h"}
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": SCIM_JSON}
        self._client = httpx.Client(headers=headers, trust_env=False, verify=False, timeout=60)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._client.close()

    def _serve(self, environ, start_response):
        if start := dict(parse_qsl(environ["QUERY_STRING"])).get("startIndex"):
            self.pages.append(page := (environ["PATH_INFO"].removeprefix("/v2"), int(start)))
            if answer := self.before_page(*page):
                status, headers, chunks = answer
                start_response(f"{status} Answer", list(headers.items()))
                return chunks
        return self._application(environ, start_response)

    def request(self, method, path, body=None, **query):
        return self._client.request(method, f"{self.url}{path}", json=body, params=query)

    def once(self, page, action, *, visit=1):
        """Runs the action just before the nth serving of a page from now."""
        self.pages.clear()

        def before_page(*asked):
            if asked == page and self.pages.count(page) == visit:
                action()

        self.before_page = before_page
