"""What every layout is told of an event. Only plain values: a layout must not reach an audience or another person."""

from typing import Any

from django.utils.safestring import SafeString

from publications.content.avatars import initials, tone
from publications.content.files.links import lasting_url
from publications.models import Publication


def values_of(content: dict[str, Any], publication: Publication) -> dict[str, Any]:
    actor, html = content["actor"], content["body_html"]
    values = content | {
        "body_html": html and SafeString(html),
        "avatar": actor
        and {"url": actor.get("avatar_url", ""), "initials": initials(actor["name"]), "colour": tone(actor["id"])},
        "attachments": [
            {name: each[name] for name in ("name", "content_type", "size")} | {"url": lasting_url(publication, each)}
            for each in content["attachments"]
        ],
    }
    del values["parsed"]
    return values
