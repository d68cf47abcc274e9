from typing import Any

from rest_framework.request import Request

from audiences.directory import people_file
from audiences.directory.writing import write_people
from audiences.preferences import patch_preferences, stored_preferences
from audiences.queries import people_of, person_named, with_address
from audiences.routing.modes import Preferences
from audiences.schemas import (
    MOST_PEOPLE_IN_JSON,
    NamedPerson,
    PeopleFilter,
    PeoplePage,
    PersonRecord,
    PersonRecords,
    PersonUpdate,
    PersonView,
    WriteCounts,
)
from audiences.views import OwnView, TenantAPIView
from messages_project.core import clock
from messages_project.core.problems import Invalid, TooLarge
from messages_project.core.validation import validate
from messages_project.core.web import cursors
from messages_project.core.web.api import json_body, media_type, operation

_MERGE_PATCH = {"application/merge-patch+json": Preferences, "application/json": Preferences}


def _records_from_json(request: Request) -> list[PersonRecord]:
    body = json_body(request)
    if isinstance(body, list) and len(body) > MOST_PEOPLE_IN_JSON:
        raise TooLarge(f"Send at most {MOST_PEOPLE_IN_JSON:,} people at a time.")
    records = validate(PersonRecords, body).root
    positions: dict[str, int] = {}
    for position, record in enumerate(records):
        if (first := positions.setdefault(record.id, position)) != position:
            raise Invalid.at(position, "id", detail=f"This id is also at /{first}. Send each person once.")
    return records


class People(TenantAPIView):
    grant = "directory"

    @operation("listPeople")
    def get(self, request: Request, query: PeopleFilter) -> PeoplePage:
        """List a tenant's people"""
        people = people_of(self.tenant)
        if query.email:
            people = with_address(people, query.email)
        page, following = cursors.page_of(people, query, "people", newest_first=False)
        return PeoplePage(items=list(map(PersonView.of, page)), next=following)

    @operation("writePeople", request={"application/json": PersonRecords, "text/csv": str})
    def post(self, request: Request) -> WriteCounts:
        """Create or update many people, all or nothing"""
        if media_type(request) == "text/csv":
            found = people_file.read(request.body)
            counts = write_people(self.tenant, found.people)
            return counts.model_copy(update={"ignored_columns": found.ignored_columns, "notes": found.notes})
        return write_people(self.tenant, _records_from_json(request))


class OnePerson(TenantAPIView):
    grant = "directory"

    def _answer(self, external_id: str) -> PersonView:
        return PersonView.of(person_named(self.tenant, external_id, with_groups=True))

    @operation("getPerson")
    def get(self, request: Request, id: str) -> PersonView:
        """Read a person"""
        return self._answer(validate(PersonRecord, {"id": id}).id)

    @operation("putPerson", statuses=(200, 201))
    def put(self, request: Request, id: str, body: PersonUpdate) -> PersonView:
        """Create or update a person"""
        if body.id not in (None, id):
            raise Invalid.at("id", detail="An id is fixed at creation. Leave it out, or give the one in the path.")
        if write_people(self.tenant, [validate(PersonRecord, body.named() | {"id": id})]).created:
            self.success_status = 201
        return self._answer(id)

    @operation("deactivatePerson")
    def delete(self, request: Request, id: str) -> PersonView:
        """Deactivate a person"""
        record = validate(PersonRecord, {"id": id, "active": False})
        person_named(self.tenant, id)
        write_people(self.tenant, [record])
        return self._answer(id)


class PersonPreferences(TenantAPIView):
    grant = "directory"

    @operation("getPersonPreferences", responses={200: Preferences})
    def get(self, request: Request, query: NamedPerson) -> Any:
        """Read what a person has set"""
        return person_named(self.tenant, query.person).preferences

    @operation("patchPersonPreferences", request=_MERGE_PATCH, responses={200: Preferences})
    def patch(self, request: Request, query: NamedPerson) -> Any:
        """Change a person's preferences with a JSON merge patch"""
        person = person_named(self.tenant, query.person)
        return patch_preferences(person.pk, json_body(request), now=clock.now())


class OwnPreferences(OwnView):
    @operation("getPreferences", responses={200: Preferences})
    def get(self, request: Request) -> Any:
        """Read what you have set"""
        return stored_preferences(self.caller.id)

    @operation("patchPreferences", request=_MERGE_PATCH, responses={200: Preferences})
    def patch(self, request: Request) -> Any:
        """Change your preferences with a JSON merge patch"""
        return patch_preferences(self.caller.id, json_body(request), now=clock.now())
