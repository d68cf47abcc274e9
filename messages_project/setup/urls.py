from django.urls import path

from messages_project.setup import api

urlpatterns = [
    path("tenants", api.Tenants.as_view()),
    path("tenants/<str:tenant>", api.OneTenant.as_view()),
]
