"""What the editor's script asks of the server, as JSON. Each answer is given a `Place` that the operator may see."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any, cast

from django.contrib.auth.models import User
from django.db import Error as DatabaseError
from django.db import transaction
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.timezone import localtime
from pydantic import Field

from audiences.languages.tags import Language, closest
from audiences.models import Person
from audiences.routing.channels import EMAIL
from digests.lines import providers_of
from digests.models import Attempt
from digests.providers.registry import provider_named
from digests.sending.trying import send_test
from messages_project.console.editor.advice import advice_on, cautions
from messages_project.console.editor.drafts import Draft, Mistakes, sample_text
from messages_project.console.editor.events import usable_events, values_shown
from messages_project.console.editor.languages import standings, tag_named
from messages_project.console.editor.places import Place, live_version, url_of
from messages_project.console.editor.previews import Preview, filled_event, mistakes_with, why_unrendered
from messages_project.console.editor.saving import Conflicts, Saving, WouldFail
from messages_project.console.editor.variables import variables_in, with_variables
from messages_project.core import clock, strict_json
from messages_project.core.admin.confirming import actor_of
from messages_project.core.audit_log.models import history_of
from messages_project.core.audit_log.recording import record
from messages_project.core.database.sql import execute
from messages_project.core.validation import Shape, validate
from publications.content.templates.definitions import Definition
from publications.content.templates.engine import Mistake, Template, Values, sample_values
from publications.content.templates.filling import TenantFacts
from publications.models import MessageTemplate, TemplateVersion

Answer = dict[str, Any]
Number = Annotated[int, Field(ge=0)]

# The same test again within this long is taken for a double click.
TEST_PAUSE = timedelta(seconds=5)


class Question(Shape):
    draft: Draft
    language: Language
    name: Annotated[str, Field(max_length=255)] = ""  # The reader's.
    tenant: str | None = None
    event: Number | None = None
    based_on: Number = 0


class SaveRequest(Shape):
    draft: Draft
    base: Draft  # What the page showed.
    anyway: bool = False


class LanguageRequest(Shape):
    given: str


def described(version: TemplateVersion | None) -> Answer | None:
    if not version:
        return None
    views = {"edit": "change", "history": "history", "remove": "delete"}
    saved_at = localtime(version.saved_at)
    return {
        "number": version.number,
        "words": f"Version {version.number} is live. Saved by {version.saved_by}, {saved_at:%Y-%m-%d %H:%M}.",
        "urls": {name: url_of(view, version.template_id) for name, view in views.items()},
    }


def _listed(mistakes: list[Mistake], advise: Callable[[Mistake], dict[str, str]] = lambda _: {}) -> list[Answer]:
    """The first in each field."""
    first = {(each.language, each.field): each for each in reversed(mistakes)}
    return [
        {name: getattr(each, name) for name in ("language", "field", "line", "detail")} | advise(each)
        for each in reversed(first.values())
    ]


def _meanwhile(place: Place, based_on: int) -> str:
    if not place.template or place.template.live == based_on:
        return ""
    if not (live := live_version(place.template)):
        return "Someone has removed this template since you opened it. Saving brings it back."
    merged = " Saving keeps their changes and yours." if place.may_edit else ""
    return f"Since you opened this, {live.saved_by} has saved version {live.number}.{merged}"


def _told_apart(with_event: list[Mistake], with_sample: list[Mistake]) -> list[Mistake]:
    shared = {each.args for each in with_event} & {each.args for each in with_sample}
    return [
        each if each.args in shared else Mistake(each.language, each.field, each.line, f"With {what}: {each.detail}")
        for what, mistakes in (("this event", with_event), ("the sample", with_sample))
        for each in mistakes
    ]


def _preview(
    place: Place, definition: Definition, values: Values, reader: Person, mistakes: list[Mistake]
) -> Preview | None:
    """None while the language that the reader gets, or the first, has a mistake."""
    needed = {next(iter(definition.languages)), closest([reader.language], definition.languages)}
    if any(each.language in needed for each in mistakes):
        return None
    texts = {tag: text for tag, text in definition.languages.items() if tag in needed}
    template = Template(definition.model_copy(update={"languages": texts}))
    try:
        return Preview(filled_event(template, values, place.type, place.link_schemes), reader, now=clock.now())
    except Mistake:  # One in another language used up the time, and hid it.
        return None


def _examine(place: Place, question: Question) -> tuple[Answer, Preview | None]:
    draft = question.draft
    try:
        definition = draft.definition()
    except Mistakes as unreadable:
        return {"mistakes": _listed(unreadable.found)}, None
    event = usable_events(place).filter(pk=question.event).first() if question.event else None
    tenant = (event and event.tenant) or place.reading_tenant(question.tenant)
    template, sample = Template(definition), sample_values(definition, TenantFacts.of(tenant).variables)
    values = (event and values_shown(place, event)) or sample
    mistakes = with_sample = [*draft.gaps(), *mistakes_with(template, sample, place.link_schemes)]
    variables = variables_in(values, question.name)
    answer: Answer = {"variables": variables, "is_event_gone": bool(question.event and not event)}
    if event:
        answer["has_stand_ins"] = place.hides_people_in(event.tenant_id)
        mistakes = [*draft.gaps(), *mistakes_with(template, values, tenant.link_schemes)]
        if (extended := with_variables(definition.sample, values.attributes)) != definition.sample:
            answer["extended_sample"] = sample_text(extended)
    elif not any("actor" in text for texts in draft.languages.values() for text in texts.values()):
        values = values._replace(actor=None)  # A made-up one would head the preview of a type that never has any.
    known, lacking = [each["name"] for each in variables], {(each.language, each.field) for each in with_sample}

    def advise(mistake: Mistake) -> dict[str, str]:
        is_in_sample = (mistake.language, mistake.field) in lacking
        return advice_on(mistake, draft, known, definition.sample if is_in_sample else None)

    answer["mistakes"] = _listed(_told_apart(mistakes, with_sample), advise)
    answer["cautions"] = [] if answer["mistakes"] else cautions(draft, known)
    reader = Person(tenant=tenant, external_id="reader", name=question.name.strip(), language=question.language)
    return answer, _preview(place, definition, values, reader, mistakes)


def preview(request: HttpRequest, place: Place) -> Answer:
    question = validate(Question, strict_json.parse(request.body))
    answer, shown = _examine(place, question)
    return answer | {
        "previews": shown and shown.on_every_channel(),
        "languages": standings(question.draft, place.template, question.based_on),
        "meanwhile": _meanwhile(place, question.based_on),
    }


def save(request: HttpRequest, place: Place) -> Answer:
    asked = validate(SaveRequest, strict_json.parse(request.body))
    saving = Saving(request, place, asked.draft)
    try:
        version, words = saving.save(asked.base, anyway=asked.anyway)
    except WouldFail as failing:
        return {"outcome": "failures", "html": render_to_string("editor/failures.html", {"trial": failing.trial})}
    except Conflicts as conflicts:
        words = "Nothing was saved yet. Someone else has changed the same text, so choose which to keep."
        answer: Answer = {"outcome": "conflicts", "conflicts": [each._asdict() for each in conflicts.found]}
    except Mistakes as mistakes:
        words = "Nothing was saved. Mend what is marked in red first."
        answer = {"outcome": "mistakes", "mistakes": _listed(mistakes.found)}
    else:
        saving.draft, saving.live, answer = Draft.of(version), version, {"outcome": "saved"}
    if live := saving.live:
        merged = {"draft": saving.draft.model_dump(), "base": Draft.of(live).model_dump(), "live": described(live)}
        answer = {"conflicts": []} | merged | answer
    return answer | {"words": words}


@transaction.atomic
def _record_test(request: HttpRequest, place: Place, changes: dict[str, str]) -> bool:
    """Owns its transaction. False if the operator has just sent the same."""
    template = place.template or MessageTemplate(pk=0, tenant=place.tenant, type=place.type)
    execute("SELECT pg_advisory_xact_lock(hashtext(%(key)s))", key=f"console test {request.user.pk}")
    last = history_of(template).filter(actor=actor_of(request)).first()
    if last and last.changes == changes and abs(clock.now() - last.at) < TEST_PAUSE:
        return False
    record("template.tested", template, changes)
    return True


def test(request: HttpRequest, place: Place) -> Answer:
    question, address = validate(Question, strict_json.parse(request.body)), cast(User, request.user).email
    if not address:
        return {
            "words": "Nothing was sent, since your account has no mail address. A superuser can add it under Users."
        }
    if not (shown := _examine(place, question)[1]):
        return {"words": "Nothing was sent. Mend what is marked in red first."}
    try:
        render = shown.render(EMAIL)
    except DatabaseError:
        raise
    except Exception as error:
        return {"words": f"Nothing was sent. The installation’s layout for mail fails: {why_unrendered(error)}"}
    if not _record_test(request, place, {"language": question.language}):
        return {"words": "You sent this test a moment ago. Wait a few seconds to send another."}
    render.subject, render.unsubscribe_url = f"[Test] {render.subject}", ""
    provider = provider_named(providers_of(shown.tenant, EMAIL)[0])
    result = send_test(provider, shown.tenant, address, now=clock.now(), render=render)
    if result.outcome == Attempt.Outcome.SENT:
        return {"is_sent": True, "words": f"A test is on its way to {address}."}
    fate = "may not have been" if result.outcome == Attempt.Outcome.UNKNOWN else "was not"
    return {"words": f"The test {fate} sent to {address}. {result.cause} The provider said: {result.detail[:300]}"}


def language(request: HttpRequest, place: Place) -> Answer:
    tag = tag_named(validate(LanguageRequest, strict_json.parse(request.body)).given)
    return {"tag": tag} if tag else {"words": "Choose a language from the list, or give a tag such as de or pt-BR."}
