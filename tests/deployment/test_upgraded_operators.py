"""Release 0.2.0 gave an operator a reach and no role, and kept their changes in Django's own log."""

import json

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User

from audiences.identity.operators import scope_of_user
from audiences.models import Person, Tenant
from messages_project.core.admin.scope import Permission
from messages_project.core.audit_log.models import history_of
from tests.deployment.databases import RELEASES, Database

pytestmark = pytest.mark.long

OLD = """
    INSERT INTO auth_user
        (id, username, password, is_superuser, is_staff, is_active, first_name, last_name, email, date_joined)
    SELECT id, name, '', false, true, true, '', '', '', now()
    FROM (VALUES (101, 'everywhere'), (102, 'confined'), (103, 'reader'), (104, 'nowhere')) given (id, name);
    INSERT INTO audiences_operator (id, user_id, read_only, all_tenants)
    VALUES (101, 101, false, true), (102, 102, false, false), (103, 103, true, true), (104, 104, false, false);
    INSERT INTO audiences_operator_tenants (operator_id, tenant_id) VALUES (102, 1);
    INSERT INTO django_content_type (app_label, model) VALUES ('audiences', 'person'), ('audiences', 'tenant')
    ON CONFLICT DO NOTHING;
    INSERT INTO django_admin_log
        (action_time, object_id, object_repr, action_flag, change_message, content_type_id, user_id)
    SELECT now(), object_id, name, 2, message, (SELECT id FROM django_content_type WHERE model = kind), 102 FROM (
        VALUES ('person', '7', 'their-own-id', 'Removed an address for twilio.'), ('tenant', '1', 'acme', 'Pulled.')
    ) given (kind, object_id, name, message);
"""


def test_each_keeps_their_reach_and_their_history(superuser):
    database = Database()
    database.thaw(json.loads((RELEASES / "0.2.0.json").read_text())["second"])
    with database.connect() as owner:
        owner.execute(OLD)

    database.migrate()

    def reach(name):
        scopes = {each: scope_of_user(User.objects.get(username=name)).to(each) for each in Permission}
        return {each: scope.all_tenants or scope.tenant_ids for each, scope in scopes.items() if scope.covers("tenant")}

    with database.in_use():
        operating = set(Permission) - {Permission.ADMINISTER}
        assert (reach("everywhere"), reach("confined")) == (
            dict.fromkeys(operating, True),
            dict.fromkeys(operating, (1,)),
        )
        assert (reach("reader"), reach("nowhere")) == ({Permission.REPORT: True, Permission.VIEW: True}, {})

        theirs, tenants = (history_of(row)[0] for row in (Person.objects.get(pk=7), Tenant.objects.get(pk=1)))
        assert (theirs.actor, theirs.action, theirs.label) == ("operator confined", "person.changed", "")
        assert (theirs.changes, tenants.changes) == ({"note": "Removed an address for twilio."}, {"note": "Pulled."})
        assert not LogEntry.objects.exists()
