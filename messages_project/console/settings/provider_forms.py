"""The form of each kind of provider. A kind needs a class here only if its keys are not what one would ask for."""

import re
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote, urlsplit

from django.conf import settings
from django.http import QueryDict
from django.utils.module_loading import import_string
from pydantic import AfterValidator, Field

from audiences.models import Provider, Tenant
from audiences.routing.channels import CHANNELS, EMAIL, SMS
from digests.providers.configuration import ProviderName
from digests.providers.kinds import KINDS
from digests.providers.registry import provider_channels, provider_named
from digests.providers.short import matching
from messages_project.console.settings.form import ShapeForm
from messages_project.console.settings.members import Member, members_of, value_at, with_value
from messages_project.core.problems import Invalid, Location
from messages_project.core.validation import HttpUrl, OneLine, Shape, validate
from messages_project.core.validation.secrets import SECRET
from messages_project.core.web.api import API_PREFIX
from messages_project.setup.tenant_settings import lock_settings

SES = "amazon_ses"
_TENANTS = Member(("tenants",), {"type": "array"})


class _Naming(Shape):
    name: ProviderName


class ProviderForm(ShapeForm):
    naming = _Naming
    layout = {
        "use": ["tenants"],
        "feedback": ["feedback_secret"],
        "advanced": ["rate", "connections", "fallback", "segments", "api_url", "settings.api_url", "allowed_hosts"],
    }
    unfolded = ["use"]

    def __init__(self, data: QueryDict | None, name: str | None, given: Mapping[str, Any]) -> None:
        self.given, self.shape = given, import_string(KINDS[given["kind"]])
        self.topics = (given.get("service", ""), given["kind"], "provider")
        self.channel = given.get("channel") or self.shape.model_fields["channel"].get_default()
        using = Tenant.objects.filter(providers__contains=[name]).order_by("key").values_list("key", flat=True)
        tenants = list(using) if name else []
        super().__init__(data, name, self.asked(given) | ({"tenants": tenants} if tenants else {}))
        if name and "channel" in self.members:
            self.disable(["channel"])

    def asked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Its settings as the form asks for them."""
        return dict(given)

    def as_given(self, values: dict[str, Any]) -> dict[str, Any]:
        """The reverse. It may refuse what only a set-up file may do."""
        return values

    def offered(self) -> Iterable[Member]:
        is_known = self.channel in CHANNELS
        for member in members_of(self.shape):
            if is_known and self.channel not in _ONLY_ON.get(member.name, CHANNELS):
                continue
            if member.name != "kind" and "const" not in member.schema:
                yield from self.in_place_of(member)
        yield _TENANTS

    def in_place_of(self, member: Member) -> Iterable[Member]:
        return [member]

    def options(self, member: Member) -> Mapping[str, str] | None:
        if member.name != "fallback":
            return super().options(member)
        channel = self.channel if self.channel in CHANNELS else SMS.name
        return {name: name for name, its in provider_channels().items() if its == channel and name != self.name}

    def is_sent(self, secret: Member) -> bool:
        """The feedback secret is a password of ours, unless each call tells the provider where to call back."""
        return secret.name != "feedback_secret" or hasattr(self.shape, "callback_url")

    def is_taken(self, name: str) -> bool:
        return Provider.objects.filter(name=name).exists()

    def entry(self) -> Location:
        return "providers", self.name

    def setup(self, values: dict[str, Any]) -> dict[str, Any]:
        wanted, had = set(values.pop("tenants", ())), set(self.stored.get("tenants", ()))
        tenants = Tenant.objects.filter(key__in=wanted ^ had).order_by("key")
        if unknown := (wanted - had) - {tenant.key for tenant in tenants}:
            raise Invalid.at("tenants", detail=f"There is no tenant {min(unknown)}.")
        channel = values.get("channel", self.channel)
        lists = {each.key: {"providers": self._list_of(each, channel, each.key in wanted)} for each in tenants}
        return super().setup(self.as_given(values)) | {"tenants": lists}

    def _list_of(self, tenant: Tenant, channel: str, is_wanted: bool) -> list[str]:
        """A tenant has one provider of mail, so a new one takes the old one's place."""
        lock_settings(tenant)
        tenant.refresh_from_db()
        channels = {Provider.DEFAULT: EMAIL.name} | tenant.provider_channels
        replaces = is_wanted and channel == EMAIL.name
        kept = [
            each for each in tenant.providers if each != self.name and not (replaces and channels.get(each) == channel)
        ]
        return [*kept, self.name] if is_wanted else kept

    def facts(self) -> dict[str, str]:
        if self.is_new:
            return {}
        facts = {"Public key": getattr(provider_named(self.name).kind, "public_key", None)}
        if "feedback_secret" in self.members:
            facts["Feedback URL"] = f"{settings.BASE_URL}/{API_PREFIX}providers/{self.name}/feedback"
        return {label: value for label, value in facts.items() if value}


_ONLY_ON = {"segments": [SMS.name], "fallback": [EMAIL.name, SMS.name], "feedback_secret": [EMAIL.name, SMS.name]}


def _host(text: str) -> str:
    cure = "Give only the host's name, with no smtp:// in front. The port has its own field."
    return matching(r"[^\s/?#@:\[\]]+|[0-9a-fA-F]*:[0-9a-fA-F:.]*:[0-9a-fA-F.]*", text, cure)


class _Server(Shape):
    host: Annotated[OneLine, AfterValidator(_host)]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    security: Literal["smtp+tls", "smtp+ssl", "smtp"]
    user: str = ""
    password: Annotated[str, SECRET, Field(json_schema_extra={"format": "password"})] = ""


class SmtpForm(ProviderForm):
    def asked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        url = urlsplit(given.get("url", "smtp+tls:"))
        server = {"host": url.hostname, "port": url.port, "security": url.scheme}
        server |= {"user": unquote(url.username or ""), "password": unquote(url.password or "")}
        return with_value(given, ("url",), None) | {key: value for key, value in server.items() if value}

    def in_place_of(self, member: Member) -> Iterable[Member]:
        return members_of(_Server) if member.name == "url" else [member]

    def options(self, member: Member) -> Mapping[str, str] | None:
        names = {"smtp+tls": "STARTTLS", "smtp+ssl": "TLS from the start", "smtp": "None: nothing is encrypted"}
        return names if member.name == "security" else super().options(member)

    def as_given(self, values: dict[str, Any]) -> dict[str, Any]:
        parts = {key: values.pop(key) for key in _Server.model_fields if key in values}
        server = validate(_Server, parts, from_text=True)
        if not server.user and (server.password or "oauth" in values):
            raise Invalid.at("user", detail="Give the user to sign in as.")
        if server.password and "oauth" in values:
            raise Invalid.at("password", detail="With OAuth there is no password. Clear it.")
        if all(parts.get(key) == self.stored.get(key) for key in _Server.model_fields):
            return values | {"url": self.given["url"]}
        user = ":".join(quote(each, safe="") for each in (server.user, server.password) if each)
        host = f"[{server.host}]" if ":" in server.host else server.host
        return values | {
            "url": f"{server.security}://{user and user + '@'}{host}{f':{server.port}' * bool(server.port)}"
        }


# Anymail hands its settings to libraries, some of which would read the server's files or use its own account. So the
# form has only these. One that ends in `?` may be left out.
_SERVICE_SETTINGS = {
    SES: "client_params.region_name client_params.aws_access_key_id client_params.aws_secret_access_key "
    "configuration_set_name?",
    "mailersend": "api_token signing_secret?",
    "mailgun": "api_key sender_domain? webhook_signing_key?",
    "mailjet": "api_key secret_key",
    "mailtrap": "api_token sandbox_id?",
    "mandrill": "api_key webhook_key? webhook_url?",
    "postal": "api_key api_url webhook_key?",
    "postmark": "server_token message_stream?",
    "resend": "api_key signing_secret?",
    "scaleway": "secret_key project_id region?",
    "sparkpost": "api_key subaccount?",
}


def _anymail() -> Any:
    """Like every kind, it is imported only when it is used."""
    return import_module("digests.providers.anymail.adapter")


class _ServiceUrl(Shape):
    api_url: HttpUrl | None = None


class AnymailForm(ProviderForm):
    def in_place_of(self, member: Member) -> Iterable[Member]:
        if member.name != "settings":
            return [member] * (member.name != "service")
        listed = _SERVICE_SETTINGS.get(self.given["service"], "api_key").split()
        if self.given["service"] != SES and "api_url" not in listed:
            listed.append("api_url?")
        return map(self._setting, listed)

    def _setting(self, listed: str) -> Member:
        path = ("settings", *listed.removesuffix("?").split("."))
        # A set-up file may have left it out, as for the server's own account at AWS.
        is_required = not listed.endswith("?") and (self.is_new or bool(value_at(self.given, path)))
        return Member(path, is_required=is_required, is_secret=_anymail().is_secret(path[-1]))

    def section_of(self, member: Member) -> str:
        return ""

    def as_given(self, values: dict[str, Any]) -> dict[str, Any]:
        if not self.moves():
            return values
        try:
            validate(_ServiceUrl, {"api_url": value_at(values, ("settings", "api_url"))})
        except Invalid as invalid:
            raise Invalid.at("settings", "api_url", detail=invalid.faults[0].detail) from None
        unlisted = self.given
        for member in self.members.values():
            unlisted = with_value(unlisted, member.path, None)
        if unlisted.get("settings"):
            raise Invalid.at(detail="It has settings that only a set-up file can give, so change its address there.")
        return values


class FcmForm(ProviderForm):
    def offered(self) -> Iterable[Member]:
        """The key file is one secret, since it also says where the key is used."""
        yield Member(("credentials",), {"type": "object"}, is_required=True, is_secret=True)
        yield from (member for member in super().offered() if member.path[0] != "credentials")

    def hint(self, secret: Member) -> str:
        project = value_at(self.stored, (*secret.path, "project_id"))
        return f"for the project {project}" if project else super().hint(secret)


class WebPushForm(ProviderForm):
    layout = {**ProviderForm.layout, "advanced": [*ProviderForm.layout["advanced"], "private_key"]}

    def may_clear(self, member: Member) -> bool:
        """Browsers have subscribed to its key."""
        return member.name != "private_key" and super().may_clear(member)


# Others, such as `template` and `keyfile`, make Apprise read a file of the server's.
_APPRISE_OPTIONS = ("auth", "format", "from", "image", "mode", "priority", "region", "sound", "tags", "token")


class AppriseForm(ProviderForm):
    def as_given(self, values: dict[str, Any]) -> dict[str, Any]:
        options = re.split("[?&;]", values["url"])[1:] if values["url"] != self.given.get("url") else []
        if any(option.partition("=")[0] not in _APPRISE_OPTIONS for option in options):
            detail = f"The console takes only the options {', '.join(_APPRISE_OPTIONS)}. Use a set-up file for others."
            raise Invalid.at("url", detail=detail)
        return values


class FileForm(ProviderForm):
    def default(self, member: Member) -> Any:
        allowed = settings.CONSOLE_FILES_DIR
        return f"{allowed}/…" if member.name == "folder" and allowed else super().default(member)

    def as_given(self, values: dict[str, Any]) -> dict[str, Any]:
        """People's text is written there, with the server's own rights."""
        allowed, folder = settings.CONSOLE_FILES_DIR, Path(values["folder"])
        if values["folder"] == self.given.get("folder"):
            return values
        if not allowed:
            raise Invalid.at(
                "folder", detail="The console may choose no folder until MESSAGES_CONSOLE_FILES_DIR is set."
            )
        if not (folder.is_absolute() and folder.resolve().is_relative_to(Path(allowed).resolve())):
            raise Invalid.at("folder", detail=f"Give a folder within {allowed}.")
        return values


_FORMS = {
    "smtp": SmtpForm,
    "anymail": AnymailForm,
    "fcm": FcmForm,
    "webpush": WebPushForm,
    "apprise": AppriseForm,
    "file": FileForm,
}


def new_providers() -> dict[str, dict[str, str]]:
    """What a new one begins with, by the name of the choice. Each mail service is a choice of its own."""
    kinds = {kind: {"kind": kind} for kind in KINDS if kind != "anymail"}
    return kinds | {
        name: {"kind": "anymail", "service": name} for name in _anymail().services() if name != "sendinblue"
    }


def provider_form(data: QueryDict | None, name: str | None, given: Mapping[str, Any]) -> ProviderForm:
    return _FORMS.get(given["kind"], ProviderForm)(data, name, given)
