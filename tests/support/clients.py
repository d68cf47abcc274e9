"""Publishers and people, calling the API as they would."""

import base64
import hashlib
import json
from datetime import timedelta
from itertools import count
from urllib.parse import quote, urlencode

from django.test import Client

from audiences.identity.tokens import issue_person_token, issue_publisher_token

API = "/api/messages/v1"
_numbers = count(1)
# Shared, since a new one loads the middleware.
_handler = Client().handler


def event(title="Hello", *, id=None, type="note", tenant="acme", source="/billing", subject=None, **data):
    """`people`, `groups`, `roles`, `everyone`, `watchers` and `without` make the audience; the rest is `data`."""
    names = {"people": "people", "groups": "groups", "roles": "roles", "everyone": "everyone", "without": "except"}
    names["watchers"] = "watchers"
    audience = {member: data.pop(name) for name, member in names.items() if name in data}
    return {
        "specversion": "1.0",
        "source": source,
        "id": id or f"event-{next(_numbers)}",
        "type": type,
        **({"tenant": tenant} if tenant else {}),
        **({"subject": subject} if subject else {}),
        "data": {"title": title, "audience": audience or {"people": ["ada"]}, **data},
    }


def in_base64(event):
    encoded = base64.b64encode(json.dumps(event["data"], ensure_ascii=False, indent=1).encode()).decode()
    return {name: value for name, value in event.items() if name != "data"} | {"data_base64": encoded}


def identity(event):
    return {"source": event["source"], "id": event["id"]}


def ok(response, status=200):
    assert response.status_code == status, response.content
    return response.json()


def problem(response, status, code=None):
    document = ok(response, status)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert document["detail"]
    assert document["type"].startswith(f"urn:messages:problem:{code or ''}")
    return document


def pointers(response):
    return [error["pointer"] for error in problem(response, 422, "invalid")["errors"]]


class Caller:
    def __init__(self, token):
        self.token = token

    def request(self, method, path, body=None, *, content_type="application/json", headers=None, **query):
        """A body that is not bytes is sent as JSON. Other keywords make the query string."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (headers or {})
        query = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
        client = Client()
        client.handler = _handler
        return client.generic(method, f"{API}{path}?{query}", body or b"", content_type, headers=headers)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def put(self, path, body=None, **options):
        return self.request("PUT", path, body, **options)

    def patch(self, path, body=None, **options):
        return self.request("PATCH", path, body, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def all(self, path, **query):
        page = ok(self.get(path, limit=100, **query))
        return page["items"] + (self.all(path, **query | {"cursor": page["next"]}) if page["next"] else [])


class Publisher(Caller):
    def __init__(self, name, tenant="acme"):
        super().__init__(issue_publisher_token(name, timedelta(hours=1)))
        self.tenant = f"/tenants/{tenant}"

    def publish(self, event):
        return self.post("/publications", event, content_type="application/cloudevents+json")

    def send(self, *arguments, **options):
        """Publishes a new `event(...)`, and returns it."""
        ok(self.publish(made := event(*arguments, **options)), 202)
        return made

    def send_all(self, events):
        for start in range(0, len(events), 100):
            results = ok(self.post("/publications", events[start : start + 100]))["results"]
            assert {result["status"] for result in results} == {202}
        return events

    def put_file(self, content, sha256=None):
        path = f"{self.tenant}/files/{sha256 or hashlib.sha256(content).hexdigest()}"
        return self.put(path, content, content_type="application/octet-stream")

    def attachment(self, content=b"%PDF-1.7", name="invoice.pdf", content_type="application/pdf"):
        """Puts a file, and returns the member of `attachments` that names it."""
        response = self.put_file(content)
        assert response.status_code in (200, 201), response.content
        return {"sha256": response.json()["sha256"], "name": name, "content_type": content_type}

    def receipt(self, event):
        return self.get("/publications/receipt", **identity(event))

    def delivery(self, event):
        return ok(self.receipt(event))["delivery"]

    def outcomes(self, event):
        return ok(self.get("/publications/outcomes", **identity(event)))

    def retract(self, event):
        return self.post("/publications/retract", **identity(event))

    def put_person(self, id, **fields):
        response = self.put(f"{self.tenant}/people/{quote(id, safe='')}", fields)
        assert response.status_code in (200, 201), response.content
        return response.json()

    def add_people(self, count, **fields):
        people = [{"id": f"p{number}", "email": f"p{number}@example.org", **fields} for number in range(count)]
        ok(self.post(f"{self.tenant}/people", people))
        return [person["id"] for person in people]

    def digests(self, **query):
        """In full, oldest first."""
        listed = self.all(f"{self.tenant}/digests", **query)
        return [ok(self.get(f"{self.tenant}/digests/{digest['id']}")) for digest in reversed(listed)]

    def digest(self, **query):
        [only] = self.digests(**query)
        return only


class Person(Caller):
    def __init__(self, id, tenant="acme"):
        super().__init__(issue_person_token(tenant, id, timedelta(hours=1)))
        self.id = id

    def items(self, **query):
        return self.all("/inbox/items", **query)

    def titles(self, **query):
        return [item["title"] for item in self.items(**query)]

    def counts(self):
        return ok(self.get("/inbox/counts"))

    def change(self, item, **changes):
        return ok(self.patch(f"/inbox/items/{item['id']}", changes))

    def prefer(self, **patch):
        return ok(self.patch("/preferences", patch))


class Follower:
    """A client that knows only what the change feed has told it."""

    def __init__(self, person, cursor=None):
        self.person, self.cursor, self.items = person, cursor, {}

    def catch_up(self):
        changes, more = [], True
        while more:
            page = ok(self.person.get("/inbox/changes", cursor=self.cursor, limit=7))
            self.cursor, more = page["cursor"], page["more"]
            changes += page["changes"]
        for change in changes:
            if change["op"] == "upsert":
                self.items[change["item"]["id"]] = change["item"]
            else:
                self.items.pop(change["id"], None)
        return changes
