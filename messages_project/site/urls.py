from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from messages_project.console.apps import register_pages
from messages_project.core.web.api import API_PREFIX
from messages_project.explain.preview.api import Preview
from messages_project.explain.statistics.api import Statistics
from messages_project.explain.trace.api import Trace
from messages_project.monitoring import health, metrics
from messages_project.privacy.api import AuditLog, Erasures, Export, OneErasure
from messages_project.setup.api import OneTenant, Tenants
from messages_project.site import errors

register_pages()

api: list[URLPattern | URLResolver] = [
    path("", include("publications.urls")),
    path("", include("inbox.urls")),
    path("", include("digests.urls")),
    path("", include("audiences.urls")),
    path("audit-log", AuditLog.as_view()),
    path("tenants", Tenants.as_view()),
    path("tenants/<str:tenant>", OneTenant.as_view()),
    path("tenants/<str:tenant>/preview", Preview.as_view()),
    path("tenants/<str:tenant>/trace", Trace.as_view()),
    path("tenants/<str:tenant>/statistics", Statistics.as_view()),
    path("tenants/<str:tenant>/erasures", Erasures.as_view()),
    path("tenants/<str:tenant>/erasures/<str:id>", OneErasure.as_view()),
    path("tenants/<str:tenant>/export", Export.as_view()),
    path("openapi.json", SpectacularJSONAPIView.as_view(), name="openapi"),
    path("docs", SpectacularSwaggerSplitView.as_view(url_name="openapi"), name="docs"),
]

urlpatterns = [
    path(API_PREFIX, include(api)),
    path("inbox/", include("inbox.pages.urls")),
    path("inbox/", include("inbox.sign_in.urls")),
    path("inbox/", include("digests.pages.urls")),
    path("scim/v2/<str:tenant>/", include("audiences.scim.urls")),
    path("admin/", admin.site.urls),
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics.metrics),
    path("docs", RedirectView.as_view(pattern_name="docs")),
    path("openapi.json", RedirectView.as_view(pattern_name="openapi")),
    path("", RedirectView.as_view(url="/inbox/")),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
