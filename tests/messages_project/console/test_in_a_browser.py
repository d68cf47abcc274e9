import pytest
from playwright.sync_api import expect

from audiences.models import Person, Tenant
from digests.admin.records import DigestAdmin
from digests.limits import circuits
from digests.models import Digest, Render
from publications.models import Publication
from tests.support.browser import accessibility_faults
from tests.support.console import PASSWORD, mail_at_once, page_of
from tests.support.mail import HANG_UP


@pytest.fixture
def console(page, live, olive):
    """Olive's browser, logged in. It must report no error, and so no breach of the Content-Security-Policy."""
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.context.add_cookies([{"name": name, "value": each.value, "url": live} for name, each in olive.cookies.items()])
    page.errors, page.expected_errors = errors, []
    yield page
    assert [error for error in errors if not any(words in error for words in page.expected_errors)] == []


def test_an_outage_is_mended_from_the_first_page(console, live, billing, backend, workers, smtp, monkeypatch):
    monkeypatch.setattr(circuits, "LONG_RUN", 1000)  # Or the provider would pause after three.
    monkeypatch.setattr(DigestAdmin, "list_per_page", 3)
    mail_at_once()
    smtp.answer = HANG_UP
    billing.send(people=backend.add_people(5))
    workers.drain()
    smtp.answer = "250 Queued"

    console.goto(f"{live}/admin/")
    console.get_by_role("link", name="The mail server did not answer").click()
    console.wait_for_load_state()
    console.get_by_label("Select all objects on this page").check()
    console.get_by_role("button", name="Select all 5 messages").click()
    console.get_by_label("Action:").select_option(label="Send again")
    console.get_by_role("button", name="Go", exact=True).click()
    expect(console.get_by_role("alert")).to_contain_text("5 may have arrived already")
    confirm = console.get_by_role("button", name="Confirm")
    assert not confirm.evaluate("it => it.dispatchEvent(new MouseEvent('click', {detail: 2, cancelable: true}))")
    confirm.click()
    expect(console.get_by_text("5 messages will be sent again")).to_be_visible()
    console.go_back()
    expect(console.get_by_role("heading", level=1)).to_have_text("Messages")
    workers.drain()

    assert len({mail.to for mail in smtp.accepted}) == len(smtp.accepted) == 5
    console.get_by_role("link", name="Overview").click()
    expect(console.get_by_text("Nothing needs attention")).to_be_visible()


def test_an_address_leads_to_a_buffer_that_is_closed_and_its_mail_read(console, live, billing, workers, smtp):
    billing.send("R&D's <b>plan</b>")
    workers.drain()

    console.goto(f"{live}/admin/")
    console.get_by_label("Address or id").fill("ada@example.org")
    console.get_by_role("button", name="Trace").click()
    expect(console.get_by_text("It waits in their daily digest")).to_be_visible()
    console.get_by_role("link", name="Open the digest").click()
    console.get_by_role("button", name="Close now").click()
    console.get_by_role("button", name="Confirm").click()
    expect(console.get_by_text("closed early, by operator olive")).to_be_visible()
    workers.drain()
    console.reload()

    expect(console.frame_locator("iframe").get_by_text("R&D's <b>plan</b>")).to_be_visible()


def test_a_mail_runs_no_script_in_its_frame_or_outside_it(console, live, billing, workers, smtp, superuser):
    mail_at_once()
    billing.send()
    workers.drain()
    superuser.execute("UPDATE digests_render SET html = '<p>inert</p><script>document.write(`ran`)</script>'")
    render = Render.objects.get()

    console.goto(f"{live}/admin/digests/digest/{render.digest_id}/change/")
    expect(console.frame_locator("iframe").locator("body")).to_have_text("inert", use_inner_text=True)
    console.goto(f"{live}/admin/digests/digest/{render.digest_id}/mail/{render.pk}/")
    expect(console.locator("body")).to_have_text("inert", use_inner_text=True)
    console.expected_errors.append("sandboxed")


def test_a_person_is_added_with_the_tenant_picked_by_autocomplete(console, live):
    console.goto(f"{live}/admin/audiences/person/add/")
    console.locator(".select2-selection").click()
    console.get_by_role("option", name="acme").click()
    console.get_by_label("Id:").fill("linus")
    console.get_by_role("button", name="Save", exact=True).click()

    expect(console.get_by_text("was added successfully")).to_be_visible()
    assert Person.objects.get(external_id="linus").tenant.key == "acme"


def test_an_operator_logs_in_and_on_a_phone_reaches_the_lists_through_a_menu(console, live):
    console.context.clear_cookies()
    console.goto(f"{live}/admin/")
    console.get_by_label("Username").fill("olive")
    console.get_by_label("Password").fill(PASSWORD)
    console.get_by_role("button", name="Log in").click()
    expect(console.get_by_role("heading", name="Overview")).to_be_visible()
    expect(console.get_by_role("button", name="Menu")).to_be_hidden()
    console.set_viewport_size({"width": 390, "height": 800})

    console.get_by_role("button", name="Menu").click()
    console.get_by_role("link", name="People").click()

    expect(console.get_by_role("heading", name="People", exact=True)).to_be_visible()


@pytest.mark.parametrize(("scheme", "width"), [pytest.param("light", 1280, marks=pytest.mark.long), ("dark", 390)])
def test_the_pages_are_accessible_and_fit_the_window(console, live, billing, workers, smtp, scheme, width):
    mail_at_once()
    smtp.answer = "451 Not now"
    billing.send(people=["ada", "nobody"])
    workers.drain()
    console.emulate_media(color_scheme=scheme)
    console.set_viewport_size({"width": width, "height": 800})

    for path in (
        "",
        "why/?person=ada",
        "preview/",
        f"digests/digest/{Digest.objects.get().pk}/change/",
        f"publications/publication/{Publication.objects.get().pk}/change/",
        f"outcomes/{Publication.objects.get().pk}/email/failed/",
        f"audiences/tenant/{Tenant.objects.get(key='acme').pk}/change/",
    ):
        console.goto(f"{live}/admin/{path}")
        console.evaluate("document.querySelector('iframe')?.remove()")  # axe cannot run inside a sandbox.
        assert console.errors == [], path
        assert accessibility_faults(console) == {}, path
        assert console.evaluate("document.documentElement.scrollWidth") <= width, path


def test_a_preview_shows_the_mail_with_its_styles(console, live):
    console.goto(f"{live}/admin/")
    console.get_by_role("link", name="Events").click()
    console.get_by_role("link", name="Preview").click()
    console.get_by_label("To", exact=True).select_option("Everyone")
    console.get_by_label("Title").fill("Invoice 1042 was paid")
    console.get_by_role("button", name="Preview").click()

    expect(console.get_by_role("heading", name="It would be for 2 people")).to_be_visible()
    expect(console.frame_locator("iframe").get_by_text("Invoice 1042 was paid").first).to_be_visible()
    console.set_viewport_size({"width": 375, "height": 700})
    assert console.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_double_click_sends_a_form_once(console, live, billing, workers, smtp):
    billing.send()
    workers.drain()
    console.goto(f"{live}{page_of(Digest.objects.get())}")
    console.get_by_role("button", name="Close now").click()
    console.wait_for_load_state()
    posts = []
    console.on("request", lambda request: request.method == "POST" and posts.append(request))

    # From inside the page, so that the second click always comes before the answer to the first.
    console.get_by_role("button", name="Confirm").evaluate("""(button) => {
        window.unprevented = 0;
        addEventListener("submit", (event) => sessionStorage.setItem("sent", (unprevented += !event.defaultPrevented)));
        const click = (detail) => new MouseEvent("click", { bubbles: true, cancelable: true, detail });
        for (const detail of [1, 2]) button.dispatchEvent(click(detail));
    }""")

    expect(console.get_by_text("Closed 1 digest")).to_be_visible()
    assert (console.evaluate("sessionStorage.getItem('sent')"), len(posts)) == ("1", 1)


def test_back_moves_no_tick_to_a_row_that_has_taken_its_place(console, live, billing):
    billing.send("Chosen")
    console.goto(f"{live}/admin/publications/publication/")
    console.get_by_role("row", name="Chosen").get_by_role("checkbox").check()
    console.get_by_role("link", name="Chosen").click()
    expect(console.get_by_role("button", name="Retract")).to_be_visible()
    billing.send("Innocent")

    console.go_back()

    expect(console.get_by_role("row", name="Innocent").get_by_role("checkbox")).not_to_be_checked()
