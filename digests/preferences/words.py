"""The words around the grid, which the page and the element share."""

from django.utils.translation import get_language_bidi, gettext_lazy
from django.utils.translation import gettext as _

MODE_LABELS = {
    "off": gettext_lazy("Off"),
    "instant": gettext_lazy("Right away"),
    "batched": gettext_lazy("In batches"),
    "daily": gettext_lazy("Daily digest"),
    "weekly": gettext_lazy("Weekly digest"),
}


def plain(sentence: str) -> str:
    """A catalogue's sentence as text. Among right-to-left words, Unicode's isolates do the work of `<bdi>`."""
    start, end = ("\N{FIRST STRONG ISOLATE}", "\N{POP DIRECTIONAL ISOLATE}") if get_language_bidi() else ("", "")
    return sentence.replace("<bdi>", start).replace("</bdi>", end)


def as_default(label: object) -> str:
    return _("Default (%(choice)s)") % {"choice": label}


def strings() -> dict[str, str]:
    return {
        "title": _("Preferences"),
        "savedAtOnce": _("Changes are saved as you make them."),
        "grid": _("What you get"),
        "gridHint": _("A batch gathers what arrives close together. Urgent notifications never wait."),
        "category": _("Category"),
        "default": _("Default"),
        "schedule": _("When digests arrive"),
        "searchZones": _("Search by city or country"),
        "noZone": _("No time zone matches."),
        "zonesFailed": _("That did not work. Try again."),
        "useZone": _("Use this device’s zone: {zone}"),
        "quietHours": _("Quiet hours"),
        "quietHoursHint": _(
            "Digests, and all that is sent outside your inbox, wait until these hours end, unless they are urgent. "
            "Leave both empty for none."
        ),
        "clearQuietHours": _("Clear quiet hours"),
        "pause": _("Pause"),
        "pauseHint": _(
            "While you are away, only urgent and required notifications are sent. "
            "Your inbox goes on, and you get one catch-up afterwards."
        ),
        "pauseTime": _("Time (optional)"),
        "endPause": _("End the pause now"),
        "more": _("More preferences"),
        "saved": _("Saved"),
        "undo": _("Undo"),
        "undone": _("The change was undone."),
        "conflict": _("This has been changed elsewhere since, so it was left as it is."),
        "refused": _("Nothing was saved."),
        "failed": _("That may not have been saved. Check your connection and try again."),
    }
