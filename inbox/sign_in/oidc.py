"""A person's sign-in through their tenant's issuer."""

import logging

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from audiences.identity import oidc
from audiences.identity.authentication import Unverified, must_vouch, person_for_claims
from audiences.identity.oidc import Claims, SignInFailed
from audiences.identity.tokens import VerifiedToken
from audiences.models import Issuer, Tenant
from messages_project.core.problems import Unauthenticated
from messages_project.core.web.callers import PersonCaller

logger = logging.getLogger(__name__)


def issuer_for(tenant: Tenant) -> Issuer | None:
    issuers = Issuer.objects.filter(kind=Issuer.Kind.PEOPLE, tenants__contains=[tenant.key]).order_by("pk")
    return next((issuer for issuer in issuers if issuer.oidc), None)


def begin(request: HttpRequest, issuer: Issuer, tenant: Tenant, target: str) -> str:
    """The address at the issuer to send the visitor to."""
    scope = "phone" if issuer.person_claim == "phone_number" else ""
    return oidc.begin(request, issuer, reverse("oidc-callback"), scope, tenant=tenant.pk, target=target)


def pending(request: HttpRequest) -> tuple[Issuer, Tenant, str] | None:
    """The issuer, tenant and target of the sign-in that this browser began, and that the callback answers."""
    if not (begun := oidc.begun(request, Issuer.Kind.PEOPLE)):
        return None
    tenant = Tenant.objects.filter(pk=begun["tenant"]).first()
    issuer = tenant and issuer_for(tenant)
    return (issuer, tenant, begun["target"]) if tenant and issuer else None


def _joined(claims: Claims, details: Claims, claim: str) -> Claims:
    """The ID token's claims come first. Each of the two vouches only for the value that it gives itself."""
    joined, flag = details | claims, f"{claim}_verified"
    words = [each.get(flag) for each in (claims, details) if each.get(claim) == joined.get(claim)]
    return joined | {flag: next((word for word in words if word is not None), None)}


def finish(request: HttpRequest, issuer: Issuer) -> PersonCaller:
    wanted = {issuer.person_claim, issuer.tenant_claim or "sub"}
    if must_vouch(issuer):
        wanted.add(f"{issuer.person_claim}_verified")
    claims, details = oidc.finish(request, issuer, wanted.issubset)
    try:
        return person_for_claims(VerifiedToken(issuer, _joined(claims, details, issuer.person_claim)))
    except Unauthenticated as refusal:
        logger.warning("Sign-in through the issuer %s was refused: %s", issuer, refusal)
        if isinstance(refusal, Unverified):
            raise SignInFailed(401, _("Verify your address with the sign-in service, and then try again.")) from refusal
        raise SignInFailed(403, _("That account has no inbox here. Ask your administrator for access.")) from refusal
