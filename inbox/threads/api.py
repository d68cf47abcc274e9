from rest_framework.request import Request

from audiences.views import OwnView
from inbox.items.queries import counts_of
from inbox.items.schemas import ItemFilter, ItemPatch, Marked
from inbox.items.undo import make_edit, token_for
from inbox.threads.queries import items_in, list_threads, own_mutes
from inbox.threads.schemas import OneThread, ThreadPage
from messages_project.core import clock
from messages_project.core.web.api import operation
from messages_project.core.web.cursors import Paging
from publications.subjects.mutes import set_mute
from publications.subjects.schemas import MuteChoice, MutePage


class Threads(OwnView):
    @operation("listThreads")
    def get(self, request: Request, query: ItemFilter) -> ThreadPage:
        """List your items by subject, in the order of each thread's latest item"""
        found = list_threads(self.caller, query)
        return ThreadPage(items=found.views, next=found.next, changes_cursor=found.changes_cursor)

    @operation("patchThread")
    def patch(self, request: Request, query: OneThread, body: ItemPatch) -> Marked:
        """Mark, archive or snooze a thread's items at once"""
        edit = make_edit(self.caller, items_in(self.caller, query), body, now=clock.now())
        return Marked(marked=edit.count, undo=token_for(edit), **counts_of(self.caller).model_dump())


class OwnMutes(OwnView):
    @operation("listMutes")
    def get(self, request: Request, query: Paging) -> MutePage:
        """List the subjects that you have muted, newest first"""
        return own_mutes(self.caller, query)

    @operation("putMute")
    def put(self, request: Request, body: MuteChoice) -> MuteChoice:
        """Mute or unmute a subject

        Muting also stops what is waiting to be sent. Items that have arrived stay, and unmuting releases nothing.
        """
        set_mute(self.caller.id, body, now=clock.now())
        return body
