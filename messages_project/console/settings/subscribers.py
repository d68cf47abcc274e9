"""Subscribers' form, beside how each is doing."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import display_for_value, label_for_field, lookup_field
from django.http import HttpRequest, QueryDict

from messages_project.console.settings.form import Named, ShapeForm
from messages_project.console.settings.members import Member
from messages_project.console.settings.pages import SettingsAdmin, named
from messages_project.core.admin.display import EMPTY
from messages_project.core.problems import Invalid, Location
from messages_project.setup.applying import fill_feed
from publications.activity.feed import TYPES
from publications.configuration import SubscriberSetup
from publications.models import ActivityCursor, Publisher, Subscriber, TenantTemplate
from publications.outbox.admin import SubscriberAdmin

_ROTATE = Member(("rotate",), {"type": "boolean"})


class SubscriberForm(ShapeForm):
    shape, naming, topics = SubscriberSetup, Named, ("subscriber",)
    layout = {"webhook": ["url", "secret", "rotate", "previous_secret"], "broker": ["queue"]}
    unfolded = ["webhook", "broker"]

    def __init__(self, data: QueryDict | None, subscriber: Subscriber) -> None:
        stored = {name: value for name in SubscriberSetup.model_fields if (value := getattr(subscriber, name))}
        super().__init__(data, subscriber.name or None, stored)

    def offered(self) -> Iterator[Member]:
        for member in super().offered():
            if member.name != "previous_secret":
                yield member
            elif "secret" in self.stored:
                yield from (_ROTATE, member)

    def options(self, member: Member) -> Mapping[str, str] | None:
        return {name: name for name in TYPES} if member.name == "activity.types" else super().options(member)

    def is_taken(self, name: str) -> bool:
        return Subscriber.objects.filter(name=name).exists()

    def entry(self) -> Location:
        return "subscribers", self.name

    def setup(self, values: dict[str, Any]) -> dict[str, Any]:
        if values.pop("rotate", False):
            if self.moves():
                raise Invalid.at("rotate", detail="The old secret cannot go to a new URL. Change one at a time.")
            if not self.cleaned_data["secret"]:
                raise Invalid.at("secret", detail="Type the new secret.")
            if values["secret"] != self.stored["secret"]:  # A form that is sent twice must not lose the old one.
                values["previous_secret"] = self.stored["secret"]
        return super().setup(values)


@admin.register(Subscriber)
class SubscriberSettings(SettingsAdmin[Subscriber], SubscriberAdmin):
    removal = "It gets nothing more, and its place in the activity is lost."

    def make_form(self, request: HttpRequest, data: QueryDict | None, row: Subscriber | None) -> ShapeForm:
        return SubscriberForm(data, row or Subscriber())

    def submit(self, *args: Any) -> tuple[ShapeForm, list[str] | None]:
        fill_feed()
        return super().submit(*args)

    def more(self, request: HttpRequest, row: Subscriber) -> dict[str, Any]:
        def fact(name: str) -> tuple[str, str]:
            label = label_for_field(name, Subscriber, self, return_attr=False)
            return str(label), display_for_value(lookup_field(name, row, self)[2], EMPTY)

        sections = self.get_fieldsets(request, row)
        return {"states": {title: dict(map(fact, each["fields"])) for title, each in sections if title}}

    def uses(self, row: Subscriber) -> Iterator[str]:
        yield from super().uses(row)
        yield from named(
            "Publishers whose broadcasts it hears of", Publisher.objects.filter(broadcast__subscriber=row.name)
        )
        templates = TenantTemplate.objects.filter(enrollments__contains=[{"subscriber": row.name}])
        yield from named("Tenant templates that name it", templates)

    def remove(self, row: Subscriber) -> None:
        ActivityCursor.objects.filter(subscriber=row).delete()
        super().remove(row)
