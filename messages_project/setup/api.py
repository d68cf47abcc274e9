from rest_framework.request import Request

from audiences.names import tenant_key
from messages_project.core.problems import Invalid
from messages_project.core.web import cursors
from messages_project.core.web.api import ManagingView, PublisherView, operation
from messages_project.setup.schemas import TenantPage, TenantRequest, TenantView
from messages_project.setup.tenant_templates import access_provisioned, provision, provisioned_for
from publications.models import ProvisionedTenant


def _key(text: str) -> str:
    try:
        return tenant_key(text)
    except ValueError as error:
        raise Invalid.at("tenant", detail=str(error)) from None


def _view_of(made: ProvisionedTenant) -> TenantView:
    return TenantView(
        id=made.tenant.key,
        template=made.template.name,
        name=made.tenant.name,
        timezone=made.tenant.timezone,
        # An operator may have given others, such as a directory's token.
        settings={key: value for key, value in made.settings.items() if key in made.template.overridable},
    )


class Tenants(PublisherView):
    @operation("listTenants")
    def get(self, request: Request, query: cursors.Paging) -> TenantPage:
        """List the tenants that were made from templates of yours, oldest first"""
        page, following = cursors.page_of(provisioned_for(self.caller), query, "tenants", newest_first=False)
        return TenantPage(items=list(map(_view_of, page)), next=following)


class OneTenant(ManagingView):
    @operation("getTenant")
    def get(self, request: Request, tenant: str) -> TenantView:
        """Read a tenant that was made from a template of yours"""
        return _view_of(access_provisioned(self.caller, _key(tenant)))

    @operation("putTenant", statuses=(200, 201))
    def put(self, request: Request, tenant: str, body: TenantRequest) -> TenantView:
        """Make a tenant from a template, or change its own settings"""
        details = body.model_dump(include={"name", "timezone"}, exclude_unset=True)
        overrides = body.settings.named() if body.settings else None
        if provision(self.caller, _key(tenant), body.template, details, overrides):
            self.success_status = 201
        return _view_of(access_provisioned(self.caller, tenant))
