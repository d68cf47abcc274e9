from importlib import import_module

from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig

# Importing each of these registers its pages.
_PAGES = (
    "audiences.admin.erasures",
    "audiences.admin.groups",
    "audiences.admin.suppressions",
    "audiences.scim.admin",
    "publications.admin.configuration",
    "publications.admin.ledger",
    "publications.ingress.admin",
    "publications.outbox.admin",
    "publications.subjects.admin",
    "inbox.admin",
    "digests.admin.records",
    "digests.addresses.admin",
    "django.contrib.auth.admin",
    "messages_project.console.attention",
    "messages_project.console.audit_log.admin",
    "messages_project.console.editor.admin",
    "messages_project.console.people.admin",
    "messages_project.console.settings.issuers",
    "messages_project.console.settings.provider_pages",
    "messages_project.console.settings.subscribers",
    "messages_project.console.settings.tenants",
    "messages_project.console.users",
)


class ConsoleConfig(AppConfig):
    """The console's own templates and static files."""

    name = "messages_project.console"


class ConsoleAdminConfig(SimpleAdminConfig):
    """Django admin, as the operators' console."""

    default_site = "messages_project.console.site.Console"


def register_pages() -> None:
    """With the URLs, so that workers, beat and commands do not carry the console."""
    for module in _PAGES:
        import_module(module)
