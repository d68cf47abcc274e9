from rest_framework.request import Request

from audiences.languages.speaking import speaking
from audiences.languages.tags import tags_among
from audiences.models import Person
from audiences.routing.cohorts import cohort_of
from audiences.views import OwnView
from digests.preferences.grid import grid_of
from digests.preferences.operations import change_grid
from digests.preferences.schemas import Grid, GridChange, GridChanged, GridQuery, GridRead
from messages_project.core import clock
from messages_project.core.web.api import operation


class OwnGrid(OwnView):
    def _grid(self, query: GridQuery, *, all_zones: bool = False) -> Grid:
        """In the language that they have now, which a change may just have set."""
        person, cohort = Person.objects.get(pk=self.caller.id), cohort_of(self.caller.id)
        with speaking(person.own_language, cohort.tenant.language, list(tags_among([query.language]))):
            return grid_of(person, cohort, clock.now(), all_zones=all_zones)

    @operation("getPreferenceGrid")
    def get(self, request: Request, query: GridRead) -> Grid:
        """Read your preferences with their labels, choices and notices, ready to be drawn"""
        return self._grid(query, all_zones=query.zones)

    @operation("changePreferenceGrid")
    def patch(self, request: Request, query: GridQuery, body: GridChange) -> GridChanged:
        """Change some cells or settings, all or nothing

        Send the answer's `undo` here to take the change back. A refusal's `errors` point at `/set/KEY`, and are in your
        language.
        """
        with speaking(self.caller.language, self.caller.tenant_language, list(tags_among([query.language]))):
            outcome, undo = change_grid(self.caller.id, body, now=clock.now())
        return GridChanged(outcome=outcome, undo=undo, grid=self._grid(query))
