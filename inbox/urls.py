from django.urls import path

from inbox.items import api
from inbox.sign_in.api import SignIn, SignOut
from inbox.stream.view import Stream
from inbox.threads.api import OwnMutes, Threads
from inbox.widget.view import Widget

urlpatterns = [
    path("inbox/items", api.Items.as_view()),
    path("inbox/items/<str:id>", api.OneItem.as_view()),
    path("inbox/threads", Threads.as_view()),
    path("inbox/counts", api.ItemCounts.as_view()),
    path("inbox/mark", api.MarkItems.as_view()),
    path("inbox/undo", api.UndoMark.as_view()),
    path("inbox/changes", api.ChangeFeed.as_view()),
    path("inbox/stream", Stream.as_view()),
    path("inbox/widget", Widget.as_view()),
    path("preferences/mutes", OwnMutes.as_view()),
    path("tenants/<str:tenant>/sign-in", SignIn.as_view()),
    path("tenants/<str:tenant>/sign-out", SignOut.as_view()),
]
