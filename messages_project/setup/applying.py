"""Makes the configuration match a set-up file. Each app defines and applies its own section."""

from typing import Annotated, Any

from django.db import transaction
from django.template.defaultfilters import pluralize
from pydantic import AfterValidator, BeforeValidator

from audiences.configuration import IssuerSetup, TenantSettings, apply_issuer
from audiences.names import TenantKey
from digests.profiles import Profiles
from digests.providers.configuration import ProviderName, apply_provider, check_fallbacks, check_providers
from messages_project.core import clock
from messages_project.core.caching import forget_configuration
from messages_project.core.problems import Fault, Invalid, Location
from messages_project.core.validation import Name, Shape, validate
from messages_project.setup.lost_channels import LostChannel, losses_since, provided_channels
from messages_project.setup.message_templates import apply_templates
from messages_project.setup.tenant_settings import apply_tenant
from messages_project.setup.tenant_templates import TemplateSetup, apply_template
from publications.activity.sequencing import ROWS_AT_A_TIME, sequence
from publications.configuration import PublisherSetup, SubscriberSetup, apply_publishers, apply_subscriber
from publications.content.templates.definitions import Definition
from publications.models import TenantTemplate
from publications.models.configuration import USUALLY_OVERRIDABLE

DISCARD_HINT = "give --discard-waiting"
# `acme:` with nothing under it is the same as `acme: {}`.
MayBeBare = BeforeValidator(lambda value: {} if value is None else value)


class TenantSetup(TenantSettings):
    digests: Profiles = Profiles()


Templates = Annotated[dict[Name, Definition], MayBeBare]


class ListedTenant(TenantSetup):
    templates: Templates = {}


# These hold secrets, spend the operator's accounts or destroy data.
NEVER_OVERRIDABLE = ("providers", "directory", "retention")


def _overridable(key: str) -> str:
    if key in NEVER_OVERRIDABLE:
        raise ValueError(f"A provisioner can never set `{key}`. Remove it.")
    if key not in TenantSetup.model_fields:
        keys = (each for each in TenantSetup.model_fields if each not in NEVER_OVERRIDABLE)
        raise ValueError(f"Give a key of a tenant's settings: {', '.join(keys)}.")
    return key


def _without_templates(settings: Any) -> Any:
    if isinstance(settings, dict) and "templates" in settings:
        raise ValueError(
            "A tenant template cannot hold `templates`. Put them at the top of the file, for all tenants, "
            "or under one tenant in `tenants`."
        )
    return settings


class TenantTemplateSetup(TemplateSetup):
    settings: Annotated[TenantSetup, BeforeValidator(_without_templates)] = TenantSetup()
    overridable: list[Annotated[str, AfterValidator(_overridable)]] = USUALLY_OVERRIDABLE


class Setup(Shape):
    providers: Annotated[dict[ProviderName, Annotated[dict[str, Any], MayBeBare]], MayBeBare] = {}
    templates: Templates = {}
    tenants: Annotated[dict[TenantKey, Annotated[ListedTenant, MayBeBare]], MayBeBare] = {}
    issuers: Annotated[dict[Name, IssuerSetup], MayBeBare] = {}
    subscribers: Annotated[dict[Name, SubscriberSetup], MayBeBare] = {}
    tenant_templates: Annotated[dict[Name, TenantTemplateSetup], MayBeBare] = {}
    publishers: Annotated[dict[Name, Annotated[PublisherSetup, MayBeBare]], MayBeBare] = {}


def _apply_providers(setup: Setup) -> list[str]:
    now = clock.now()
    changes = [line for name, given in setup.providers.items() for line in apply_provider(name, given, now=now)]
    check_fallbacks(setup.providers)
    for key, tenant in setup.tenants.items():
        check_providers(tenant.providers, ("tenants", key, "providers"))
    for name, template in setup.tenant_templates.items():
        check_providers(template.settings.providers, ("tenant_templates", name, "settings", "providers"))
    return changes


def _refusal(setup: Setup, loss: LostChannel) -> Fault:
    key = loss.tenant.key
    place: Location = ("tenants", key, "providers")
    if key not in setup.tenants or "providers" not in setup.tenants[key].model_fields_set:
        templates = TenantTemplate.objects.filter(provisionedtenant__tenant=loss.tenant).values_list("name", flat=True)
        place = next((("tenant_templates", name, "settings", "providers") for name in templates), place)
    waiting = f"{loss.waiting:,} {pluralize(loss.waiting, 'message waits,messages wait')}"
    detail = f"This takes the last provider of {loss.channel} from the tenant {key}, and {waiting} on it."
    return Fault(place, f"{detail} Keep the provider until none does, or {DISCARD_HINT}.")


def _discarded(loss: LostChannel) -> str:
    waiting = f"{loss.waiting:,} message{pluralize(loss.waiting)}"
    return f"discarded {waiting} that waited on {loss.channel} in tenant {loss.tenant}"


def apply_setup(content: Any, *, dry_run: bool = False, discard_waiting: bool = False) -> list[str]:
    """Owns its transactions, and makes all changes in one. Returns a line for each."""
    setup = validate(Setup, content, from_text=True)
    if not dry_run and any(subscriber.activity for subscriber in setup.subscribers.values()):
        fill_feed()
    with transaction.atomic(durable=True):
        changes = apply_sections(setup, discard_waiting=discard_waiting)
        transaction.set_rollback(dry_run)
    return changes


def fill_feed() -> None:
    """Owns its transactions. A new cursor begins at the feed's head, so what has happened must be in the feed."""
    while sequence(now=clock.now()) >= ROWS_AT_A_TIME:
        pass


def apply_sections(setup: Setup, *, discard_waiting: bool = False) -> list[str]:
    """Joins the caller's transaction, which must be rolled back if this raises `Invalid`."""
    channels_before = provided_channels()
    changes = _apply_providers(setup)
    for key, tenant in sorted(setup.tenants.items()):
        changes += apply_tenant(key, {name: value for name, value in tenant.named().items() if name != "templates"})
    for name, issuer in setup.issuers.items():
        changes += apply_issuer(name, issuer)
    for name, subscriber in setup.subscribers.items():
        changes += apply_subscriber(name, subscriber)
    changes += apply_publishers(setup.publishers)
    for name, template in setup.tenant_templates.items():
        changes += apply_template(name, template)
    # Last, since a sample is rendered with its tenant's settings.
    changes += apply_templates({None: setup.templates} | {key: each.templates for key, each in setup.tenants.items()})
    losses = list(losses_since(channels_before))
    if losses and not discard_waiting:
        raise Invalid(_refusal(setup, loss) for loss in losses)
    changes += map(_discarded, losses)
    transaction.on_commit(forget_configuration)
    return changes
