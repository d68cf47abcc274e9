from django.urls import path

from publications import api
from publications.activity.api import Activity
from publications.subjects import api as subjects

urlpatterns = [
    path("publications", api.Publications.as_view()),
    path("publications/receipt", api.Receipts.as_view()),
    path("publications/outcomes", api.PublicationOutcomes.as_view()),
    path("publications/retract", api.Retraction.as_view()),
    path("broadcasts", api.Broadcasts.as_view()),
    path("broadcasts/receipt", api.BroadcastReceipt.as_view()),
    path("broadcasts/outcomes", api.BroadcastOutcomes.as_view()),
    path("broadcasts/retract", api.BroadcastRetraction.as_view()),
    path("tenants/<str:tenant>/files/<str:sha256>", api.Files.as_view()),
    path("tenants/<str:tenant>/watchers", subjects.Watchers.as_view()),
    path("tenants/<str:tenant>/preferences/mutes", subjects.PersonMutes.as_view()),
    path("activity", Activity.as_view()),
    path("contracts", api.list_contracts),
    path("contracts/<str:name>", api.serve_contract),
]
