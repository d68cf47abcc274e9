import base64
import hmac
from collections.abc import Sequence
from contextlib import suppress

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from audiences.directory.lifting import lift_suppression
from audiences.finding import suppressions_matching
from audiences.models import Suppression
from audiences.suppressions import suppressions_of
from audiences.views import OperatorView
from digests.addresses.opting_out import obey_reply
from digests.feedback.recording import attempts_meant, may_be_early, record_feedback
from digests.feedback.returned_mail import read_returned_mail
from digests.feedback.schemas import (
    FeedbackRequest,
    FeedbackResult,
    SuppressionFilter,
    SuppressionPage,
    SuppressionView,
)
from digests.models import Attempt, Feedback
from digests.providers.kinds import Report
from digests.providers.registry import LoadedProvider, provider_channels, provider_named
from messages_project.core import clock
from messages_project.core.problems import Invalid, NotFound, Unauthenticated, Unavailable
from messages_project.core.web import cursors
from messages_project.core.web.api import ApiView, media_type, operation
from messages_project.core.web.openapi import Authentication

RETURNED_MAIL, FORM = "message/rfc822", "application/x-www-form-urlencoded"


class FeedbackAuthentication(Authentication):
    """Any user name will do. A provider that does not exist, or has no secret, is refused as a wrong secret is."""

    scheme_name = "feedbackSecret"
    scheme = {"type": "http", "scheme": "basic"}

    def authenticate(self, request: Request) -> tuple[None, LoadedProvider]:
        name = (request.parser_context or {})["kwargs"]["name"]
        scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
        if name in provider_channels() and scheme.lower() == "basic":
            provider = provider_named(name)
            with suppress(ValueError):
                password, secret = base64.b64decode(encoded).partition(b":")[2], provider.kind.feedback_secret
                if secret and hmac.compare_digest(password, secret.encode()):
                    return None, provider
        refusal = Unauthenticated("Give the provider's `feedback_secret` as the password of Basic authentication.")
        refusal.headers = {"WWW-Authenticate": 'Basic realm="feedback"'}  # Amazon SNS sends none until it is asked.
        raise refusal


class ProviderFeedback(ApiView):
    authentication_classes: Sequence[type[BaseAuthentication]] = [FeedbackAuthentication]

    @operation(
        "postProviderFeedback",
        request={RETURNED_MAIL: OpenApiTypes.STR, "application/json": OpenApiTypes.ANY, FORM: OpenApiTypes.OBJECT},
        statuses=(),
        responses={(200, "application/json"): FeedbackResult, (200, "text/xml"): OpenApiTypes.STR},
    )
    def post(self, request: Request, name: str) -> FeedbackResult | HttpResponse:
        """Report what became of a provider's messages

        Takes what an Anymail service or Twilio posts, or a returned mail. Whatever concerns no attempt through this
        provider is ignored. A text that comes in through Twilio is read for STOP and START, and answered with TwiML.
        """
        provider = provider_named(name)
        if media_type(request) == RETURNED_MAIL:
            reports = read_returned_mail(request.body)
        elif reply := provider.kind.read_reply(request._request):
            if reply.keyword:
                obey_reply(name, reply, now=clock.now())
            return reply.answer
        else:
            reports = provider.kind.read_feedback(request._request)
        # Release 0.1.0 named no provider, and sent all mail through the one that is now the default.
        through = Attempt.objects.filter(provider__in=[name, ""] if provider.is_default else [name])
        through, now = through.filter(digest__channel=provider.kind.channel), clock.now()
        # Asked first, so that a result which is stored in between cannot make both answers no.
        early = [report for report in reports if may_be_early(report, through, now)]
        meant = {report: attempts_meant(report, through) for report in reports}
        for report, attempts in meant.items():
            if attempts:
                record_feedback(attempts, report._replace(detail=provider.without_secrets(report.detail)), now=now)
        if not all(meant[report] for report in early):
            raise Unavailable("The message's own result has not been stored yet. Post this again.")
        return FeedbackResult(matched=sum(map(bool, meant.values())))


class TenantFeedback(OperatorView):
    @operation("postFeedback")
    def post(self, request: Request, body: FeedbackRequest) -> FeedbackResult:
        """Report that a message was delivered, opened or clicked, bounced, or was complained about

        A bounce suppresses the address, and a complaint about a mail unsubscribes the person. A repeat changes nothing.
        """
        report = Report(Feedback.Kind(body.kind), body.detail, body.address or "", body.send_token)
        attempts = attempts_meant(report, Attempt.objects.filter(digest__tenant=self.tenant))
        if not attempts or not attempts[0].digest.channel_record.calls_network:
            raise NotFound("No message of this tenant has left with this send token, to this address.")
        if len({attempt.to for attempt in attempts}) > 1:
            raise Invalid.at("address", detail="This digest went to several addresses. Say which one is meant.")
        record_feedback(attempts, report, now=clock.now())
        return FeedbackResult(matched=1)


def view_of(suppression: Suppression) -> SuppressionView:
    copied = {name: getattr(suppression, name) for name in ("address", "channel", "reason", "detail", "since")}
    return SuppressionView(id=str(suppression.pk), provider=suppression.provider or None, **copied)


class Suppressions(OperatorView):
    @operation("listSuppressions")
    def get(self, request: Request, query: SuppressionFilter) -> SuppressionPage:
        """List the addresses that get nothing because they bounced or replied STOP, newest first"""
        found = suppressions_of(self.tenant)
        if query.address:
            found = found.filter(suppressions_matching(query.address))
        if query.provider:
            found = found.filter(provider=query.provider)
        page, following = cursors.page_of(found, query, "suppressions", newest_first=True)
        return SuppressionPage(items=list(map(view_of, page)), next=following)


class OneSuppression(OperatorView):
    success_status = 204

    @operation("liftSuppression", statuses=(), responses={204: None})
    def delete(self, request: Request, id: str) -> None:
        """Let an address be tried again"""
        found = suppressions_of(self.tenant).filter(pk=cursors.parse_id(id) or 0).first()
        if not (found and lift_suppression(found)):
            raise NotFound("This tenant has no such suppression.")
