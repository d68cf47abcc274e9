from django.urls import path

from messages_django.views import webhook

app_name = "messages_django"
urlpatterns = [path("webhook", webhook, name="webhook")]
