from typing import Any

from django import template

from inbox.pages.mutes import mutes_of

register = template.Library()


@register.inclusion_tag("inbox/threads/mute_list.html", takes_context=True)
def mute_list(context: template.Context, form: str) -> dict[str, Any]:
    """`form` is the id of the form that its buttons send."""
    return mutes_of(context["reader"].caller) | {"form": form}
