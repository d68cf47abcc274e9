"""Which text of a publication left in a digest: its own, or that of one of its corrections."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from digests.feedback.recording import may_have_left
from digests.models import Attempt, Digest, Render
from digests.schemas import SentText
from publications.content.wordings import as_worded_for
from publications.models import Publication

_UNREAD = (*Publication.BULKY, "attributes_json")


class SentCopy(NamedTuple):
    """A publication in a message that left, or may have."""

    attempt: Attempt
    is_shown: bool  # Otherwise it was only counted.
    text: Publication | None  # None if it was not shown, or if the record is gone.
    has_files: bool  # Otherwise it linked to any that the text has.


def _latest_id(publication: Publication) -> int:
    return (publication.amendments and publication.amendments.correction_id) or publication.pk


def is_corrected(publication: Publication) -> bool:
    return _latest_id(publication) != publication.pk


def _text_id(render: Render, publication: Publication) -> int | None:
    if correction := render.made_from.get("corrections", {}).get(str(publication.pk)):
        return correction
    # A spent sensitive render has lost its inputs too.
    is_forgotten = render.sensitive and render.pruned_at and is_corrected(publication)
    return None if is_forgotten else publication.pk


def copies_in(digest: Digest, publications: Iterable[Publication]) -> dict[int, list[SentCopy]]:
    """By each publication's id, oldest first. A summary has none, since its text is made when it is read."""
    if not (digest.attempts_made and digest.channel_record.composer):
        return {}
    wanted = {publication.pk: publication for publication in publications}
    renders = {render.hash: render for render in digest.renders.defer("text", "html").order_by("pk")}
    found = [
        (pk, attempt, render, place < render.shown, _text_id(render, wanted[pk]) if place < render.shown else None)
        for attempt in may_have_left(digest.attempts.order_by("number"))
        if (render := renders.get(attempt.render_hash))
        for place, pk in enumerate(render.publications)
        if pk in wanted
    ]
    corrections = {text for *_, text in found if text and text not in wanted}
    texts = wanted | Publication.objects.defer(*_UNREAD).in_bulk(corrections)
    copies = defaultdict(list)
    for pk, attempt, render, is_shown, text in found:
        worded = as_worded_for(texts[text], wanted[pk].tenant_id) if text else None
        copies[pk].append(SentCopy(attempt, is_shown, worded, bool(render.attached)))
    return copies


def last_text(copies: Iterable[SentCopy]) -> Publication | None:
    return [None, *(copy.text for copy in copies if copy.is_shown)][-1]


def is_latest(text: Publication, publication: Publication) -> bool:
    return text.pk == _latest_id(publication)


def view_of_text(text: Publication, publication: Publication) -> SentText:
    """For operators."""
    title = (publication if publication.is_sensitive else text).title_for_operators
    return SentText(id=text.origin.event_id, title=title, latest=is_latest(text, publication))


def sent_texts(digest: Digest, publications: list[Publication]) -> dict[int, SentText]:
    copies = copies_in(digest, publications)
    return {each.pk: view_of_text(text, each) for each in publications if (text := last_text(copies.get(each.pk, ())))}
