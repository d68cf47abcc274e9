"""The preferences page's part on where a person is reached: their devices, and their other addresses."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from audiences.identity.browsers import remember_device
from audiences.models import Person
from digests.addresses.operations import register_address, remove_address
from digests.addresses.queries import device_kinds, devices_of, own_devices
from digests.addresses.schemas import DeviceRequest
from inbox.frame import notice, page
from inbox.sign_in.visitors import Reader, see_other, signed_in
from messages_project.core import clock, strict_json
from messages_project.core.problems import Invalid, Problem
from messages_project.core.validation import validate
from messages_project.core.web.cursors import parse_id


def device_values(person: Person) -> dict[str, Any]:
    found = devices_of(person)
    return {"devices": found, "browsers": next((each for each in found.providers if each.public_key), None)}


def _back() -> str:
    return f"{reverse('preferences')}#devices"


@page("POST")
@signed_in
def add_device(request: HttpRequest, reader: Reader) -> HttpResponse:
    person = Person.objects.select_related("tenant").get(pk=reader.caller.id)
    try:
        given = {name: request.POST.get(name, "") for name in ("provider", "label")}
        device = validate(
            DeviceRequest, given | {"address": strict_json.parse(request.POST.get("address", "").encode())}
        )
        if device.provider not in device_kinds(person.tenant):
            raise Invalid.at("provider", detail="The tenant no longer lists it.")
        address = register_address(person, device.provider, device.address, label=device.label, now=clock.now())
    except Problem:
        heading, onward = _("This device could not be added."), (_("Choose what you get"), _back())
        return notice(request, 422, heading, _("Nothing was changed."), tenant=person.tenant, link=onward)
    response = see_other(_back())
    remember_device(request, response, address.pk)
    return response


@page("POST")
@signed_in
def remove_device(request: HttpRequest, reader: Reader) -> HttpResponse:
    """One that is already gone is no fault, since another tab may have removed it."""
    devices = own_devices(Person.objects.get(pk=reader.caller.id))
    for device in devices.filter(pk=parse_id(request.POST.get("device", "")) or 0):
        remove_address(device, now=clock.now())
    return see_other(_back())
