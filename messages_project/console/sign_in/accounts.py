"""The accounts of an issuer for operators: made at the first sign-in, and given their roles at each."""

import hashlib
import json
from collections.abc import Iterable
from itertools import count

from django.contrib.auth.backends import BaseBackend
from django.contrib.auth.models import User
from django.db import transaction

from audiences.identity.oidc import Claims
from audiences.models import Issuer, Operator, Tenant
from messages_project.console.sign_in.claims import claim_at, text_of, values_of
from messages_project.console.sign_in.models import SignOn
from messages_project.console.sign_in.sessions import end_sessions
from messages_project.core.audit_log.recording import acting, record
from messages_project.core.database.sql import execute


def has_issuer(user: object) -> bool:
    return hasattr(user, "sign_on")


def _settings_hash(issuer: Issuer, matched: Iterable[str]) -> str:
    """It leaves out other people's roles and the client's secret, so that changing those signs nobody out."""
    trusted = [issuer.kind, issuer.issuer, issuer.jwks_url, issuer.public_key, (issuer.oidc or {}).get("client_id")]
    roles = [issuer.roles_claim, *map(issuer.roles.get, matched)]
    return hashlib.sha256(json.dumps([trusted, roles], sort_keys=True).encode()).hexdigest()


def _has_its_settings(account: SignOn) -> bool:
    return account.issuer is not None and account.settings_hash == _settings_hash(account.issuer, account.matched)


class SignOnBackend(BaseBackend):
    """A session lasts only while the settings that gave its roles still stand."""

    def get_user(self, user_id: int) -> User | None:
        found = SignOn.objects.select_related("user", "issuer").filter(user=user_id, user__is_active=True).first()
        return found.user if found and _has_its_settings(found) else None


def _free_name(issuer: Issuer, claims: Claims) -> str:
    """No password account's name has a space, so the two kinds never compete for one. It stays, for the audit log."""
    stem = f"{text_of(claims, 'email', 'preferred_username', 'sub')[:100]} ({issuer.name[:30]})"
    names = (f"{stem} {number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not User.objects.filter(username=name).exists())


def roles_in_words(user: User) -> list[str]:
    return sorted(map(str, Operator.objects.filter(user=user).prefetch_related("tenants")))


def _give_roles(user: User, issuer: Issuer, matched: list[str]) -> None:
    before = roles_in_words(user)
    Operator.objects.filter(user=user).delete()
    for given in (issuer.roles[value] for value in matched):
        role = Operator.objects.create(user=user, role=given["role"], all_tenants=given["tenants"] == "all")
        if not role.all_tenants:
            role.tenants.set(Tenant.objects.filter(key__in=given["tenants"]))
    if (after := roles_in_words(user)) != before:
        with acting(f"issuer {issuer}", "console"):
            record("user.roles_changed", user, {"roles": {"before": before, "after": after}})


@transaction.atomic(durable=True)
def follow_claims(issuer: Issuer, claims: Claims) -> SignOn | None:
    """Owns its transaction. Makes the account match the claims. Someone who has never had a role gets no account."""
    matched = sorted(values_of(claim_at(claims, issuer.roles_claim)) & issuer.roles.keys())
    # One at a time, since two sign-ins could make the same account, or take the same name.
    execute("SELECT pg_advisory_xact_lock(hashtext('console sign-on'))")
    key = {"iss": issuer.issuer, "sub": claims["sub"]}
    account = SignOn.objects.filter(**key).first()
    if account is None:
        if not matched:
            return None
        user = User(username=_free_name(issuer, claims), is_staff=True)
        user.set_unusable_password()
        user.save()
        account = SignOn(user=user, **key)
    elif not (matched and _has_its_settings(account)):
        end_sessions(account.user)
    account.issuer, account.matched, account.settings_hash = issuer, matched, _settings_hash(issuer, matched)
    account.save()

    user = account.user
    user.email = text_of(claims, "email")[:254]
    user.first_name, user.last_name = text_of(claims, "given_name", "name")[:150], ""
    if text_of(claims, "given_name"):
        user.last_name = text_of(claims, "family_name")[:150]
    if user.has_usable_password():
        user.set_unusable_password()
    user.save(update_fields=["email", "first_name", "last_name", "password"])
    _give_roles(user, issuer, matched)
    return account
