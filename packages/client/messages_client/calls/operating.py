"""A tenant's routes that need the `operate` grant."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Literal

from messages_client.answers import Page
from messages_client.calls.base import Call, Listing, Names, Pages, as_list, given, listed_names
from messages_client.calls.files import Files, with_contents
from messages_client.contract import Route
from messages_client.errors import Forbidden
from messages_client.events import Publication
from messages_client.reports import CarriedOver, Digest, DigestDetail, Matched, Preview, Retried, Suppression, Trace
from messages_client.transport import Steps


class Operating(Files):
    @Call
    def preview(self, publication: Publication, *, person: str | None = None) -> Steps[Preview]:
        """Who would get it, and for one person how, when and why. Nothing is sent, and only its files are stored."""
        event, contents = with_contents(publication)
        with suppress(Forbidden):  # An operator may not upload, but its publisher may have.
            yield from self._upload(event, contents, set())
        return (
            yield from self._ask(
                Route.PREVIEW, Preview, query={"person": person}, body=event, tenant=publication.tenant
            )
        )

    @Listing
    def digests(
        self,
        tenant: str,
        *,
        person: str | None = None,
        channel: str | None = None,
        mode: str | None = None,
        state: str | None = None,
        since: datetime | None = None,
    ) -> Pages[Digest]:
        query = given(person=person, channel=channel, mode=mode, state=state, since=since)
        return self._pages(Route.LIST_DIGESTS, Page[Digest], query, tenant=tenant)

    @Call
    def digest(self, tenant: str, id: str) -> Steps[DigestDetail]:
        return self._ask(Route.GET_DIGEST, DigestDetail, tenant=tenant, id=id)

    @Call
    def close_digest(self, tenant: str, id: str) -> Steps[DigestDetail]:
        """Sends a buffer now. One that is no longer collecting raises `IllegalTransition`."""
        return self._ask(Route.MOVE_DIGEST, DigestDetail, body={"to": "closed"}, tenant=tenant, id=id)

    @Call
    def carry_over(
        self, tenant: str, *, ids: Iterable[str] | None = None, since: datetime | None = None, close: bool = False
    ) -> Steps[CarriedOver]:
        """Moves the entries of failed digests into each person's next one, which `close` sends now."""
        body = given(ids=as_list(ids), since=since, close=close)
        return self._ask(Route.CARRY_OVER, CarriedOver, body=body, tenant=tenant)

    @Call
    def retry_digests(
        self, tenant: str, *, ids: Iterable[str] | None = None, all: bool | None = None
    ) -> Steps[Retried]:
        return self._ask(Route.RETRY_DIGESTS, Retried, body=given(ids=as_list(ids), all=all), tenant=tenant)

    @Call
    def report_feedback(
        self,
        tenant: str,
        send_token: str,
        kind: Literal["delivered", "bounced", "complained", "opened", "clicked"],
        *,
        detail: str | None = None,
        address: str | None = None,
    ) -> Steps[Matched]:
        body = given(send_token=send_token, kind=kind, detail=detail, address=address)
        return self._ask(Route.FEEDBACK, Matched, body=body, tenant=tenant)

    @Listing
    def suppressions(
        self, tenant: str, *, address: str | None = None, provider: str | None = None
    ) -> Pages[Suppression]:
        query = {"address": address, "provider": provider}
        return self._pages(Route.LIST_SUPPRESSIONS, Page[Suppression], query, tenant=tenant)

    @Call
    def lift_suppression(self, tenant: str, id: str) -> Steps[None]:
        return self._remove(Route.LIFT_SUPPRESSION, tenant=tenant, id=id)

    @Call
    def trace(
        self,
        tenant: str,
        person: str,
        *,
        source: str | None = None,
        id: str | None = None,
        type: Names = None,
        since: datetime | None = None,
        cursor: str | None = None,
        limit: int | None = None,
    ) -> Steps[Trace]:
        """One page, since it also says how far back the server looked. Its `next` is the cursor of the next."""
        types = listed_names("type", None if type == "" else type)
        query = given(person=person, source=source, id=id, type=types, since=since, cursor=cursor, limit=limit)
        return self._ask(Route.TRACE, Trace, query=query, tenant=tenant)
