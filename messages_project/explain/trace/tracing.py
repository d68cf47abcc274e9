"""What was meant for a person, and what became of it."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import Q, QuerySet

from audiences.directory.settings import DirectorySettings
from audiences.finding import with_id
from audiences.languages.speaking import wanted_by
from audiences.models import Person, Tenant
from audiences.queries import people_of
from audiences.routing.channels import INBOX
from digests.addresses.finding import NOT_KNOWN, people_at
from digests.models import Entry
from digests.sending.sent_texts import is_corrected
from inbox.items.sink import item_outcome
from inbox.models import Item, SummaryEntry
from messages_project.core import clock
from messages_project.core.problems import NotFound
from messages_project.core.web import cursors
from messages_project.explain.trace.absence import Mention, absence_of
from messages_project.explain.trace.entries import EntryExplainer
from messages_project.explain.trace.explanations import (
    SENTENCES,
    cause_of,
    crediting_operator,
    explain_absence,
    explain_click,
    explain_item,
    explain_reach,
    explain_skip,
    explain_withdrawal,
)
from messages_project.explain.trace.providers import explain_suppressions
from messages_project.explain.trace.schemas import (
    ChannelTrace,
    Searched,
    TemplateTrace,
    TraceFilter,
    TraceItem,
    TracePage,
)
from messages_project.explain.trace.search import CURSOR_SCOPE, publications_for, search
from publications.content import latest_revision, load_amendments
from publications.content.templates.versions import template_use
from publications.content.translations import language_for
from publications.models import Amended, Batch, Publication
from publications.models.ledger import FIRST_PERSON, LAST_PERSON, PLACEHOLDER


def _with_id(event_id: str) -> set[int]:
    """A correction or a resolution reaches nobody by itself, so it stands for its originals."""
    found = Publication.objects.filter(event_id=event_id).only("source", "replaces", "resolves")
    originals = [publication.original() for publication in found]
    named = [each.pk for each in originals if not each.resolves]
    named += Amended.objects.filter(resolution__in=[each.pk for each in originals]).values_list("pk", flat=True)
    return {*named, *Publication.objects.filter(parent__in=named).values_list("pk", flat=True)}


def _narrowed(publications: QuerySet[Publication], query: TraceFilter) -> QuerySet[Publication]:
    if query.source:
        publications = publications.filter(Q(source=query.source) | Q(parent__source=query.source))
    if query.type:
        publications = publications.filter(type__in=query.type)
    if query.since:
        publications = publications.filter(receipt__accepted_at__gte=query.since)
    return publications.select_related("amended", "parent__amended", "delivery", "receipt").defer(*Publication.BULKY)


def _said(outcome: str, explanation: str = "") -> ChannelTrace:
    return ChannelTrace(outcome=outcome, cause=outcome, explanation=explanation or SENTENCES[outcome])


def _on_every_channel(tenant: Tenant, said: ChannelTrace) -> dict[str, ChannelTrace]:
    return {channel.name: said for channel in tenant.choices.channels}


def _batch_with(person: Person, publication: Publication) -> Any:
    """With its `first` and `last` person. Relies on batch_by_person."""
    batches = Batch.objects.annotate(first=FIRST_PERSON, last=LAST_PERSON).filter(delivery=publication.pk)
    around = batches.filter(first__lte=person.pk, last__gte=person.pk, people__contains=[person.pk])
    return next(iter(around.defer("people")), None)


def _channels(
    publication: Publication, person: Person, batch: Any, explainer: EntryExplainer
) -> dict[str, ChannelTrace]:
    delivery = publication.delivery
    if batch.processed_at is None:
        if not delivery.withdrawn_at:
            return _on_every_channel(person.tenant, _said("pending"))
        why = f"{explain_withdrawal(delivery)}, before delivery had reached them."
        return _on_every_channel(person.tenant, _said(delivery.state, why))
    of_batch = delivery.skips.alias(first=FIRST_PERSON).filter(first__range=(batch.first, batch.last))  # skips_of_batch
    skips = of_batch.filter(people__contains=[person.pk]).values_list("channel", "reason", "rule")
    channels = {
        channel: ChannelTrace(outcome=reason, cause=cause_of(reason, rule), explanation=explain_skip(reason, rule))
        for channel, reason, rule in skips
    }
    entries = Entry.objects.filter(publication=publication, person=person).exclude(outcome__in=Entry.SUCCEEDED)
    for entry in entries.select_related("digest"):
        entry.publication = publication
        channels[entry.channel] = explainer.explain(entry)
    if INBOX.name in channels:
        for shown in SummaryEntry.objects.filter(publication=publication, person=person, shown=True):
            was_read = shown.item.read_at or shown.item.was_read
            channels[INBOX.name].explanation += " They have read that summary." if was_read else ""
            channels[INBOX.name].explanation += explain_click(shown.clicked_at)
    for item in Item.objects.filter(publication=publication, person=person):
        channels[INBOX.name] = _said(item_outcome(item.status, delivery), explain_item(item, delivery))
        channels[INBOX.name].explanation += explain_click(item.clicked_at)
    for channel, said in channels.items():
        if said.outcome in ("bounced", "suppressed"):
            said.explanation += explain_suppressions(person, channel)
    # Fanout left a row on each of these channels, and only pruning takes one away.
    return {channel: channels.get(channel) or _said("pruned") for channel in batch.channels}


def _template(latest: Publication) -> TemplateTrace | None:
    use = template_use(latest)
    return use and TemplateTrace(version=use.version, explanation=use.explanation)


def _items(
    publication: Publication,
    people: Sequence[Person],
    directory: DirectorySettings,
    explainer: EntryExplainer,
    *,
    by_id: bool,
) -> Iterator[TraceItem]:
    for person in people:
        latest = latest_revision(publication, person.tenant_id)
        batch = _batch_with(person, publication)
        if batch:
            channels = _channels(publication, person, batch, explainer)
        else:
            mention = Mention.by(publication, person, directory)
            if not (mention or by_id):
                continue
            absence = absence_of(publication, mention, person, now=explainer.now)
            why = explain_absence(absence, publication, mention, person)
            channels = _on_every_channel(person.tenant, ChannelTrace(outcome=None, cause=absence, explanation=why))
        for said in channels.values():
            said.explanation = crediting_operator(said.explanation, publication.delivery)
        yield TraceItem(
            source=publication.origin.source,
            id=publication.origin.event_id,
            type=publication.type,
            title=PLACEHOLDER if publication.is_sensitive else latest.title_for_operators,
            template=_template(latest),
            language=language_for(latest, wanted_by(person.own_language, person.tenant.language)),
            person=person.external_id,
            accepted_at=publication.receipt.accepted_at,
            in_audience=batch is not None,
            channels=channels,
            publication_key=publication.pk if publication.tenant_id else None,
            is_corrected=is_corrected(publication),
        )


def trace(tenant: Tenant, query: TraceFilter) -> TracePage:
    # An id beats an address, which several people may share.
    found = with_id([tenant.pk], query.person) or people_at([tenant.pk], query.person)
    people = list(people_of(tenant).filter(pk__in=found).select_related("tenant").order_by("pk"))
    if not people:
        nobody = f"{tenant} has nobody with the id or address {query.person}, and no message to it is on record."
        raise NotFound(f"{nobody} {NOT_KNOWN}")
    directory, explainer = DirectorySettings.model_validate(tenant.directory), EntryExplainer(clock.now())
    if query.id:
        ids, searched = _with_id(query.id), None
    else:
        ids, reach = search(tenant, people, directory, query)
        searched = Searched(back_to=reach.back_to, complete=reach.is_complete, explanation=explain_reach(reach))
    publications = _narrowed(publications_for(tenant).filter(pk__in=ids), query)
    page, following = cursors.page_of(publications, query, CURSOR_SCOPE, newest_first=True)
    load_amendments(page)
    items = [item for each in page for item in _items(each, people, directory, explainer, by_id=bool(query.id))]
    return TracePage(items=items, next=following, searched=searched)
