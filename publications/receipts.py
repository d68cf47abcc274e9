"""What a publisher is told about a publication. It never claims more than is known."""

from collections.abc import Sequence

from django.db.models import Manager, QuerySet

from audiences.models import Provider, Tenant
from audiences.routing.channels import CHANNELS
from messages_project.core.database.sql import snapshot
from publications.delivery.outcomes import count_outcomes
from publications.models import Delivery, Publication
from publications.schemas import Acceptance, Child, Outcomes, Progress, ReceiptView, UnknownNames

State = Delivery.State


def with_receipt(publications: Manager[Publication]) -> QuerySet[Publication]:
    return publications.select_related("tenant", "receipt", "delivery", "amended").defer(
        *Publication.BULKY, "body", "attributes_json"
    )


def progress_of(delivery: Delivery) -> Progress:
    return Progress(
        state=delivery.state,
        reason=delivery.reason if delivery.state == State.INCOMPLETE else None,
        audience=delivery.audience,
        processed=delivery.processed,
        unknown=UnknownNames(**delivery.unknown or {}),
    )


def receipt_of(publication: Publication, *, with_delivery: bool) -> ReceiptView:
    """Takes a publication that was loaded `with_receipt`."""
    receipt = ReceiptView(
        source=publication.source,
        id=publication.event_id,
        tenant=publication.tenant.key if publication.tenant else None,
        sensitive=publication.is_sensitive,
        acceptance=Acceptance.model_validate(
            vars(publication.receipt) | {"template_version": publication.template_version}
        ),
    )
    if publication.tenant is None:
        receipt.children = _children(publication.delivery)
        receipt.delivery = _overall(publication.delivery, [child.delivery for child in receipt.children])
    elif with_delivery:
        receipt.delivery = progress_of(publication.delivery)
    if receipt.delivery and publication.replaces:
        receipt.delivery.already_sent = publication.delivery.already_sent or {}
    if receipt.delivery and (amended := publication.amendments) and amended.resolution_id:
        resolved_at = Publication.objects.values_list("effective_at", flat=True).get(pk=amended.resolution_id)
        for progress in (receipt.delivery, *(child.delivery for child in receipt.children or ())):
            progress.resolved_at = resolved_at
    return receipt


def read_receipt(publication_id: int, *, with_delivery: bool = True) -> ReceiptView:
    return receipt_of(with_receipt(Publication.objects).get(pk=publication_id), with_delivery=with_delivery)


def _children(parent: Delivery) -> list[Child]:
    made = {child.tenant_id: progress_of(child) for child in Delivery.objects.filter(publication__parent=parent.pk)}
    not_made = Progress(state=State.PENDING if parent.state == State.DELIVERING else parent.state)
    tenants = Tenant.objects.filter(pk__in=parent.tenants or []).order_by("key").values_list("pk", "key")
    return [Child(tenant=key, delivery=made.get(tenant_id, not_made)) for tenant_id, key in tenants]


def _overall(parent: Delivery, children: Sequence[Progress]) -> Progress:
    """The parent's own work is done once it has made its children; the broadcast's is done when theirs is."""
    state, reason = parent.state, None
    if state == State.COMPLETE:
        if any(child.state in (State.PENDING, State.DELIVERING) for child in children):
            state = State.DELIVERING
        elif reason := next((each for each in Delivery.Reason if any(c.reason == each for c in children)), None):
            state = State.INCOMPLETE
    return Progress(
        state=state,
        reason=reason,
        audience=sum(child.audience for child in children),
        processed=sum(child.processed for child in children),
    )


def deliveries_of(publication: Publication) -> QuerySet[Delivery]:
    """Those that reach people: its own, or a broadcast's children."""
    if publication.tenant_id:
        return Delivery.objects.filter(pk=publication.pk)
    return Delivery.objects.filter(publication__parent=publication.pk)


@snapshot()
def outcomes_of(deliveries: QuerySet[Delivery]) -> Outcomes:
    """Owns its transaction: one snapshot, so that the sums hold during a fanout."""
    loaded = deliveries.select_related("tenant").only("state", "withdrawn_at", "tenant__providers")
    counts = count_outcomes(loaded)
    listed = {name for each in loaded if each.tenant for name in each.tenant.providers}
    provided = set(Provider.objects.filter(name__in=listed).values_list("channel", flat=True))
    shown = [name for name, each in CHANNELS.items() if name in counts or name in provided or not each.needs_provider]
    return Outcomes.model_validate({name: counts.get(name, {}) for name in shown})
