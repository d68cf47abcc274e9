from django.utils import timezone

from messages_project.privacy.sensitive import remove_sensitive_content
from tests.support.maintenance import as_maintenance
from tests.support.world import configure

SECRET = "xq7zvk93"
CONTENT = {
    "title": f"Your code is {SECRET}",
    "type": "reset",
    "subject": f"reset/{SECRET}",
    "body": f"Enter {SECRET}.",
    "url": f"https://acme.example/reset?token={SECRET}",
    "actions": [{"label": SECRET, "url": f"https://acme.example/{SECRET}"}],
    "attributes": {"code": SECRET},
    "translations": {"de": {"title": f"Ihr Code ist {SECRET}", "body": SECRET}},
    "actor": {"id": "helpdesk", "name": SECRET},
}


def mark(tenant="acme", **category):
    categories = {"reset": {"email": "instant", "sensitive": True} | category}
    configure(tenant, categories=categories, digests={"all": {"max_send_attempts": 1}})


def remove():
    """One pass of `messages maintain`, as its role."""
    return as_maintenance(lambda: list(remove_sensitive_content(now=timezone.now())))
