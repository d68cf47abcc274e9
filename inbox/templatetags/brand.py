from django import template
from django.utils.html import format_html

from inbox.frame import allow_image

register = template.Library()


@register.simple_tag(takes_context=True)
def logo(context: template.RequestContext, url: str) -> str:
    allow_image(context.request, url)
    return format_html('<img class="own-logo" src="{}" alt="">', url)
