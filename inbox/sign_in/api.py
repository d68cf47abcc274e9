from rest_framework.request import Request

from audiences.identity.tokens import issue_sign_in_token
from audiences.queries import person_named
from audiences.views import TenantAPIView
from inbox.sign_in import one_time_links
from inbox.sign_in.schemas import SignedOut, SignInGrant, SignInRequest, SignOutRequest
from inbox.sign_in.sessions import end_sessions
from messages_project.core import clock
from messages_project.core.problems import NotFound
from messages_project.core.web.api import operation


class SignIn(TenantAPIView):
    grant = "sign-in"

    @operation("signIn")
    def post(self, request: Request, body: SignInRequest) -> SignInGrant:
        """Get an hour's token and a one-time link for a person"""
        person = person_named(self.tenant, body.person)
        if not person.active:
            raise NotFound(f"{person} is deactivated, and cannot sign in.")
        expires_at = clock.now() + one_time_links.LIFETIME
        return SignInGrant(
            token=issue_sign_in_token(self.tenant.key, person, one_time_links.LIFETIME),
            url=one_time_links.make_link(person, next=body.next or "/inbox/", expires_at=expires_at),
            expires_at=expires_at,
        )


class SignOut(TenantAPIView):
    grant = "sign-in"

    @operation("signOut")
    def post(self, request: Request, body: SignOutRequest) -> SignedOut:
        """End a person's sessions on the pages, and their tokens

        It ends their sessions in every browser, the one-time links that they have not used, and every token that
        `sign-in` has given them, with its streams.
        """
        person = person_named(self.tenant, body.person)
        end_sessions(person)
        return SignedOut(person=person.external_id)
