from audiences.queries import tenant_named
from tests.messages_project.setup.test_own_settings import FIRST, OFF, SECOND, WEEKLY, in_force, set_template
from tests.support.clients import ok
from tests.support.console import category_page, operator, page_of, words
from tests.support.world import configure


def acme():
    return tenant_named("acme")


def test_a_category_is_added_changed_and_removed(olive):
    add, name = category_page(acme()), "<b>reset</b>/é?"
    assert "only on the channels that it names" in olive.refusals(add, type=name, sensitive="on")["__all__"][0]
    assert "not a mail address" in olive.refusals(add, type=name, mail_from="nobody")["mail_from"][0]
    olive.save(add, type=name, sensitive="on", email="instant", **{"after._key": "sms", "after._value": "5m"})
    assert "already one" in olive.refusals(add, type=name)["type"][0]
    olive.save(category_page(acme(), name), locked="false", **{"after._key": "", "after._value": ""})

    assert acme().categories == {name: {"sensitive": True, "email": "instant", "locked": False}}
    assert "&lt;b&gt;reset&lt;/b&gt;/é? sensitive Email instant" in words(olive.read(page_of(acme())))
    asked = olive.get(category_page(acme(), name, "remove/"))
    assert "It is sensitive now" in asked.text and acme().categories
    olive.confirm(asked)
    assert acme().categories == {} and olive.submit(asked).status_code == 404


def test_categories_are_changed_only_by_who_operates_that_tenant(olive):
    for key in ("acme", "globex"):
        configure(key, categories={"a": {}})
    viewer = operator("vic", role="viewer", tenants=["acme"])
    for console, tenant, status in ((olive, tenant_named("globex"), 404), (viewer, acme(), 403)):
        pages = (category_page(tenant), category_page(tenant, "a"), category_page(tenant, "a", "remove/"))
        assert {console.post(page, {"type": "b"}).status_code for page in pages} == {status}


def test_an_old_page_is_saved_key_by_key(olive):
    configure(categories={"a": {"label": "A", "email": "off", "locked": True}, "b": {}}, brand={"accent": "#111111"})
    pages = olive.get(category_page(acme(), "a")), olive.get(page_of(acme()))
    configure(categories={"a": {"label": "A", "email": "daily"}, "c": {}}, brand={"accent": "#222222"})
    configure(link_schemes=["theirs"])

    olive.submit(pages[0], label="Alerts")
    olive.submit(pages[1], link_schemes="ours", **{"brand.footer": "Bye"})

    assert acme().categories == {"a": {"label": "Alerts", "email": "daily"}, "c": {}}
    assert (acme().brand, acme().link_schemes) == ({"accent": "#222222", "footer": "Bye"}, ["theirs", "ours"])


def test_an_emptied_field_returns_to_its_default(olive):
    configure(timezone="Asia/Tokyo", digests={"daily": {"at": "07:00"}}, directory={"approved_groups": ["eng"]})
    olive.save(page_of(acme()), timezone="", **{"digests.daily.at": "", "directory.approved_groups": "(none)"})
    assert (acme().timezone, acme().digests, acme().directory) == ("UTC", {}, {"approved_groups": []})


def test_an_edit_is_the_tenants_own_and_the_rest_follows_the_template(root, backend):
    set_template(FIRST)
    ok(backend.put("/tenants/hooli", {"template": "plan"}), 201)
    hooli = tenant_named("hooli")

    root.save(page_of(hooli), mail_from="own@example.org")
    root.save(category_page(hooli, "a"), email="off")
    root.save(category_page(hooli, "b"))
    set_template(SECOND)

    assert in_force() == ("own@example.org", "Europe/Rome", {"a": OFF, "b": WEEKLY})
    assert "comes from the tenant’s template" in root.post(category_page(hooli, "b", "remove/")).text
    assert "follows the template again" in root.confirm(root.get(category_page(hooli, "a", "remove/")))
    assert in_force()[2] == {"a": WEEKLY, "b": WEEKLY}
