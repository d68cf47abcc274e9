"""Issues the built-in tokens, and verifies those of every issuer."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import UUID

import jwt
from django.conf import settings
from rest_framework_simplejwt.exceptions import TokenBackendError

from audiences.identity.key_sets import key_set
from audiences.models import Issuer, Person
from messages_project.core.caching import briefly_cached
from messages_project.core.problems import Unauthenticated
from messages_project.core.validation import CONTROL_CHARACTERS

if TYPE_CHECKING:
    from rest_framework_simplejwt.backends import TokenBackend

BUILT_IN_ISSUER = "urn:messages:issuer"
BUILT_IN_ALGORITHM = "HS256"
# The issuer's clock may run a little ahead of ours. Expiry gets no such allowance: `verify` checks it again.
CLOCK_SKEW_SECONDS = 60
REQUIRED_CLAIMS = ("exp", "sub")
_SIGN_IN_SECONDS_OF_0_2_0 = 3600
_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def _instant(seconds: Any) -> datetime:
    return datetime.fromtimestamp(max(0, min(float(seconds), _END_OF_TIME)), UTC)


@dataclass(frozen=True)
class VerifiedToken:
    issuer: Issuer | None  # None is the built-in one.
    claims: dict[str, Any]

    def name(self, claim: str) -> str:
        value = self.claims.get(claim)
        if not isinstance(value, str) or CONTROL_CHARACTERS.search(value):
            raise Unauthenticated(f"The token needs the claim `{claim}`, as text.")
        return value

    @cached_property
    def id(self) -> UUID | None:
        """Only a listed token of the built-in issuer has one."""
        return UUID(self.claims["jti"]) if self.issuer is None and "jti" in self.claims else None

    @property
    def made_at(self) -> datetime | None:
        return _instant(self.claims["iat"]) if "iat" in self.claims else None

    @cached_property
    def expires_at(self) -> datetime:
        return _instant(self.claims["exp"])

    @property
    def version(self) -> int | None:
        """Its person's `token_version` when sign-in gave it. None for a token that no sign-out ends."""
        if self.issuer:
            return None
        # Release 0.2.0 wrote no version, and only the lifetime tells its sign-in's tokens from its command's.
        is_brief = self.claims["exp"] - self.claims.get("iat", 0) < _SIGN_IN_SECONDS_OF_0_2_0 + 1
        version: int | None = self.claims.get("version", 0 if is_brief else None)
        return version


def _built_in_audience(kind: Issuer.Kind) -> str:
    return f"urn:messages:{kind.value}"


def _backend(algorithm: str, key: Any, audience: str, issuer: str | None = None) -> "TokenBackend":
    # Importing this reads SECRET_KEY, and Django must load without one: a first `up` has yet to make it.
    from rest_framework_simplejwt.backends import TokenBackend

    # It checks a shared secret's tokens with the signing key, and any other with the verifying key.
    return TokenBackend(
        algorithm, signing_key=key, verifying_key=key, audience=audience, issuer=issuer, leeway=CLOCK_SKEW_SECONDS
    )


def _issue(kind: Issuer.Kind, lifetime: timedelta, **claims: str | int | None) -> str:
    backend = _backend(BUILT_IN_ALGORITHM, settings.SIGNING_KEYS[0], _built_in_audience(kind), BUILT_IN_ISSUER)
    now = time.time()
    # `iat` keeps its fraction, so that a token made just after a revocation is valid.
    return backend.encode({"iat": now, "exp": round(now + lifetime.total_seconds()), **claims})


def read_own(token: str) -> VerifiedToken:
    """The claims of a token that has just been issued here. It checks nothing."""
    return VerifiedToken(None, jwt.decode(token, options={"verify_signature": False}))


def issue_publisher_token(name: str, lifetime: timedelta, **claims: str) -> str:
    return _issue(Issuer.Kind.PUBLISHERS, lifetime, sub=name, **claims)


def issue_person_token(tenant_key: str, external_id: str, lifetime: timedelta) -> str:
    return _issue(Issuer.Kind.PEOPLE, lifetime, sub=external_id, tenant=tenant_key, version=None)


def issue_sign_in_token(tenant_key: str, person: Person, lifetime: timedelta) -> str:
    """It ends at their next sign-out. It names their row, since an id can be erased and then given to someone else."""
    names = {"sub": person.external_id, "tenant": tenant_key}
    return _issue(Issuer.Kind.PEOPLE, lifetime, **names, row=person.pk, version=person.token_version)


@briefly_cached
def _issuers(kind: Issuer.Kind) -> list[Issuer]:
    return list(Issuer.objects.filter(kind=kind).order_by("pk"))


def _expired(claims: dict[str, Any]) -> jwt.PyJWTError:
    """A publisher's outbox shows these words as the reason why it has stopped."""
    end = _instant(claims["exp"])
    return jwt.ExpiredSignatureError(
        f"Signature has expired: the token ended at {end:%Y-%m-%d %H:%M} UTC. Get a new one"
    )


def _decode(token: Any, keys: Iterable[Any], algorithm: str, audience: str) -> dict[str, Any]:
    for key in keys:
        try:
            claims = _backend(algorithm, key, audience).decode(token)
        except (jwt.InvalidKeyError, TypeError):  # A key of another kind.
            continue
        except TokenBackendError as error:
            if isinstance(error.__cause__, jwt.InvalidSignatureError):
                continue
            if isinstance(error.__cause__, jwt.ExpiredSignatureError):
                raise _expired(jwt.decode(token, options={"verify_signature": False})) from error
            # The backend says only that the token is invalid. Its cause says why.
            raise jwt.InvalidTokenError(str(error.__cause__ or error)) from error
        for claim in REQUIRED_CLAIMS:
            if claims.get(claim) is None:
                raise jwt.MissingRequiredClaimError(claim)
        return claims
    raise jwt.InvalidSignatureError("No key of its issuer made its signature")


@briefly_cached
def _verify(token: str, kind: Issuer.Kind) -> VerifiedToken:
    unverified = jwt.decode_complete(token, options={"verify_signature": False})
    claimed = unverified["payload"].get("iss")
    if claimed == BUILT_IN_ISSUER:
        return VerifiedToken(None, _decode(token, settings.SIGNING_KEYS, BUILT_IN_ALGORITHM, _built_in_audience(kind)))

    refusal: jwt.PyJWTError = jwt.InvalidIssuerError("Its issuer is not set up")
    for issuer in _issuers(kind):
        if issuer.issuer == claimed:
            try:
                keys = _keys_of(issuer, unverified["header"].get("kid"))
                if (algorithm := unverified["header"].get("alg")) not in issuer.algorithms:
                    raise jwt.InvalidAlgorithmError("The specified alg value is not allowed")
                return VerifiedToken(issuer, _decode(token, keys, algorithm, issuer.audience))
            except jwt.PyJWTError as error:
                refusal = error
    raise refusal


def _keys_of(issuer: Issuer, key_id: str | None) -> list[Any]:
    if issuer.public_key:
        return [issuer.public_key]
    return [key.key for key in key_set(issuer.jwks_url).keys_for(key_id)]


def verify(token: str, kind: Issuer.Kind) -> VerifiedToken:
    try:
        verified = _verify(token, kind)
        if float(verified.claims["exp"]) <= time.time():
            raise _expired(verified.claims)
        return verified
    except (jwt.PyJWTError, ValueError, OverflowError, RecursionError) as error:
        cause = str(error)[:200].encode("ascii", "replace").decode()
        raise Unauthenticated(f"This route needs a valid token for {kind.value}. {cause}.") from None
