"""The zone in which an operator reads and types times."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import SimpleTemplateResponse, TemplateResponse
from django.urls import reverse
from django.utils import timezone

from messages_project.console.models import OperatorZone
from messages_project.core.admin.display import within_console
from messages_project.core.zones import zone, zone_names


def _choices() -> list[tuple[str, str]]:
    return [(name, name.replace("_", " ")) for name in ("UTC", *sorted(zone_names() - {"UTC", "localtime"}))]


class ZoneForm(forms.Form):
    zone = forms.ChoiceField(label="Show times in", choices=_choices)


def zone_name_of(request: HttpRequest) -> str:
    """A zone that the system no longer knows counts as none."""
    chosen = OperatorZone.objects.filter(user=cast(int, request.user.pk)).values_list("name", flat=True).first()
    return chosen if chosen in zone_names() else "UTC"


def in_operators_zone(view: Callable[..., HttpResponse]) -> Any:
    @wraps(view)
    def zoned(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with timezone.override(zone(zone_name_of(request))):
            response = view(request, *args, **kwargs)
            return response.render() if isinstance(response, SimpleTemplateResponse) else response

    return zoned


def choose_zone(request: HttpRequest) -> HttpResponse:
    back = within_console(request.GET.get("next", "")) or reverse("admin:index")
    form = ZoneForm(request.POST if request.method == "POST" else None, initial={"zone": zone_name_of(request)})
    if form.is_valid():
        OperatorZone.objects.update_or_create(user=request.user, defaults={"name": form.cleaned_data["zone"]})
        messages.success(request, f"Times are now shown in {form.cleaned_data['zone']}.")
        return redirect(back)
    context = {"title": "Time zone", "form": form, "back": back}
    return TemplateResponse(request, "frame/time_zone.html", admin.site.each_context(request) | context)
