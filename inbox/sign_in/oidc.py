"""OpenID Connect's code flow with PKCE. The issuer, its keys and its algorithms are the set-up file's."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jwt
import requests
from authlib.integrations.django_client import DjangoIntegration, OAuth
from authlib.integrations.requests_client import OAuth2Session
from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from audiences.identity.authentication import Unverified, must_vouch, person_for_claims
from audiences.identity.tokens import CLOCK_SKEW_SECONDS, VerifiedToken
from audiences.models import Issuer, Tenant
from messages_project.core import outbound
from messages_project.core.problems import Unauthenticated
from messages_project.core.web.callers import PersonCaller

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 5
CALL_SECONDS = 10
_CLIENT = "oidc"
_SCOPES = "openid profile email"


class SignInFailed(Exception):
    """Its text is for the visitor. The cause is in the log."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


def issuer_for(tenant: Tenant) -> Issuer | None:
    issuers = Issuer.objects.filter(kind=Issuer.Kind.PEOPLE, tenants__contains=[tenant.key]).order_by("pk")
    return next((issuer for issuer in issuers if issuer.oidc), None)


@contextmanager
def _talking_to(issuer: Issuer) -> Iterator[Any]:
    """The client is made anew each time, since Authlib keeps what it was first given."""
    client = OAuth().register(
        _CLIENT,
        **issuer.oidc or {},
        issuer=issuer.issuer,
        server_metadata_url=f"{issuer.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": _SCOPES, "code_challenge_method": "S256"},
    )
    http = outbound.Client(seconds=CALL_SECONDS, connect_seconds=CONNECT_SECONDS, use_proxy=True)
    client.client_cls = lambda **options: outbound.send_through(http, OAuth2Session(**options))
    try:
        metadata = client.load_server_metadata()
        metadata["id_token_signing_alg_values_supported"] = issuer.algorithms
        if issuer.jwks_url:
            metadata["jwks_uri"] = issuer.jwks_url
            metadata.pop("jwks", None)
        yield client
    except requests.RequestException as error:
        logger.warning("The issuer %s cannot be reached: %s", issuer, error)
        raise SignInFailed(503, _("The sign-in service is not answering. Try again in a moment.")) from error
    except Exception as error:  # What another server's answer can make three libraries raise has no common base.
        logger.warning("Sign-in through the issuer %s failed: %.300r", issuer, error)
        raise SignInFailed(403, _("The sign-in service did not confirm who you are. Try again.")) from error
    finally:
        http.close()


def begin(request: HttpRequest, issuer: Issuer, tenant: Tenant, target: str) -> str:
    """The address at the issuer to send the visitor to."""
    callback = settings.BASE_URL + reverse("oidc-callback")
    with _talking_to(issuer) as client:
        offered = client.server_metadata.get("scopes_supported", ())
        wants_phone = issuer.person_claim == "phone_number" and "phone" in offered
        authorization = client.create_authorization_url(callback, scope=f"{_SCOPES} phone" if wants_phone else _SCOPES)
    client.save_authorize_data(request, redirect_uri=callback, tenant=tenant.pk, target=target, **authorization)
    return str(authorization["url"])


def pending(request: HttpRequest) -> tuple[Issuer, Tenant, str] | None:
    """The issuer, tenant and target of the sign-in that this browser began, and that the callback answers."""
    begun = DjangoIntegration(_CLIENT).get_state_data(request.session, request.GET.get("state"))
    tenant = begun and Tenant.objects.filter(pk=begun["tenant"]).first()
    issuer = tenant and issuer_for(tenant)
    return (issuer, tenant, begun["target"]) if tenant and issuer else None


def _joined(claims: dict[str, Any], details: dict[str, Any], claim: str) -> dict[str, Any]:
    """The ID token's claims come first. Each of the two vouches only for the value that it gives itself."""
    joined, flag = details | claims, f"{claim}_verified"
    words = [each.get(flag) for each in (claims, details) if each.get(claim) == joined.get(claim)]
    return joined | {flag: next((word for word in words if word is not None), None)}


def finish(request: HttpRequest, issuer: Issuer) -> PersonCaller:
    with _talking_to(issuer) as client:
        token = client.authorize_access_token(request, leeway=CLOCK_SKEW_SECONDS)
        claims = dict(token["userinfo"])
        if issuer.public_key:
            jwt.PyJWS().decode(token["id_token"], issuer.public_key, issuer.algorithms)
        # An issuer may keep all but the standard claims out of the ID token.
        wanted = {issuer.person_claim, issuer.tenant_claim or "sub"}
        if must_vouch(issuer) and "userinfo_endpoint" in client.server_metadata:
            wanted.add(f"{issuer.person_claim}_verified")
        if wanted - claims.keys():
            details = client.userinfo(token=token)
            if details.get("sub") != claims["sub"]:
                raise ValueError("The issuer's user info is about someone else than its ID token.")
            claims = _joined(claims, dict(details), issuer.person_claim)
    try:
        return person_for_claims(VerifiedToken(issuer, claims))
    except Unauthenticated as refusal:
        logger.warning("Sign-in through the issuer %s was refused: %s", issuer, refusal)
        if isinstance(refusal, Unverified):
            raise SignInFailed(401, _("Verify your address with the sign-in service, and then try again.")) from refusal
        raise SignInFailed(403, _("That account has no inbox here. Ask your administrator for access.")) from refusal
