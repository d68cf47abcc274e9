"""Takes rows off the overview and out of the alerts. The rows themselves do not change."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Exists, Model, OuterRef, QuerySet

from messages_project.core.audit_log.recording import record_each
from messages_project.monitoring.models import Dismissal


def _of(model: type[Model]) -> QuerySet[Dismissal]:
    return Dismissal.objects.filter(kind=model._meta.model_name)


def dismissal_of(row: Model) -> Dismissal | None:
    return _of(type(row)).filter(row_id=row.pk).first()


def dismissed(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.filter(pk__in=_of(rows.model).values("row_id"))


def not_dismissed(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.filter(~Exists(_of(rows.model).filter(row_id=OuterRef("pk"))))


def _bare(rows: QuerySet[Any]) -> QuerySet[Any]:
    """With only what the audit log reads: whose each row is."""
    rows = rows.select_related(None).prefetch_related(None)
    owners = [name for name in ("tenant", "person") if hasattr(rows.model, name)]
    return rows.only(*owners) if "tenant" in owners else rows.select_related("person").only("person__tenant")


@transaction.atomic(durable=True)
def dismiss(rows: QuerySet[Any], *, actor: str, now: datetime) -> int:
    """Owns its transaction."""
    kind, chosen = rows.model._meta.model_name, list(_bare(rows))
    record_each(f"{kind}.dismissed", chosen)
    new = [Dismissal(kind=kind, row_id=row.pk, at=now, actor=actor) for row in chosen]
    return len(Dismissal.objects.bulk_create(new, batch_size=5000, ignore_conflicts=True))


@transaction.atomic(durable=True)
def undo(rows: QuerySet[Any]) -> int:
    """Owns its transaction."""
    record_each("dismissal.undone", _bare(rows))
    return _of(rows.model).filter(row_id__in=rows.values("pk")).delete()[0]


def forget_orphans(model: type[Model]) -> None:
    """Those whose rows have been pruned or erased."""
    _of(model).exclude(Exists(model._default_manager.filter(pk=OuterRef("row_id")))).delete()
