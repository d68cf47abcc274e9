"""A tenant's accent as a style sheet, because the pages' policy allows no inline style."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from audiences.brand import palette_of


@require_safe
@cache_control(public=True, max_age=86_400)
def accent_styles(request: HttpRequest, accent: str) -> HttpResponse:
    light, dark = palette_of(f"#{accent}")
    return HttpResponse(f":root {{ --messages-accent: light-dark({light}, {dark}); }}\n", content_type="text/css")
