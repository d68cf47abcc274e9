"""The grid as an HTML form. Each field is sent with the value it was drawn with, so only what was changed is saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import time
from hashlib import sha256

from django.utils.translation import gettext as _

from audiences.languages.conventions import written
from digests.preferences.schemas import Grid, GridCell, GridChange, GridRow, GridSetting, GridSettings
from digests.preferences.words import MODE_LABELS
from messages_project.core.problems import Fault

DRAWN_AS = "initial-"
_PAUSE, _PAUSE_TIME = "paused_until", "paused_time"
_QUIET = ("quiet_from", "quiet_until")
_TYPES = {
    "unsubscribed": "checkbox",
    "timezone": "text",
    _PAUSE: "date",
    **dict.fromkeys(["digest_at", *_QUIET, _PAUSE_TIME], "time"),
}


def typed_changes(data: Mapping[str, str]) -> dict[str, str]:
    """By the fields' names. A box that is not ticked sends only what it was drawn with."""
    names = {name.removeprefix(DRAWN_AS) for name in data}
    fields = (name for name in sorted(names) if ":" in name or name in (*GridSettings.model_fields, _PAUSE_TIME))
    return {name: data.get(name, "") for name in fields if data.get(name, "") != data.get(DRAWN_AS + name)}


def change_in(data: Mapping[str, str]) -> GridChange:
    """Its values are checked when it is saved."""
    values = typed_changes(data)
    if values.keys() & {_PAUSE, _PAUSE_TIME}:
        date, at = data.get(_PAUSE, ""), data.get(_PAUSE_TIME, "")
        is_cleared = not date and _PAUSE in values
        values[_PAUSE] = f"{date}T{at}" if at and not is_cleared else date
        values.pop(_PAUSE_TIME, None)
    return GridChange.model_construct(set=values)


def _clock(value: str) -> str:
    return written(time.fromisoformat(value), "clock")


@dataclass(frozen=True)
class Field:
    setting: GridSetting
    shown: str  # What was typed, or else what is saved.
    error: str

    @property
    def id(self) -> str:
        """A category's name may hold any character."""
        key = self.setting.key
        return f"id_{sha256(key.encode()).hexdigest()[:12] if ':' in key else key}"

    @property
    def type(self) -> str:
        return _TYPES.get(self.setting.key, "select")

    @property
    def chosen(self) -> str:
        """In words. A cell that is left on its default gives what that comes to."""
        if isinstance(self.setting, GridCell) and not self.shown:
            return self.setting.default_text
        return next((choice.label for choice in self.setting.choices if choice.value == self.shown), "")


class GridForm:
    def __init__(self, grid: Grid, typed: Mapping[str, str], faults: Sequence[Fault] = ()) -> None:
        """`typed` is laid over what is saved."""
        errors = {fault.location[-1]: fault.detail for fault in faults}
        pause, pause_time = grid.settings.paused_until, grid.strings["pauseTime"]
        settings: dict[str, GridSetting] = dict(grid.settings) | {
            _PAUSE: pause.model_copy(update={"value": pause.date}),
            _PAUSE_TIME: GridSetting(key=_PAUSE_TIME, label=pause_time, value=pause.time, choices=[]),
        }
        settings |= {cell.key: cell for row in grid.rows for cell in row.cells}
        self.grid = grid
        self.fields = {
            key: Field(setting, typed.get(key, setting.value), errors.get(key, "")) for key, setting in settings.items()
        }
        # Each with its field, unless it is of the change as a whole.
        self.errors = [(detail, self.fields.get(str(key))) for key, detail in errors.items()]

    @property
    def rows(self) -> list[tuple[GridRow, list[tuple[str, Field]]]]:
        """Each field comes with its channel's label."""
        labels = {channel.name: channel.label for channel in self.grid.channels}
        return [(row, [(labels[cell.channel], self.fields[cell.key]) for cell in row.cells]) for row in self.grid.rows]

    def saved_as(self, key: str) -> list[str]:
        """What a setting now is, in words. Its label alone would not say whether it was set or cleared."""
        setting, words, off = self.fields[key].setting, self.grid.strings, str(MODE_LABELS["off"])
        if key == "unsubscribed":
            return [setting.label if setting.value else _("You are subscribed again")]
        if key == _PAUSE:
            return [self.grid.settings.paused_until.text] if setting.value else [words["pause"], off]
        if key in _QUIET:
            times = [_clock(self.fields[each].setting.value) for each in _QUIET if setting.value]
            return [words["quietHours"], " – ".join(times) or off]
        if key == "digest_at":
            return [setting.label, _clock(setting.value) if setting.value else words["default"]]
        return [setting.label, Field(setting, setting.value, "").chosen]

    @property
    def has_unsaved(self) -> bool:
        return any(field.shown != field.setting.value for field in self.fields.values())
