from django.urls import path

from inbox.sign_in import pages

urlpatterns = [
    path("sign-in", pages.sign_in, name="sign-in"),
    path("sign-in/<str:secret>", pages.one_time_link),
    path("oidc/callback", pages.oidc_callback, name="oidc-callback"),
    path("sign-out", pages.sign_out, name="sign-out"),
    path("signed-out", pages.signed_out, name="signed-out"),
]
