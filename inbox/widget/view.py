from pydantic import BaseModel, Field
from rest_framework.request import Request

from audiences.identity.browsers import take_browser
from audiences.languages.conventions import first_working_day
from audiences.languages.speaking import speaking, spoken_language
from audiences.languages.tags import direction, tags_among
from audiences.languages.wanted import wanted_languages
from audiences.models import Tenant
from audiences.views import OwnView
from inbox.colours import category_colours
from inbox.items.queries import last_change
from inbox.links import inbox_url, preferences_url
from inbox.sign_in.oidc import issuer_for
from inbox.widget.strings import plurals, strings
from messages_project.core.validation import OneLine, Shape
from messages_project.core.web.api import operation


class WidgetQuery(Shape):
    language: OneLine = Field("", description="A tag such as de-AT. The person's own language comes before it.")


class WidgetSetup(BaseModel):
    tenant_name: str
    categories: dict[str, str] = Field(description="The label of each type that has one.")
    urgent_categories: list[str] = Field(description="The types that are urgent whatever an item's `priority` is.")
    category_colours: dict[str, int] = Field(
        description="For each of the tenant's categories, the N of its colour, `--messages-category-N`."
    )
    reader: str = Field(description="As `?reader=` in a link to the pages, it keeps out anyone else's session.")
    last_arrival: int = Field(description="An item with a greater `arrival` is newer than this answer.")
    inbox_url: str | None = Field(description="Null if the tenant gives a visitor no way to sign in to the pages.")
    preferences_url: str | None
    strings: dict[str, str]
    language: str = Field(description="That of `strings`.")
    direction: str = Field(description="That of `strings`: `ltr` or `rtl`.")
    plurals: dict[str, dict[str, str]] = Field(description="The `strings` that hold a count, by CLDR plural category.")
    locale: str = Field(description="The reader's own tag, for dates and numbers.")
    first_working_day: int = Field(description="The day on which a snooze until next week ends. Monday is 0.")


class Widget(OwnView):
    @operation("getWidgetSetup")
    def get(self, request: Request, query: WidgetQuery) -> WidgetSetup:
        """Read the names, links and words that the widget shows"""
        take_browser(request, self.caller.id, self.caller.tenant_id)  # Here, so that it costs no request.
        tenant = Tenant.objects.get(pk=self.caller.tenant_id)
        has_sign_in = tenant.sign_in_url or issuer_for(tenant)
        categories, reader = tenant.choices.categories, str(self.caller.id)
        with speaking(self.caller.language, tenant.language, list(tags_among([query.language]))):
            return WidgetSetup(
                tenant_name=tenant.display_name,
                categories={name: label for name in categories if (label := tenant.choices.label(name)) != name},
                urgent_categories=[name for name in categories if tenant.choices.is_urgent(name, "normal")],
                category_colours=category_colours(categories),
                reader=reader,
                last_arrival=last_change(self.caller),
                inbox_url=f"{inbox_url()}?tenant={tenant.key}&reader={reader}" if has_sign_in else None,
                preferences_url=f"{preferences_url(tenant.key)}&reader={reader}" if has_sign_in else None,
                strings=strings(),
                language=spoken_language(),
                direction=direction(spoken_language()),
                plurals=plurals(),
                locale=wanted_languages.get()[0],
                first_working_day=first_working_day(),
            )
