"""Issuers. Whoever adds one can speak as anyone, so only an administrator of all tenants does."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, QueryDict

from audiences.configuration import KEYS_OF_ISSUERS, IssuerSetup, keys_of_other_issuers
from audiences.models import Issuer
from messages_project.console.settings.form import Named, ShapeForm, words_for
from messages_project.console.settings.members import Member
from messages_project.console.settings.pages import SettingsAdmin
from messages_project.core.problems import Location

_CALLBACKS = {Issuer.Kind.PEOPLE.value: "/inbox/oidc/callback", Issuer.Kind.OPERATORS.value: "/admin/oidc/callback"}
_REQUIRED = {"audience", "tenants", "roles_claim"}


class IssuerForm(ShapeForm):
    shape, naming = IssuerSetup, Named
    layout = {
        "oidc": [],
        "access": ["tenants", "tenant_claim", "person_claim", "trust_unverified", "roles_claim", "roles"],
        "keys": ["jwks_url", "public_key", "algorithms"],
    }

    def __init__(self, data: QueryDict | None, issuer: Issuer) -> None:
        self.kind, self.topics = issuer.kind, (issuer.kind, "issuer")
        self.unfolded = ["access", "oidc" if self.kind == Issuer.Kind.OPERATORS else "keys"]
        self._of_others = keys_of_other_issuers(self.kind)
        stored = {name: getattr(issuer, name) for name in IssuerSetup.model_fields.keys() - self._of_others - {"kind"}}
        super().__init__(data, issuer.name or None, {name: value for name, value in stored.items() if value})

    def offered(self) -> Iterable[Member]:
        signs_on = self.kind == Issuer.Kind.OPERATORS
        # An operator's ID token is for the client, so there is no audience to give.
        left_out = self._of_others | ({"for", "audience"} if signs_on else {"for"})
        for member in super().offered():
            if member.path[0] not in left_out:
                is_required = member.is_required or member.name in _REQUIRED
                yield replace(member, is_required=is_required, optional_part=() if signs_on else member.optional_part)

    def is_taken(self, name: str) -> bool:
        return Issuer.objects.filter(name=name).exists()

    def entry(self) -> Location:
        return "issuers", self.name

    def setup(self, values: dict[str, Any]) -> dict[str, Any]:
        if self.kind == Issuer.Kind.OPERATORS:
            values = {"roles": {}} | values
            if values.get("audience") != values["oidc"]["client_id"]:
                values.pop("audience", None)
        return super().setup(values | {"for": self.kind})

    def facts(self) -> dict[str, str]:
        return {"Redirect URI": settings.BASE_URL + _CALLBACKS[self.kind]} if self.kind in _CALLBACKS else {}


@admin.register(Issuer)
class IssuerAdmin(SettingsAdmin[Issuer]):
    list_display = ["name", "kind", "issuer", "audience"]
    ordering = ["name"]
    removal = "Its tokens are refused from now on, and nobody can sign in through it."

    def kinds(self) -> Mapping[str, Mapping[str, tuple[str, str]]]:
        return {"": {kind: words_for(kind, "kinds") for kind in KEYS_OF_ISSUERS}}

    def make_form(self, request: HttpRequest, data: QueryDict | None, row: Issuer | None) -> ShapeForm:
        return IssuerForm(data, row or Issuer(kind=request.GET["kind"]))

    def more(self, request: HttpRequest, row: Issuer) -> dict[str, Any]:
        return {"kind": words_for(row.kind, "kinds")[0]}

    def uses(self, row: Issuer) -> Iterator[str]:
        yield from super().uses(row)
        is_the_last = not Issuer.objects.filter(kind=row.kind).exclude(pk=row.pk).exists()
        if row.kind == Issuer.Kind.OPERATORS and is_the_last and not settings.CONSOLE_PASSWORDS:
            yield "Passwords are off, so it is the only way in to the console."
