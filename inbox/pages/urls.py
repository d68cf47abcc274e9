from django.urls import path, re_path

from inbox.pages import brand, downloads, items, mutes

urlpatterns = [
    path("", items.inbox, name="inbox"),
    path("edit", items.edit_items, name="edit-items"),
    path("files/<str:key>/download", downloads.download),
    path("mutes", mutes.mutes, name="mutes"),
    path("mute/<str:person>/<str:key>", mutes.mute_from_mail),
    re_path(r"^accents/(?P<accent>[0-9a-f]{6})\.css$", brand.accent_styles, name="accent"),
]
