"""All that the widget says. A host page can replace any of it, by these names."""

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from audiences.languages.conventions import plural_examples
from audiences.languages.speaking import spoken_language
from inbox.threads.bylines import byline


def _counted(count: int) -> dict[str, str]:
    said = {
        "bellUnread": ngettext("Notifications, %(count)s unread", "Notifications, %(count)s unread", count),
        "andMore": ngettext("and %(more)s more", "and %(more)s more", count),
        "spilled": ngettext(
            "%(more)s more in your weekly summary of %(when)s",
            "%(more)s more in your weekly summary of %(when)s",
            count,
        ),
        "others": ngettext("%(count)s other", "%(count)s others", count),
        "inThread": ngettext("%(total)s notification", "%(total)s notifications", count),
    }
    blanks = dict.fromkeys(["count", "more", "total"], "{count}") | {"when": "{when}"}
    return {name: words % blanks for name, words in said.items()}


def plurals() -> dict[str, dict[str, str]]:
    """The strings that hold a count, for each plural category of the active language."""
    return {category: _counted(count) for category, count in plural_examples(spoken_language()).items()}


def first_strings() -> dict[str, str]:
    """Those that are needed before the server has said who is reading, and so are in the script."""
    return {
        "title": _("Notifications"),
        "close": _("Close"),
        "back": _("Back"),
        "all": _("All"),
        "read": _("Read"),
        "unread": _("Unread"),
        "snoozed": _("Snoozed"),
        "archived": _("Archived"),
        "markAllRead": _("Mark all as read"),
        "preferences": _("Preferences"),
        "showOlder": _("Show older"),
        "loading": _("Loading…"),
        "offline": _("No connection. Trying again…"),
        "signedOut": _("Sign in again to see your notifications."),
        "failed": _("That did not work. Try again."),
    }


def strings() -> dict[str, str]:
    """In the active language."""
    return {
        **first_strings(),
        **_counted(100),
        "markedRead": _("Marked as read"),
        "markRead": _("Mark as read"),
        "markUnread": _("Mark as unread"),
        "archive": _("Archive"),
        "unarchive": _("Move back to the inbox"),
        "snooze": _("Snooze"),
        "unsnooze": _("End the snooze"),
        "snoozeHour": _("One hour"),
        "snoozeTomorrow": _("Tomorrow"),
        "snoozeWeek": _("Next week"),
        "snoozedUntil": _("Snoozed until {time}"),
        "tools": _("Actions"),
        "undo": _("Undo"),
        "urgent": _("Urgent"),
        "edited": _("Edited"),
        "resolved": _("Resolved"),
        "summary": _("Summary"),
        "fullText": _("Full text"),
        "twoActors": byline(["{first}", "{second}"], 2),
        "threeActors": byline(["{first}", "{second}", "{third}"], 3),
        "mute": _("Mute this thread"),
        "unmute": _("Unmute this thread"),
        "muted": _("Muted"),
        "unmuted": _("Unmuted"),
        "openInbox": _("Open the inbox"),
        "emptyAll": _("Nothing here yet. New notifications appear as they arrive."),
        "emptyUnread": _("You are all caught up."),
        "emptySnoozed": _("What you snooze waits here, and comes back unread."),
        "emptyArchived": _("What you archive is kept here."),
    }
