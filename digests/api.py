from rest_framework.request import Request

from audiences.routing.cohorts import cohort_of
from audiences.views import OperatorView, OwnView
from digests.operations import carry_over, has_lost_its_content, request_transition
from digests.queries import (
    access_digest,
    categories_of,
    detail_of,
    digests_of,
    list_digests,
    upcoming_periods,
)
from digests.schemas import (
    CarryOverRequest,
    CarryOverResult,
    CategoryList,
    DigestDetail,
    DigestFilter,
    DigestPage,
    RetryRequest,
    RetryResult,
    ScheduleQuery,
    ScheduleView,
    TransitionRequest,
)
from digests.sending.operations import retry_now
from digests.states import State
from messages_project.core import clock
from messages_project.core.problems import IllegalTransition, NotFound
from messages_project.core.web.api import operation
from messages_project.core.web.cursors import parse_id


class Digests(OperatorView):
    @operation("listDigests")
    def get(self, request: Request, query: DigestFilter) -> DigestPage:
        """List a tenant's digests, newest first"""
        return list_digests(self.tenant, query)


class OneDigest(OperatorView):
    @operation("getDigest")
    def get(self, request: Request, id: str) -> DigestDetail:
        """Read a digest with its entries, attempts, spills and transitions"""
        return detail_of(access_digest(self.tenant, id))


class Transitions(OperatorView):
    @operation("moveDigest")
    def post(self, request: Request, id: str, body: TransitionRequest) -> DigestDetail:
        """Close a buffer now

        Any other move is a 409 `illegal-transition`, with `from`, `to` and `allowed`. So is closing a buffer
        whose entries cannot be sent yet, such as the catch-up of a pause that has not ended.
        """
        digest = access_digest(self.tenant, id)
        request_transition(digest, body.to, actor=self.actor, now=clock.now())
        return detail_of(digest)


class CarryOver(OperatorView):
    @operation("carryOver")
    def post(self, request: Request, body: CarryOverRequest) -> CarryOverResult:
        """Move the entries of failed digests to a new period, once each

        An entry that cannot be sent, such as one to a suppressed address, is listed under `left_out`. Unless its event
        was retracted, was resolved or has expired, it can be carried over later.
        """
        if body.ids is None:
            digests = digests_of(self.tenant).filter(finished_at__gte=body.since)
        else:
            digests = digests_of(self.tenant).filter(pk__in=[parse_id(each) or 0 for each in body.ids])
            _require_failed(body.ids, dict(digests.values_list("pk", "state")))
            if emptied := digests.filter(has_lost_its_content()).first():
                raise IllegalTransition(
                    f"The sensitive content of digest {emptied.pk} has been removed, so it cannot be carried over. "
                    "Publish it again. Nothing was changed.",
                    **{"from": emptied.state, "to": "carried_over", "allowed": []},
                )
        carried = carry_over(digests, close=body.close, actor=self.actor, now=clock.now())
        return CarryOverResult(
            digests=len(carried.digests),
            entries=len(carried.entries),
            may_have_arrived=carried.may_have_arrived,
            left_out=carried.left_out.listed(),
        )


def _require_failed(ids: list[str], states: dict[int, str]) -> None:
    for digest_id in ids:
        state = states.get(parse_id(digest_id) or 0)
        if state is None:
            raise NotFound(f"This tenant has no digest {digest_id}. Nothing was carried over.")
        if state != State.FAILED:
            raise IllegalTransition(
                f"Digest {digest_id} is {state}, and only a failed one can be carried over. Nothing was changed.",
                **{"from": state, "to": "carried_over", "allowed": []},
            )


class Retry(OperatorView):
    @operation("retryDigests")
    def post(self, request: Request, body: RetryRequest) -> RetryResult:
        """Have digests that wait for their next attempt make it now

        Quiet hours, and the provider's pace and pause, still hold.
        """
        digests = digests_of(self.tenant)
        if body.ids is not None:
            wanted = {parse_id(each) or 0: each for each in body.ids}
            digests = digests.filter(pk__in=wanted)
            if unknown := wanted.keys() - set(digests.values_list("pk", flat=True)):
                raise NotFound(f"This tenant has no digest {wanted[min(unknown)]}. Nothing was changed.")
        return RetryResult(digests=retry_now(digests, actor=self.actor, now=clock.now()))


class OwnSchedule(OwnView):
    @operation("getSchedule")
    def get(self, request: Request, query: ScheduleQuery) -> ScheduleView:
        """List your next cutoffs"""
        after = query.after or clock.now()
        return ScheduleView(
            items=upcoming_periods(cohort_of(self.caller.id), query.mode, after=after, count=query.count)
        )


class OwnCategories(OwnView):
    @operation("listCategories")
    def get(self, request: Request) -> CategoryList:
        """List your tenant's categories, with the modes in force for you"""
        return CategoryList(items=categories_of(cohort_of(self.caller.id)))
