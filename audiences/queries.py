from collections.abc import Iterator

from django.db.models import Prefetch, QuerySet, Value
from django.db.models.functions import Lower

from audiences.models import Membership, Person, Tenant
from audiences.schemas import PersonView
from messages_project.core.problems import Forbidden, NotFound
from messages_project.core.validation import CONTROL_CHARACTERS
from messages_project.core.web.callers import PublisherCaller


def tenant_named(key: str) -> Tenant:
    if tenant := Tenant.objects.filter(key=key).first():
        return tenant
    raise NotFound(f"There is no tenant {key}. Add it with `messages apply`.")


def access_tenant(caller: PublisherCaller, key: str, grant: str) -> Tenant:
    """A tenant that does not exist is refused like any other."""
    if CONTROL_CHARACTERS.search(key) or grant not in caller.grants_in(key):
        raise Forbidden(f"{caller.name} needs the `{grant}` grant in this tenant. Add it to the set-up file.")
    return tenant_named(key)


def person_named(tenant: Tenant, external_id: str, *, with_groups: bool = False) -> Person:
    people = people_of(tenant) if with_groups else Person.objects.filter(tenant=tenant)
    if person := people.filter(external_id=external_id).first():
        return person
    raise NotFound(f"{tenant} has no person with the id {external_id}. Ids are compared exactly.")


def with_address(people: QuerySet[Person], address: str) -> QuerySet[Person]:
    return people.alias(address=Lower("email")).filter(address=Lower(Value(address)))


def people_of(tenant: Tenant) -> QuerySet[Person]:
    memberships = Prefetch("memberships", Membership.objects.select_related("group"))
    return Person.objects.filter(tenant=tenant).prefetch_related(memberships)


def all_people(tenant: Tenant) -> Iterator[PersonView]:
    return map(PersonView.of, people_of(tenant).order_by("external_id").iterator(chunk_size=2000))
