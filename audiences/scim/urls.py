from django.urls import URLPattern, re_path

from audiences.scim import views
from audiences.scim.queries import GROUPS, USERS


def _route(pattern: str, view: type[views.ScimView], **options: object) -> URLPattern:
    """Clients join their base address and a path carelessly, so a spare slash at either end is taken."""
    return re_path(rf"^(?:/)?{pattern}/?\Z", view.as_view(**options))


urlpatterns = [
    *(
        route
        for kind in (USERS, GROUPS)
        for route in (
            _route(f"{kind.name}s", views.Collection, kind=kind),
            _route(rf"{kind.name}s/\.search", views.CollectionSearch, kind=kind),
            _route(f"{kind.name}s/(?P<scim_id>[^/]+)", views.SingleResource, kind=kind),
        )
    ),
    _route("(?P<resource_type>ServiceProviderConfig)", views.Discovery),
    _route("(?P<resource_type>Schema|ResourceType)s(?:/(?P<name>[^/]+))?", views.Discovery),
    _route(r"\.search", views.RootSearch),
    _route("", views.Root),
    _route(r"(?P<path>[\s\S]+)", views.UnknownEndpoint),
]
