"""Writes a digest's mail: text and HTML, grouped by category, with true totals and a bounded size."""

import binascii
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from email.utils import formataddr, parseaddr
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.utils import timezone
from django.utils.html import escape
from django.utils.safestring import mark_safe

from audiences.brand import palette_of
from audiences.models import Tenant
from audiences.names import with_ascii_domain
from audiences.routing.cohorts import Cohort
from digests.buffering.entries import WaitingEntry
from digests.buffering.upcoming import overflow_of
from digests.composing.redaction import describe_safely
from digests.composing.templates import render_template
from digests.composing.threads import subject_to_mute, threads_of, totals_of
from digests.models import Digest, Render
from inbox import links
from messages_project.core.domains import ascii_domain
from messages_project.core.zones import zone
from publications.content import content_of
from publications.models import Publication

# Gmail clips a mail at about 102 kB. This leaves room for the headers.
MAX_ENCODED_BYTES = 92_000
MOST_SHOWN = 500
# How much of that may go to categories that have only a heading, and what the markup of one heading takes.
HEADINGS_BYTES, HEADING_MARKUP_BYTES = 30_000, 150
# How much of each body is tried, before any entry is left out.
EXCERPTS = (2000, 300, 80, 0)
LONGEST_LINK, LONGEST_SENDER_NAME = 2048, 100
# A line of a header holds 998 characters.
LONGEST_CATEGORY_QUERY = 600
_LINE_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


class Unrenderable(Exception):
    """Entries whose templates raised, each with the error."""

    def __init__(self, errors: dict[WaitingEntry, str]) -> None:
        self.errors = errors


def join_lines(text: str) -> str:
    return _LINE_BREAKS.sub(" ", text).strip()


def mail_domain() -> str:
    host = urlsplit(settings.BASE_URL).hostname or ""
    return ascii_domain(host) if re.search("[a-z]", host) and ":" not in host else "localhost"


def sender_of(tenant: Tenant) -> str:
    name, address = parseaddr(tenant.mail_from)
    address = with_ascii_domain(address) if address else f"notifications@{mail_domain()}"
    return formataddr((join_lines(name or tenant.display_name)[:LONGEST_SENDER_NAME], address))


def reply_address_of(tenant: Tenant) -> str:
    name, address = parseaddr(tenant.reply_to)
    return formataddr((join_lines(name)[:LONGEST_SENDER_NAME], with_ascii_domain(address))) if address else ""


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


@dataclass(frozen=True)
class _Piece:
    """One entry, rendered."""

    category: str
    values: dict[str, Any]
    text: str
    html: str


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
            person.pk, person.unsubscribe_key, _category_to_stop(self.tenant, entries)
        )
        subject = subject_to_mute(entries, cohort)
        # Plain values only: a template must not be able to reach an audience or another person.
        self.common: dict[str, Any] = {
            "tenant": {"key": self.tenant.key, "name": self.tenant.display_name},
            "brand": _brand_of(self.tenant),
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
        """Raises `Unrenderable` for bad entries, and whatever the frame's templates raise."""
        with timezone.override(zone(self.cohort.zone)):
            for pieces in self._ever_smaller(self.entries[: min(most_shown, MOST_SHOWN)]):
                if sum(len(piece.text) + len(piece.html) for piece in pieces) <= MAX_ENCODED_BYTES:
                    render = self._frame(pieces)
                    if len(quoted_printable(render.text + render.html)) <= MAX_ENCODED_BYTES:
                        return render
        raise ValueError("The mail is over 100 kB with no entries in it. Make its templates smaller.")

    def _ever_smaller(self, entries: Sequence[WaitingEntry]) -> Iterator[list[_Piece]]:
        contents = {entry: content_of(self.publications[entry.publication_id]) for entry in entries}
        longest = max(len(content["body"] or "") for content in contents.values())
        # A mail of one shows all of it if it can.
        sizes = (longest, *EXCERPTS) if len(self.entries) == 1 else EXCERPTS[1:]
        for excerpt in sorted({min(longest, size) for size in sizes}, reverse=True):
            pieces = self._pieces(contents, excerpt)
            yield pieces
        while pieces:
            pieces = pieces[: len(pieces) * 9 // 10]
            yield pieces

    def _pieces(self, contents: dict[WaitingEntry, dict[str, Any]], excerpt: int) -> list[_Piece]:
        pieces, errors = [], {}
        for entry, content in contents.items():
            body = content["body"] or ""
            values = content | {
                **totals_of([entry]),
                "url": self._short(content["url"]),
                "actions": [action | {"url": self._short(action["url"])} for action in content["actions"]],
                "label": self.tenant.choices.label(entry.type),
                "excerpt": body if len(body) <= excerpt else body[:excerpt].rstrip() + "…" if excerpt else "",
            }
            try:
                text, html = (self._render(name, {"entry": values}, entry.type) for name in ("entry.txt", "entry.html"))
                pieces.append(_Piece(entry.type, values, text.strip(), mark_safe(html.strip())))
            except Exception as error:
                errors[entry] = describe_safely(error, [entry])
        if errors:
            raise Unrenderable(errors)
        return pieces

    def _short(self, url: str | None) -> str | None:
        """A huge link would crowd out every other entry. The digest's page has it whole."""
        is_huge = url and len(url.encode()) > LONGEST_LINK
        return self.common["digest_url"] if is_huge and self.common["can_sign_in"] else url

    def _as_many_as_fit(self, categories: Sequence[str]) -> Iterator[str]:
        room = HEADINGS_BYTES
        for name in categories:
            # Once in the text, and once in the HTML.
            room -= 2 * len(quoted_printable(escape(self.tenant.choices.label(name)))) + HEADING_MARKUP_BYTES
            if room < 0:
                return
            yield name

    def _frame(self, pieces: Sequence[_Piece]) -> Render:
        totals = Counter(entry.type for entry in self.entries)
        by_category = defaultdict(list)
        shown = [piece.values | {"text": piece.text, "html": piece.html} for piece in pieces]
        for piece, each in zip(pieces, shown, strict=True):
            by_category[piece.category].append(each)
        threads = threads_of(shown, self.entries)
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
        values = {
            "groups": groups,
            "more": len(self.entries) - len(pieces),
            "entry": pieces[0].values if pieces and len(self.entries) == 1 else None,
        }
        # A category's own frame serves a mail that holds nothing else.
        category = next(iter(totals)) if len(totals) == 1 else None
        subject = join_lines(self._render("subject.txt", values, category))[:600]
        text, html = (self._render(name, values | {"subject": subject}, category) for name in ("body.txt", "body.html"))
        return Render(
            shown=len(pieces),
            sender=sender_of(self.tenant),
            subject=subject,
            text=text,
            html=html,
            unsubscribe_url=self.common["unsubscribe_url"],
        )

    def _render(self, name: str, values: dict[str, Any], category: str | None) -> str:
        return render_template(name, self.common | values, tenant_key=self.tenant.key, category=category)
