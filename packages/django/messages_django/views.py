"""The webhook of a subscriber."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import TypeAdapter, ValidationError
from standardwebhooks import Webhook, WebhookVerificationError

from messages_client import Notification, Record
from messages_client.contract import BATCH, STRUCTURED
from messages_django.configuration import webhook_secrets
from messages_django.receiving import receive

logger = logging.getLogger("messages_django")

_BODIES: Mapping[str | None, TypeAdapter[Any]] = {
    BATCH: TypeAdapter(list[Record]),
    STRUCTURED: TypeAdapter(Notification),
}


@csrf_exempt
@login_not_required
@require_POST
def webhook(request: HttpRequest) -> HttpResponse:
    """A receiver's exception is left to Django, which reports it and answers 500. Messages then calls again."""
    if flaw := _flaw_in_signature(request, webhook_secrets()):
        return _refuse(401, f"{flaw}. Check the subscriber's secret, and this machine's clock.")
    if request.content_type not in _BODIES:
        return _refuse(415, f"The body must be {BATCH} or {STRUCTURED}.")
    try:
        body = _BODIES[request.content_type].validate_json(request.body)
    except ValidationError as error:
        fault = error.errors()[0]
        return _refuse(
            400, f"This is not what a subscriber is sent. /{'/'.join(map(str, fault['loc']))}: {fault['msg']}."
        )
    receive(body if isinstance(body, list) else [body])
    return HttpResponse(status=204)


for _database in settings.DATABASES:  # With ATOMIC_REQUESTS, one failure would undo the whole batch.
    transaction.non_atomic_requests(using=_database)(webhook)


def _flaw_in_signature(request: HttpRequest, secrets: Sequence[str]) -> str | None:
    flaw = None
    for secret in secrets:
        try:
            Webhook(secret).verify(request.body, dict(request.headers), json_parse=False)
        except WebhookVerificationError as error:
            flaw = str(error)
        else:
            return None
    return flaw


def _refuse(status: int, why: str) -> HttpResponse:
    logger.warning("A call to the webhook was refused. %s", why)  # Messages keeps nothing of an answer's body.
    return HttpResponse(why, status=status, content_type="text/plain; charset=utf-8")
