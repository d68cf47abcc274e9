"""What a draft says on each channel, from the composers and pages that readers get."""

from collections.abc import Collection
from datetime import datetime
from email.header import decode_header, make_header
from typing import Any

from django.db import Error as DatabaseError
from django.template.loader import render_to_string
from django.utils import timezone

from audiences.languages.speaking import speaking
from audiences.models import Person
from audiences.routing.channels import CHANNELS, CHAT, INBOX, SMS, Channel
from audiences.routing.cohorts import Cohort
from audiences.routing.modes import Preferences
from digests.composing.chat import ever_smaller
from digests.composing.fitting import ShortMessage, fitted, outside_gsm, sms_segments
from digests.composing.mail import Unrenderable
from digests.composing.short import read_short
from digests.lines import providers_of
from digests.models import Digest, Render
from digests.providers.registry import provider_named
from digests.providers.short import ShortKind
from messages_project.core.admin.confirming import counted
from messages_project.core.queue.work import describe
from messages_project.core.zones import zone
from messages_project.explain.preview.drafts import UNSTORED, draft_of_event, render_of
from publications.content import content_of
from publications.content.bodies import Body
from publications.content.templates.engine import Mistake, Template, Values
from publications.content.templates.filling import with_content
from publications.events import Event

# A sandbox opens no window, so with this base the links do nothing.
_DEAD_LINKS = '<base target="_blank">'
_UNSEEN_SPACES = {"\u00a0": "a no-break space", "\u202f": "a narrow space", "\t": "a tab"}


def filled_event(template: Template, values: Values, type: str, link_schemes: Collection[str]) -> Event:
    """As acceptance would fill it. Raises `Mistake`."""
    data = {"attributes": values.attributes, "actor": values.actor}
    event = Event(values.tenant["key"], "/editor", "preview", type, values.subject, data, None, None, b"", "")
    return with_content(event, template.fill(values), link_schemes)


def mistakes_with(template: Template, values: Values, link_schemes: Collection[str]) -> list[Mistake]:
    try:
        filled_event(template, values, "", link_schemes)
    except Mistake as first:
        return template.mistakes(values) or [first]
    return []


def why_unrendered(error: Exception) -> str:
    return " ".join(error.errors.values()) if isinstance(error, Unrenderable) else describe(error)


def _named(character: str) -> str:
    return _UNSEEN_SPACES.get(character, character if character.isprintable() else f"U+{ord(character):04X}")


def _sms_note(whole: str, sent: str, most: int) -> str:
    note = f"{counted(len(sent), 'character', 'characters')}, in {counted(sms_segments(sent), 'segment', 'segments')}."
    if odd := ", ".join(map(_named, outside_gsm(sent)[:8])):
        note += f" With a character outside the GSM alphabet, a segment holds 70 and not 160. This has: {odd}"
    else:
        note += " One segment holds 160, and each of several holds 153."
    if sent != whole:
        note += f"\nIt is cut to fit {counted(most, 'segment', 'segments')}. Say it briefly under Short text."
    return note


class Preview:
    """One event, for one reader who is not stored."""

    def __init__(self, event: Event, reader: Person, *, now: datetime) -> None:
        self.reader, self.tenant = reader, reader.tenant
        self._draft = draft_of_event(self.tenant, event, now=now)

    def render(self, channel: Channel) -> Render:
        """Raises whatever the installation's layouts raise."""
        cohort = Cohort.of(self.tenant, Preferences(), "", active=True, has_email=True)
        return render_of(self._draft, Digest(pk=UNSTORED, channel=channel.name, mode="instant"), self.reader, cohort)

    def _page(self, name: str, **context: Any) -> str:
        with speaking(self.reader.language, self.tenant.language, name=self.reader.name):
            context |= {"tenant": self.tenant, "content": content_of(self._draft.publication)}
            with timezone.override(zone(self.tenant.timezone)):
                return render_to_string(f"editor/frames/{name}.html", context)

    def _short(self, channel: Channel, whole: ShortMessage) -> dict[str, Any]:
        """Cut as the tenant's provider would, or else as a provider does by default."""
        kinds = [provider_named(name).kind for name in providers_of(self.tenant, channel)]
        usual = ShortKind.model_validate({"kind": "preview", "channel": channel.name})
        kind = next((each for each in kinds if isinstance(each, ShortKind)), usual)
        sent = fitted(whole, kind.fits)
        if channel is CHAT:
            chat = next(ever_smaller(whole))
            html = self._page("chat", message=whole, body=Body(chat.nodes), buttons=chat.buttons)
            view = {"html": html, "note": "Each chat service draws it in its own way."}
        elif channel is SMS:
            view = {"html": self._page("sms", message=sent), "note": _sms_note(whole.text, sent.text, kind.segments)}
            view["badge"] = str(sms_segments(sent.text))
        else:
            view = {"html": self._page("push", message=sent), "note": "A device shows only its first few lines."}
        if not kinds:
            view["note"] += f"\n{self.tenant.display_name} has no provider for this channel yet."
        return view

    def _on(self, channel: Channel) -> dict[str, Any]:
        if channel is INBOX:
            return {"html": self._page("inbox")}
        try:
            render = self.render(channel)
        except DatabaseError:
            raise
        except Exception as error:
            return {"note": f"The installation’s layout for this {channel.noun} fails: {why_unrendered(error)}"}
        if channel.registers_addresses and (short := read_short(render)):
            return self._short(channel, short)
        facts = {"From": str(make_header(decode_header(render.sender))), "Subject": render.subject}
        if render.reply_to:
            facts["Reply to"] = str(make_header(decode_header(render.reply_to)))
        return {"html": render.html + _DEAD_LINKS, "text": render.text, "facts": facts}

    def on_every_channel(self) -> dict[str, dict[str, Any]]:
        return {name: self._on(channel) for name, channel in CHANNELS.items()}
