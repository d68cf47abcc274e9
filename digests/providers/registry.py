"""The providers as a running process knows them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from audiences.models import Provider, Tenant
from audiences.routing.channels import EMAIL
from digests.channels import Adapter
from digests.limits.pacing import Limits
from digests.providers.kinds import ProviderKind, read_kind
from digests.providers.mail_files import MailFileAdapter
from digests.providers.smtp.adapter import SmtpAdapter
from messages_project.core.caching import briefly_cached, forget_configuration
from messages_project.core.database.encryption import UNREADABLE, is_unreadable
from messages_project.core.problems import Invalid
from messages_project.core.queue.work import describe

DEFAULT = Provider.DEFAULT
# Blanking anything shorter would garble the text, and so give the secret away.
SHORTEST_SECRET = 4
_BY_SCHEME = {"smtp": SmtpAdapter, "smtp+tls": SmtpAdapter, "smtp+ssl": SmtpAdapter, "filemail": MailFileAdapter}


def make_mail_adapter() -> Adapter:
    scheme = settings.EMAIL_URL.partition(":")[0]
    make = import_string(settings.MAIL_ADAPTER) if settings.MAIL_ADAPTER else _BY_SCHEME.get(scheme)
    if not make:
        raise ValueError(f"EMAIL_URL must begin with one of: {', '.join(f'{each}://' for each in _BY_SCHEME)}.")
    adapter: Adapter = make(settings.EMAIL_URL)
    return adapter


class _DefaultKind(ProviderKind):
    url: str
    adapter: str

    def make_adapter(self) -> Adapter:
        return make_mail_adapter()

    def secrets(self) -> Iterable[str]:
        password = urlsplit(self.url).password or ""
        return *super().secrets(), password, unquote(password)


class _UnusableKind(ProviderKind):
    error: str

    def make_adapter(self) -> Adapter:
        raise ValueError(self.error)


@dataclass(frozen=True, eq=False)
class LoadedProvider:
    """A provider with its settings read. A change of settings makes a new one."""

    name: str
    kind: ProviderKind

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULT

    @cached_property
    def limits(self) -> Limits:
        return self.kind.limits

    @cached_property
    def _secrets(self) -> list[str]:
        secrets = set(self.kind.secrets())
        return sorted((each for each in secrets if len(each) >= SHORTEST_SECRET), key=len, reverse=True)

    def without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text


@lru_cache(maxsize=1024)
def _read(name: str, channel: str, stored: str) -> LoadedProvider:
    fault = UNREADABLE
    if stored:
        try:
            return LoadedProvider(name, read_kind(json.loads(stored)))
        except (Invalid, ImportError) as error:
            fault = describe(error)
    # It pauses, and the others go on.
    return LoadedProvider(name, _UnusableKind(kind="unusable", channel=channel, error=fault))


@lru_cache(maxsize=8)
def _default(url: str, adapter: str, rate: str, secret: str) -> LoadedProvider:
    given = {"url": url, "adapter": adapter, "rate": rate or None, "feedback_secret": secret}
    return LoadedProvider(
        DEFAULT, _DefaultKind.model_validate({"kind": url.partition(":")[0], "channel": EMAIL.name} | given)
    )


@briefly_cached
def _stored() -> dict[str, tuple[str, str]]:
    """Each one's channel and settings, which are empty if its secrets cannot be read."""
    rows = Provider.objects.order_by("name").values_list("name", "channel", "settings")
    return {
        name: (channel, "" if is_unreadable(given) else json.dumps(given, sort_keys=True))
        for name, channel, given in rows
    }


def provider_channels() -> dict[str, str]:
    """Every provider's name, with its channel."""
    return {DEFAULT: EMAIL.name} | {name: channel for name, (channel, _) in _stored().items()}


def provider_named(name: str) -> LoadedProvider:
    if name == DEFAULT:
        return _default(settings.EMAIL_URL, settings.MAIL_ADAPTER, settings.MAIL_RATE, settings.FEEDBACK_SECRET)
    if name not in _stored():
        forget_configuration()
    # Old attempts still name one that has been removed.
    return _read(name, *_stored().get(name, ("", "{}")))


def with_fallbacks(name: str) -> list[str]:
    """The provider, its fallback, that one's fallback, and so on."""
    fallback = name and provider_named(name).kind.fallback
    return [name, *(with_fallbacks(fallback) if fallback else ())]


def tenants_using(provider: LoadedProvider) -> QuerySet[Tenant]:
    if not provider.is_default:
        return Tenant.objects.filter(providers__contains=[provider.name])
    others = [name for name, (channel, _) in _stored().items() if channel == EMAIL.name]
    return Tenant.objects.exclude(providers__has_any_keys=others) if others else Tenant.objects.all()
