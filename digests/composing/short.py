"""Writes what a digest says by push, SMS or chat. Each provider cuts that to what it can carry."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from audiences.languages.speaking import spoken_language
from audiences.routing.channels import CHAT, SMS
from audiences.routing.cohorts import Cohort
from digests.buffering.entries import WaitingEntry
from digests.composing.fitting import Link, ShortMessage, excerpt, join_lines
from digests.composing.layouts import Layouts
from digests.composing.mail import MOST_SHOWN, can_sign_in
from digests.composing.threads import totals_of
from digests.composing.values import values_of
from digests.models import Digest, Render
from digests.tracked_links import untracked
from digests.tracking.content import message_of, tracked_among, tracked_body, tracked_url, with_tracked_links
from inbox import links
from publications.content import shared_content
from publications.content.markdown import read_body
from publications.models import Publication

TITLES_SHOWN = 5
# In characters. The last two bound what an adopter's layouts make.
EXCERPT, TITLE_IN_A_LIST, LONGEST_TITLE, LONGEST_BODY = 500, 100, 300, 3000
MARKDOWN_IN_CHAT, FILES_LINKED = 1500, 5


def read_short(render: Render) -> ShortMessage | None:
    """None if its text has been removed."""
    return ShortMessage.model_validate_json(render.text) if render.text.startswith("{") else None


def _usable(url: str, page_url: str) -> str:
    return page_url if page_url and len(url.encode()) > links.LONGEST_LINK else url


class ShortComposer:
    def __init__(
        self, digest: Digest, cohort: Cohort, entries: Sequence[WaitingEntry], publications: Mapping[int, Publication]
    ) -> None:
        self.digest, self.cohort, self.entries = digest, cohort, entries
        self.publications, self.layouts = publications, Layouts(cohort.tenant.key, cohort.zone)
        self.contents = [shared_content(publications[entry.publication_id]) for entry in entries[:MOST_SHOWN]]
        self.tracked = tracked_among(digest, entries[:TITLES_SHOWN], cohort)

    def compose(self, most_shown: int) -> Render:
        tenant, is_alone = self.cohort.tenant, len(self.entries) == 1
        first = self.contents[: min(most_shown, TITLES_SHOWN)]
        shown = [self._described(each, entry) for each, entry in zip(first, self.entries, strict=False)]
        title, body = self._words(shown, is_alone)
        if self.tracked and self.digest.channel != SMS.name:  # Where a link is only read, and cannot be followed.
            title, body = untracked(title), body if self.digest.channel == CHAT.name else untracked(body)
        has_page = can_sign_in(self.digest, self.entries)
        page_url = links.digest_url(tenant.key, self.digest.send_token or "") if has_page else ""
        own_url = shown[0]["url"] if is_alone else None
        item = is_alone and self.digest.channel_record.reaches_devices and self.entries[0].item_id
        expiries = [entry.expires_at for entry in self.entries if entry.expires_at]
        message = ShortMessage(
            title=title or tenant.display_name,
            body=body,
            url=_usable(own_url, page_url) if own_url else page_url,
            page_url=page_url,
            language=self.contents[0]["language"] if is_alone else spoken_language(),
            total=len(self.entries),
            entries=[{name: content[name] for name in ("source", "publication_id")} for content in self.contents],
            urgent=any(entry.is_urgent(self.cohort) for entry in self.entries),
            # It is worth showing for as long as any of its entries is.
            expires_at=max(expiries) if len(expiries) == len(self.entries) else None,
            item=str(item) if item else None,
        )
        if files := [Link(file["name"], file["url"]) for each in shown for file in each["attachments"]]:
            message = self._with_files(message, files[:FILES_LINKED])
        if is_alone and self.digest.channel == CHAT.name:
            self._add_what_chat_shows(message, self.entries[0], shown[0]["actions"])
        return Render(shown=len(shown), subject=message.title, text=message.model_dump_json())

    def _with_files(self, message: ShortMessage, files: list[Link]) -> ShortMessage:
        """The digest's page has them. A push has only one link, and an SMS little room."""
        if self.digest.channel not in (CHAT.name, SMS.name):
            return message.but(url=message.page_url or message.url or files[0].url)
        if self.digest.channel == SMS.name and message.page_url:
            files = [] if message.url == message.page_url else [Link(files[0].label, message.page_url)]
        return message.but(files=files)

    def _add_what_chat_shows(self, message: ShortMessage, entry: WaitingEntry, actions: list[Any]) -> None:
        for action in actions:
            message.actions.append(Link(join_lines(action["label"]), _usable(action["url"], message.page_url)))
        body = self.contents[0]["parsed"]
        if body and not body.is_plain and not self.layouts.is_adapted("short_body.txt", entry.type):
            body = body.shortened(MARKDOWN_IN_CHAT)
            if entry in self.tracked:
                body = tracked_body(body, entry.publication_id, message_of(self.digest))
            message.tree = body.nodes

    def _described(self, content: dict[str, Any], entry: WaitingEntry) -> dict[str, Any]:
        words = {"excerpt": excerpt(content["body_text"] or "", EXCERPT), "short": content["short"]}
        if entry in self.tracked:
            message, are_adapted = message_of(self.digest), self.layouts.are_adapted
            content = with_tracked_links(content, entry.publication_id, message, in_whole_body=are_adapted)
            track, body = partial(tracked_url, entry.publication_id, message), content["parsed"]
            if words["excerpt"]:  # In plain text, an address in code or in a label looks like a link too.
                plain = read_body(words["excerpt"], None)
                words["excerpt"] = plain.with_links(lambda url: track(url) if url in body.links else url).text
            words["short"] = words["short"] and read_body(words["short"], None).with_links(track).text
        return values_of(content, self.publications[entry.publication_id]) | {
            **words,
            **totals_of([entry]),
            "label": self.cohort.choices.label(content["type"]),
            "short_title": excerpt(join_lines(content["title"]), TITLE_IN_A_LIST),
        }

    def _words(self, shown: list[dict[str, Any]], is_alone: bool) -> tuple[str, str]:
        tenant, person = self.cohort.tenant, self.digest.person
        values = {
            "tenant": {"key": tenant.key, "name": tenant.display_name},
            "person": {"id": person.external_id, "name": person.name, "timezone": self.cohort.zone},
            "channel": self.digest.channel,
            "mode": self.digest.mode,
            "total": len(self.entries),
            "entry": shown[0] if is_alone else None,
            "entries": shown,
            "more": len(self.entries) - len(shown),
        }
        category, *others = {entry.type for entry in self.entries}
        title, body = (
            self.layouts.render(name, values, None if others else category).strip()
            for name in ("short_title.txt", "short_body.txt")
        )
        title, body = join_lines(title), excerpt(body, LONGEST_BODY)
        if is_alone and body == (shown[0]["short"] or "").strip() != "":
            # A push has a line for the title, but an SMS would say it twice. An adopter's own title stays.
            is_repeated = self.digest.channel == SMS.name and title == join_lines(shown[0]["title"])
            if is_repeated or title == body:
                title, _, body = body.partition("\n")
                return join_lines(title), body.strip()
        return excerpt(title, LONGEST_TITLE), body
