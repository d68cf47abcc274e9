from django.core.exceptions import ValidationError
from rest_framework.request import Request

from audiences.models import Erasure
from audiences.schemas import NamedPerson
from audiences.views import TenantAPIView
from messages_project.core import clock
from messages_project.core.problems import Forbidden, NotFound
from messages_project.core.web.api import PublisherView, operation
from messages_project.privacy.audit_log import read_audit_log
from messages_project.privacy.erasure_requests import request_erasure
from messages_project.privacy.export import dossier
from messages_project.privacy.schemas import AuditLogPage, AuditLogQuery, ErasureRequest, ErasureView, PersonExport
from publications.models import Publisher


class _ErasingView(TenantAPIView):
    grant = "erase"


class Erasures(_ErasingView):
    success_status = 202

    @operation("erasePerson", statuses=(202,))
    def post(self, request: Request, body: ErasureRequest) -> ErasureView:
        """Have a person erased

        They are deactivated at once, and `messages maintain` does the rest. It cannot be undone. A repeat gives the
        same erasure while that is pending, and 404 once they are gone.
        """
        erasure = request_erasure(self.tenant, body.person, by=self.actor, now=clock.now())
        return ErasureView.model_validate(erasure, from_attributes=True)


class OneErasure(_ErasingView):
    @operation("getErasure")
    def get(self, request: Request, id: str) -> ErasureView:
        """See whether an erasure is done"""
        try:
            return ErasureView.model_validate(Erasure.objects.get(tenant=self.tenant, pk=id), from_attributes=True)
        except (Erasure.DoesNotExist, ValidationError):
            raise NotFound("This tenant has no such erasure.") from None


class Export(_ErasingView):
    @operation("exportPerson")
    def get(self, request: Request, query: NamedPerson) -> PersonExport:
        """Read all that is held on a person"""
        return dossier(self.tenant, query.person)


class AuditLog(PublisherView):
    def check_permissions(self, request: Request) -> None:
        if not Publisher.objects.filter(pk=self.caller.id, audit_log=True).exists():
            raise Forbidden(f"{self.caller.name} may not read the audit log. Give it `audit_log: true`.")

    @operation("getAuditLog")
    def get(self, request: Request, query: AuditLogQuery) -> AuditLogPage:
        """Follow who changed what, oldest first

        A follower that keeps the last cursor misses nothing, and gets nothing twice.
        """
        return read_audit_log(query)
