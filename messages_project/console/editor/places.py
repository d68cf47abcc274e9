"""Which template is meant, and what an operator may do with it."""

from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.urls import reverse

from audiences.models import Tenant
from messages_project.console.editor.stand_ins import spelled_out_in
from messages_project.core.admin.scope import OperatorScope, Permission
from publications.content.templates.definitions import Definition
from publications.models import MessageTemplate, TemplateVersion


def url_of(view: str, *arguments: object, **query: object) -> str:
    path = reverse(f"admin:publications_messagetemplate_{view}", args=arguments)
    return f"{path}?{urlencode(query)}" if query else path


def live_version(template: MessageTemplate | None) -> TemplateVersion | None:
    return template.versions.filter(number=template.live).first() if template else None


@dataclass(frozen=True)
class Place:
    """It need not have a template yet. `tenant` is within the scope, or None for the installation."""

    scope: OperatorScope
    tenant: Tenant | None
    type: str

    @property
    def may_edit(self) -> bool:
        return self.scope.to(Permission.EDIT).includes(self.tenant.pk if self.tenant else None)

    @cached_property
    def template(self) -> MessageTemplate | None:
        return MessageTemplate.objects.filter(tenant=self.tenant, type=self.type).first()

    def hides_people_in(self, tenant_id: int | None) -> bool:
        return not self.scope.to(Permission.VIEW).includes(tenant_id)

    def installations_version(self) -> TemplateVersion | None:
        """The live one of the template that all tenants share."""
        return live_version(Place(self.scope, None, self.type).template)

    @cached_property
    def in_force(self) -> TemplateVersion | None:
        return live_version(self.template) or self.installations_version()

    @cached_property
    def spelled_out(self) -> set[str]:
        return spelled_out_in(Definition.model_validate_json(self.in_force.definition)) if self.in_force else set()

    def tenants(self) -> QuerySet[Tenant]:
        """Those of the operator's whose events it gives words to."""
        if self.tenant:
            return Tenant.objects.filter(pk=self.tenant.pk)
        own = MessageTemplate.objects.filter(type=self.type, tenant__isnull=False, live__gt=0)
        return self.scope.tenants().exclude(pk__in=own.values("tenant"))

    def reading_tenant(self, key: str | None = None) -> Tenant:
        """Whose name, brand and sender the sample is shown with."""
        tenants = self.scope.tenants()
        found = self.tenant or (key and tenants.filter(key=key).first()) or self.tenants().first() or tenants.first()
        return found or Tenant(pk=0, key="example", name="Example")

    @cached_property
    def link_schemes(self) -> set[str]:
        """Those that the sample's links may have. For the installation's template, any tenant's will do."""
        tenants = self.tenants() if self.tenant else Tenant.objects.all()
        return {
            scheme for each in tenants.order_by().values_list("link_schemes", flat=True).distinct() for scheme in each
        }

    def url(self, view: str) -> str:
        return url_of(view, type=self.type, tenant=self.tenant.key if self.tenant else "")

    @property
    def statistics_url(self) -> str:
        query = {"category": self.type} | ({"tenant": self.tenant.key} if self.tenant else {})
        return f"{reverse('admin:statistics')}?{urlencode(query)}"
