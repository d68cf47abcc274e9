from rest_framework.request import Request

from audiences.languages.speaking import speaking
from audiences.languages.tags import tags_among
from audiences.views import OwnView
from digests.preferences.grid import grid_of
from digests.preferences.operations import change_grid
from digests.preferences.schemas import Grid, GridChange, GridChanged, GridQuery, GridRead
from messages_project.core import clock
from messages_project.core.web.api import operation


class OwnGrid(OwnView):
    @operation("getPreferenceGrid")
    def get(self, request: Request, query: GridRead) -> Grid:
        """Read your preferences with their labels, choices and notices, ready to be drawn"""
        return grid_of(self.caller, list(tags_among([query.language])), clock.now(), all_zones=query.zones)

    @operation("changePreferenceGrid")
    def patch(self, request: Request, query: GridQuery, body: GridChange) -> GridChanged:
        """Change some cells or settings, all or nothing

        Send the answer's `undo` here to take the change back. A refusal's `errors` point at `/set/KEY`, and are in your
        language.
        """
        hints, now = list(tags_among([query.language])), clock.now()
        with speaking(self.caller.language, self.caller.tenant_language, hints):
            outcome, undo = change_grid(self.caller.id, body, now=now)
        return GridChanged(outcome=outcome, undo=undo, grid=grid_of(self.caller, hints, now))
