"""Records of the audit log, as the console shows them."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.utils.html import format_html, format_html_join, strip_tags

from messages_project.core.admin.display import EMPTY, moment
from messages_project.core.audit_log.models import AuditRecord

LONGEST_VALUE = 300
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:\d\d)")


def _shown(value: Any) -> str:
    if isinstance(value, list):
        value = ", ".join(map(_shown, value))
    elif isinstance(value, str) and _INSTANT.fullmatch(value):
        with suppress(ValueError):
            value = strip_tags(moment(datetime.fromisoformat(value)))
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return text or EMPTY


def _line(value: Any, most: int | None) -> str:
    def cut(value: Any) -> str:
        return f"{text[:most]}…" if len(text := _shown(value)) > (most or len(text)) else text

    if not (isinstance(value, dict) and value.keys() == {"before", "after"}):
        return format_html("<bdi>{}</bdi>", cut(value))
    if value["before"] in (None, "", [], {}):
        return format_html("<ins>{}</ins>", cut(value["after"]))
    return format_html("<del>{}</del> → <ins>{}</ins>", cut(value["before"]), cut(value["after"]))


def changes_in(record: AuditRecord, most: int | None = LONGEST_VALUE) -> str:
    lines = ((name, _line(value, most)) for name, value in sorted(record.changes.items()))
    listed = format_html_join("", "<li><code>{}</code> {}</li>", lines)
    return format_html('<ul class="changes">{}</ul>', listed) if listed else ""
