"""Opening a stream is an ordinary request, with the usual checks and refusals. The handler then holds it open."""

from typing import Any

from django.conf import settings
from django.http import StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from pydantic import Field
from rest_framework.request import Request

from audiences.identity.authentication import PersonAuthentication
from audiences.identity.origins import foreign_origin
from audiences.views import OwnView
from inbox.items.queries import feed_cursor, feed_position, last_change, read_feed
from inbox.sign_in import sessions
from inbox.stream.reading import StreamPosition
from messages_project.core.validation import Shape
from messages_project.core.web.api import operation
from messages_project.core.web.callers import PersonCaller
from messages_project.core.web.openapi import Authentication

EVENT_STREAM = "text/event-stream"
LAST_EVENT_ID = "Last-Event-ID"


class PageSessionAuthentication(Authentication):
    """For this site's own pages, whose EventSource cannot set a header."""

    scheme_name = "pageSession"
    scheme = {"type": "apiKey", "in": "cookie", "name": settings.SESSION_COOKIE_NAME}

    def authenticate(self, request: Request) -> tuple[None, PersonCaller] | None:
        if "Authorization" in request.headers or foreign_origin(request):
            return None
        person = sessions.person_of(request.session)
        return (None, person) if person else None


class StreamStart(Shape):
    cursor: str | None = Field(None, description="A changes cursor. Without one, the stream starts from now.")


class AdmittedStream(StreamingHttpResponse):
    """The headers of a stream, and what to follow them with."""

    def __init__(self, position: StreamPosition) -> None:
        # Proxies must neither keep, compress nor buffer it.
        headers = {"Cache-Control": "no-store, no-transform", "X-Accel-Buffering": "no"}
        super().__init__(content_type=EVENT_STREAM, headers=headers)
        self.position = position


class Stream(OwnView):
    authentication_classes = [PageSessionAuthentication, PersonAuthentication]

    @extend_schema(parameters=[OpenApiParameter(LAST_EVENT_ID, location="header", description="Overrides `cursor`.")])
    @operation("streamChanges", statuses=(), responses={(200, EVENT_STREAM): OpenApiResponse(str, "The events.")})
    def get(self, request: Request, query: StreamStart) -> StreamPosition:
        """Hear of changes to your inbox as they happen

        Server-sent events. `change` holds one change, as in `/inbox/changes`, and its id is the cursor after it.
        `counts` holds `unread` and `unseen`, and comes each time the stream has caught up. To miss nothing,
        reconnect with the last id that you were given. The stream ends when your token, session or membership does.
        """
        cursor = query.cursor
        if last_event_id := request.headers.get(LAST_EVENT_ID):
            feed_position(self.caller, cursor := last_event_id, field=LAST_EVENT_ID)  # A bad one is named rightly.
        if cursor:
            read_feed(self.caller, cursor, 1)  # Refuses a cursor that cannot be followed, while a status can be sent.
        by_session = isinstance(request.successful_authenticator, PageSessionAuthentication)
        return StreamPosition(
            self.caller,
            session_key=request.session.session_key if by_session else None,
            cursor=cursor or feed_cursor(self.caller, last_change(self.caller)),
            client_knows_cursor=bool(cursor),
        )

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(answer := getattr(response, "data", None), StreamPosition):
            response = AdmittedStream(answer)
        return super().finalize_response(request, response, *args, **kwargs)
