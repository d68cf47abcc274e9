"""OpenID Connect's code flow with PKCE, for people and operators. An issuer's own settings outrank its discovery."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jwt
import requests
from authlib.integrations.django_client import DjangoIntegration, OAuth
from authlib.integrations.requests_client import OAuth2Session
from django.conf import settings
from django.http import HttpRequest
from django.utils.translation import gettext as _

from audiences.identity.tokens import CLOCK_SKEW_SECONDS
from audiences.models import Issuer
from messages_project.core import outbound

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 5
CALL_SECONDS = 10
# Authlib keeps a begun sign-in under its client's name, so neither kind of callback can finish the other's.
_CLIENTS: dict[str, str] = {Issuer.Kind.PEOPLE: "oidc", Issuer.Kind.OPERATORS: "console"}
_SCOPES = ["openid", "profile", "email"]

Claims = dict[str, Any]


class SignInFailed(Exception):
    """Its text is for the visitor. The cause is in the log."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


@contextmanager
def _talking_to(issuer: Issuer) -> Iterator[Any]:
    """The client is made anew each time, since Authlib keeps what it was first given."""
    registration = issuer.oidc or {}
    client = OAuth().register(
        _CLIENTS[issuer.kind],
        client_id=registration["client_id"],
        client_secret=registration.get("client_secret"),
        issuer=issuer.issuer,
        server_metadata_url=f"{issuer.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": " ".join(_SCOPES), "code_challenge_method": "S256"},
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


def begin(request: HttpRequest, issuer: Issuer, callback_path: str, useful_scope: str, **kept: Any) -> str:
    """The address at the issuer to send the visitor to. `begun` gives back what is kept.

    The useful scope is asked for if the issuer offers it, unless its settings name the scopes.
    """
    callback = settings.BASE_URL + callback_path
    with _talking_to(issuer) as client:
        is_offered = useful_scope in client.server_metadata.get("scopes_supported", ())
        more = (issuer.oidc or {}).get("scopes") or [useful_scope] * is_offered
        authorization = client.create_authorization_url(callback, scope=" ".join(dict.fromkeys(_SCOPES + more)))
    client.save_authorize_data(request, redirect_uri=callback, **kept, **authorization)
    return str(authorization["url"])


def begun(request: HttpRequest, kind: Issuer.Kind) -> dict[str, Any] | None:
    """What was kept of the sign-in that this browser began, and that the callback answers."""
    kept: dict[str, Any] | None = DjangoIntegration(_CLIENTS[kind]).get_state_data(
        request.session, request.GET.get("state")
    )
    return kept


def finish(request: HttpRequest, issuer: Issuer, suffice: Callable[[Claims], bool]) -> tuple[Claims, Claims]:
    """The claims of the ID token, and unless they suffice, those of the user info, which may have more."""
    with _talking_to(issuer) as client:
        token = client.authorize_access_token(request, leeway=CLOCK_SKEW_SECONDS)
        if "id_token" not in token:  # Authlib would pass on a `userinfo` that nobody has signed.
            raise ValueError("The issuer gave no ID token.")
        claims = dict(token["userinfo"])
        if issuer.public_key:
            jwt.PyJWS().decode(token["id_token"], issuer.public_key, issuer.algorithms)
        if suffice(claims) or "userinfo_endpoint" not in client.server_metadata:
            return claims, {}
        details = dict(client.userinfo(token=token))
        if details.get("sub") != claims["sub"]:
            raise ValueError("The issuer's user info is about someone else than its ID token.")
        return claims, details
