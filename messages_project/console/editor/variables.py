"""The variables that a template can use, each with the Liquid that prints it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from messages_project.console.editor.stand_ins import is_plainly_a_zone
from publications.content.templates.engine import Values

MOST_LISTED, LONGEST_VALUE = 200, 100
_DATE = r"\d{4}-\d\d-\d\d"


def _member(path: str, key: str) -> str:
    if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII):
        return f"{path}.{key}"
    return f"{path}['{key}']" if '"' in key else f'{path}["{key}"]'


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(_member(path, key), member)
    else:
        yield path, value


def _printed(path: str, value: Any) -> str:
    if isinstance(value, list):
        has_groups = any(isinstance(each, dict | list) for each in value)
        return f"{{{{ {path} | size }}}}" if has_groups else f'{{{{ {path} | join: ", " }}}}'
    if isinstance(value, bool):
        return f"{{% if {path} %}}yes{{% else %}}no{{% endif %}}"
    if value is None:
        return f'{{{{ {path} | default: "" }}}}'
    if isinstance(value, str) and (moment := re.fullmatch(rf"{_DATE}(T\d\d:\S+)?", value)):
        return f"{{{{ {path} | {'datetime' if moment[1] else 'date'} }}}}"
    return f"{{{{ {path} }}}}"


def _variable(path: str, value: Any) -> dict[str, Any]:
    inline = block = _printed(path, value)
    shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if isinstance(value, list) and value:
        members = ", ".join(_printed(*leaf) for leaf in islice(_leaves("each", value[0]), 5))
        block = f"\n{{% for each in {path} -%}}\n- {members}\n{{% endfor %}}\n"
        shown = f"A list of {len(value)}: {shown}"
    return {"name": path, "value": shown[:LONGEST_VALUE], "snippet": {"inline": inline, "block": block}}


def variables_in(values: Values, reader: str) -> list[dict[str, Any]]:
    name = '{{ person.name | default: "there" }}'
    person = {"name": "person.name", "value": reader, "snippet": {"inline": name, "block": name}}
    given = {"actor": values.actor, "subject": values.subject, "tenant": values.tenant}
    others = [leaf for path, value in given.items() if value for leaf in _leaves(path, value)]
    attributes = islice(_leaves("attributes", values.attributes), MOST_LISTED)
    return [*(_variable(*leaf) for leaf in attributes), person, *(_variable(*leaf) for leaf in others)]


def _made_up(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_made_up(key, each) for each in value[:2]]
    if isinstance(value, dict):
        return with_variables({}, value)
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, str):
        return 42 if isinstance(value, int) else 12.5
    if is_plainly_a_zone(value):
        return "Europe/London"
    kinds = {
        _DATE: "2030-03-14",
        rf"{_DATE}T.+": "2030-03-14T08:00:00Z",
        r"-?[\d.]+": "42",
        "[A-Z]{3}": "EUR",
        r"[\w+.-]+://.+|(mailto|tel):.+": "https://example.org/",
        r"\S+@\S+": "ada@example.org",
    }
    return next((made for pattern, made in kinds.items() if re.fullmatch(pattern, value[:200])), f"Example {key}")


def with_variables(sample: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    """Adds those that it lacks. Their values are made up, since no erasure or retention reaches a sample."""
    extended = dict(sample)
    for key, value in attributes.items():
        if key not in sample:
            extended[key] = _made_up(key, value)
        elif isinstance(value, dict) and isinstance(sample[key], dict):
            extended[key] = with_variables(sample[key], value)
    return extended
