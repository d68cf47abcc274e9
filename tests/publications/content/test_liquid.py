"""The template language: what it prints, what it refuses, and that a value stays text."""

import re
import tracemalloc
from itertools import product

import pytest
from babel.numbers import format_currency
from hypothesis import given
from hypothesis import strategies as st

from publications.content.markdown import read_body
from publications.content.measuring import measure
from publications.content.templates.definitions import Definition
from publications.content.templates.engine import Mistake, Template, Values
from publications.content.templates.filters import FILTERS
from publications.events.marks import with_name
from tests.publications.content.fuzzing import Parsed, hostile, seeded
from tests.support.environment import ROOT

TENANT = {"key": "acme", "name": "Acme", "timezone": "Europe/Berlin"}
LINES = [{"item": "Seats", "amount": 120}, {"item": "Desk", "amount": 0.5}]
GIVEN = {"n": 7.0, "lines": LINES, "at": "2027-03-14T23:30:00Z", "none": None, "secret": "s3cret", "big": "x" * 400_000}


def template(language="en", **fields):
    return Template(Definition(languages={language: {"title": "Hi"} | fields}))


def fill(attributes=GIVEN, language="en", **fields):
    return template(language, **fields).fill(Values(attributes, None, "invoice/7", TENANT)).data


def body(source, **attributes):
    return read_body(fill(attributes, body=source).get("body", ""), "markdown")


def mistake(source, field="body"):
    with pytest.raises(Mistake) as raised:
        fill(**{field: source})
    return raised.value


@pytest.mark.parametrize(
    ("source", "language", "title"),
    [
        ("{{ attributes.n }} {{ subject }}\n{{ tenant.name | upcase }}", "en", "7 invoice/7 ACME"),
        ("{{ 1234.565 | money: 'eur' }} {{ '5' | money: 'JPY' }}", "en", "€1,234.57 ¥5"),
        ("{{ 1234.5 | money: 'EUR' }} {{ 1234.5 | number }}", "de", "1.234,50\xa0€ 1.234,5"),
        ("{{ 2.5 | number: 0 }} {{ 2 | number: 2 }} {{ 0.256 | percent }}", "en", "3 2.00 26%"),
        ("{{ attributes.at | date }}, {{ '2027-03-14' | date }}", "en", "15 March 2027, 14 March 2027"),
        ("{{ attributes.at | date: zone: 'America/New_York' }}", "en-US", "March 14, 2027"),
        ("{{ attributes.at | date: '%A, %-d. %B %y' }}", "de", "Montag, 15. März 27"),
        ("{{ attributes.at | datetime }}", "de", "15. März 2027, 00:30 MEZ"),
        ("{{ '2027-03-14T09:00' | time }} {{ 0 | date: '%F' }}", "de", "09:00 1970-01-01"),
        ("{{ 1800000000000 | date }} {{ 'ada o’neil-li' | titlecase }}", "en", "15 January 2027 Ada O’neil-Li"),
        ("“{{ a\xa0|\xa0default: “it’s” | append: ‘ Al’s’ | append: ' „x“' –}} ”", "en", "“it’s Al’s „x“”"),
        ("{% raw %}{{ “a” }}{% no %}{% endraw %}{% comment %}{% if %}{% endcomment %}", "en", "{{ “a” }}{% no %}"),
        ("{{ 1.0 | plural: 'seat', 'seats' }} {{ 0 | plural: 'seat', 'seats' }}", "en", "seat seats"),
        ("{{ 3 | plural: one: 'plik', few: 'pliki', other: 'plików' }}", "pl", "pliki"),
        ("{{ attributes.lines | map: 'item' | sort | join: ', ' }}", "en", "Desk, Seats"),
        ("{{ attributes.lines | sum: 'amount' | times: 2 }} {{ attributes.lines.size }}", "en", "241 2"),
        ("{{ 'b,a,b' | split: ',' | uniq | concat: 'c' | last }} {{ '<b>a</b>&amp;' | strip_html }}", "en", "c a&"),
        ("{{ attributes.none | default: 'a' }} {{ actor.name | default: 'b' }} {{ 0 | default: 1 }}", "en", "a b 0"),
        ("{% if actor or attributes.x.y > 1 or attributes.x contains 'a' %}a{% else %}b{% endif %}", "en", "b"),
        ("{% if attributes.x != blank %}a{% elsif attributes.x == nil %}b{% endif %}", "en", "b"),
        ("{% case attributes.x %}{% when 1 %}a{% else %}b{% endcase %}{% unless actor %}c{% endunless %}", "en", "bc"),
        ("{% for n in (1..9) offset: 1 limit: 2 %}{{ n }}{% if forloop.first %} {% endif %}{% endfor %}", "en", "2 3"),
        ("{% capture x %}*{{ 1 }}{% endcapture %}{% assign y = x %}{{ y }}{% comment %}a{% endcomment %}", "en", "*1"),
        (
            "{% for person in attributes.lines %}{{ person.item }}{{ person.name | default: 1 }}{% endfor %}",
            "en",
            "Seats1Desk1",
        ),
    ],
)
def test_what_a_template_prints(source, language, title):
    assert fill(language=language, title=source)["title"] == title


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ attributes.nmber }}", "`attributes.nmber` is missing"),
        ("{{ attributes.none }}", "`attributes.none` is missing"),
        ("{{ attributes[attributes.secret] | upcase }}", "is missing"),
        ("{{ 1 | money: attributes.currency }}", "`attributes.currency` is missing"),
        ("{{ attributes.none | default: attributes.other }}", "`attributes.other` is missing"),
        ("{% assign x = attributes.nmber %}{{ x }}", "`attributes.nmber` is missing"),
        ("{% for line in attributes.lnes %}{% endfor %}", "`attributes.lnes` is missing"),
        ("{% for a in (1..2) %}{% for b in forloop %}{% endfor %}{% endfor %}", "do not go together"),
        ("{{ size }}", "`size` is missing"),
        ("{{ now }}", "`now` is missing"),
        ("{{ attributes.secret.__class__ }}", "is missing"),
        ("{{ 'now' | date }}", "has no clock"),
        ("{{ '14/03/2027' | date }}", "needs a date"),
        ("{{ attributes.secret | plus: 1 }}", "needs a number"),
        ("{{ 'NaN' | number }}", "needs a number"),
        ("{{ 1 | divided_by: 0 }}", "`divided_by` cannot"),
        ("{{ attributes.lines }}", "is a list"),
        ("{{ attributes.lines | first }}", "group of values"),
        ("{% if attributes.secret > 1 %}{% endif %}", "do not go together"),
        ("{% if false %}{{ 1 | mony }}{% endif %}", "Did you mean `money`"),
        ("{{ attributes.n }", "not closed"),
        ("{% if attributes.n %}\n{{ 1 }}", "This `if` is not closed"),
        ("{% for a in b %}{% endfor %}{% endfor %}", "no `for` to close"),
        ("{{ attributes.n | }}\n{{ 1 }}", "Name a filter"),
        ("{% if a %}{% elsif a > %}\n{% endif %}", "`{% elsif a > %}` is not valid Liquid"),
        ("{% if a %}{% else if b %}{% endif %}", "Write `{% elsif"),
        ("{% if a %}{% else %}{% elsif b %}{% endif %}", "must be the last"),
        ("{% if a %}{% elif b %}{% endif %}", "Did you mean `elsif`"),
        ("{% if {{ a }} %}{% endif %}", "without braces"),
        ("{{#if a}}", "A condition is written"),
        ("{{ 1 | money 'EUR' }}", "Put a colon"),
        ('{{ a | default: "b” }}', "same straight quotes"),
        ("{{ 1 | money }}", 'as in `| money: "EUR"`'),
        ("{{ 1 | currency }}", "Did you mean `money`"),
        ("{{ data.n }}", "as in `attributes.n`"),
        ("{{ recipient.name }}", "only `person.name`"),
        ("{% include 'itself' %}", "include"),
        ("{% render 'itself' %}", "render"),
        ("{% break %}", "inside a `for`"),
        ("{% if person.name %}{% endif %}", "can only print"),
        ("{% if false %}{{ person.name | upcase }}{% endif %}", "can only print"),
        ("{{ person.email }}", "can only print"),
        ("{% assign name = person.name %}", "can only print"),
        ("{% capture name %}{{ person.name }}{% endcapture %}", "can only print"),
    ],
)
def test_a_mistake_is_named_at_its_line_and_quotes_no_value(source, words):
    found = mistake(f"Hello,\r\n\r\n{source}")
    assert (found.language, found.field, found.line) == ("en", "body", 3)
    assert words in found.detail and "s3cret" not in str(found)


def test_each_field_has_its_own_mistake_and_its_own_variables():
    fields = {"title": "{% assign x = 1 %}", "short": "{{ x }}", "url": "/a", "mail_subject": "a" * 501}
    actions = [{"label": "Go", "url": "https://a.b/{{ person.name }}"}]
    found = template(**fields, actions=actions).mistakes(Values({}, None, None, TENANT))
    assert {each.field for each in found} == {*fields, "actions.0.url"}


LOOP = "{% for i in (1..10000) %}"
DOUBLE = "{% assign x = x | append: x %}"


@pytest.mark.parametrize(
    "source",
    [
        "{{ (1..5000000) | join }}",
        "{% if (1..999999999999) contains 'a' %}{% endif %}",
        LOOP * 5 + "{% endfor %}" * 5,
        (LOOP + "{% assign x = 1 %}" * 20 + "{% endfor %}") * 40,
        LOOP + "many words" + "{% endfor %}",
        LOOP + "{% if attributes.big contains 'xxxxy' %}{% endif %}" * 300 + "{% endfor %}",
        "{% case 1 %}{% when 1,1,1,1,1,1,1,1,1 %}" * 12 + "{% endcase %}" * 12,
        "{% assign x = 'x' %}" + DOUBLE * 100,
        "{% assign x = 'x' %}" + "{% capture x %}{{ x }}{{ x }}{% endcapture %}" * 100,
        "{% assign x = 9 %}" + "{% assign x = x | times: x %}" * 100,
        "{{ 'aaaaaaaaaa'" + " | replace: 'a', 'aaaaaaaaaa'" * 20 + " }}",
        "{{ attributes.big | replace: '', attributes.big }}",
        "{{ (1..10000) | join: attributes.big }}",
        "{{ attributes.big | split: '' | size }}",
        "{% assign x = attributes | concat: attributes %}" + "{% assign x = x | concat: x %}" * 100,
        "".join(f"{{% assign x{n} = attributes.big | append: '😀' %}}" for n in range(300)),
        "{% if true %}" * 1000 + "{% endif %}" * 500,
        "{{ " + "a[" * 900 + "b" + "]" * 900 + " }}",
        "{{" * 9000,
        "{{" + " " * 19_000 + "}}",
    ],
    ids=range(20),
)
def test_what_loops_grows_or_recurses_is_refused_at_its_line(source):
    tracemalloc.start()
    try:
        found, peak = mistake(f"a\n{source}"), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.line == 2 and peak < 50_000_000


def test_the_readers_name_is_left_for_later_and_cannot_be_forged():
    forged = "\ufdd041\ufdd1"
    fields = {
        "title": "{{ person.name | default: 'you' }} {{ attributes.a }} {{ '%EF%B7%90%EF%B7%91%00' | url_decode }}"
    }
    fields["body"] = "{{ person.name }} {{ attributes.b | markdown }} &#xFDD0;&#xFDD1;"
    filled = template(**fields).fill(Values({"a": forged, "b": "&#xFDD0;&#64977;"}, None, None, TENANT))
    assert filled.is_personal and not template().fill(Values({}, None, None, TENANT)).is_personal
    assert [with_name(filled.data["title"], name) for name in ("Ada", "")] == ["Ada �41� ���", "you �41� ���"]
    named = read_body(filled.data["body"], "markdown").with_texts(lambda text: with_name(text, "<Ada>"))
    assert named.html.count("&lt;Ada&gt;") == 1


@pytest.mark.parametrize(
    ("source", "value", "url"),
    [
        ("{{ attributes.v }}", "https://a.b/c?d=e&f", "https://a.b/c?d=e&f"),
        ("https://a.b/{{ attributes.v }}", "A 7/ü#c", "https://a.b/A%207/%C3%BC#c"),
        ("https://a.b/?q={{ attributes.v }}&r=1", "a&admin=1", "https://a.b/?q=a%26admin%3D1&r=1"),
        ("https://a.b/?q={{ attributes.v | url_encode }}", "a b/c", "https://a.b/?q=a%20b%2Fc"),
    ],
)
def test_a_value_in_a_link(source, value, url):
    assert fill({"v": value}, url=source)["url"] == url
    assert Parsed(body(f"[a]({source}) or {source} then", v=value).html).links == [url, url]


def test_an_action_that_comes_out_empty_is_left_out():
    actions = [
        {"label": "Pay", "url": "{% if attributes.x %}https://a.b{% endif %}"},
        {"label": "b", "url": "https://b.c"},
    ]
    assert fill(actions=actions)["actions"] == actions[1:]


def test_only_the_filter_markdown_makes_a_value_markup():
    source = "{{ attributes.v }} {{ attributes.v | markdown }} {{ attributes.v | markdown | upcase }}"
    assert body(source, v="*a*").html == "<p>*a* <em>a</em> *A*</p>"


@pytest.mark.parametrize(
    ("place", "value", "html"),
    [
        ("> {}", "a\r\n\r\nb", "<blockquote><p>a</p><p>b</p></blockquote>"),
        ("1. {}", "a\n\nb", "<ol><li><p>a</p><p>b</p></li></ol>"),
        ("{}", "````\na\n```", "<pre>a\n```</pre>"),
        ("{}", "~~~\na\n~~~", "<pre>a</pre>"),
        ("|{}|\n|-|", "*a*|\nb\\", "<table><thead><tr><th><em>a</em>| b</th></tr></thead></table>"),
    ],
)
def test_a_value_that_is_markdown_stays_in_its_place(place, value, html):
    source = place.replace("{}", "{{ attributes.v | markdown }}") + "\n\n*End*"
    assert body(source, v=value).html == f"{html}<p><em>End</em></p>"


@seeded
@given(hostile, st.sampled_from(["{}", "a {}", "> {}", "- {}", "|a|\n|-|\n|{}|"]))
def test_a_value_that_is_markdown_takes_nothing_after_it_along(value, place):
    source = place.replace("{}", "{{ attributes.v | markdown }}") + "\n\n*End*"
    assert body(source, v=value).html.endswith("<p><em>End</em></p>")


PLACES = [
    "{}",
    "{}{}",
    "a {} b",
    "a\n{}\nb",
    "# {}",
    "- {}",
    "> {}",
    "|a|b|\n|-|-|\n|{}|c|",
    "|a|\n|-|\n|`a{}b`|",
    "`a{}b`",
    "```\na{}b\n```",
    "~~~\na{}b\n~~~",
    "> - ```\n>   a{}b\n>   ```",
    "[a{}](https://ok.example/)",
]


@seeded
@given(hostile, st.sampled_from(PLACES))
def test_a_value_stays_text_wherever_it_is_printed(value, place):
    source = place.replace("{}", "{{ attributes.v }}")
    usual, parsed = (Parsed(body(source, v=each).html) for each in ("VALUE", value))

    def words(text):
        return "".join(re.sub("[\ufdd0-\ufdef]", "�", text).split())

    assert words(parsed.text) == words(usual.text.replace("VALUE", value))
    if value:  # A bare URL is a link, as it is in any text.
        assert [tag for tag in parsed.tags if tag not in ("a", "br")] == [t for t in usual.tags if t not in ("a", "br")]
    made = fill({"v": value}, body=source).get("body", "")
    assert words(measure(made).text) == words(read_body(made, "markdown").text) or "\n" in value or "\r" in value
    assert all(url in parsed.text or url in usual.links for url in parsed.links)


@seeded
@given(hostile, hostile, hostile)
def test_no_template_and_no_value_makes_anything_but_our_own_tags(before, value, after):
    try:
        made = body(f"{before}{{{{ attributes.v }}}}{after}{{{{ attributes.v | markdown }}}}", v=value)
    except Mistake:
        return
    Parsed(made.with_texts(lambda text: with_name(text, "<b>")).html)


def test_the_manual_has_every_filter_and_its_examples_are_right():
    page = (ROOT / "docs/reference/templates.md").read_text()
    assert FILTERS.keys() <= set(re.findall(r"`(\w+)[`:]", page))
    examples = re.findall(r"(?m)^\| `([\d\"].*?)` \| `(.*?)` \| (.*) \| (.*) \|$", page)
    assert len(examples) == 10
    for value, used, *texts in examples:
        printed = [fill(language=tag, title=f"{{{{ {value} | {used} }}}}")["title"] for tag in ("en", "de")]
        assert [" ".join(each.split()) for each in printed] == texts


@pytest.mark.parametrize("language", ["en", "de", "fr", "nl", "ar", "ja", "hi", "es", "pt-BR"])
def test_money_is_written_as_babel_writes_it(language):
    for amount, currency in product([0, -7.25, 1234567.891], ["EUR", "JPY", "KWD"]):
        printed = fill(language=language, short=f"[{{{{ {amount} | money: '{currency}' }}}}]")["short"]
        assert printed == f"[{format_currency(amount, currency, locale=language.replace('-', '_'))}]"


def test_loops_nest_and_leave_their_variables_as_they_were():
    inner = "{% for x in (1..9) %}{% if x == 1 %}{% continue %}{% endif %}{{ forloop.parentloop.index }}{% break %}"
    source = f"{{% assign x = 'a' %}}{{% for x in (7..8) %}}{inner}{{% endfor %}}{{{{ x }}}}{{% endfor %}}{{{{ x }}}}"
    assert fill(title=source + "{% for y in (2..1) %}{% else %}b{% endfor %}")["title"] == "1728ab"
