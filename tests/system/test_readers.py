"""Any input for the readers of returned mail and of language tags."""

import contextlib
import string

from babel.core import get_global
from django.test import RequestFactory
from hypothesis import given
from hypothesis import strategies as st

from audiences.languages.catalogues import catalogue_for, catalogues
from audiences.languages.tags import LONGEST_TAG, closest, direction, kindred, language_tag, tags_among
from digests.feedback.returned_mail import read_returned_mail
from inbox.languages import browser_languages
from messages_project.core.problems import Malformed
from tests.digests.feedback.test_feedback import REPORT
from tests.support.providers import SECRET, post_feedback
from tests.system.test_any_input import ANY_TEXT, quick

TOKEN = "0123456789abcdef" * 2
ODD_LINES = [
    *(f"Content-Transfer-Encoding: {name}" for name in ("base64", "quoted-printable", "x-uuencode", "8bit")),
    *(f"Content-Type: message/{name}" for name in ("rfc822", "global", "feedback-report", "global-delivery-status")),
    *(
        f"Content-Type: multipart/report; boundary{rest}"
        for rest in ("", "=b", "*=x'y'%ff", "*0*=a; boundary*=b", "*=idna''%ff", "*=a\0''b", "*=hex''b")
    ),
    *(f"Content-Type: text/rfc822-headers; charset={name}" for name in ("utf-16", "idna", "hex", "\0", "é")),
    *(
        f"Final-Recipient: utf-8; {name}"
        for name in (r"\x{D800}@example.org", r"ada@\x{00}", "\0", "@", "a@" + "é" * 300)
    ),
    *("Diagnostic-Code: smtp; \0 é =?x?b?=?=", "Feedback-Type: abuse", "Action: delivered", "Status: ٥.١.١"),
    *("begin 644 a", "--b", "--b--", " folded", "From x", ""),
]
EDITS = st.lists(st.tuples(st.integers(0, 22), st.integers(0, 1), st.sampled_from(ODD_LINES) | ANY_TEXT), max_size=4)


def bounce(token, edits):
    """Each edit puts a line before another, or in its place."""
    fields = {"type": "message/delivery-status", "to": "ada@example.org", "action": "failed", "status": "5.1.1"}
    lines = REPORT.format(token=token, complaint="", **fields).split("\n")
    for place, replaced, line in edits:
        lines[place : place + replaced] = [line]
    return "\n".join(lines).encode(errors="surrogatepass")


def each_single_edit():
    return ([(place, replaced, line)] for place in range(23) for replaced in (0, 1) for line in ODD_LINES)


def check_mail(raw):
    with contextlib.suppress(Malformed):
        reports = read_returned_mail(raw)
        assert {report.send_token for report in reports} <= {TOKEN}
        return reports


def test_a_bounce_with_any_one_odd_line_is_read_or_refused():
    assert sum(bool(check_mail(bounce(TOKEN, edits))) for edits in each_single_edit()) > 500


@quick(500)
@given(st.binary(max_size=200) | st.builds(bounce, st.just(TOKEN), EDITS))
def test_any_returned_mail_is_read_or_refused(raw):
    check_mail(raw)


def test_whatever_is_read_from_a_returned_mail_can_be_matched_and_stored(billing, backend, workers, smtp, settings):
    settings.FEEDBACK_SECRET = SECRET
    billing.send(priority="urgent")
    workers.drain()
    token = backend.digest()["send_token"]
    distinct = {tuple(check_mail(bounce(TOKEN, edits)) or ()): edits for edits in each_single_edit()}

    # The odd ones first, since only the first report of each kind is stored.
    answers = [
        post_feedback("default", bounce(token, edits), content_type="message/rfc822")
        for _, edits in sorted(distinct.items(), key=lambda pair: -len(str(pair[0])))
    ]

    assert {answer.status_code for answer in answers} <= {200, 400} and len(answers) > 5
    assert backend.all("/tenants/acme/suppressions")


SUBTAGS = st.sampled_from(
    [*get_global("language_aliases"), *["zh", "sgn", "no", "Hant", "TW", "419", "1996", "u", "x", "ca", "und"] * 40]
) | st.text(string.ascii_letters + string.digits, min_size=1, max_size=8)
LIKE_TAGS = st.builds(str.join, st.sampled_from("-_"), st.lists(SUBTAGS, min_size=1, max_size=12)) | ANY_TEXT


def check_tag(text):
    for tag in tags_among([text]):
        assert language_tag(tag) == tag and len(tag) <= LONGEST_TAG, text
        assert closest([tag], [tag, *kindred(tag), "zz"]) == tag
        assert direction(tag) in ("ltr", "rtl") and catalogue_for([tag]) in map(str.lower, catalogues())


@quick(500)
@given(LIKE_TAGS)
def test_any_text_is_no_tag_or_one_that_can_be_stored_read_again_and_matched(text):
    check_tag(text)


def test_so_is_every_code_that_babel_knows_however_it_goes_on():
    for code in get_global("language_aliases"):
        longest = f"{code}-x{'-a' * 32}"[: LONGEST_TAG - 1].rstrip("-") + "a"
        for text in (code, f"{code}-yue", f"zh-{code}", f"{code}-CH", longest):
            check_tag(text)
    for code in get_global("likely_subtags"):
        check_tag(code)


@quick(300)
@given(st.lists(st.tuples(LIKE_TAGS, st.sampled_from(["", ";q=0", ";q=0.5", ";q=2", ";q=nan"])).map("".join)))
def test_any_accept_language_header_gives_only_tags(parts):
    request = RequestFactory().get("/", HTTP_ACCEPT_LANGUAGE=",".join(parts))

    assert (tags := browser_languages(request)) == list(tags_among(tags))
