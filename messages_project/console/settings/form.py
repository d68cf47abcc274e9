"""A form that is made from a shape, and saved as a set-up file of one entry.

It starts from what is stored and changes only the members that were edited. So an old page undoes nobody's change,
and a secret stays as it is without ever being on the page.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

import yaml
from django import forms
from django.db import transaction
from django.http import QueryDict
from django.utils.text import capfirst
from pydantic import BaseModel

from audiences.models import Tenant
from messages_project.console.settings.controls import Control, Rows, Secret, Ticks, control_for
from messages_project.console.settings.members import Member, Path, members_of, value_at, with_value
from messages_project.core.admin.forms import in_plain_words
from messages_project.core.admin.merging import merge
from messages_project.core.database.encryption import has_credentials
from messages_project.core.problems import Fault, Invalid, Location
from messages_project.core.validation import Name, Shape, validate
from messages_project.setup.applying import DISCARD_HINT, Setup, apply_sections

_STAND_IN = "unnamed"
_LONG = {"footer", "public_key", "private_key"}
# Members that say where the secrets beside them, and below them, are sent.
_DESTINATION = re.compile(r"(?!jwks_url|sign_in_url)(\w+_)?(url|uri|endpoint|server|host|port|security|issuer)")


class Named(Shape):
    name: Name


class Section(NamedTuple):
    key: str
    title: str
    help: str
    is_open: bool
    fields: list[dict[str, Any]]


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)


@cache
def _words() -> dict[str, dict[str, str]]:
    return dict(yaml.safe_load((files(__package__) / "words.yaml").read_bytes()))


def words_for(name: str, *topics: str) -> tuple[str, str]:
    """A label and a line of help."""
    last = name.rpartition(".")[2]
    known = (_words().get(topic, {}).get(key) for key in (name, last) for topic in (*topics, "any"))
    label, _, help = next(filter(None, known), capfirst(last.replace("_", " ").strip())).partition(" | ")
    return label, help


def host_hint(url: Any) -> str:
    """Any part of a URL but its host may be a secret."""
    return f"at {urlsplit(url).hostname}" if isinstance(url, str) and url.startswith("http") else ""


def tenant_options() -> dict[str, str]:
    tenants = Tenant.objects.order_by("key").values_list("key", "name")
    return {key: f"{name} ({key})" if name else key for key, name in tenants}


class ShapeForm(forms.Form):
    shape: type[BaseModel]
    # Its one member is the name of a new entry.
    naming: type[BaseModel]
    # The parts of words.yaml that have its labels. The first that knows a member wins.
    topics: tuple[str, ...]
    # Sections, in order, with the members that they take. Any other member is in the section of its own part.
    layout: ClassVar[Mapping[str, Collection[str]]] = {}
    unfolded: Collection[str] = ()

    def __init__(self, data: QueryDict | None, name: str | None, stored: Mapping[str, Any]) -> None:
        """With no `name`, it adds an entry."""
        super().__init__(data, use_required_attribute=False)
        self.name, self.is_new, self.stored = name or "", name is None, dict(stored)
        self.values = dict(stored)
        self.would_discard = "discard" in self.data
        self.members = {each.name: each for each in (*(members_of(self.naming) * self.is_new), *self.offered())}
        self.controls = {name: self._control(member) for name, member in self.members.items()}
        self.fields.update(self.controls)
        self.initial = {name: self.controls[name].show(self._stored(name)) for name in self.members}

    def offered(self) -> Iterable[Member]:
        return members_of(self.shape)

    def options(self, member: Member) -> Mapping[str, str] | None:
        return tenant_options() if member.path[-1] == "tenants" else None

    def default(self, member: Member) -> Any:
        return member.schema.get("default")

    def section_of(self, member: Member) -> str:
        return ".".join(member.path[:-1])

    def may_clear(self, member: Member) -> bool:
        return not member.is_required

    def is_sent(self, secret: Member) -> bool:
        return True

    def is_taken(self, name: str) -> bool:
        raise NotImplementedError

    def entry(self) -> Location:
        """Where a set-up file has it."""
        raise NotImplementedError

    def setup(self, values: dict[str, Any]) -> dict[str, Any]:
        """The set-up file that stores these. It may raise `Invalid`, with locations as in `values`."""
        return with_value({}, tuple(map(str, self.entry())), values)

    def facts(self) -> dict[str, str]:
        """What the other side needs to know."""
        return {}

    def hint(self, secret: Member) -> str:
        """What may be said of a secret that is set."""
        return host_hint(self._stored(secret.name)) if secret.path[-1].endswith("url") else ""

    def _stored(self, name: str) -> Any:
        return value_at(self.stored, self.members[name].path)

    def _is_secret(self, member: Member, values: Mapping[str, Any]) -> bool:
        """Also what repeats a secret, as Postmark's user does, and an address with a password in it."""
        if member.is_secret or not (value := value_at(values, member.path)) or not isinstance(value, str):
            return member.is_secret
        secrets = (value_at(values, each.path) for each in self.members.values() if each.is_secret)
        return value in secrets or has_credentials(value)

    def _control(self, member: Member) -> Control:
        value, is_long = value_at(self.stored, member.path), member.path[-1] in _LONG
        control: Control
        if self._is_secret(member, self.stored):
            control = Secret(member.schema, is_long=is_long)
            control.widget.attrs["placeholder"] = bool(value) and "Leave it empty to keep it"
        else:
            default, options = self.default(member), self.options(member)
            control = control_for(member.schema, value, default=default, options=options, is_long=is_long)
        control.label, help = words_for(member.name, *self.topics)
        control.help_text = help or member.schema.get("description", "")
        for key, column in control.columns.items() if isinstance(control, Rows) else ():
            column.label = words_for(f"{member.name}.{key}", *self.topics)[0]
        return control

    def disable(self, names: Iterable[str]) -> None:
        for name in names:
            self.controls[name].disabled = True

    @cached_property
    def _shown(self) -> dict[str, Any]:
        """What the page first showed."""
        with suppress(ValueError, RecursionError):
            if isinstance(shown := json.loads(self.data.get("_shown", "")), dict):
                return {name: shown.get(name, now) for name, now in self.initial.items()}
        return dict(self.initial)

    @property
    def shown(self) -> str:
        return json.dumps({name: self._shown[name] for name in self.members if name not in self._secrets})

    @cached_property
    def _secrets(self) -> list[str]:
        return [name for name, control in self.controls.items() if isinstance(control, Secret)]

    def _edits(self) -> Iterator[tuple[Member, Any]]:
        for name, control in self.controls.items():
            if control.disabled or name not in self.cleaned_data:
                continue
            member, edited = self.members[name], self.cleaned_data[name]
            if isinstance(control, Secret):
                if edited is not None and f"{name}-clear" in self.data:
                    self.add_error(name, "Type a new one or clear it, but not both.")
                elif edited is not None or (f"{name}-clear" in self.data and self.may_clear(member)):
                    yield member, edited
                continue
            shown, stored = control.to_python(self._shown[name]), control.to_python(self.initial[name])
            if isinstance(control, Ticks) and isinstance(edited, list) and isinstance(shown, list):
                edited = [each for each in shown if each in edited] + [each for each in edited if each not in shown]
            if edited != shown:
                # A list that was blank, or has been emptied, still takes in what others have added since.
                blank = type(stored)() if isinstance(stored, list | dict) and stored != shown else None
                merged = merge(blank if shown is None else shown, blank if edited is None else edited, stored)
                yield member, None if merged == blank else merged

    def edited(self) -> dict[str, Any]:
        """What is stored, with the operator's edits."""
        values = self.stored
        for member, value in self._edits():
            values = with_value(values, member.path, value)
        for part in {each.optional_part for each in self.members.values()} - {()}:
            inside = [name for name, each in self.members.items() if each.optional_part == part]
            was_edited = value_at(values, part) != value_at(self.stored, part)
            if was_edited and not any(self.cleaned_data.get(name) for name in inside if self._is_telling(name)):
                values = with_value(values, part, None)
        return values

    def _is_telling(self, name: str) -> bool:
        """A part is left out when its required members are emptied, whatever secrets and other members it has."""
        part = self.members[name].optional_part
        return not value_at(self.stored, part) or self.members[name].is_required

    def clean(self) -> None:
        self.values = self.edited()
        for name, member in self.members.items():
            is_wanted = member.is_required and (not member.optional_part or value_at(self.values, member.optional_part))
            if is_wanted and value_at(self.values, member.path) is None and name not in self.errors:
                self.add_error(name, "This is required.")
        self._keep_secrets_where_they_were()
        self._type_no_secret_for_an_unseen_place()
        if self.is_new:
            self._take_name()

    def _take_name(self) -> None:
        [member] = members_of(self.naming)
        self.name = self.values.pop(member.name, "")
        if member.name not in self.errors:
            try:
                validate(self.naming, {member.name: self.name})
            except Invalid as invalid:
                self._refuse(in_plain_words(invalid, {member.name: self.name}))
            else:
                if self.is_taken(self.name):
                    self.add_error(member.name, "There is already one of this name.")

    def moves(self) -> list[Member]:
        """The destinations that change. A hidden one counts if it is typed at all, or guesses could be tried."""
        return [
            member
            for name, member in self.members.items()
            if _DESTINATION.fullmatch(member.path[-1])
            and (value_at(self.values, member.path) != self._stored(name) or self._was_typed(name))
        ]

    def _was_typed(self, name: str) -> bool:
        return name in self._secrets and bool(self.data.get(name, "").strip())

    def _keep_secrets_where_they_were(self) -> None:
        """Otherwise whoever may edit could read a secret, by having it sent to a server of their own."""
        for name in self._secrets:
            secret = self.members[name]
            if self._was_typed(name) or not value_at(self.values, secret.path) or not self.is_sent(secret):
                continue
            if not self._is_secret(secret, self.values):
                self.add_error(name, "This was the same as a secret that you changed. Type it too.")
            elif move := next((each for each in self.moves() if _is_within(secret.path, each.path[:-1])), None):
                cure = "Type it again, or clear it." if self.may_clear(secret) else "Type it again."
                self.add_error(
                    name, f"You changed “{self.fields[move.name].label}”, so this would go elsewhere. {cure}"
                )

    def _type_no_secret_for_an_unseen_place(self) -> None:
        places = (name for name, member in self.members.items() if _DESTINATION.fullmatch(member.path[-1]))
        if any(map(self._was_typed, self._secrets)) and any(self._shown[name] != self.initial[name] for name in places):
            self.add_error(None, "Someone else has changed where its secrets go. Open it again to see how.")

    def save(self) -> list[str] | None:
        """Joins the caller's transaction. Returns a line for each change, or None if the form now has errors."""
        if self.is_new and list(self.errors) == [members_of(self.naming)[0].name]:
            self.name = _STAND_IN  # So that the other mistakes are shown at the same time.
        elif not self.is_valid():
            return None
        if self.values == self.stored and not self.is_new:
            return []
        try:
            content = self.setup(dict(self.values))
        except Invalid as invalid:
            # So that a fault is also put beside a field that was left empty.
            self._refuse(in_plain_words(invalid, dict.fromkeys(self.members) | self.values))
            return None
        try:
            with transaction.atomic():
                setup = validate(Setup, content, from_text=True)
                return None if self.errors else apply_sections(setup, discard_waiting="discard" in self.data)
        except Invalid as invalid:
            self._refuse(map(self._within_entry, in_plain_words(invalid, content)))
        return None

    def _within_entry(self, fault: Fault) -> Fault:
        entry = self.entry()
        return fault._replace(location=fault.location[len(entry) :] if _is_within(fault.location, entry) else ())

    def _refuse(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            name = next((name for name, each in self.members.items() if _is_within(fault.location, each.path)), None)
            rest = fault.location[len(self.members[name].path) :] if name else fault.location
            place = ", ".join(f"number {part + 1}" if isinstance(part, int) else part for part in rest)
            self.would_discard |= DISCARD_HINT in fault.detail
            detail = fault.detail.replace(DISCARD_HINT, "tick “Discard what waits”")
            self.add_error(name, self._in_its_words(f"{capfirst(place)}: {detail}" if place else detail))
        if any(self._shown[name] != now for name, now in self.initial.items()):
            self.add_error(None, "Someone else has changed this since you opened it. Open it again to see how.")

    def _in_its_words(self, text: str) -> str:
        """With labels for the set-up file's keys, and without any secret that a check has quoted."""
        paths = [self.members[name].path for name in self._secrets]
        secrets = _texts_in([value_at(values, path) for values in (self.stored, self.values) for path in paths])
        for secret in sorted((each for each in secrets if len(each) > 3), key=len, reverse=True):
            text = text.replace(secret, "[secret]")
        labels = {member.path[-1]: self.fields[name].label for name, member in self.members.items()}
        return re.sub(r"`([^`]+)`", lambda key: f"“{labels.get(key[1], key[1])}”", text)

    def _field(self, name: str) -> dict[str, Any]:
        member, is_secret = self.members[name], name in self._secrets
        is_set = is_secret and bool(self._stored(name))
        is_withheld = not is_secret and self.is_bound and self._is_secret(member, self.values)
        if is_withheld:
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data[name] = ""
        return {
            "field": self[name],
            "is_required": member.is_required and not member.optional_part,
            "is_secret": is_secret,
            "is_set": is_set,
            "hint": self.hint(member) if is_set else "",
            "may_clear": is_set and self.may_clear(member),
            "is_cleared": f"{name}-clear" in self.data,
            "was_typed": is_withheld or self._was_typed(name),
        }

    def sections(self) -> list[Section]:
        grouped = {key: [name for name in names if name in self.members] for key, names in self.layout.items()}
        grouped, placed = {"": []} | grouped, set[str]().union(*self.layout.values())
        for name, member in self.members.items():
            if name not in placed:
                grouped.setdefault(self.section_of(member), []).append(name)
        return [
            Section(key, *words_for(key, *self.topics), self._is_open(key, names), list(map(self._field, names)))
            for key, names in grouped.items()
            if names
        ]

    def _is_open(self, key: str, names: list[str]) -> bool:
        part = self.members[names[0]].optional_part
        is_in_use = bool(part and value_at(self.stored, part))
        return key in self.unfolded or is_in_use or any(name in self.errors or self._was_typed(name) for name in names)


def _is_within(location: Location | Path, outer: Location | Path) -> bool:
    return location[: len(outer)] == outer
