from django.urls import path

from messages_project.privacy import api

urlpatterns = [
    path("tenants/<str:tenant>/erasures", api.Erasures.as_view()),
    path("tenants/<str:tenant>/erasures/<str:id>", api.OneErasure.as_view()),
    path("tenants/<str:tenant>/export", api.Export.as_view()),
]
