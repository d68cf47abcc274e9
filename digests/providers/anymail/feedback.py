"""Reads what a mail service posts about a mail, with Anymail's view for that service."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from anymail.exceptions import AnymailWebhookValidationFailure
from anymail.signals import tracking
from anymail.utils import get_request_basic_auth
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest

from digests.models import Feedback
from digests.providers.kinds import Report
from digests.providers.smtp.replies import means_no_such_address, status_in
from messages_project.core.problems import Forbidden, Malformed, Unavailable

# Anymail calls hard and soft bounces alike `bounced`. These are the services' own words for a hard one.
_HARD_BOUNCES: dict[str, tuple[str, set[object]]] = {
    "amazon_ses": ("bounce.bounceType", {"Permanent"}),
    "brevo": ("event", {"hard_bounce", "invalid_email"}),
    "mailersend": ("type", {"activity.hard_bounced"}),
    "mailjet": ("hard_bounce", {True}),
    "mandrill": ("event", {"hard_bounce"}),
    "postmark": ("Type", {"HardBounce", "BadEmailAddress"}),
    "resend": ("data.bounce.type", {"Permanent"}),
}


def _view(service: str, settings: dict[str, Any], request: HttpRequest) -> Any:
    module = import_module(f"anymail.webhooks.{service}")
    classes = (each for each in vars(module).values() if isinstance(each, type))
    views = [each for each in classes if getattr(each, "signal", None) is tracking]
    # The password has been checked, and any user name will do.
    return views[0](**settings | {"webhook_secret": [get_request_basic_auth(request)]})


def read_webhook(service: str, settings: Mapping[str, Any], request: HttpRequest) -> list[Report]:
    try:
        view = _view(service, dict(settings), request)
        view.run_validators(request)
        return [report for event in view.parse_events(request) if (report := _report(service, event))]
    except AnymailWebhookValidationFailure:
        raise Forbidden("The request's signature or headers are not those of this provider's service.") from None
    except ImproperlyConfigured:
        raise Malformed("Post the service's tracking events, and put its signing key in the `settings`.") from None
    except Exception as error:
        if type(error).__module__.startswith("botocore"):
            raise Unavailable(f"The subscription could not be confirmed: {type(error).__name__}.") from None
        # A misshapen body raises whatever it happens to, and the error's text may quote it.
        raise Malformed(f"This is not an event as {service} posts it.") from None


def _report(service: str, event: Any) -> Report | None:
    detail = " ".join(str(each) for each in (event.description, event.mta_response) if each)
    if event.event_type in ("bounced", "rejected") and _is_hard_bounce(service, event):
        kind = Feedback.Kind.BOUNCED
    elif event.event_type == "delivered" or (event.event_type == "complained" and event.description != "not-spam"):
        kind = Feedback.Kind(event.event_type)
    else:
        return None
    token = (event.metadata or {}).get("send_token") or ""
    return Report(kind, detail, str(event.recipient or ""), str(token), str(event.message_id or ""))


def _is_hard_bounce(service: str, event: Any) -> bool:
    """The receiving server's own code decides, since services call a refusal by policy permanent too."""
    words = str(event.mta_response or "")
    status = status_in(words)
    if status and not status.endswith(".0.0"):
        return means_no_such_address(status, words)
    path, hard = _HARD_BOUNCES.get(service, ("", set()))
    value = event.esp_event
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value in hard
