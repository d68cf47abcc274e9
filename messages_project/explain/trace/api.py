from rest_framework.request import Request

from audiences.views import OperatorView
from messages_project.core.web.api import operation
from messages_project.explain.trace.schemas import TraceFilter, TracePage
from messages_project.explain.trace.tracing import trace


class Trace(OperatorView):
    @operation("trace")
    def get(self, request: Request, query: TraceFilter) -> TracePage:
        """See what was meant for a person, and what became of it"""
        return trace(self.tenant, query)
