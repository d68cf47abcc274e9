"""Base views for a person's own routes and for a tenant's."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from audiences.identity.authentication import PersonAuthentication
from audiences.identity.origins import foreign_origin, is_allowed
from audiences.languages.speaking import speaking
from audiences.models import Tenant
from audiences.queries import access_tenant
from messages_project.core.problems import Forbidden
from messages_project.core.web.api import ApiView, ManagingView
from messages_project.core.web.callers import PersonCaller, tenant_party


class OwnView(ApiView):
    authentication_classes: Sequence[type[BaseAuthentication]] = [PersonAuthentication]

    @property
    def caller(self) -> PersonCaller:
        caller: object = self.request.auth
        assert isinstance(caller, PersonCaller)
        return caller

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as self._language:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self._language.enter_context(speaking(self.caller.language, self.caller.tenant_language, name=self.caller.name))

    def check_permissions(self, request: Request) -> None:
        """The preflight was judged without a token, so it may have passed on another tenant's say."""
        origin = foreign_origin(request)
        if origin and not is_allowed(origin, self.caller.tenant_id):
            raise Forbidden("Pages of this origin may not call the API. Add it to the tenant's `allowed_origins`.")


class TenantAPIView(ManagingView):
    """Checks the grant before the handler reads anything."""

    grant: ClassVar[str]
    tenant: Tenant

    def setup(self, request: Any, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        self._tenant_key = kwargs["tenant"]

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        del kwargs["tenant"]
        return super().dispatch(request, *args, **kwargs)

    def check_permissions(self, request: Request) -> None:
        self.tenant = access_tenant(self.caller, self._tenant_key, self.grant)

    def parties(self) -> tuple[str, ...]:
        return self.caller.party, tenant_party(self.tenant.pk)


class OperatorView(TenantAPIView):
    grant = "operate"
