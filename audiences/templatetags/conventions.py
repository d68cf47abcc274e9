"""For pages and mail alike."""

from datetime import datetime

from django import template

from audiences.languages import conventions

register = template.Library()
register.filter("file_size", conventions.file_size)
register.filter("listed", conventions.listed)


@register.filter(expects_localtime=True)
def written(moment: datetime, style: str) -> str:
    return conventions.written(moment, style)
