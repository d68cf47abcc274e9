"""A browser with a cookie jar and no JavaScript, and ways into the pages for a real one."""

import html
import re
from html.parser import HTMLParser
from urllib.parse import urljoin

from django.test import Client

from tests.support.clients import Publisher, ok


def link_for(person="ada", *, tenant="acme", **request):
    backend = Publisher("backend" if tenant == "acme" else "rival", tenant)
    return ok(backend.post(f"{backend.tenant}/sign-in", {"person": person, **request}))["url"]


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())


def titles_on(response):
    return [html.unescape(re.sub(r"<[^>]*>", "", title)) for title in re.findall(r"<h3.*?</h3>", response.text, re.S)]


def link_on(response, relation):
    found = re.search(rf'rel="{relation}" href="([^"]*)"', response.text)
    return found and html.unescape(found[1])


class _Forms(HTMLParser):
    """Each form as (its action, what it would send, the values of its buttons by their labels)."""

    def __init__(self, markup):
        super().__init__()
        self.forms = []
        self.feed(markup)

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        if tag == "form" and attributes.get("method") == "post":
            self.forms.append((attributes["action"], {}, []))
        elif not self.forms:
            return
        elif tag == "input" and "name" in attributes:
            if attributes["type"] != "checkbox" or "checked" in attributes:
                self.forms[-1][1][attributes["name"]] = attributes.get("value", "on" if "checked" in attributes else "")
        elif tag == "select":
            self._select = attributes["name"]
        elif tag == "option" and "selected" in attributes:
            self.forms[-1][1][self._select] = attributes["value"]
        elif tag == "button" and "value" in attributes:
            self.forms[-1][2].append(attributes["value"])


class Visitor(Client):
    def __init__(self, **options):
        super().__init__(enforce_csrf_checks=True, **options)

    def submit(self, response, changes=None, *, follow=True):
        """Sends the page's last form."""
        action, values, _ = _Forms(response.text).forms[-1]
        return self.post(action, values | (changes or {}), follow=follow)

    def press(self, response, button, **changes):
        """Presses the first button whose value begins so. It must be on the page."""
        values = _Forms(response.text).forms[-1][2]
        return self.submit(response, {"do": next(value for value in values if value.startswith(button)), **changes})

    def sign_in(self, person="ada", **options):
        assert self.submit(self.get(link_for(person, **options)), follow=False).status_code == 303
        return self

    def sign_out(self):
        action, values, _ = _Forms(self.get("/inbox/").text).forms[0]
        return self.post(action, values, follow=True)


def open_inbox(page, person="ada", **request):
    """Signs in with the browser's cookies, but draws only the page that the link leads to."""
    if page.url != "about:blank":
        page.goto("about:blank")  # An inbox reloads when its reader changes, which would cut the visit short.
    link = link_for(person, **request)
    _, values, _ = _Forms(page.request.get(link).text()).forms[-1]
    target = page.request.post(link, form=values, max_redirects=0).headers["location"]
    page.context.clear_cookies(name="messages_answer")  # With it, the page would ignore clicks for a moment.
    assert page.goto(urljoin(link, target)).ok
    return page
