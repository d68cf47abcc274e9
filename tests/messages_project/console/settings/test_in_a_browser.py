import pytest
from playwright.sync_api import expect

from audiences.models import Provider, Tenant
from publications.models import Publisher, Subscriber
from tests.support.browser import accessibility_faults
from tests.support.console import category_page, page_of
from tests.support.world import configure


@pytest.mark.long
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_a_provider_is_made_and_tested_and_the_forms_fit_the_window(page, live, root, smtp, scheme, width):
    configure(brand={"footer": "Two\nlines"}, categories={"a": {"labels": {"de": "Ä"}}}, link_schemes=["aa", "bb"])
    page.context.add_cookies([{"name": name, "value": each.value, "url": live} for name, each in root.cookies.items()])
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})

    page.goto(f"{live}/admin/providers/")
    page.get_by_role("link", name="Add a provider").click()
    page.get_by_role("link", name="SMTP").click()
    for label, value in {"Name": "relay", "Host": "127.0.0.1", "Port": str(smtp.port)}.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("Security").select_option("smtp")
    page.get_by_label("Acme Ltd").check()
    page.get_by_role("button", name="Save").click()
    page.get_by_label("To", exact=True).fill("me@example.org")
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("took the test")).to_be_visible()
    assert smtp.only()["To"] == "me@example.org"

    acme = Tenant.objects.get(key="acme")
    stored = [page_of(Provider.objects.get()), page_of(acme), category_page(acme, "a")]
    new = ["audiences/provider/add/", "audiences/issuer/add/?kind=operators", "publications/subscriber/add/"]
    for path in [*stored, *(f"/admin/{each}" for each in new)]:
        page.goto(live + path)
        page.evaluate("document.querySelectorAll('details.card').forEach(each => each.open = true)")
        assert accessibility_faults(page) == {}, path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        if path in stored:
            page.get_by_role("button", name="Save").click()
            expect(page.get_by_text("Nothing was changed")).to_be_visible()


@pytest.mark.long
def test_a_secret_is_generated_and_it_and_a_token_are_copied(page, live, root):
    page.context.add_cookies([{"name": name, "value": each.value, "url": live} for name, each in root.cookies.items()])
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    def copy():
        page.get_by_role("button", name="Copy", exact=True).first.click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        return page.evaluate("navigator.clipboard.readText()")

    page.goto(f"{live}/admin/publications/subscriber/add/")
    page.get_by_label("Name", exact=True).fill("hook")
    page.get_by_label("URL", exact=True).fill(f"{live}/hook")
    page.get_by_role("button", name="Generate one").click()
    secret = copy()
    page.get_by_text("Activity", exact=True).click()
    page.get_by_label("Acme Ltd").check()
    page.get_by_label("messages.sent", exact=True).check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved the subscriber")).to_be_visible()
    hook = Subscriber.objects.get(name="hook")
    assert (hook.secret, hook.activity["types"]) == (secret, ["messages.sent"]) and secret not in page.content()

    page.goto(f"{live}/admin/publications/publisher/{Publisher.objects.get(name='billing').pk}/tokens/add/")
    page.get_by_role("button", name="Make the token").click()
    assert copy() == page.locator("#token").inner_text()
