import re
from typing import Any

from django import template
from django.contrib.admin.templatetags.admin_list import result_headers
from django.utils.html import escape
from django.utils.safestring import mark_safe

from audiences.routing.channels import CHANNELS
from digests.admin.names import message_name, noun_of
from messages_project.console.frame.cells import rows_of
from messages_project.core.admin import display
from messages_project.core.admin.history import changes_in
from messages_project.core.audit_log.models import history_of
from messages_project.monitoring.dismissals import dismissal_of
from publications.content.translations import text_of

register = template.Library()
register.filter("badge", display.badge)
register.filter("dismissal", dismissal_of)
register.filter("message_name", message_name)
register.filter("changes_in", changes_in)
register.filter("history", history_of)
register.filter("moment", display.moment)
register.filter("noun", noun_of)
register.filter("page_url", display.page_url)
register.filter("text_of", text_of)


@register.filter
def quoting(words: str) -> str:
    """What is between backticks becomes code."""
    return mark_safe(re.sub("`([^`]*)`", r"<code>\1</code>", escape(words)))


@register.filter
def channel_label(name: str) -> str:
    return CHANNELS[name].label


@register.inclusion_tag("admin/change_list_results.html")
def table_of(listing: Any) -> dict[str, Any]:
    headers = list(result_headers(listing))
    return {"headers": headers, "rows": rows_of(listing, headers)}
