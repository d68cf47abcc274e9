"""The console's menu. A list that is registered and not named here appears under the last section."""

from typing import NamedTuple

from messages_project.core.admin.scope import Permission


class Page(NamedTuple):
    label: str
    # The name of a URL of the admin. Every address below that URL belongs to the page.
    name: str
    about: str = ""
    # Who is shown it. A model's list answers that itself.
    permission: Permission = Permission.VIEW
    needs_all_tenants: bool = False


class Section(NamedTuple):
    label: str
    icon: str
    pages: list[Page]
    # The URL of a page that lists the section's pages. Without one, they are tabs.
    index: str = ""
    # The names of other URLs that belong here.
    also: tuple[str, ...] = ()


def _list(label: str, model: str, about: str = "") -> Page:
    return Page(label, f"{model}_changelist", about)


MENU = [
    Section("Overview", "overview", [Page("Overview", "index")], also=("start",)),
    Section(
        "Events",
        "events",
        [_list("Events", "publications_publication"), Page("Preview", "preview")],
        also=("outcomes", "outcome"),
    ),
    Section(
        "People",
        "people",
        [
            _list("People", "audiences_person"),
            Page("Trace a person", "why"),
            _list("Groups", "audiences_group"),
            _list("Addresses", "audiences_address"),
            _list("Suppressions", "audiences_suppression"),
            _list("Erasures", "audiences_erasure"),
        ],
    ),
    Section("Messages", "messages", [_list("Messages", "digests_digest")]),
    Section("Templates", "templates", [_list("Templates", "publications_messagetemplate")]),
    Section("Statistics", "statistics", [Page("Statistics", "statistics", permission=Permission.REPORT)]),
    Section("Providers", "providers", [Page("Providers", "providers", needs_all_tenants=True)]),
    Section(
        "Settings",
        "settings",
        [
            _list("Tenants", "audiences_tenant", "Your customers or workspaces, each with its own people and rules."),
            _list("Publishers", "publications_publisher", "The programs that send events, and their tokens."),
            _list("Enrollments", "publications_enrollment", "Which sources each tenant takes events from."),
            _list("Grants", "publications_grant", "What each publisher may do in a tenant."),
            _list("Issuers", "audiences_issuer", "The identity providers whose sign-ins are trusted."),
            _list("Subscribers", "publications_subscriber", "The webhooks and queues that are told what happened."),
            _list("Users", "auth_user", "Who may use this console, and in which roles."),
        ],
        index="settings",
    ),
    Section(
        "Ledger",
        "ledger",
        [
            _list("Deliveries", "publications_delivery", "How far each event has got through its audience."),
            _list("Receipts", "publications_receipt", "The proof that each event was accepted."),
            _list("Refusals", "publications_refusal", "Events from the broker that were not accepted, and why."),
            _list("Inbox items", "inbox_item", "Each event in each person’s inbox."),
            _list("Entries", "digests_entry", "Each event in each message, and what became of it."),
            _list("Attempts", "digests_attempt", "Each try at sending a message, with the provider’s answer."),
            _list("Notifications", "publications_notification", "What subscribers are told when a delivery ends."),
            _list("Watchers", "publications_watcher", "Who follows which subject."),
            _list("Mutes", "publications_mute", "Who has silenced which subject."),
            _list("Directory pulls", "audiences_observation", "Each reading of a tenant’s directory."),
            _list("SCIM users", "audiences_scimuser", "People, as their directory describes them."),
            _list("SCIM groups", "audiences_scimgroup", "Groups, as their directory describes them."),
        ],
        index="ledger",
    ),
]
