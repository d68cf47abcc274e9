"""The `subscribers` and `publishers` sections of the set-up file."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from django.db import IntegrityError, models, transaction
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from audiences.models import Issuer, Tenant
from audiences.names import AllOrSomeTenants, TenantKey
from messages_project.core.changes import match, remove
from messages_project.core.problems import Invalid, Location
from messages_project.core.validation import HttpUrl, Instant, Name, OneLine, Shape
from messages_project.core.validation.secrets import SECRET
from publications.activity.feed import RecordType, feed_head
from publications.events import CHILD_SOURCE
from publications.models import ActivityCursor, Enrollment, Grant, Publisher, Subscriber
from publications.models.outbox import RESERVED_QUEUE_PREFIXES
from publications.outbox.schedule import retry_now
from publications.rate_limits import parse_rate
from publications.schemas import EnrollmentCapability, GrantCapability

logger = logging.getLogger(__name__)

SHORTEST_SECRET_BYTES = 24  # What Standard Webhooks asks for.

Row = TypeVar("Row", bound=models.Model)
Permit = TypeVar("Permit", Enrollment, Grant)


def own_source(source: str) -> str:
    if source == CHILD_SOURCE:
        raise ValueError("This source is reserved for the children of broadcasts. Choose another.")
    return source


Source = Annotated[Name, AfterValidator(own_source)]


def _own_queue(name: str) -> str:
    if name.startswith(RESERVED_QUEUE_PREFIXES):
        raise ValueError(f"Names that begin with {' or '.join(RESERVED_QUEUE_PREFIXES)} are reserved. Choose another.")
    if len(name.encode()) > 255:
        raise ValueError("The name of a queue may be at most 255 bytes. Shorten it.")
    return name


def _signing_secret(secret: str) -> str:
    # The library's own decoding skips what is not base64, and would sign with whatever is left.
    if not re.fullmatch(r"(whsec_)?([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2,4}={0,2}", secret):
        raise ValueError("Give base64, with or without `whsec_` in front. `openssl rand -base64 32` makes a secret.")
    return secret


SigningSecret = Annotated[OneLine, AfterValidator(_signing_secret), SECRET]


def _some_types(types: list[str]) -> list[str]:
    if not types:
        raise ValueError("Name at least one type, or remove `types` to get them all.")
    return types


class ActivitySetup(Shape):
    tenants: AllOrSomeTenants
    types: Annotated[list[RecordType], AfterValidator(_some_types)] | None = None


class SubscriberSetup(Shape):
    url: Annotated[HttpUrl, SECRET] = ""
    secret: SigningSecret = ""
    previous_secret: Annotated[OneLine, AfterValidator(lambda secret: secret and _signing_secret(secret)), SECRET] = ""
    queue: Annotated[OneLine, AfterValidator(_own_queue)] = ""
    activity: ActivitySetup | None = None

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if bool(self.url) == bool(self.queue) or bool(self.url) != bool(self.secret):
            raise ValueError("Give either `url` with `secret`, or `queue`.")
        if self.previous_secret and not self.secret:
            raise ValueError("Only a webhook has a `previous_secret`. Remove it.")
        return self


class EnrollmentTerms(Shape):
    source: Source
    capabilities: list[EnrollmentCapability]
    subscriber: Name | None = None


class GrantTerms(Shape):
    capabilities: list[GrantCapability]


class EnrollmentSetup(EnrollmentTerms):
    tenant: TenantKey


class GrantSetup(GrantTerms):
    tenant: TenantKey


class BroadcastPermit(Shape):
    sources: list[Source] = Field(min_length=1)
    tenants: Literal["all"] | list[TenantKey]
    subscriber: Name | None = None


def _rate(value: object) -> object:
    if value:
        parse_rate(str(value))
    return value or ""


class PublisherSetup(Shape):
    active: bool = True
    issuer: Name | None = None
    subject: OneLine = ""
    broker_user: OneLine = ""
    tokens_valid_after: Instant | None = None
    rate_limit: Annotated[str, BeforeValidator(_rate)] = ""
    broadcast: BroadcastPermit | None = None
    audit_log: bool = False
    enrollments: list[EnrollmentSetup] = []
    grants: list[GrantSetup] = []


def look_up(model: type[Row], name: str, location: Location) -> Row:
    field = "key" if model is Tenant else "name"
    if row := model._default_manager.filter(**{field: name}).first():
        return row
    kind = model._meta.verbose_name
    raise Invalid.at(*location, detail=f"There is no {kind} {name}. Add it under `{kind}s`, or mend the name.")


def subscriber_named(name: str | None, location: Location) -> Subscriber | None:
    return look_up(Subscriber, name, (*location, "subscriber")) if name else None


def apply_subscriber(name: str, setup: SubscriberSetup) -> Iterator[str]:
    subscriber = Subscriber.objects.filter(name=name).first() or Subscriber(name=name)
    if setup.secret and len(setup.secret.removeprefix("whsec_").rstrip("=")) * 3 // 4 < SHORTEST_SECRET_BYTES:
        warning = "The secret of the subscriber %s is under %d bytes. `openssl rand -base64 32` makes a safe one."
        logger.warning(warning, name, SHORTEST_SECRET_BYTES)
    if setup.activity and setup.activity.tenants != "all":
        for index, key in enumerate(setup.activity.tenants):
            look_up(Tenant, key, ("subscribers", name, "activity", "tenants", index))
    if changes := list(match(subscriber, setup.model_dump())):
        if setup.activity:
            ActivityCursor.objects.get_or_create(subscriber=subscriber, defaults={"position": feed_head().last})
        else:
            ActivityCursor.objects.filter(subscriber=subscriber).delete()
        retry_now(subscriber)  # The change may be the cure.
    yield from changes


def apply_publishers(setups: Mapping[str, PublisherSetup]) -> Iterator[str]:
    for name, setup in setups.items():
        location = ("publishers", name)
        publisher = Publisher.objects.filter(name=name).first() or Publisher(name=name)
        yield from _match_publisher(publisher, setup, location)

        own = {"publisher": publisher, "from_template": False}
        yield from match_permits(Enrollment, own, _listed(publisher, setup.enrollments, (*location, "enrollments")))
        yield from match_permits(Grant, own, _listed(publisher, setup.grants, (*location, "grants")))


def _listed(
    publisher: Publisher, permits: Iterable[EnrollmentSetup | GrantSetup], location: Location
) -> Iterator[tuple[Location, dict[str, Any]]]:
    for index, terms in enumerate(permits):
        place = (*location, index)
        tenant = look_up(Tenant, terms.tenant, (*place, "tenant"))
        yield place, permit_values(terms, publisher, place) | {"tenant": tenant}


def _match_publisher(publisher: Publisher, setup: PublisherSetup, location: Location) -> list[str]:
    # Like its enrollments and grants, its rights to broadcast and to read the audit log are exactly what is listed.
    values = setup.model_dump(include=setup.model_fields_set - {"enrollments", "grants"} | {"broadcast", "audit_log"})
    if setup.issuer:
        values["issuer"] = issuer = look_up(Issuer, setup.issuer, (*location, "issuer"))
        if issuer.kind != Issuer.Kind.PUBLISHERS:
            raise Invalid.at(*location, "issuer", detail=f"{issuer} is for {issuer.kind}. Name one for publishers.")
        values["subject"] = setup.subject or publisher.subject or publisher.name
    elif "issuer" in values:
        values.setdefault("subject", "")
    if setup.broadcast:
        subscriber_named(setup.broadcast.subscriber, (*location, "broadcast"))
    try:
        with transaction.atomic():
            return list(match(publisher, values))
    except IntegrityError:
        raise Invalid.at(
            *location,
            detail="A `subject` needs an `issuer`, and no two publishers may share a subject or a `broker_user`.",
        ) from None


def permit_values(terms: EnrollmentTerms | GrantTerms, publisher: Publisher, location: Location) -> dict[str, Any]:
    values: dict[str, Any] = {"publisher": publisher, "capabilities": sorted(set(terms.capabilities))}
    if isinstance(terms, EnrollmentTerms):
        values |= {"source": terms.source, "subscriber": subscriber_named(terms.subscriber, location)}
    return values


def match_permits(
    model: type[Permit], scope: Mapping[str, Any], wanted: Iterable[tuple[Location, dict[str, Any]]]
) -> Iterator[str]:
    """Leaves exactly the wanted permits among those that `scope` selects."""
    rows = model.objects.filter(**scope).select_related("publisher", "tenant")
    existing = {(row.publisher, row.tenant, getattr(row, "source", None)): row for row in rows}
    seen = set()
    for location, values in wanted:
        identity = (values["publisher"], values["tenant"], values.get("source"))
        if identity in seen:
            raise Invalid.at(*location, detail="This is listed twice. Join the two entries.")
        seen.add(identity)
        yield from match(existing.pop(identity) if identity in existing else model(**scope), values)
    yield from map(remove, existing.values())
