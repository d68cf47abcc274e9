"""Statistics that no history led to, so a test that stores them is marked `breaks_a_promise`."""

from django.db.models import F

from audiences.queries import tenant_named
from publications.models import Statistic


def store(day="2027-03-01", category="note", channel="inbox", *, tenant="acme", **counts):
    for tenant_id in (tenant_named(tenant).pk, Statistic.ALL_TENANTS):
        for measure, count in counts.items():
            key = {"tenant_id": tenant_id, "day": day, "category": category, "channel": channel, "measure": measure}
            if not Statistic.objects.filter(**key).update(count=F("count") + count):
                Statistic.objects.create(**key, count=count)
