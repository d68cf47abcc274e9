from rest_framework.request import Request

from audiences.views import OperatorView
from messages_project.core import clock
from messages_project.core.problems import Invalid
from messages_project.core.web.api import operation
from messages_project.explain.preview.forecast import forecast
from messages_project.explain.preview.schemas import PreviewQuery, PreviewView
from publications.acceptance.http_binding import STRUCTURED, read_submission

_EVENT = {"$ref": "#/components/schemas/Publication"}


class Preview(OperatorView):
    @operation("preview", request={STRUCTURED: _EVENT, "application/json": _EVENT})
    def post(self, request: Request, query: PreviewQuery) -> PreviewView:
        """See who would get an event, by which channel, when and why

        Nothing is stored or sent, and the links that Messages adds to the mail change nothing.
        """
        submission = read_submission(request)
        if submission.is_batch:
            raise Invalid.at(detail="A preview takes one event, and not a batch.")
        return forecast(self.tenant, submission.events[0], query.person, now=clock.now()).view
