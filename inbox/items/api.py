from rest_framework.request import Request

from audiences.views import OwnView
from inbox.items.operations import mark_items, markable, patch_items, patch_of
from inbox.items.queries import access_inbox_item, counts_by_type, counts_of, list_items, read_feed
from inbox.items.schemas import (
    Changes,
    CountFilter,
    CountsByType,
    FeedPosition,
    ItemFilter,
    ItemPage,
    ItemView,
    Mark,
    Marked,
    OneItemPatch,
    Undo,
    Undone,
)
from inbox.items.undo import make_edit, name_in, token_for, undo_edit
from messages_project.core import clock
from messages_project.core.web.api import operation
from messages_project.core.web.cursors import parse_id


class Items(OwnView):
    @operation("listItems")
    def get(self, request: Request, query: ItemFilter) -> ItemPage:
        """List your items, newest first"""
        return list_items(self.caller, query)


class OneItem(OwnView):
    @operation("getItem")
    def get(self, request: Request, id: str) -> ItemView:
        """Read one item, without marking it"""
        return access_inbox_item(self.caller, id)

    @operation("patchItem")
    def patch(self, request: Request, id: str, body: OneItemPatch) -> ItemView:
        """Mark, archive or snooze one item, or report a click on it"""
        patch_items(self.caller, [parse_id(id) or 0], body, now=clock.now())
        return access_inbox_item(self.caller, id)


class ItemCounts(OwnView):
    @operation("getCounts")
    def get(self, request: Request, query: CountFilter) -> CountsByType:
        """Count your unread and unseen items

        With `type`, it counts the unread items that a list with the same `type` has.
        """
        return counts_by_type(self.caller, query)


class MarkItems(OwnView):
    @operation("markItems")
    def post(self, request: Request, body: Mark) -> Marked:
        """Mark many items at once

        Snoozed and archived items are left alone.
        """
        if body.undoable:
            edit = make_edit(self.caller, markable(self.caller, body), patch_of(body), now=clock.now())
            marked, undo = edit.count, token_for(edit)
        else:
            marked, undo = len(mark_items(self.caller, body, now=clock.now())), None
        return Marked(marked=marked, undo=undo, **counts_of(self.caller).model_dump())


class UndoMark(OwnView):
    @operation("undoMark")
    def post(self, request: Request, body: Undo) -> Undone:
        """Put back what a mark changed

        It works for an hour. An item that was marked, archived or snoozed again since is left alone.
        """
        restored = undo_edit(self.caller, name_in(body.undo, self.caller), now=clock.now()).count
        return Undone(restored=restored, **counts_of(self.caller).model_dump())


class ChangeFeed(OwnView):
    @operation("listChanges")
    def get(self, request: Request, query: FeedPosition) -> Changes:
        """Follow the changes to your inbox"""
        feed = read_feed(self.caller, query.cursor, query.limit)
        return Changes(changes=[change for _, change in feed.changes], cursor=feed.cursor, more=feed.more)
