from typing import Any

from django.http import HttpResponse
from pydantic import Field
from pydantic_core import to_json
from rest_framework.request import Request

from messages_project.core import clock
from messages_project.core.problems import Forbidden
from messages_project.core.validation import Name, Shape
from messages_project.core.web.api import PublisherView, operation
from publications.activity.feed import LARGEST_PAGE, Cursor, RecordType, feed_head, read_records
from publications.activity.sequencing import ROWS_AT_A_TIME, sequence
from publications.models import Grant

GRANT = "observe"
_PAGE: dict[str, Any] = {
    "type": "object",
    "required": ["items", "cursor", "more"],
    "properties": {
        "items": {"type": "array", "items": {"$ref": "#/components/schemas/ActivityRecord"}},
        "cursor": {"type": "string", "description": "Pass it to get what follows, even if this page is empty."},
        "more": {"type": "boolean", "description": "Whether to ask again at once."},
    },
}


class ActivityQuery(Shape):
    cursor: str | None = Field(
        None, description="That of the previous page. With none, it begins at the oldest record."
    )
    tenant: list[Name] | None = Field(None, description="Only these tenants' records. It may be repeated.")
    type: list[RecordType] | None = Field(
        None, description="Only records of these types, such as `messages.bounced`. It may be repeated."
    )
    limit: int = Field(LARGEST_PAGE, ge=1, le=LARGEST_PAGE)
    cursors: bool = Field(False, description="Give each record a `cursor` too, for a follower that may stop mid-page.")


class Activity(PublisherView):
    def check_permissions(self, request: Request) -> None:
        grants = Grant.objects.filter(publisher=self.caller.id, capabilities__contains=[GRANT])
        self.observed = dict(grants.values_list("tenant__key", "tenant"))
        if not self.observed:
            raise Forbidden(f"{self.caller.name} has the grant `{GRANT}` in no tenant. Add it to the set-up file.")

    @operation("getActivity", responses={200: _PAGE})
    def get(self, request: Request, query: ActivityQuery) -> HttpResponse:
        """Follow what happened, oldest first, in every tenant in which you have the grant `observe`

        Records are kept for 30 days. A cursor that has missed some gets 410, and so does one from before a restore.
        """
        if unknown := [key for key in query.tenant or () if key not in self.observed]:
            raise Forbidden(f"{self.caller.name} lacks the grant `{GRANT}` in the tenant {unknown[0]}.")
        cursor = Cursor.parse(query.cursor) if query.cursor else None
        after = cursor.position if cursor else 0
        # A follower who is near the end need not wait for the workers' next beat.
        head = feed_head()
        is_near_the_end = head.last - max(after, head.pruned_to) <= query.limit
        more_is_pending = is_near_the_end and sequence(now=clock.now()) >= ROWS_AT_A_TIME
        tenants = [self.observed[key] for key in query.tenant or self.observed]
        page = read_records(after, tenants=tenants, types=query.type, limit=query.limit)
        if cursor:
            cursor.check(page.head)
        following = str(Cursor(page.position, page.head.epoch))
        if query.cursors and page.items:
            for record, position in zip(page.items, [*page.positions[:-1], page.position], strict=True):
                record["cursor"] = str(Cursor(position, page.head.epoch))
        answer = {"items": page.items, "cursor": following, "more": page.more or more_is_pending}
        return HttpResponse(to_json(answer), content_type="application/json")
