from django.urls import path, re_path

from digests.pages import clicks, devices, digest, preferences, push, push_check, unsubscribe

urlpatterns = [
    path("preferences", preferences.preferences, name="preferences"),
    path("preferences/add-device", devices.add_device, name="add-device"),
    path("preferences/remove-device", devices.remove_device, name="remove-device"),
    path("push.js", push.script, {"name": "push.js"}),
    path("push-worker.js", push.script, {"name": "push-worker.js"}),
    path("push/check", push_check.CheckPush.as_view()),
    path("push/renew", push.renew),
    path("manifest.json", push.manifest, name="manifest"),
    path("read/<str:key>", push.mark_read),
    re_path(r"^go/(?P<link>.*)$", clicks.follow),
    path("digests/<slug:token>", digest.digest),
    path("unsubscribe/<str:person>/<str:key>", unsubscribe.unsubscribe, name="unsubscribe"),
    path("resubscribe/<str:person>/<str:key>", unsubscribe.unsubscribe, {"unsubscribed": False}, name="resubscribe"),
]
