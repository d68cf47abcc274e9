from rest_framework.request import Request

from audiences.views import TenantAPIView
from messages_project.core import clock
from messages_project.core.web.api import operation
from messages_project.core.zones import zone
from messages_project.explain.statistics.queries import Selection, ordered_totals
from messages_project.explain.statistics.schemas import StatisticsQuery, StatisticsRow, StatisticsView


class Statistics(TenantAPIView):
    grant = "observe"

    @operation("statistics")
    def get(self, request: Request, query: StatisticsQuery) -> StatisticsView:
        """Count what was sent, and what people did with it

        The rows are sorted by the keys of `by`, in the order given. A row whose figures are all 0 is left out.
        """
        today = clock.now().astimezone(zone(self.tenant.timezone)).date()
        found = ordered_totals(Selection([self.tenant.pk], *query.between(today)), query.by.split(","))
        return StatisticsView(items=[StatisticsRow(**total._asdict()) for total in found])
