from django.contrib import admin

from audiences.models import Issuer
from messages_project.setup.applying import apply_setup
from publications.models import ActivityCursor, Subscriber
from tests.support.console import page_of, words

ISSUER, SUBSCRIBER = "/admin/audiences/issuer/add/?kind=", "/admin/publications/subscriber/add/"
FIRST, SECOND = "A" * 32, "B" * 32


def removal(row):
    return page_of(row).replace("change", "delete")


def roles(*rows):
    return dict(zip(("roles._key", "roles.role", "roles.tenants"), map(list, zip(*rows, strict=True)), strict=True))


def test_an_issuer_for_operators_has_a_row_for_each_role(root):
    apply_setup({"tenants": {"all": {}}})
    fields = {"name": "sso", "issuer": "https://id.example", "oidc.client_id": "console", "roles_claim": "groups"}

    def refusal(*rows):
        return root.refusals(f"{ISSUER}operators", **fields, **roles(*rows))["roles"][0]

    assert "Give “all”, or a list" in refusal(("help", "support", ""))
    assert "no tenant nobody" in refusal(("help", "support", "nobody"))
    assert "its own value of the claim" in refusal(("help", "support", "all"), ("help", "viewer", "all"))
    root.save(f"{ISSUER}operators", **fields, **roles(("it", "administrator", "all"), ("a", "viewer", "all, all")))
    old = root.get(page_of(Issuer.objects.get()))
    kept = ("a", "viewer", "all, all")
    root.submit(old, **roles(kept), **{"oidc.client_secret": "hush"})
    root.submit(old, **roles(kept, ("it", "administrator", "all"), ("help", "support", "acme, globex")))

    assert Issuer.objects.get().oidc == {"client_id": "console", "client_secret": "hush"}
    assert Issuer.objects.get().roles == {
        "a": {"role": "viewer", "tenants": ["all"]},
        "help": {"role": "support", "tenants": ["acme", "globex"]},
    }


def test_an_issuer_for_people_shows_its_redirect_uri_and_can_stop_signing_in(root):
    add, fields = (
        f"{ISSUER}people",
        {"name": "id", "issuer": "https://id.example", "audience": "app", "tenants": "acme"},
    )
    assert "/inbox/oidc/callback" in root.read(add)
    assert "either “Key set URL” or “Public key”" in root.refusals(add, **fields)["__all__"][0]
    root.save(add, jwks_url="https://id.example/keys", **fields, **{"oidc.client_id": "c", "oidc.client_secret": "s"})
    root.save(page_of(Issuer.objects.get()), **{"oidc.client_id": ""})
    assert (Issuer.objects.get().oidc, Issuer.objects.get().tenants) == (None, ["acme"])


def test_an_issuer_is_removed_once_no_publisher_has_it(root):
    root.save(f"{ISSUER}publishers", name="id", issuer="id", audience="api", jwks_url="https://id.example/keys")
    apply_setup({"publishers": {"shop": {"issuer": "id"}}})
    assert "Publishers: shop." in root.post(removal(Issuer.objects.get())).text
    apply_setup({"publishers": {"shop": {"issuer": None}}})
    root.confirm(root.get(removal(Issuer.objects.get())))
    assert not Issuer.objects.exists()


def test_a_subscribers_secret_is_rotated_and_it_can_become_a_queue(root):
    root.save(SUBSCRIBER, name="hook", url="https://hooks.example/in", secret=FIRST)
    page, secrets = page_of(Subscriber.objects.get()), Subscriber.objects.values_list("secret", "previous_secret")
    shown = root.get(page)
    assert "URL set at hooks.example" in words(shown.text) and "Backlog 0" in words(shown.text)
    assert "new URL" in root.refusals(page, url="https://other.example", secret=SECOND, rotate="on")["rotate"][0]

    for _ in range(2):
        root.submit(shown, secret=SECOND, rotate="on")
    assert secrets.get() == (SECOND, FIRST)
    root.save(page, **{"previous_secret-clear": "on"})
    assert secrets.get() == (SECOND, "")
    root.save(page, queue="theirs", **{"url-clear": "on", "secret-clear": "on"})
    assert Subscriber.objects.values_list("url", "secret", "queue").get() == ("", "", "theirs")


def test_a_subscriber_takes_up_the_activity_and_is_removed_once_nothing_names_it(root):
    root.save(SUBSCRIBER, name="feed", queue="theirs", **{"activity.tenants": "*", "activity.types": "messages.sent"})
    feed = ActivityCursor.objects.get().subscriber
    assert feed.activity == {"tenants": "all", "types": ["messages.sent"]}
    root.save(page_of(feed), **{"activity.tenants": None})
    assert not ActivityCursor.objects.exists()
    root.save(page_of(feed), **{"activity.tenants": "acme"})

    terms = {"source": "/shop", "capabilities": ["publish"], "subscriber": "feed"}
    shop = {"enrollments": [terms | {"tenant": "acme"}], "broadcast": {"sources": ["/s"], "tenants": "all"}}
    shop["broadcast"]["subscriber"] = "feed"
    apply_setup(
        {"publishers": {"shop": shop}, "tenant_templates": {"t": {"enrollments": [terms | {"publisher": "shop"}]}}}
    )
    assert root.post(removal(feed)).text.count("<li>") >= 3 and Subscriber.objects.exists()
    apply_setup({"publishers": {"shop": {}}, "tenant_templates": {"t": {}}})
    root.confirm(root.get(removal(feed)))
    assert not Subscriber.objects.exists()


def test_a_pop_up_answers_with_an_id_and_no_other_column(root):
    shown = root.get(f"{SUBSCRIBER}?_to_field=id&_popup=1")
    assert "popup-response" in root.submit(shown, name="hook", url="https://hooks.example", secret=FIRST).text
    shown = root.get(f"{page_of(Subscriber.objects.get())}?_popup=1")
    assert root.submit(shown, _to_field="secret").status_code == 400


def test_the_only_way_in_to_the_console_is_not_removed(world, settings):
    sso = {"for": "operators", "issuer": "https://id.example", "oidc": {"client_id": "c"}, "roles_claim": "groups"}
    apply_setup({"issuers": {"sso": sso | {"roles": {}}}})
    page = admin.site.get_model_admin(Issuer)
    assert list(page.uses(Issuer.objects.get())) == []
    settings.CONSOLE_PASSWORDS = False
    assert list(page.uses(Issuer.objects.get())) == ["Passwords are off, so it is the only way in to the console."]
