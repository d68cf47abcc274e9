"""A whole digest, with the entries that its mail or summary only counted."""

from collections import Counter
from typing import Any

from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext as _

from digests.buffering.upcoming import leaves_at, spilled_from, where_spilled
from digests.models import Digest, Entry
from digests.operations import has_lost_its_content
from digests.queries import entries_of
from digests.sending.sent_texts import copies_in, is_corrected, is_latest, last_text
from digests.tracked_links import with_real_labels
from digests.tracking.content import is_tracked, message_of, tracked_body, with_tracked_links
from inbox.frame import READ, allow_avatars, notice, page
from inbox.sign_in.visitors import Reader, signed_in
from inbox.threads.titles import titles_of
from messages_project.core.web.cursors import parse_id
from publications.content import SizeOf, content_of, count_fitting, load_amendments, load_translations
from publications.content.translations import fetch_translations, text_of
from publications.models import Publication

PAGE_SIZE = 100
# A mail that failed may have arrived all the same, so what was carried over from it is still listed.
_LISTED = (Entry.Outcome.INCLUDED, Entry.Outcome.CARRIED_OVER, Entry.Outcome.BOUNCED)


def _count_shown(found: Digest, entries: QuerySet[Entry]) -> int:
    """How many of these entries the mail or summary itself held. They are the oldest."""
    publications, shown = found.renders.order_by("pk").values_list("publications", "shown").last() or ([], 0)
    return entries.filter(publication__in=publications[:shown]).count()


def _earlier_texts(found: Digest, publications: list[Publication]) -> dict[int, dict[str, Any]]:
    """What left, of those that have been corrected since."""
    corrected = [each for each in publications if is_corrected(each)]
    copies = copies_in(found, corrected) if corrected else {}
    sent = {each: last_text(copies.get(each.pk, ())) for each in corrected}
    earlier = {each.pk: text for each, text in sent.items() if text and text.title and not is_latest(text, each)}
    fetch_translations(earlier.values())
    return {pk: text_of(text) for pk, text in earlier.items()}


def _content(publication: Publication, found: Digest, reader: Reader) -> dict[str, Any]:
    """A push or an SMS of several entries has no link but the one to this page."""
    content = content_of(publication)
    if not (found.channel_record.composer and is_tracked(publication, reader.cohort)):
        return content
    message, body = message_of(found), content["parsed"]
    content = with_tracked_links(content, publication.pk, message)
    return content | {"parsed": body and tracked_body(body, publication.pk, message)}


def _sizes(entries: QuerySet[Entry], start: int, end: int) -> list[int]:
    return list(entries.values_list(SizeOf("publication"), flat=True)[start:end])


def _start_of_page_before(entries: QuerySet[Entry], end: int) -> int:
    """As far back as still lets that page reach `end`. A page's last entry may have any size."""
    sizes = _sizes(entries, max(end - PAGE_SIZE, 0), end)
    return end - count_fitting([*reversed(sizes[:-1]), 0]) if sizes else 0


@page(*READ)
@signed_in
def digest(request: HttpRequest, reader: Reader, token: str) -> HttpResponse:
    found = Digest.objects.filter(~has_lost_its_content(), person=reader.caller.id, send_token=token).first()
    if found is None:
        text = _("It was sent to another account, or is no longer kept.")
        onward = (_("Go to your inbox"), reverse("inbox"))
        return notice(request, 404, _("This digest is not here"), text, tenant=reader.cohort.tenant, link=onward)

    places, show = where_spilled(found), request.GET.get("show")
    is_of_spilled = bool(places) and show == "spilled"
    standing = entries_of(found).filter(publication__delivery__withdrawn_at=None)
    entries = standing.filter(pk__in=spilled_from(found)) if is_of_spilled else standing.filter(outcome__in=_LISTED)
    categories = entries.order_by("publication__type").values_list("publication__type").annotate(total=Count("*"))
    total, shown = sum(count for _name, count in categories), _count_shown(found, entries)
    skip = parse_id(request.GET.get("skip", ""))
    if skip is None:
        skip = shown if show == "more" else 0
    if skip >= total:
        skip = _start_of_page_before(entries, total)
    listed = [
        entry.publication for entry in entries[skip : skip + count_fitting(_sizes(entries, skip, skip + PAGE_SIZE))]
    ]
    load_amendments(listed)
    load_translations(listed)
    sent_as = _earlier_texts(found, listed)
    subjects = Counter(each.subject for each in listed if each.subject)
    values = {
        "digest": found,
        "entries": [_content(each, found, reader) | {"sent_as": sent_as.get(each.pk)} for each in listed],
        "titles": titles_of(reader.caller.id, [subject for subject, size in subjects.items() if size > 1]),
        "categories": categories,
        "total": total,
        "shown": shown,
        "unshown": total - shown if shown else 0,
        "spilled": [
            {"total": count, "is_weekly": place.mode == "weekly", "send_at": leaves_at(place, reader.cohort)}
            for place, count in places.items()
        ],
        "all_in_weekly": all(place.mode == "weekly" for place in places),
        "is_of_spilled": is_of_spilled,
        "skip": skip,
        "previous": _start_of_page_before(entries, skip),
        "last": skip + len(listed),
    }
    allow_avatars(request)
    return HttpResponse(with_real_labels(render_to_string("digests/digest.html", reader.context | values, request)))
