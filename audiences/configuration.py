"""The `tenants` and `issuers` sections of the set-up file."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

import jwt
from django.db import transaction
from pydantic import AfterValidator, Field, model_validator

from audiences.brand import Brand
from audiences.directory.settings import DirectorySettings
from audiences.directory.writing import raise_version
from audiences.identity.tokens import BUILT_IN_ISSUER
from audiences.languages.tags import LanguageOrNone
from audiences.models import Directory, Issuer, Tenant
from audiences.names import AllOrSomeTenants, Sender, TenantKey
from audiences.retention import Retention
from audiences.routing.modes import Category, Modes
from messages_project.core.admin.scope import Role
from messages_project.core.changes import assign, match
from messages_project.core.problems import Invalid
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from messages_project.core.validation import HttpUrl, Name, OneLine, Shape, Zone, http_url
from messages_project.core.validation.secrets import SECRET

# The settings that decide where and when a buffered entry leaves.
_MOVES_BUFFERS = {"timezone", "default", "categories", "digests", "providers"}


def _origin(text: str) -> str:
    if not re.fullmatch(r"https?://((\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*|\[[0-9a-f:]+\])(:\d{1,5})?/?", text.lower()):
        raise ValueError("Give an origin with no path, such as https://app.example.org or https://*.example.org.")
    return text.lower().rstrip("/")


# A browser would run these, or show its own pages or the reader's files.
_BROWSER_SCHEMES = {
    *("javascript", "vbscript", "livescript", "mocha", "data", "blob", "file", "filesystem", "jar", "mhtml"),
    *("about", "view-source", "resource", "chrome", "edge", "devtools", "chrome-extension", "moz-extension"),
}


def _link_scheme(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]{1,62}", text):
        raise ValueError("Give only the scheme, such as `acme` for acme://invoices/1042.")
    if text.lower() in _BROWSER_SCHEMES:
        raise ValueError("A browser would run or open such a link itself. Give the scheme of an app.")
    return text.lower()


class _Addresses(Shape):
    mail_from: Sender
    reply_to: Sender


def _with_sound_addresses(category: Category) -> Category:
    """Checking an address needs Django, which the rules of routing do without."""
    _Addresses(mail_from=category.mail_from, reply_to=category.reply_to)
    return category


class TenantSettings(Shape):
    name: OneLine = ""
    timezone: Zone = "UTC"
    language: LanguageOrNone = ""
    mail_from: Sender = ""
    reply_to: Sender = ""
    brand: Brand = Brand()
    unsubscribe: Literal["all", "category"] = "all"
    track_clicks: bool = False
    allowed_origins: list[Annotated[str, AfterValidator(_origin)]] = []
    link_schemes: list[Annotated[str, AfterValidator(_link_scheme)]] = []
    sign_in_url: HttpUrl | Literal[""] = ""
    default: Modes = Modes()
    categories: dict[Name, Annotated[Category, AfterValidator(_with_sound_addresses)]] = {}
    unknown_categories: Literal["accept", "refuse"] = "accept"
    directory: DirectorySettings = DirectorySettings()
    retention: Retention = Retention()
    providers: list[Name] = []


@transaction.atomic(savepoint=False)
def configure_tenant(tenant: Tenant, values: Mapping[str, Any]) -> list[str]:
    """Joins the caller's transaction. Stores the settings in force, and returns the names of those it changed.

    It knows no templates. What a user gives goes through `set_own_settings`.
    """
    is_new = tenant._state.adding
    changed = assign(tenant, values)
    if is_new:
        Directory.objects.create(tenant=tenant)
        return changed
    if _MOVES_BUFFERS.intersection(changed):
        Tenant.objects.filter(pk=tenant.pk).update(followed_up_to=0)
        wake_after_commit(Queue.UPKEEP)
    if "directory" in changed:
        raise_version(tenant.pk)
    return changed


# No shared-secret algorithm: with one, a public key would serve to sign.
Algorithm = Literal["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]


class OidcClient(Shape):
    client_id: Name
    client_secret: Annotated[str, SECRET] = ""
    scopes: list[Name] = Field([], exclude_if=lambda scopes: not scopes)


class RoleSetup(Shape):
    """What one value of an issuer's `roles_claim` gives."""

    role: Literal[*Role.values]  # type: ignore[valid-type]
    # Leaving this out means all, so a form in which none is chosen must give the empty list, which is refused.
    tenants: AllOrSomeTenants = "all"


# The keys that only some kinds of issuer take.
KEYS_OF_ISSUERS = {
    "publishers": set[str](),
    "people": {"tenants", "tenant_claim", "person_claim", "trust_unverified", "oidc"},
    "operators": {"oidc", "roles_claim", "roles"},
}


def keys_of_other_issuers(kind: str) -> set[str]:
    return set[str]().union(*KEYS_OF_ISSUERS.values()) - KEYS_OF_ISSUERS[kind]


class IssuerSetup(Shape):
    kind: Literal["publishers", "people", "operators"] = Field(alias="for")
    issuer: Name
    audience: OneLine = ""
    jwks_url: HttpUrl | Literal[""] = ""
    public_key: str = ""
    algorithms: list[Algorithm] = Field(["RS256"], min_length=1)
    tenants: list[TenantKey] = []
    tenant_claim: OneLine = ""
    person_claim: Name = "sub"
    trust_unverified: bool = False
    oidc: OidcClient | None = None
    roles_claim: OneLine = ""
    roles: dict[Name, RoleSetup] = {}

    @model_validator(mode="after")
    def _has_one_usable_key(self) -> Self:
        if self.issuer == BUILT_IN_ISSUER:
            raise ValueError(f"{BUILT_IN_ISSUER} is the built-in issuer. Give the `iss` of yours.")
        # The console can find the keys by discovery.
        if bool(self.jwks_url) == bool(self.public_key) and (self.jwks_url or self.kind != "operators"):
            raise ValueError("Give either `jwks_url` or `public_key`.")
        if "PRIVATE KEY" in self.public_key:
            raise ValueError("`public_key` holds a private key. Give its public half.")
        for algorithm in self.algorithms if self.public_key else ():
            try:
                jwt.get_algorithm_by_name(algorithm).prepare_key(self.public_key)
            except (jwt.PyJWTError, ValueError, TypeError):
                raise ValueError(f"`public_key` is not a PEM public key for {algorithm}.") from None
        return self

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if stray := sorted(self.model_fields_set & keys_of_other_issuers(self.kind)):
            kinds = (kind for kind, keys in KEYS_OF_ISSUERS.items() if stray[0] in keys)
            raise ValueError(f"Only an issuer for {' or '.join(kinds)} takes {stray[0]}.")
        if self.kind == "operators":
            self._check_sign_on()
        elif not self.audience:
            raise ValueError("Give the `audience` that its tokens name in `aud`.")
        elif self.kind == "people" and not self.tenants:
            raise ValueError("List the `tenants` that this issuer may speak for.")
        elif len(self.tenants) > 1 and not self.tenant_claim:
            raise ValueError("With several tenants, name the `tenant_claim` that tells them apart.")
        return self

    def _check_sign_on(self) -> None:
        try:
            http_url(self.issuer)
        except ValueError:
            raise ValueError("Give the provider's address as `issuer`, such as https://login.example.org.") from None
        if self.oidc is None:
            raise ValueError("Give `oidc`, with the `client_id` that the console has at this issuer.")
        if self.audience not in ("", self.oidc.client_id):
            raise ValueError("The audience of an operator's ID token is the `client_id`. Remove `audience`.")
        if not self.roles_claim or "roles" not in self.model_fields_set:
            raise ValueError("Name the `roles_claim`, such as groups, and map its values to roles under `roles`.")


def _check_tenants(name: str, roles: Mapping[str, RoleSetup]) -> None:
    for value, given in roles.items():
        keys = set() if given.tenants == "all" else set(given.tenants)
        if unknown := keys - set(Tenant.objects.filter(key__in=keys).values_list("key", flat=True)):
            detail = f"There is no tenant {min(unknown)}. Add it under `tenants`, or mend the name."
            raise Invalid.at("issuers", name, "roles", value, "tenants", detail=detail)


def apply_issuer(name: str, setup: IssuerSetup) -> Iterator[str]:
    _check_tenants(name, setup.roles)
    return match(Issuer.objects.filter(name=name).first() or Issuer(name=name), setup.model_dump())
