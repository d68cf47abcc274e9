"""People, as callers write and read them."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, RootModel, field_validator
from pydantic.json_schema import SkipJsonSchema

from audiences.languages.tags import LanguageOrNone
from audiences.models import Group, Person
from audiences.names import MailAddress
from audiences.routing.modes import Preferences
from messages_project.core.validation import Name, OneLine, Shape, absent_if_none
from messages_project.core.web.cursors import Paging
from messages_project.core.zones import known_zone

MOST_PEOPLE_IN_JSON = 10_000


def _not_blank(name: str) -> str:
    if not name.strip():
        raise ValueError("Give a name that is more than spaces.")
    return name


GroupName = Annotated[Name, AfterValidator(_not_blank)]


class PersonFields(Shape):
    """A field that is left out keeps its value. Null clears an address, a name, a zone or a language."""

    email: MailAddress = ""
    name: OneLine = ""
    timezone: Annotated[str, AfterValidator(lambda name: name and known_zone(name))] = ""
    language: LanguageOrNone = ""
    groups: list[GroupName] = Field([], max_length=1000)
    roles: list[GroupName] = Field([], max_length=1000)
    active: bool = True
    guest: bool = Field(False, description="Groups, roles and `everyone` do not reach a guest.")

    @field_validator("email", "name", "timezone", "language", mode="before", json_schema_input_type=str | None)
    @classmethod
    def _null_clears(cls, value: Any) -> Any:
        return "" if value is None else value


class PersonUpdate(PersonFields):
    id: Name | None = Field(None, description="If given, the same as in the path.")


class PersonRecord(PersonFields):
    id: Name
    preferences: Preferences | None = Field(None, description="A JSON merge patch of what they have set.")


class PersonRecords(RootModel[Annotated[list[PersonRecord], Field(max_length=MOST_PEOPLE_IN_JSON)]]):
    pass


class PersonView(BaseModel):
    id: str
    email: str | None
    name: str
    timezone: str | None
    groups: list[str]
    roles: list[str]
    active: bool
    guest: bool = False
    language: str | None = None

    @classmethod
    def of(cls, person: Person) -> "PersonView":
        groups = sorted((membership.group for membership in person.memberships.all()), key=lambda g: g.key)
        return cls(
            id=person.external_id,
            email=person.email or None,
            name=person.name,
            timezone=person.timezone or None,
            groups=[group.name for group in groups if group.kind == Group.Kind.GROUP],
            roles=[group.name for group in groups if group.kind == Group.Kind.ROLE],
            active=person.active,
            guest=person.guest,
            language=person.language or None,
        )


class PeopleFilter(Paging):
    email: Name | None = None


class PeoplePage(BaseModel):
    items: list[PersonView]
    next: str | None


class WriteCounts(BaseModel):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    deactivated: int = 0
    ignored_columns: list[str] | SkipJsonSchema[None] = absent_if_none(
        "Only for a people file: the headings that were not read."
    )
    notes: list[str] = Field(
        [],
        description="Only for a people file, and only if there are any: values that were left out or may be misread.",
        exclude_if=lambda notes: not notes,
    )


class NamedPerson(Shape):
    person: Name
