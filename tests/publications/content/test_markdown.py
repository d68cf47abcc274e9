"""Bodies: what Markdown and text become, how they are cut, and that nothing but our own markup comes out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from publications.content.markdown import read_body
from tests.publications.content.fuzzing import Parsed, hostile, seeded
from tests.support.clients import event, ok, problem
from tests.support.world import configure

TABLE = "| item | amount |\n|---|--:|\n| Seats | 120 |"


def link(url, label=None):
    return f'<a href="{url}" rel="noreferrer">{label or url}</a>'


def markdown(source):
    return read_body(source, "markdown")


@pytest.mark.parametrize(
    ("source", "html", "text"),
    [
        ("**a** *b* ~~c~~ `<d>`", "<p><strong>a</strong> <em>b</em> <s>c</s> <code>&lt;d&gt;</code></p>", "a b c <d>"),
        ("\ufeff# a\r\nb\r\nc", "<h1>a</h1><p>b<br>c</p>", "a\n\nb\nc"),
        ("> a\n>\n> b\n\n---", "<blockquote><p>a</p><p>b</p></blockquote><hr>", "> a\n>\n> b"),
        ("3. a\n   - b\n4. c", '<ol start="3"><li>a<ul><li>b</li></ul></li><li>c</li></ol>', "3. a\n   - b\n4. c"),
        ("```x\n<b>\n https://a.b/_c_/d\n```", "<pre>&lt;b&gt;\n https://a.b/_c_/d</pre>", "<b>\n https://a.b/_c_/d"),
        (
            TABLE,
            '<table><thead><tr><th>item</th><th align="right">amount</th></tr></thead>'
            '<tbody><tr><td>Seats</td><td align="right">120</td></tr></tbody></table>',
            "item  amount\nSeats  120",
        ),
        ("<div>**a**</div>", "<p>&lt;div&gt;<strong>a</strong>&lt;/div&gt;</p>", "<div>a</div>"),
        ("[a](https://a.b)", f"<p>{link('https://a.b', 'a')}</p>", "a (https://a.b)"),
        ("![a](https://a.b/i.png)", f"<p>{link('https://a.b/i.png', 'a')}</p>", "a (https://a.b/i.png)"),
        ("![](https://a.b/i.png)", f"<p>{link('https://a.b/i.png')}</p>", "https://a.b/i.png"),
        ("[![a](https://a.b/i.png)](https://c.d)", f"<p>{link('https://c.d', 'a')}</p>", "a (https://c.d)"),
        ("[a](javascript:b)", "<p>a (javascript:b)</p>", "a (javascript:b)"),
        ("![a](data:image/png,b)", "<p>a (data:image/png,b)</p>", "a (data:image/png,b)"),
        ("[a](/b) <c@d.e>", "<p>a (/b) c@d.e</p>", "a (/b) c@d.e"),
        ("**https://a.b**", f"<p><strong>{link('https://a.b')}</strong></p>", "https://a.b"),
    ],
)
def test_markdown_as_html_and_as_text(source, html, text):
    assert (markdown(source).html, markdown(source).text) == (html, text)


@pytest.mark.parametrize("format", ["text", "markdown"])
@pytest.mark.parametrize(
    ("source", "url"),
    [
        ("See https://a.b/c.", "https://a.b/c"),
        ("(https://a.b/c_(d)), then", "https://a.b/c_(d)"),
        ("<https://a.b/c>", "https://a.b/c"),
        ('"HTTP://a.b/?c=1&copy=2#d"', "HTTP://a.b/?c=1&copy=2#d"),
        ("https://a.b/?token=-_c_-~d~-e!", "https://a.b/?token=-_c_-~d~-e"),
        ("見てhttps://a.b/請求書。次", "https://a.b/請求書"),
    ],
)
def test_a_bare_url_is_a_link(format, source, url):
    assert Parsed(read_body(source, format).html).links == [url]


@seeded
@given(hostile, st.integers(0, 40), st.integers(1, 4))
def test_only_our_own_tags_and_allowed_links_come_out(source, characters, lines):
    for body in (markdown(source), read_body(source, "text")):
        Parsed(body.html)
        before = body.html
        assert set(Parsed(body.shortened(characters, lines).html).links) <= set(Parsed(body.html).links)
        assert body.with_texts(str).html == before


@seeded
@given(hostile)
def test_text_stays_as_it_was_written(source):
    body = read_body(source, "text")
    parsed = Parsed(body.html)
    assert set(parsed.tags) <= {"p", "br", "a"}
    assert (body.text, parsed.text) == (source, source.replace("\r\n", "\n").replace("\r", "\n"))


@pytest.mark.parametrize(
    ("source", "characters", "lines", "html"),
    [
        ("**one two three** four", 9, 9, "<p><strong>one two</strong>…</p>"),
        ("👩‍👩‍👧‍👦👩‍👩‍👧‍👦", 11, 9, "<p>👩‍👩‍👧‍👦…</p>"),
        ("a https://a.b/long/path b c", 12, 9, f"<p>a {link('https://a.b/long/path')} …</p>"),
        ("- a\n- b\n- c", 99, 2, "<ul><li>a</li><li>b…</li></ul>"),
        ("a\nb\nc", 99, 2, "<p>a<br>b…</p>"),
        ("|a|b|\n|-|-|\n|c|d|", 99, 1, "<table><thead><tr><th>a</th><th>b</th></tr></thead></table><p>…</p>"),
        ("short", 5, 1, "<p>short</p>"),
        ("any", 0, 1, ""),
    ],
)
def test_a_long_body_is_cut_in_the_tree(source, characters, lines, html):
    assert markdown(source).shortened(characters, lines).html == html


def test_an_item_keeps_its_body_and_is_found_by_its_text(billing, ada, workers):
    german = {"title": "Hallo", "body": "**fett** gedruckt"}
    billing.send("Hi", body="very **bold** words", format="markdown", translations={"de": german})
    workers.fan_out()

    [item] = ada.items()
    assert (item["body"], item["format"], item["body_text"]) == ("very **bold** words", "markdown", "very bold words")
    assert (ada.titles(q="very bold words"), ada.titles(q="**")) == (["Hi"], [])
    ada.prefer(language="de")
    assert ada.items(q="fett gedruckt")[0]["body_html"] == "<p><strong>fett</strong> gedruckt</p>"


def test_a_link_to_an_app_needs_the_tenants_scheme(billing, ada, workers):
    configure(link_schemes=["acme"])
    billing.send(body="[a](acme://a) [b](other://b)", format="markdown")
    workers.fan_out()
    assert ada.items()[0]["body_html"] == f"<p>{link('acme://a', 'a')} b (other://b)</p>"


WIDE = "|a" * 60 + "\n" + "|-" * 60 + "\n"
REPEATS = f"[a]: https://a.b/{'&' * 1000}\n\n" + "[a] " * 90


@pytest.mark.parametrize(
    ("data", "pointer", "words"),
    [
        ({"body": WIDE + "a\n" * 9000}, "/data/body", "5,000 elements"),
        ({"body": ">" * 20_000}, "/data/body", "24 deep"),
        ({"translations": {"de": {"title": "a", "body": REPEATS}}}, "/data/translations/de/body", "256 KiB"),
        (
            {"translations": {f"de-x-{n}": {"title": "a", "body": "&" * 20_000} for n in range(10)}},
            "/data/translations/de-x-8/body",
            "1 MiB",
        ),
    ],
)
def test_the_limits_count_what_is_rendered(billing, data, pointer, words):
    [fault] = problem(billing.publish(event(format="markdown", **data)), 422)["errors"]
    assert fault["pointer"] == pointer and words in fault["detail"]
    ok(billing.publish(event(**data)), 202)
