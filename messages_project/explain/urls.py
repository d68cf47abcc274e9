from django.urls import path

from messages_project.explain.preview.api import Preview
from messages_project.explain.trace.api import Trace

urlpatterns = [
    path("tenants/<str:tenant>/preview", Preview.as_view()),
    path("tenants/<str:tenant>/trace", Trace.as_view()),
]
