from rest_framework.request import Request

from audiences.identity.tokens import issue_sign_in_token
from audiences.queries import person_named
from audiences.views import OwnView, TenantView
from inbox.pages import sign_in_links
from inbox.pages.sign_out import end_sessions
from inbox.queries import access_inbox_item, counts_of, list_items, read_feed
from inbox.schemas import (
    Changes,
    Counts,
    FeedPosition,
    ItemFilter,
    ItemPage,
    ItemPatch,
    ItemView,
    Mark,
    Marked,
    SignedOut,
    SignInGrant,
    SignInRequest,
    SignOutRequest,
    Undo,
    Undone,
)
from inbox.writing.operations import mark_items, patch_items
from inbox.writing.undo import mark_undoably, undo_mark
from messages_project.core import clock
from messages_project.core.problems import NotFound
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
    def patch(self, request: Request, id: str, body: ItemPatch) -> ItemView:
        """Mark, archive or snooze one item"""
        patch_items(self.caller, [parse_id(id) or 0], body, now=clock.now())
        return access_inbox_item(self.caller, id)


class ItemCounts(OwnView):
    @operation("getCounts")
    def get(self, request: Request) -> Counts:
        """Count your unread and unseen items"""
        return counts_of(self.caller)


class MarkItems(OwnView):
    @operation("markItems")
    def post(self, request: Request, body: Mark) -> Marked:
        """Mark many items at once

        Snoozed and archived items are left alone.
        """
        if body.undoable:
            marked, undo = mark_undoably(self.caller, body, now=clock.now())
        else:
            marked, undo = len(mark_items(self.caller, body, now=clock.now())), None
        return Marked(marked=marked, undo=undo, **counts_of(self.caller).model_dump())


class UndoMark(OwnView):
    @operation("undoMark")
    def post(self, request: Request, body: Undo) -> Undone:
        """Put back what a mark changed

        It works for an hour. An item that was marked, archived or snoozed again since is left alone.
        """
        restored = undo_mark(self.caller, body.undo, now=clock.now())
        return Undone(restored=restored, **counts_of(self.caller).model_dump())


class ChangeFeed(OwnView):
    @operation("listChanges")
    def get(self, request: Request, query: FeedPosition) -> Changes:
        """Follow the changes to your inbox"""
        feed = read_feed(self.caller, query.cursor, query.limit)
        return Changes(changes=[change for _, change in feed.changes], cursor=feed.cursor, more=feed.more)


class SignIn(TenantView):
    grant = "sign-in"

    @operation("signIn")
    def post(self, request: Request, body: SignInRequest) -> SignInGrant:
        """Get an hour's token and a one-time link for a person"""
        person = person_named(self.tenant, body.person)
        if not person.active:
            raise NotFound(f"{person} is deactivated, and cannot sign in.")
        expires_at = clock.now() + sign_in_links.LIFETIME
        return SignInGrant(
            token=issue_sign_in_token(self.tenant.key, person, sign_in_links.LIFETIME),
            url=sign_in_links.make_link(person, next=body.next or "/inbox/", expires_at=expires_at),
            expires_at=expires_at,
        )


class SignOut(TenantView):
    grant = "sign-in"

    @operation("signOut")
    def post(self, request: Request, body: SignOutRequest) -> SignedOut:
        """End a person's sessions on the pages, and their tokens

        It ends their sessions in every browser, the one-time links that they have not used, and every token that
        `sign-in` has given them, with its streams.
        """
        person = person_named(self.tenant, body.person)
        end_sessions(person)
        return SignedOut(person=person.external_id)
