import gzip
import re

from django.test import Client

from audiences.languages.catalogues import catalogues
from inbox.widget.strings import strings
from tests.support.clients import ok
from tests.support.environment import BASE_URL, ROOT
from tests.support.world import configure


def test_the_script_is_small_public_and_cached():
    answer = Client().get("/inbox/widget.js", headers={"Accept-Encoding": "gzip"})
    assert len(answer.content) < 25_000
    assert b"customElements.define" in gzip.decompress(answer.content)
    assert answer.headers["Access-Control-Allow-Origin"] == "*"
    assert Client().get("/inbox/widget.js", headers={"If-None-Match": answer.headers["ETag"]}).status_code == 304


def test_every_string_is_used_and_in_the_guide():
    folders = [ROOT / "inbox/widget/source", ROOT / "packages/node/src/store"]
    source = "".join(path.read_text() for folder in folders for path in folder.glob("*.[jt]s"))
    assert set(re.findall(r'say\("(\w+)"', source)) <= strings().keys() <= set(re.findall(r"\w+", source))
    assert strings().keys() <= set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/widget.md").read_text()))


def test_the_widget_links_to_the_pages_only_if_a_visitor_could_sign_in(ada):
    setup = ok(ada.get("/inbox/widget"))
    assert (setup["tenant_name"], setup["inbox_url"], setup["preferences_url"]) == ("Acme Ltd", None, None)
    configure(sign_in_url="https://app.acme.example/notifications")
    assert ok(ada.get("/inbox/widget"))["inbox_url"] == f"{BASE_URL}/inbox/?tenant=acme&reader={setup['reader']}"


def test_the_server_translates_into_the_host_pages_language(ada):
    words = [ok(ada.get("/inbox/widget", language=tag))["strings"]["snoozed"] for tag in ("de-AT", "../de", None)]
    assert words == ["Zurückgestellt", "Snoozed", "Snoozed"]


def test_the_script_holds_one_language_and_is_small_in_each():
    closes = {"en": "Close", "de": "Schließen", "ar": "إغلاق"}
    for tag in catalogues():
        answer = Client().get("/inbox/widget.js", {"language": tag}, headers={"Accept-Encoding": "gzip"})
        script = gzip.decompress(answer.content).decode()
        assert len(answer.content) < 25_000
        assert {each for each, word in closes.items() if f'"{word}"' in script} == {tag} & closes.keys()
