"""The set-up file's `templates`. An edit in the console lasts until the file's text changes."""

from collections.abc import Mapping

from audiences.models import Tenant
from messages_project.core import clock
from messages_project.core.changes import store
from messages_project.core.problems import Fault, Invalid
from publications.content.templates.definitions import Definition
from publications.content.templates.versions import as_json, lock_template, save_version

SAVED_BY = "the set-up file"


def _apply(tenant: Tenant | None, type: str, definition: Definition) -> list[str]:
    template = lock_template(tenant, type)
    if template.versions.filter(number=template.applied or 0, definition=as_json(definition)).exists():
        return []
    edit = template.versions.filter(number=template.live).exclude(number=template.applied or 0).first()
    saved = save_version(tenant, type, definition, by=SAVED_BY, now=clock.now(), based_on=None)
    store(template, {"applied": saved.number})
    in_place_of = f", in place of version {edit.number} by {edit.saved_by}" if edit else ""
    return [f"saved version {saved.number} of template {template}{in_place_of}"]


def apply_templates(by_tenant: Mapping[str | None, Mapping[str, Definition]]) -> list[str]:
    """Joins the caller's transaction. The installation's are under None. Raises the mistakes of all of them at once."""
    changes: list[str] = []
    faults: list[Fault] = []
    for key, templates in sorted(by_tenant.items(), key=lambda pair: pair[0] or ""):
        tenant = Tenant.objects.get(key=key) if key and templates else None
        for type, definition in sorted(templates.items()):
            try:
                changes += _apply(tenant, type, definition)
            except Invalid as invalid:
                place = ("tenants", key, "templates", type) if key else ("templates", type)
                faults += (fault._replace(location=(*place, *fault.location)) for fault in invalid.faults)
    if faults:
        raise Invalid(faults)
    return changes
