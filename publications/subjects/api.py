from rest_framework.request import Request

from audiences.queries import person_named
from audiences.schemas import NamedPerson
from audiences.views import TenantAPIView
from messages_project.core import clock
from messages_project.core.web.api import operation
from publications.subjects.mutes import list_mutes, set_mute
from publications.subjects.schemas import (
    MuteChoice,
    MutePage,
    PersonPaging,
    WatcherChange,
    WatcherCounts,
    WatcherFilter,
    WatcherPage,
)
from publications.subjects.watchers import change_watchers, list_watchers


class Watchers(TenantAPIView):
    grant = "directory"

    @operation("listWatchers")
    def get(self, request: Request, query: WatcherFilter) -> WatcherPage:
        """List who watches a subject"""
        return list_watchers(self.tenant, query)

    @operation("changeWatchers")
    def post(self, request: Request, body: WatcherChange) -> WatcherCounts:
        """Add and remove watchers of a subject, all or nothing"""
        return change_watchers(self.tenant, body, now=clock.now())


class PersonMutes(TenantAPIView):
    grant = "directory"

    @operation("listPersonMutes")
    def get(self, request: Request, query: PersonPaging) -> MutePage:
        """List the subjects that a person has muted"""
        return list_mutes(person_named(self.tenant, query.person).pk, query)

    @operation("putPersonMute")
    def put(self, request: Request, query: NamedPerson, body: MuteChoice) -> MuteChoice:
        """Mute or unmute a subject for a person"""
        set_mute(person_named(self.tenant, query.person).pk, body, now=clock.now())
        return body
