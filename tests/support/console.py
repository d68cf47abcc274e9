"""Operators, using the console as a browser would."""

import re
from html.parser import HTMLParser
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.test import Client

from audiences.models import Operator, Tenant
from tests.support.world import configure

PASSWORD = "correct horse"
DIGESTS, ENTRIES = "/admin/digests/digest/", "/admin/digests/entry/"
# What a confirmation page adds to the form that led to it.
CONFIRMED = {"asked_at": "2100-01-01", "newest": 2**62}


class _Form(HTMLParser):
    """What a browser would send for the last form on a page that posts."""

    def __init__(self, html):
        super().__init__()
        self.values, self._open = {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form" and given.get("method") == "post":
            self.values = {}
        elif tag in ("textarea", "select"):
            self._open = (tag, given["name"])
        elif tag == "option" and "selected" in given:
            self._add(self._open[1], given["value"])
        elif tag == "input" and "name" in given and given["type"] != "submit":
            if given["type"] != "checkbox":
                self._add(given["name"], given.get("value", ""))
            elif "checked" in given:
                self._add(given["name"], given.get("value", "on"))

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self._add(self._open[1], data.removeprefix("\n"))

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self._open = None

    def _add(self, name, value):
        self.values.setdefault(name, []).append(value)


class Console(Client):
    def read(self, path, **query):
        response = self.get(path, query or None)
        assert response.status_code == 200, path
        return response.text

    def rows(self, path, **query):
        return list(self.get(path, query or None).context_data["cl"].result_list)

    def submit(self, page, **changes):
        """Posts the page's form as it stands, but for the changes. None clears a checkbox."""
        values = {name: value for name, value in (_Form(page.text).values | changes).items() if value is not None}
        return self.post(page.wsgi_request.get_full_path(), values)

    def save(self, path, **changes):
        assert self.refusals(path, **changes) == {}

    def refusals(self, path, **changes):
        response = self.submit(self.get(path), **changes)
        assert "/login/" not in response.get("Location", "")
        if response.status_code == 302:
            return {}
        return dict((response.context_data.get("form") or response.context_data["adminform"].form).errors)

    def choose(self, path, action, rows, *, across=False):
        """Returns the page that asks for confirmation."""
        chosen = {"_selected_action": [row.pk for row in rows], "select_across": int(across)}
        return self.post(path, {"action": action, "index": 0, **chosen})

    def confirm(self, page, **changes):
        """Returns the page that follows."""
        return self.read(self.submit(page, **changes)["Location"])


def give_role(name, role, tenants=None):
    made = Operator.objects.create(user=User.objects.get(username=name), role=role, all_tenants=not tenants)
    made.tenants.set(Tenant.objects.filter(key__in=tenants or []))


def operator(name, *, tenants=None, is_superuser=False, role="operator", all_tenants=False):
    user = User.objects.create_user(name, password=PASSWORD, is_staff=True, is_superuser=is_superuser)
    if tenants or all_tenants:
        give_role(name, role, tenants)
    console = Console()
    console.force_login(user)
    return console


def page_of(row):
    return f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/change/"


def category_page(tenant, name=None, action=""):
    return f"/admin/audiences/tenant/{tenant.pk}/category/{action}" + (f"?{urlencode({'name': name})}" if name else "")


def form_of(person, name="edit"):
    return f"/admin/audiences/person/{person.pk}/{name}/"


def words(html):
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


def without_csrf(html):
    """The token is random, so now and then it spells a short word that the page must lack."""
    return re.sub(r'name="csrfmiddlewaretoken" value="[A-Za-z0-9]{64}"', "", html)


def mail_at_once(tenant="acme", **settings):
    """Each mail leaves by itself, and has one attempt."""
    configure(tenant, default={"email": "instant"}, digests={"all": {"max_send_attempts": 1}}, **settings)
