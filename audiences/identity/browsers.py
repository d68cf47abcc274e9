"""A cookie that names a browser's push registrations.

A script can see only the subscription of its own origin. Through this, the pages learn of one that was made in an app,
and the widget of one that was made on the pages.
"""

from datetime import timedelta

from django.core import signing
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from audiences.identity.devices import take_device
from audiences.models import Address
from messages_project.core import clock

COOKIE = "messages_devices"
LIFETIME = timedelta(days=400)  # The most that browsers allow.
MOST_REMEMBERED = 20


def _remembered(request: HttpRequest) -> list[int]:
    try:
        return list(signing.loads(request.COOKIES[COOKIE], salt=COOKIE))
    except (KeyError, signing.BadSignature):
        return []


def remember_device(request: HttpRequest, response: HttpResponseBase, address_id: int) -> None:
    ids = list(dict.fromkeys([address_id, *_remembered(request)]))[:MOST_REMEMBERED]
    # The app may be another site. Browsers take a secure cookie from loopback too, and push works nowhere else.
    value = signing.dumps(ids, salt=COOKIE)
    response.set_cookie(COOKIE, value, max_age=LIFETIME, secure=True, httponly=True, samesite="None")


def take_browser(request: HttpRequest, person_id: int, tenant_id: int) -> None:
    """Owns its transactions. Another tenant's devices stay: that is another app, whose user may still be signed in."""
    if ids := _remembered(request):
        others = Address.objects.filter(pk__in=ids, tenant=tenant_id).exclude(person=person_id)
        for device in others.values_list("address", flat=True):
            take_device(device, person_id, now=clock.now())
