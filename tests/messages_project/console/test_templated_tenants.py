from audiences.models import Tenant
from tests.messages_project.setup.test_own_settings import FIRST, OFF, SECOND, WEEKLY, in_force, set_template
from tests.support.clients import ok


def test_an_edit_is_the_tenants_own_and_the_rest_follows_the_template(root, backend):
    set_template(FIRST)
    ok(backend.put("/tenants/hooli", {"template": "plan"}), 201)
    page = f"/admin/audiences/tenant/{Tenant.objects.get(key='hooli').pk}/change/"

    root.save(page, mail_from="own@example.org", categories="a: {email: off}\nb: {email: daily}")
    set_template(SECOND)

    assert in_force() == ("own@example.org", "Europe/Rome", {"a": OFF, "b": WEEKLY})
    root.save(page, categories="a: {email: off}")
    assert "come from its template, and stay: b" in root.read(page)
