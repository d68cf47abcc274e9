"""Leads the links in an event's content through the redirect, where `track_clicks` asks for that."""

import secrets
from collections.abc import Iterable
from functools import partial
from typing import Any

from django.conf import settings

from audiences.routing.cohorts import Cohort
from digests.buffering.entries import WaitingEntry
from digests.models import Digest
from digests.tracked_links import PATH, WEB_LINK, message_part, target_part
from inbox.links import LONGEST_LINK, inbox_url
from publications.content.bodies import Body
from publications.models import Publication

# Stands for the digest in what its readers share. It is random, so that no content can hold it.
ANY_MESSAGE = secrets.token_hex(14)


def is_tracked(event: WaitingEntry | Publication, cohort: Cohort) -> bool:
    return cohort.choices.tracks_clicks_in(event.type) and not event.is_sensitive


def tracked_among(digest: Digest, entries: Iterable[WaitingEntry], cohort: Cohort) -> set[WaitingEntry]:
    """A preview's digest is not stored, and shows the real addresses."""
    if not (cohort.choices.tracks_any_clicks and digest.pk):
        return set()
    return {entry for entry in entries if is_tracked(entry, cohort)}


def message_of(digest: Digest) -> str:
    return message_part(digest.pk, settings.SIGNING_KEYS[0])


def tracked_url(publication_id: int, message: str, url: str) -> str:
    """Not one for an app, one to our own pages, or one that would become too long to send."""
    if not WEB_LINK.fullmatch(url) or url.startswith(inbox_url()):
        return url
    link = f"{settings.BASE_URL}{PATH}{message}/{target_part(publication_id, url, settings.SIGNING_KEYS[0])}"
    return link if len(link) <= LONGEST_LINK else url


def tracked_body(body: Body, publication_id: int, message: str) -> Body:
    return body.with_links(partial(tracked_url, publication_id, message))


def with_tracked_links(
    content: dict[str, Any], publication_id: int, message: str, *, in_whole_body: bool = False
) -> dict[str, Any]:
    """A copy of what `content_of` gave. `parsed` stays as it was, so that it can be shortened first.

    Only an adopter's layout prints the whole body.
    """
    track = partial(tracked_url, publication_id, message)
    changed = {
        "url": content["url"] and track(content["url"]),
        "actions": [action | {"url": track(action["url"])} for action in content["actions"]],
    }
    if in_whole_body and content["parsed"]:
        body = content["parsed"].with_links(track)
        changed |= {"body_html": body.html, "body_text": body.text}
        if content["format"] == "text":
            changed["body"] = body.text
    return content | changed
