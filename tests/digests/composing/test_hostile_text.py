"""Whatever a body, a title, a label or a name holds, only our own markup and allowed links are sent."""

import json
import re
from html.parser import HTMLParser
from types import SimpleNamespace

import apprise
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from audiences.models import Person
from audiences.routing.cohorts import cohort_of
from digests.composing.rendering import render_for_its_reader
from digests.composing.short import read_short
from digests.models import Digest
from digests.providers.apprise import _as_html, _inert
from digests.providers.slack.blocks import post_of
from messages_project.explain.preview.drafts import UNSTORED, draft_of, entry_of
from tests.publications.content.fuzzing import PIECES, Parsed, seeded
from tests.support.clients import event

MENTIONS = ["<!channel>", "<@U024BE7LH>", "<https://evil.example|bank>", "@everyone", " @room", "<b>", '" onclick="x']
pieces = st.sampled_from(PIECES + MENTIONS * 2)
words = st.lists(pieces, min_size=1, max_size=8).map("".join)
names = words.map(lambda text: re.sub(r"[\x00-\x1f]", " ", text)[:255])
links = words.map(lambda text: "https://ok.example/" + re.sub(r"[\x00-\x20]", "", text))
contents = st.fixed_dictionaries(
    {
        "title": words,
        "body": st.lists(pieces, max_size=30).map("".join),
        "format": st.sampled_from(["markdown", "markdown", "text"]),
        "actions": st.lists(st.fixed_dictionaries({"label": names, "url": links}), max_size=3),
    },
    optional={
        "url": links,
        "actor": st.fixed_dictionaries({"id": names, "name": names}, optional={"avatar_url": links}),
    },
)
LARGEST = {
    "title": "😀" * 500,
    "format": "markdown",
    "url": "https://ok.example/" + "é" * 490,
    "actions": [{"label": "😀" * 255, "url": "https://ok.example/" + "é" * 490}] * 3,
}
fuzzed = settings(seeded, max_examples=150, suppress_health_check=list(HealthCheck))

_LOOK = {"class", "style", "lang", "dir", "align", "aria-hidden"}
_BOXES = _LOOK | {"role", "width", "height", "cellpadding", "cellspacing", "bgcolor", "valign"}
_PLAIN = "html head title style body div span p b br hr strong em s code pre blockquote ul li thead tbody tr"
_IN_MAIL = {
    **dict.fromkeys([*_PLAIN.split(), *(f"h{level}" for level in range(1, 7))], _LOOK),
    **dict.fromkeys(["table", "td", "th"], _BOXES),
    "meta": {"charset", "name", "content"},
    "ol": _LOOK | {"start"},
    "a": _LOOK | {"href", "rel"},
    "img": {"src", "alt", "width", "height", "referrerpolicy", "style"},
}
_URI = re.compile(r"https?://[\w.-]+(:\d+)?([/?#]([\w.~:/?#@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*)?", re.ASCII)


class ParsedMail(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.pictures, self.comments, self.open = [], [], []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        assert given.keys() <= _IN_MAIL[tag] and len(given) == len(attributes)
        assert re.fullmatch(r"[\w\s#%:;,.'-]*", given.get("style", ""))
        assert tag not in ("meta", "style", "title") or "body" not in self.open
        if tag == "a":
            assert "a" not in self.open and re.fullmatch(r"(?i)https?://[^\x00-\x20]+", given["href"])
        if tag == "img":
            self.pictures.append((given["src"], given["referrerpolicy"]))
        self.open += [tag] * (tag not in ("br", "hr", "img", "meta"))

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_comment(self, data):
        self.comments.append(data)


@pytest.fixture
def rendered(world, clock):
    person = Person.objects.get(tenant__key="acme", external_id="ada")
    cohort = cohort_of(person.pk)

    def render(content, channel, count=1):
        draft = draft_of(cohort.tenant, event(**content), now=clock.now)
        digest = Digest(pk=UNSTORED, person=person, channel=channel, mode="instant", send_token="0" * 32)
        entries = [entry_of(draft, channel) for _ in range(count)]
        return render_for_its_reader(digest, entries, cohort, {UNSTORED: draft.publication}, clock.now)

    return render


@fuzzed
@given(content=contents)
def test_in_mail(rendered, content):
    ours = ParsedMail(rendered({}, "email").html)
    avatar = content.get("actor", {}).get("avatar_url")
    for count in (1, 2):
        render = rendered(content, "email", count)
        parsed = ParsedMail(render.html)

        assert (parsed.open, parsed.comments) == ([], ours.comments)
        assert parsed.pictures == [(avatar, "no-referrer")] * count * bool(avatar)
        assert not re.search(r"[\x00-\x1f\u2028]", render.subject)


def check_slack(element, allowed):
    """By Slack's reference for Block Kit."""
    kind, inline = element["type"], {"text", "link"}
    assert kind in allowed
    if "url" in element:
        assert _URI.fullmatch(element["url"]) and len(element["url"]) <= 3000
    if kind in inline:
        assert element["text"] and element.get("style", {}).keys() <= {"bold", "italic", "strike", "code"}
    elif kind == "button":
        assert element["text"]["type"] == "plain_text" and 0 < len(element["text"]["text"].encode("utf-16-le")) <= 150
    else:
        holds = {
            "actions": {"button"},
            "rich_text": {f"rich_text_{name}" for name in ("section", "list", "quote", "preformatted")},
            "rich_text_list": {"rich_text_section"},
        }
        ids = [each["action_id"] for each in element["elements"] if "action_id" in each]
        assert element["elements"] and len(ids) == len(set(ids)) and element.get("indent", 0) <= 8
        for each in element["elements"]:
            check_slack(each, holds.get(kind, inline))


@fuzzed
@given(content=contents)
@example(content=LARGEST | {"body": "*a* [b](https://ok.example/) " * 600})
@example(content=LARGEST | {"body": "".join(f"{'  ' * depth}-\n" for depth in range(11)) + "\n>\n\n```\n```"})
@example(content={"title": " ", "body": "", "actions": [{"label": " ", "url": "https://ok.example/"}]})
def test_in_chat(rendered, content):
    message = read_short(rendered(content, "chat"))

    post = post_of(message, message)
    assert not re.search("[<>]", post["text"]) and 0 < len(post["blocks"]) <= 50
    assert len(json.dumps(post["blocks"], ensure_ascii=False, separators=(",", ":"))) <= 10_000
    for block in post["blocks"]:
        check_slack(block, {"rich_text", "actions"})

    html = _as_html(message, SimpleNamespace(service_name="Matrix", body_maxlen=4096))
    telegram = apprise.Apprise.instantiate("tgram://123456789:a-token/4242").dialect_convert(html, "html")
    assert set(re.findall(r"</?([^\s>]*)", telegram)) <= {"a", "b", "i", "s", "code", "pre", "blockquote"}
    assert all(map(_URI.fullmatch, (parsed := Parsed(html)).links))
    assert not re.search(r"@everyone|(?<![\w/])@\w", parsed.text)
    assert not re.search(r"@everyone|(?<![\w/])@\w|<[^\s\u200b]|\]\(", _inert(message).text)
