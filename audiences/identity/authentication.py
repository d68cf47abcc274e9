"""From a token to a person who is an active member now."""

from dataclasses import replace

from django.db.models import F, QuerySet
from rest_framework.request import Request

from audiences.identity.tokens import VerifiedToken, verify
from audiences.languages.speaking import own_language
from audiences.models import Issuer, Person
from messages_project.core.problems import Unauthenticated
from messages_project.core.web.callers import PersonCaller, bearer_token
from messages_project.core.web.openapi import Authentication


def _tenant_key(verified: VerifiedToken) -> str:
    issuer = verified.issuer
    if issuer is None:
        return verified.name("tenant")
    key = verified.name(issuer.tenant_claim) if issuer.tenant_claim else issuer.tenants[0]
    if key not in issuer.tenants:
        raise Unauthenticated("The token's issuer may not speak for that tenant.")
    return key


class Unverified(Unauthenticated):
    """The issuer does not vouch for the claim that names the person."""


def must_vouch(issuer: Issuer) -> bool:
    """Whether it names people by a claim that they can often choose themselves."""
    return issuer.person_claim in ("email", "phone_number") and not issuer.trust_unverified


def _external_id(verified: VerifiedToken) -> str:
    if not (issuer := verified.issuer):
        return verified.name("sub")
    claim = issuer.person_claim
    external_id, vouched = verified.name(claim), verified.claims.get(f"{claim}_verified")
    is_checked = must_vouch(issuer) if vouched is None else not issuer.trust_unverified
    # Some issuers send it as text.
    if is_checked and str(vouched).lower() not in ("true", "1"):
        raise Unverified(
            f"The token's `{claim}_verified` is not true. Verify the `{claim}` with the issuer, and sign in again. "
            f"If nobody can choose their own `{claim}` there, set `trust_unverified: true` for the issuer."
        )
    return external_id


def caller_among(members: QuerySet[Person]) -> PersonCaller | None:
    rows = members.values_list("pk", "tenant", "tenant__language", "preferences", "language", "name")
    for person_id, tenant_id, tenants, preferences, in_directory, name in rows:
        own = own_language(preferences.get("language"), in_directory)
        return PersonCaller(person_id, tenant_id, language=own, tenant_language=tenants, name=name)
    return None


def person_for_claims(verified: VerifiedToken) -> PersonCaller:
    external_id, version = _external_id(verified), verified.version
    members = Person.objects.filter(tenant__key=_tenant_key(verified), external_id=external_id, active=True)
    signed_in = members
    if version is not None:
        signed_in = members.filter(token_version=version, pk=verified.claims.get("row", F("pk")))
    if caller := caller_among(signed_in):
        return replace(caller, expires_at=verified.expires_at, token_version=version)
    if version is not None and members.exists():
        raise Unauthenticated("The token's person has signed out since it was given. Get a new one.")
    raise Unauthenticated("The token's person is not an active member of its tenant.")


class PersonAuthentication(Authentication):
    scheme_name = "personToken"

    def authenticate(self, request: Request) -> tuple[None, PersonCaller]:
        token = bearer_token(request.META.get("HTTP_AUTHORIZATION", ""))
        return None, person_for_claims(verify(token, Issuer.Kind.PEOPLE))
