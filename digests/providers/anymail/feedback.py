"""Reads what a mail service posts about a mail, with Anymail's view for that service."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from anymail.exceptions import AnymailWebhookValidationFailure
from anymail.signals import tracking
from anymail.utils import get_request_basic_auth
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from standardwebhooks import Webhook, WebhookVerificationError

from digests.models import Feedback
from digests.providers.kinds import Report
from digests.providers.smtp.replies import is_gone
from messages_project.core.problems import Forbidden, Malformed, Unavailable

_BOUNCED, _COMPLAINED = Feedback.Kind.BOUNCED, Feedback.Kind.COMPLAINED
_HARD, _SOFT = "5.1.1", "4.3.0"
# A service's own verdict, where Anymail's is too coarse: it calls hard and soft bounces alike `bounced`. Mailgun and
# SendGrid also say when they drop a mail because its recipient bounced, complained or unsubscribed before.
_VERDICTS: dict[tuple[str, str], dict[object, Feedback.Kind | None]] = {
    ("amazon_ses", "bounce.bounceType"): {"Permanent": _BOUNCED},
    ("amazon_ses", "complaint.complaintFeedbackType"): {"not-spam": None},
    ("brevo", "event"): {"hard_bounce": _BOUNCED},
    ("mailersend", "type"): {"activity.hard_bounced": _BOUNCED},
    ("mailgun", "event-data.reason"): {
        "bounce": _BOUNCED,
        "suppress-bounce": _BOUNCED,
        "suppress-complaint": _COMPLAINED,
        "suppress-unsubscribe": _COMPLAINED,
    },
    ("mailjet", "hard_bounce"): {True: _BOUNCED},
    ("mandrill", "event"): {"hard_bounce": _BOUNCED},
    ("postmark", "Type"): {"HardBounce": _BOUNCED, "SpamNotification": None},  # That is a filter's refusal.
    ("resend", "data.bounce.type"): {"Permanent": _BOUNCED},
    ("sendgrid", "type"): {"bounce": _BOUNCED},
    ("sendgrid", "reason"): {
        "Bounced Address": _BOUNCED,
        "Spam Reporting Address": _COMPLAINED,
        "Unsubscribed Address": _COMPLAINED,
    },
}
# Where the receiving server's words are, beside Anymail's `mta_response`.
_WORDS = {
    "mailersend": ("data.meta.bounce_reason", "data.morph.reason"),
    "mailgun": ("event-data.delivery-status.code",),
    "mailjet": ("error", "comment"),
    "resend": ("data.bounce.diagnosticCode",),
}


def _view(service: str, settings: dict[str, Any], request: HttpRequest) -> Any:
    module = import_module(f"anymail.webhooks.{service}")
    classes = (each for each in vars(module).values() if isinstance(each, type))
    views = [each for each in classes if getattr(each, "signal", None) is tracking]
    # Anymail would need `svix` for this, whose scheme is Standard Webhooks under other names.
    if service == "resend" and (secret := settings.pop("signing_secret", None)):
        signed = {name.lower().replace("svix-", "webhook-"): value for name, value in request.headers.items()}
        Webhook(secret).verify(request.body, signed)
    # The password has been checked, and any user name will do.
    return views[0](**settings | {"webhook_secret": [get_request_basic_auth(request)]})


def read_webhook(service: str, settings: Mapping[str, Any], request: HttpRequest) -> list[Report]:
    try:
        view = _view(service, dict(settings), request)
        view.run_validators(request)
        return [report for event in view.parse_events(request) if (report := _report(service, event))]
    except (AnymailWebhookValidationFailure, WebhookVerificationError):
        raise Forbidden("The request's signature or headers are not those of this provider's service.") from None
    except ImproperlyConfigured:
        raise Malformed("Post the service's tracking events, and put its signing key in the `settings`.") from None
    except Exception as error:
        if type(error).__module__.startswith("botocore"):
            raise Unavailable(f"The subscription could not be confirmed: {type(error).__name__}.") from None
        # A misshapen body raises whatever it happens to, and the error's text may quote it.
        raise Malformed(f"This is not an event as {service} posts it.") from None


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _report(service: str, event: Any) -> Report | None:
    token = (event.metadata or {}).get("send_token") or ""
    whose = str(event.recipient or ""), str(token), str(event.message_id or "")
    if event.event_type in (Feedback.Kind.OPENED, Feedback.Kind.CLICKED):
        return Report(Feedback.Kind(event.event_type), "", *whose)
    if event.event_type not in ("delivered", "complained", "bounced", "rejected"):
        return None
    said = [event.mta_response, *(_at(event.esp_event, path) for path in _WORDS.get(service, ()))]
    words = " ".join(str(each) for each in said if each)
    given = ((_at(event.esp_event, path), kinds) for (name, path), kinds in _VERDICTS.items() if name == service)
    usual = {"delivered": Feedback.Kind.DELIVERED, "complained": _COMPLAINED}.get(event.event_type)
    verdict, kind = next(((value, kinds[value]) for value, kinds in given if value in kinds), ("", usual))
    if not usual and kind != _COMPLAINED:
        # Services call a refusal by policy hard too, so their verdict counts only as a relay's status does.
        is_hard = kind == _BOUNCED or event.reject_reason == "invalid"
        kind = _BOUNCED if is_gone(words, _HARD if is_hard else _SOFT) else None
    detail = f"{event.description or ''} {words}".strip() or str(verdict)
    return Report(kind, detail, *whose) if kind else None
