"""Writes a digest's mail: text and HTML, grouped by category, with true totals and a bounded size."""

import binascii
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from django.utils.html import escape
from django.utils.safestring import SafeString

from audiences.brand import palette_of
from audiences.models import Tenant
from audiences.routing.cohorts import Cohort
from digests.buffering.entries import WaitingEntry
from digests.buffering.upcoming import overflow_of
from digests.composing.attaching import attaches_files
from digests.composing.fitting import join_lines
from digests.composing.layouts import Layouts
from digests.composing.markup import mail_html, mail_text
from digests.composing.redaction import describe_safely
from digests.composing.senders import mailbox, sender_of
from digests.composing.threads import subject_to_mute, threads_of, totals_of
from digests.composing.titles import Titles, titles_in
from digests.composing.values import values_of
from digests.models import Digest, Render, RenderInputs
from digests.tracked_links import untracked, with_real_labels
from digests.tracking.content import ANY_MESSAGE, message_of, tracked_among, tracked_body, with_tracked_links
from inbox import links
from publications.content import is_personal, shared_content
from publications.models import Publication

# Gmail clips a mail at about 102 kB. This leaves room for the headers.
MAX_ENCODED_BYTES = 92_000
MOST_SHOWN = 500
# How much of that may go to categories that have only a heading, and what the markup of one heading takes.
HEADINGS_BYTES, HEADING_MARKUP_BYTES = 30_000, 150
# How much of each body is tried, before any entry is left out.
EXCERPTS = (300, 80, 0)
# A mail of one shows all of it if it can, and so does one with no page to lead to.
LONG_EXCERPTS = (MAX_ENCODED_BYTES, 8000, 2000)
# In characters. A long excerpt that could make more of all the entries is not worth trying.
MOST_TRIED = 10 * MAX_ENCODED_BYTES
# A line of a header holds 998 characters.
LONGEST_CATEGORY_QUERY = 600


class Unrenderable(Exception):
    """Entries whose layouts raised, each with the error."""

    def __init__(self, errors: dict[WaitingEntry, str]) -> None:
        self.errors = errors


def can_sign_in(digest: Digest, entries: Sequence[WaitingEntry]) -> bool:
    """A guest may have no account, and whoever waits for a reset link or a code is locked out of theirs."""
    return not digest.person.guest and not any(entry.is_sensitive for entry in entries)


def thread_of(digest: Digest, entries: Sequence[WaitingEntry]) -> str | None:
    """The same for all of a person's mails that are about one subject and nothing else."""
    subjects = {entry.subject for entry in entries}
    if len(subjects) != 1 or not (subject := subjects.pop()):
        return None
    return hashlib.sha256(f"{digest.person_id} {subject}".encode()).hexdigest()[:32]


def _category_to_stop(tenant: Tenant, entries: Sequence[WaitingEntry]) -> str | None:
    categories = {entry.type for entry in entries}
    if tenant.unsubscribe != "category" or len(categories) != 1:
        return None
    category = categories.pop()
    return category if len(links.category_query(category)) <= LONGEST_CATEGORY_QUERY else None


def _brand_of(tenant: Tenant) -> dict[str, str]:
    palette = palette_of(tenant.brand.get("accent", ""))
    return {"logo_url": "", "footer": "", **tenant.brand, "accent": palette.light, "dark_accent": palette.dark}


def quoted_printable(text: str) -> bytes:
    return binascii.b2a_qp(b"\r\n".join([*text.encode().splitlines(), b""]))


def _fits(text: str) -> bool:
    # Encoding makes no byte more than three, and breaks each line of 75, so most mail need not be encoded to know.
    return 4 * len(text.encode()) < MAX_ENCODED_BYTES or len(quoted_printable(text)) <= MAX_ENCODED_BYTES


def _is_huge(url: str | None) -> bool:
    return url is not None and len(url.encode()) > links.LONGEST_LINK


def _short(url: str | None, given: dict[str, Any]) -> str | None:
    """A huge link would crowd out every other entry. The digest's page has it whole."""
    return given["digest_url"] if _is_huge(url) and given["can_sign_in"] else url


class _Piece(NamedTuple):
    """One entry, rendered."""

    category: str
    values: dict[str, Any]
    text: str
    html: str
    # As the whole of a mail. Either is empty where the entry serves for that.
    single_text: str
    single_html: str

    @property
    def size(self) -> int:
        return len(self.single_text or self.text) + len(self.single_html or self.html)


class Composer:
    def __init__(
        self, digest: Digest, cohort: Cohort, entries: Sequence[WaitingEntry], publications: Mapping[int, Publication]
    ) -> None:
        self.digest, self.cohort, self.entries, self.publications = digest, cohort, entries, publications
        self.tenant, person = cohort.tenant, digest.person
        can_unsubscribe = not all(entry.is_locked(cohort) for entry in entries)
        link = partial(links.digest_url, self.tenant.key, digest.send_token or "")
        overflow = overflow_of(digest, cohort)
        unsubscribe_url = links.unsubscribe_url(
            person.pk, person.unsubscribe_key, digest.pk, _category_to_stop(self.tenant, entries)
        )
        subject = subject_to_mute(entries, cohort)
        self.layouts = Layouts(self.tenant.key, cohort.zone)
        self.is_single, self.attaches = len(entries) == 1, attaches_files(digest, entries)
        self.tracked = tracked_among(digest, entries, cohort)
        # Plain values only: a layout must not be able to reach an audience or another person.
        self.impersonal: dict[str, Any] = {
            "tenant": {"key": self.tenant.key, "name": self.tenant.display_name},
            "brand": _brand_of(self.tenant),
        }
        self.common: dict[str, Any] = self.impersonal | {
            "person": {"id": person.external_id, "name": person.name, "timezone": cohort.zone},
            "mode": digest.mode,
            "total": len(entries),
            "can_sign_in": can_sign_in(digest, entries),
            "digest_url": link(),
            "more_url": link("more"),
            "spilled": overflow._asdict() | {"url": link("spilled")} if overflow else None,
            "preferences_url": links.preferences_url(self.tenant.key, person.pk),
            "mute_url": links.mute_url(person.pk, person.unsubscribe_key, subject) if subject else "",
            "unsubscribe_url": unsubscribe_url if can_unsubscribe else "",
        }

    def compose(self, most_shown: int) -> Render:
        """Raises `Unrenderable` for bad entries, and whatever the frame's layouts raise."""
        entries = self.entries[: min(most_shown, MOST_SHOWN)]
        titles = titles_in(self.digest.person_id, entries, self.publications)
        for pieces in self._ever_smaller(entries):
            if sum(piece.size for piece in pieces) <= MAX_ENCODED_BYTES:
                render = self._frame(pieces, titles)
                if _fits(render.text + render.html):
                    return render
        raise ValueError("The mail is over 100 kB with no entries in it. Make its layouts smaller.")

    def _ever_smaller(self, entries: Sequence[WaitingEntry]) -> Iterator[list[_Piece]]:
        contents = {entry: shared_content(self.publications[entry.publication_id]) for entry in entries}
        longer = LONG_EXCERPTS if self.is_single or not self.common["can_sign_in"] else ()
        most, *less = [size for size in longer if size * len(entries) <= MOST_TRIED] + list(EXCERPTS)
        yield (pieces := self._pieces(contents, most))
        longest = max(len(content["body_html"] or "") for content in contents.values())
        for excerpt in (size for size in less if size < longest):
            yield (pieces := self._pieces(contents, excerpt))
        while pieces:
            pieces = pieces[: len(pieces) * 9 // 10]
            yield pieces

    def _pieces(self, contents: dict[WaitingEntry, dict[str, Any]], excerpt: int) -> list[_Piece]:
        pieces, errors = [], {}
        for entry, content in contents.items():
            try:
                pieces.append(self._piece(entry, content, excerpt))
            except Exception as error:
                errors[entry] = describe_safely(error, [entry])
        if errors:
            raise Unrenderable(errors)
        return pieces

    def _piece(self, entry: WaitingEntry, content: dict[str, Any], excerpt: int) -> _Piece:
        """One that a claim's readers share is made from no value of theirs, so none can reach another."""
        has_huge_link = _is_huge(content["url"]) or any(_is_huge(action["url"]) for action in content["actions"])
        publication = self.publications[entry.publication_id]
        if has_huge_link or entry.folded or self.layouts.are_adapted or is_personal(publication):
            return self._new_piece(entry, content, excerpt, self.common)
        shared, key = publication.composed, (self.layouts.audience, excerpt, self.is_single, self.attaches)
        if (piece := shared.get(key)) is None:
            piece = shared[key] = self._new_piece(entry, content, excerpt, self.impersonal)
        return cast(_Piece, piece)

    def _new_piece(self, entry: WaitingEntry, content: dict[str, Any], excerpt: int, given: dict[str, Any]) -> _Piece:
        publication = self.publications[entry.publication_id]
        if is_tracked := entry in self.tracked:
            content = with_tracked_links(content, publication.pk, ANY_MESSAGE, in_whole_body=self.layouts.are_adapted)
        url = _short(content["url"], given)
        actions = [action | {"url": _short(action["url"], given)} for action in content["actions"]]
        values = values_of(content, publication) | {
            **totals_of([entry]),
            "url": url,
            "has_own_url": bool(url) and all(url != action["url"] for action in actions),
            "actions": actions,
            "other_actions": actions[1:],
            "is_attached": self.attaches,
            "label": self.tenant.choices.label(entry.type),
            **self._excerpts(publication, content, excerpt, is_tracked),
        }
        given = given | {"entry": values}
        text, single_text = self._part("txt", given, entry.type)
        html, single_html = self._part("html", given, entry.type)
        return _Piece(entry.type, values, text, SafeString(html), single_text, SafeString(single_html))

    def _excerpts(
        self, publication: Publication, content: dict[str, Any], characters: int, is_tracked: bool
    ) -> dict[str, str]:
        """Readers share these even where they cannot share the piece."""
        shared = {} if is_personal(publication) else publication.composed
        if (written := shared.get(key := (self.layouts.audience, characters, self.is_single))) is None:
            written = {"excerpt": "", "excerpt_html": ""}
            if content["parsed"]:
                body, accent = content["parsed"].shortened(characters), self.impersonal["brand"]["accent"]
                if is_tracked:
                    body = tracked_body(body, publication.pk, ANY_MESSAGE)
                written["excerpt"] = mail_text(body)
                written["excerpt_html"] = mail_html(body, accent, content["direction"], is_single=self.is_single)
            shared[key] = written
        return cast(dict[str, str], written)

    def _part(self, part: str, given: dict[str, Any], category: str) -> tuple[str, str]:
        """As an entry, and as the whole of a mail. Only an adopter's frame could want both."""
        singly = self.is_single and self.layouts.shows_singly(part, category)
        entry = self._with_files("entry", part, given, category) if self.layouts.are_adapted or not singly else ""
        return entry, self._with_files("single", part, given, category) if singly else ""

    def _with_files(self, name: str, part: str, given: dict[str, Any], category: str) -> str:
        """An adopter's layout may know nothing of files, and they must not be lost."""
        written, files = self.layouts.render(f"{name}.{part}", given, category).strip(), given["entry"]["attachments"]
        if files and not any(file["url"] in written for file in files):
            written += self.layouts.render_ours(f"files.{part}", given)
        return written

    def _as_many_as_fit(self, categories: Sequence[str]) -> Iterator[str]:
        room = HEADINGS_BYTES
        for name in categories:
            # Once in the text, and once in the HTML.
            room -= 2 * len(quoted_printable(escape(self.tenant.choices.label(name)))) + HEADING_MARKUP_BYTES
            if room < 0:
                return
            yield name

    def _beside_its_parts(self, entry: dict[str, Any]) -> RenderInputs:
        inputs: RenderInputs = {"event_reply_to": mailbox(entry["reply_to"])} if entry["reply_to"] else {}
        if self.attaches and entry["attachments"] and self.entries[0].is_sensitive:
            inputs["file_names"] = [each["name"] for each in entry["attachments"]]
        return inputs

    def _frame(self, pieces: Sequence[_Piece], titles: Titles) -> Render:
        totals = Counter(entry.type for entry in self.entries)
        by_category = defaultdict(list)
        shown = [piece.values | {"text": piece.text, "html": piece.html} for piece in pieces]
        for piece, each in zip(pieces, shown, strict=True):
            by_category[piece.category].append(each)
        threads = threads_of(shown, self.entries, titles.by_subject)
        for name in self._as_many_as_fit([name for name in totals if name not in by_category]):
            by_category[name] = []
        groups = [
            {
                "type": name,
                "label": self.tenant.choices.label(name),
                "total": totals[name],
                "entries": entries,
                "threads": threads.get(name, []),
            }
            for name, entries in by_category.items()
        ]
        only = pieces[0] if pieces and self.is_single else None
        values = self.common | {
            "groups": groups,
            "more": len(self.entries) - len(pieces),
            "entry": only.values if only else None,
            "single": {"text": only.single_text if only else "", "html": only.single_html if only else ""},
        }
        # A category's own frame serves a mail that holds nothing else.
        category = next(iter(totals)) if len(totals) == 1 else None
        subject = values["subject"] = join_lines(untracked(self.layouts.render("subject.txt", values, category)))[:600]
        text, html = [self.layouts.render(name, values, category) for name in ("body.txt", "body.html")]
        if self.tracked:
            message = message_of(self.digest)
            text, html = text.replace(ANY_MESSAGE, message), with_real_labels(html.replace(ANY_MESSAGE, message))
        inputs: RenderInputs = self._beside_its_parts(only.values) if only else {}
        if titles.quoted:
            inputs["quoted"] = titles.quoted
        return Render(
            shown=len(pieces),
            sender=sender_of(self.tenant, self.entries),
            inputs=inputs,
            subject=subject,
            text=text,
            html=html,
            unsubscribe_url=self.common["unsubscribe_url"],
        )
