"""A person's page has all of them in one place, and each of its buttons comes back to it."""

import re
from html import unescape

import pytest

from audiences.models import Address, Erasure, Person, Suppression
from audiences.suppressions import suppress, suppress_addresses
from digests.models import Digest
from messages_project.core.audit_log.models import AuditRecord
from messages_project.privacy.erasure_requests import carry_out_erasures
from tests.support.addresses import register
from tests.support.amending import correction
from tests.support.clients import ok
from tests.support.console import form_of, mail_at_once, operator, page_of, words
from tests.support.maintenance import as_maintenance
from tests.support.sensitive import SECRET
from tests.support.world import configure

BUTTONS = {"Edit", "Edit preferences", "Export", "Erase", "Lift", "Send again", "Remove"}


@pytest.fixture
def her(world, clock):
    return Person.objects.get(tenant__key="acme", external_id="ada")


def buttons(html):
    return set(re.findall(r">([\w ]+)</(?:a|button)>", html)) & BUTTONS


def press(console, path, label):
    """Returns the answer to the page's form that has this button."""
    [form] = [each for each in re.findall(r"(?s)<form.*?</form>", console.read(path)) if f">{label}<" in each]
    values = {name: unescape(value) for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', form)}
    return console.post(re.search(r'action="([^"]+)"', form)[1], values)


def test_a_password_reset_reads_as_a_mail_and_stays_hidden(her, olive, billing, workers, smtp):
    configure(categories={"reset": {"label": "Password reset", "email": "instant", "sensitive": True}})
    billing.send(f"Your code is {SECRET}", type="reset")
    workers.drain()

    page = words(olive.read(page_of(her)))

    assert re.search("Password reset sensitive .* Email sent It left in their mail .* Open the mail", page)
    assert SECRET not in page and not re.search(r"Digest \d", page)


def test_preferences_say_whose_choice_each_is(her, olive, ada, backend):
    configure(categories={"bill": {"label": "Bills", "email": "instant", "locked": True}, "news": {"label": "News"}})
    ada.prefer(categories={"news": {"email": "off"}}, digest_at="07:00", paused_until="2027-04-01T00:00:00Z")
    ok(backend.put(f"{backend.tenant}/preferences/mutes", {"subject": "task/<1>", "muted": True}, person="ada"))

    page = words(olive.read(page_of(her)))

    assert "Bills Right away default Right away locked by the tenant News Right away default Off their choice" in page
    assert "Anything else Right away default Daily digest default" in page
    assert "Daily digest At 07:00 their choice" in page and "Quiet hours None default" in page
    assert "away until 2027-04-01" in page and "task/&lt;1&gt;" in page and "Groups eng , finance" in page


def test_a_pause_is_edited_in_their_own_zone(her, olive, ada):
    ada.prefer(timezone="Asia/Tokyo")

    olive.save(form_of(her, "preferences"), paused_until="2027-04-01", paused_time="09:00")

    assert ok(ada.get("/preferences"))["paused_until"] == "2027-04-01T00:00:00Z"
    assert 'name="paused_time" value="09:00"' in olive.read(form_of(her, "preferences"))


def test_support_lifts_and_sends_again_and_comes_back(her, billing, workers, smtp, clock):
    mail_at_once()
    smtp.answer = "451 Not now"
    billing.send("An invoice")
    workers.drain()
    clock.advance(minutes=1)
    suppress(her, her.email, "550 <No> such user", now=clock.now)
    sam, path = operator("sam", role="support", tenants=["acme"]), page_of(her)

    assert "550 &lt;No&gt; such user" in sam.read(path) and "Send again" not in buttons(sam.read(path))
    asked = press(sam, path, "Lift")
    assert [sam.submit(asked)["Location"] for _ in range(2)] == [path, path]
    assert not Suppression.objects.exists()

    asked = press(sam, path, "Send again")
    assert [sam.submit(asked)["Location"] for _ in range(2)] == [path, path]
    assert Digest.objects.count() == 2 and buttons(sam.read(path)) == {"Export"}
    assert re.search("History .*Suppression lifted.* operator sam", words(sam.read(path)))


def test_each_way_to_their_page_is_recorded(her, olive):
    for path in (page_of(her), "/admin/why/?person=ada", f"/admin/why/?only={her.pk}"):
        olive.read(path)

    assert AuditRecord.objects.filter(action="person.opened", actor="operator olive", person=her).count() == 3


def test_an_action_leads_nowhere_outside_the_console(her, olive, clock):
    suppress(her, her.email, "", now=clock.now)
    path = "/admin/audiences/suppression/"
    asked = olive.choose(path, "lift", Suppression.objects.all())

    assert olive.submit(asked, back="//elsewhere.example/admin/")["Location"] == path


def test_buttons_follow_the_role_in_their_tenant(her, clock):
    suppress(her, her.email, "", now=clock.now)
    for role, expected in {
        "viewer": set(),
        "support": {"Export", "Lift"},
        "operator": {"Export", "Lift", "Edit", "Edit preferences"},
        "administrator": {"Export", "Lift", "Edit", "Edit preferences", "Erase"},
    }.items():
        assert buttons(operator(role, role=role, tenants=["acme"]).read(page_of(her))) == expected

    mixed = operator("mixed", role="administrator", tenants=["globex"])
    paths = [form_of(her, name) for name in ("edit", "preferences", "export", "erase")]
    assert {mixed.post(path).status_code for path in (*paths, page_of(her))} == {404}
    reach = mixed.get("/admin/").wsgi_request.user.roles.create(role="viewer")
    reach.tenants.add(her.tenant)
    assert buttons(mixed.read(page_of(her))) == set()
    assert {mixed.post(path).status_code for path in (*paths, page_of(her))} == {403}


def test_a_device_and_the_export_give_no_secret_away(her, serve, backend, billing, workers, smtp, clock):
    mail_at_once()
    register(backend, serve("webpush"))
    billing.send("An invoice")
    workers.drain()
    device = Address.objects.get()
    sam = operator("sam", role="support", tenants=["acme"])

    suppress_addresses([device], "Gone", now=clock.now)
    billing.send("Another")
    workers.drain()
    page, export = sam.read(page_of(her)), press(sam, page_of(her), "Export")

    assert "to their device" in page and "Push to a device is suppressed" in words(page)
    assert device.address not in page
    assert export["Content-Disposition"] == 'attachment; filename="acme-ada.json"'
    assert [item["title"] for item in export.json()["items"]] == ["An invoice", "Another"]
    for secret in (device.details["keys"]["auth"], her.unsubscribe_key.hex):
        assert secret not in page + export.text


def test_an_erasure_names_them_and_shows_its_progress(her, root, clock):
    asked = root.get(form_of(her, "erase"))
    assert "Erase Ada?" in asked.text and her.email in asked.text and not Erasure.objects.exists()

    [progress] = {root.submit(asked)["Location"] for _ in range(2)}
    assert "They are being erased" in (page := root.read(progress)) and "Erase" not in buttons(page)

    as_maintenance(lambda: list(carry_out_erasures(now=clock.now)))
    assert "They have been erased" in root.get(progress, follow=True).text
    assert Erasure.objects.get().state == "done"
    assert {root.get(path).status_code for path in (page_of(her), f"{page_of(her)}?erasure=x")} == {404}


def test_a_trace_of_several_people_asks_which_and_keeps_its_event(root, billing, workers):
    event = billing.send(people=["grace"])
    workers.drain()

    links = re.findall(r'class="name" href="([^"]+)"', root.read("/admin/why/", person="ada", id=event["id"]))

    assert ["They were not in the audience" in root.read(link) for link in links] == [True, False]


def test_an_event_that_was_corrected_is_marked(her, olive, billing, workers):
    original = billing.send("Due on Monday")
    workers.drain()
    assert "badge-corrected" not in olive.read(page_of(her))

    billing.send_all([correction(original, "Due on Friday")])
    workers.drain()

    assert "Due on Friday corrected" in words(olive.read(page_of(her)))


def test_lifting_in_a_second_tab_says_that_it_is_gone(her, olive, clock):
    suppress(her, her.email, "", now=clock.now)
    [suppression] = Suppression.objects.all()
    olive.confirm(press(olive, page_of(her), "Lift"))

    page = olive.choose("/admin/audiences/suppression/", "lift", [suppression]).text

    assert "no longer there" in page and "0 suppressions" not in page and ">Confirm<" not in page
