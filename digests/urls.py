from django.urls import path

from digests import api
from digests.addresses import api as addresses
from digests.feedback import api as feedback
from digests.preferences.api import OwnGrid

urlpatterns = [
    path("preferences/schedule", api.OwnSchedule.as_view()),
    path("preferences/categories", api.OwnCategories.as_view()),
    path("preferences/grid", OwnGrid.as_view()),
    path("preferences/devices", addresses.OwnDevices.as_view()),
    path("preferences/devices/<str:id>", addresses.OwnDevice.as_view()),
    path("tenants/<str:tenant>/addresses", addresses.Addresses.as_view()),
    path("tenants/<str:tenant>/addresses/<str:id>", addresses.OneAddress.as_view()),
    path("tenants/<str:tenant>/digests", api.Digests.as_view()),
    path("tenants/<str:tenant>/digests/carry-over", api.CarryOver.as_view()),
    path("tenants/<str:tenant>/digests/retry", api.Retry.as_view()),
    path("tenants/<str:tenant>/digests/<str:id>", api.OneDigest.as_view()),
    path("tenants/<str:tenant>/digests/<str:id>/transitions", api.Transitions.as_view()),
    path("tenants/<str:tenant>/feedback", feedback.TenantFeedback.as_view()),
    path("tenants/<str:tenant>/suppressions", feedback.Suppressions.as_view()),
    path("tenants/<str:tenant>/suppressions/<str:id>", feedback.OneSuppression.as_view()),
    path("providers/<str:name>/feedback", feedback.ProviderFeedback.as_view()),
]
