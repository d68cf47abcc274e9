"""Templates, and a writer who asks of the console what the editor's script does."""

import json
import re
from copy import deepcopy

from django.contrib.auth.models import User

from messages_project.setup.applying import apply_setup
from publications.models import MessageTemplate
from tests.support.clients import ok
from tests.support.console import operator, page_of

TEMPLATES, TYPE = "/admin/publications/messagetemplate/", "invoice.issued"
INVOICE = {
    "sample": {"number": 7, "total": 120},
    "languages": {
        "en": {
            "title": "Invoice {{ attributes.number }} is ready",
            "body": 'Hello {{ person.name | default: "there" }},\n\nPay **{{ attributes.total | money: "EUR" }}**.\n',
            "actions": [{"label": "Pay", "url": "https://acme.example/pay/{{ attributes.number }}"}],
        },
        "de": {"title": "Rechnung {{ attributes.number }} ist da"},
    },
}


def set_template(tenant=None, definition=INVOICE):
    templates = {"templates": {TYPE: definition}}
    apply_setup({"tenants": {tenant: templates}} if tenant else templates)
    return MessageTemplate.objects.get(tenant__key=tenant, type=TYPE)


def invoice(publisher, id=None, tenant="acme", title=None, **attributes):
    return publisher.send(title, id=id, type=TYPE, tenant=tenant, attributes={"number": 1, "total": 5} | attributes)


def writer(name="wendy", **reach):
    console = operator(name, role="editor", **reach or {"all_tenants": True})
    User.objects.filter(username=name).update(email=f"{name}@example.org")
    return console


class Editing:
    """One open editor."""

    def __init__(self, console, template):
        self.console = console
        self.page = console.get(template if isinstance(template, str) else page_of(template), follow=True)
        self.start = json.loads(re.search(r'<script id="start"[^>]*>(.*?)</script>', self.page.text)[1])
        self.base, self.draft, self.live = self.start["draft"], deepcopy(self.start["draft"]), self.start["live"]

    @property
    def events(self):
        return [event.event_id for event in self.page.context_data["events"]]

    def write(self, language="en", **texts):
        self.draft["languages"].setdefault(language, {}).update(texts)
        return self

    def post(self, name, /, **question):
        return self.console.post(self.start["urls"][name], question, content_type="application/json")

    def _ask(self, name, /, **options):
        question = {"draft": self.draft, "language": "en", "based_on": self.live["number"] if self.live else 0}
        return ok(self.post(name, **question | options))

    def preview(self, **options):
        return self._ask("preview", **options)

    def test(self, **options):
        return self._ask("test", **options)

    def save(self, **options):
        answer = ok(self.post("save", draft=self.draft, base=self.base, **options))
        if "draft" in answer:
            self.draft, self.base, self.live = deepcopy(answer["draft"]), answer["base"], answer["live"]
        return answer
