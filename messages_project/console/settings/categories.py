"""A tenant's categories, each with a form of its own."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.http import QueryDict

from audiences.models import Tenant
from audiences.routing.channels import CHANNELS
from audiences.routing.modes import Category
from messages_project.console.settings.form import ShapeForm
from messages_project.console.settings.members import Member
from messages_project.core.problems import Location
from messages_project.core.validation import Name, Shape
from publications.models import ProvisionedTenant


def own_categories(tenant: Tenant) -> dict[str, Any]:
    """Without those that it has only from its template, which must go on following that."""
    made = ProvisionedTenant.objects.filter(tenant=tenant).first()
    return dict(made.settings.get("categories", {}) if made else tenant.categories)


def inherited_categories(tenant: Tenant) -> dict[str, Any]:
    made = ProvisionedTenant.objects.filter(tenant=tenant).first()
    return dict(made.template.settings.get("categories", {})) if made else {}


def with_categories(tenant: Tenant, categories: Mapping[str, Any]) -> dict[str, Any]:
    """As a set-up file."""
    return {"tenants": {tenant.key: {"categories": categories}}}


def listed(tenant: Tenant) -> list[dict[str, Any]]:
    own = own_categories(tenant)
    return [
        {
            "name": name,
            "category": category,
            "modes": ", ".join(f"{each.label} {mode}" for each in CHANNELS.values() if (mode := category.on(each))),
            "is_inherited": name not in own,
        }
        for name, category in sorted(tenant.choices.categories.items())
    ]


class _Naming(Shape):
    type: Name


class CategoryForm(ShapeForm):
    shape, naming, topics = Category, _Naming, ("category",)
    layout = {
        "modes": [*CHANNELS, "locked"],
        "handling": ["priority", "sensitive", "ignores_mute", "track_clicks", "after"],
        "senders": ["mail_from", "reply_to"],
    }
    unfolded = ["modes", "handling"]

    def __init__(self, data: QueryDict | None, tenant: Tenant, name: str | None) -> None:
        self.tenant = tenant
        super().__init__(data, name, tenant.categories[name] if name else {})

    def offered(self) -> Iterable[Member]:
        """Unless `locked` is given, it follows `sensitive`. A tick could not say that."""
        three_ways = Member(("locked",), {"type": "boolean", "nullable": True})
        return (three_ways if member.name == "locked" else member for member in super().offered())

    def is_taken(self, name: str) -> bool:
        return name in self.tenant.categories

    def entry(self) -> Location:
        return "tenants", self.tenant.key, "categories", self.name

    def setup(self, values: dict[str, Any]) -> dict[str, Any]:
        return with_categories(self.tenant, own_categories(self.tenant) | {self.name: values})
