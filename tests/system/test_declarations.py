"""What each app declares, so that erasure, pruning and the grants cannot forget a new table or column."""

from collections import Counter

from audiences.models import Person, Tenant
from messages_project.core.database.tables import MANAGE, declared_models
from publications.content import COLUMNS
from publications.models import Publication
from tests.support.environment import ROOT

# These stay when their tenant is erased: the ledger, what it points at, an operator's scope and the audit log.
OUTLIVE_THEIR_TENANT = {"AuditRecord", "Delivery", "Directory", "Operator_tenants", "Publication", "Refusal"}


def points_at(model, target, seen=()):
    others = {field.related_model for field in model._meta.concrete_fields if field.is_relation} - {model, *seen}
    return target in others or any(points_at(other, target, (*seen, model)) for other in others)


def test_every_table_that_leads_to_a_person_is_erased_with_them():
    personal = {model: table for model, table in declared_models().items() if points_at(model, Person)}

    # A record of the audit log stays, without them.
    assert [model.__name__ for model, table in personal.items() if not table.person] == ["AuditRecord"]


def test_every_table_of_a_tenant_is_erased_with_it_or_known_to_stay():
    kept = {
        model.__name__
        for model, table in declared_models().items()
        if any(field.related_model is Tenant for field in model._meta.concrete_fields)
        if not (table.person or table.tenant)
    }

    assert kept == OUTLIVE_THEIR_TENANT


def test_maintenance_may_delete_all_that_it_must_erase():
    assert {table.maintenance for table in declared_models().values() if table.person or table.tenant} == {MANAGE}


def test_every_column_of_a_publication_is_content_or_part_of_its_identity():
    identity = {
        "id",
        "tenant",
        "parent",
        "publisher",
        "source",
        "event_id",
        "content_hash",
        "effective_at",
        "pruned_at",
        "sensitive_on",
    }

    assert {field.name for field in Publication._meta.concrete_fields} == identity | COLUMNS.keys()


def test_no_folder_of_the_source_is_crowded():
    apps = ("messages_project", "audiences", "publications", "inbox", "digests")
    folders = Counter(file.parent for app in apps for file in ROOT.glob(f"{app}/**/[!_]*.py"))

    assert {folder: count for folder, count in folders.items() if count > 16 and folder.name != "migrations"} == {}
