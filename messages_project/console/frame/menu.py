"""The console's menu. A list that is registered and not named here appears under the last section."""

from typing import NamedTuple

from messages_project.core.admin.scope import Permission


class Page(NamedTuple):
    label: str
    # The name of a URL of the admin. Every address below that URL belongs to the page.
    name: str
    about: str = ""
    when_empty: str = ""
    # Who is shown it. A model's list answers that itself.
    permission: Permission = Permission.VIEW
    needs_all_tenants: bool = False


class Section(NamedTuple):
    label: str
    icon: str
    pages: list[Page]
    # The URL of a page that lists the section's pages. Without one, they are tabs.
    directory: str = ""
    # The names of other URLs that belong here.
    also: tuple[str, ...] = ()


def _list(label: str, model: str, about: str = "", *, empty: str = "") -> Page:
    return Page(label, f"{model}_changelist", about, empty)


MENU = [
    Section("Overview", "overview", [Page("Overview", "index")]),
    Section(
        "Events",
        "events",
        [
            _list(
                "Events",
                "publications_publication",
                "What your programs have published, newest first.",
                empty="An event appears here as soon as a publisher sends it. You can try one under Preview.",
            ),
            Page("Preview", "preview"),
        ],
        also=("outcomes", "outcome"),
    ),
    Section(
        "People",
        "people",
        [
            _list(
                "People",
                "audiences_person",
                "Everyone who can be sent something.",
                empty="People are added by your backend, by a directory, or here.",
            ),
            _list(
                "Groups",
                "audiences_group",
                "The groups and roles that an event can name as its audience.",
                empty="A group appears when its first member is given it.",
            ),
            _list(
                "Addresses",
                "audiences_address",
                "Where people get texts, pushes and chat messages.",
                empty="A browser or a phone registers itself. A number can be added here.",
            ),
            _list(
                "Suppressions",
                "audiences_suppression",
                "Addresses that get nothing, since they bounced, complained or replied STOP.",
                empty="No provider has reported a bad address.",
            ),
            _list(
                "Erasures",
                "audiences_erasure",
                "The requests to erase a person, and how far each has got.",
                empty="Nobody’s erasure has been asked for.",
            ),
        ],
        also=("why",),
    ),
    Section(
        "Messages",
        "messages",
        [
            _list(
                "Messages",
                "digests_digest",
                "Each mail, text, push, chat message and digest, sent or still to be sent.",
                empty="A message appears when an event reaches someone by mail, text, push or chat, or opens a digest.",
            )
        ],
    ),
    Section("Templates", "templates", [_list("Templates", "publications_messagetemplate")]),
    Section("Statistics", "statistics", [Page("Statistics", "statistics", permission=Permission.REPORT)]),
    Section(
        "Providers",
        "providers",
        [Page("Providers", "providers", needs_all_tenants=True)],
        also=tuple(f"audiences_provider_{view}" for view in ("changelist", "add", "change", "delete", "history")),
    ),
    Section(
        "Settings",
        "settings",
        [
            _list(
                "Tenants",
                "audiences_tenant",
                "Your customers or workspaces, each with its own people and rules.",
                empty="Start with one tenant. A small installation needs no more.",
            ),
            _list(
                "Publishers",
                "publications_publisher",
                "The programs that send events, and their tokens.",
                empty="Add one for each program that will send events.",
            ),
            _list(
                "Enrollments",
                "publications_enrollment",
                "Which publisher may send events to which tenant, and as which source.",
                empty="A tenant refuses a publisher’s events until it is enrolled.",
            ),
            _list(
                "Grants",
                "publications_grant",
                "Which of a tenant’s own routes each publisher may call.",
                empty="A publisher needs a grant to do more than publish.",
            ),
            _list(
                "Issuers",
                "audiences_issuer",
                "The identity providers whose sign-ins are trusted.",
                empty="People need one to open their inbox.",
            ),
            _list(
                "Subscribers",
                "publications_subscriber",
                "The webhooks and queues that are told what happened.",
                empty="Add one to have your backend told of deliveries and activity.",
            ),
            _list("Users", "auth_user", "Who may use this console, and in which roles."),
            _list("Audit log", "messages_site_auditrecord", "Who changed what, who signed in, and who looked."),
            Page("Get started", "start", "The steps to a first message.", "", Permission.ADMINISTER, True),
        ],
        directory="settings",
    ),
    Section(
        "Ledger",
        "ledger",
        [
            _list("Deliveries", "publications_delivery", "How far each event has got through its audience."),
            _list("Receipts", "publications_receipt", "The proof that each event was accepted."),
            _list(
                "Refusals",
                "publications_refusal",
                "Events from the broker that were not accepted, and why.",
                empty="An event sent by HTTP gets its refusal in the answer, and is not listed.",
            ),
            _list("Inbox items", "inbox_item", "Each event in each person’s inbox."),
            _list("Entries", "digests_entry", "Each event in each message, and what became of it."),
            _list("Attempts", "digests_attempt", "Each try at sending a message, with the provider’s answer."),
            _list(
                "Notifications",
                "publications_notification",
                "What subscribers are told when a delivery ends.",
                empty="They appear once an enrollment names a subscriber.",
            ),
            _list("Watchers", "publications_watcher", "Who follows which subject."),
            _list("Mutes", "publications_mute", "Who has silenced which subject."),
            _list(
                "Directory pulls",
                "audiences_observation",
                "Each reading of a tenant’s directory.",
                empty="They appear once a tenant has a directory to pull.",
            ),
            _list("SCIM users", "audiences_scimuser", "People, as their directory describes them."),
            _list("SCIM groups", "audiences_scimgroup", "Groups, as their directory describes them."),
        ],
        directory="ledger",
    ),
]
