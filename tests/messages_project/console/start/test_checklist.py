import re
import shlex
import subprocess
from datetime import timedelta
from html import unescape

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from audiences.models import Provider, Tenant
from messages_project.console.start import first_administrator
from messages_project.console.start.checklist import progress
from publications.models import Enrollment, Grant, Publisher
from tests.support import needs
from tests.support.browser import accessibility_faults
from tests.support.clients import event
from tests.support.console import Console, mail_at_once, operator, page_of
from tests.support.mail import MailServer
from tests.support.workers import eventually

START, NEW_PUBLISHER = "/admin/start/", "/admin/publications/publisher/add/"
PASSWORD = "a long first password"
ACCOUNT = {"username": "first", "password1": PASSWORD, "password2": PASSWORD}


def left():
    return [step["name"] for step in progress()["steps"] if not step["is_done"]]


def test_the_printed_link_makes_one_administrator_and_nothing_else_does(db, monkeypatch):
    link = re.search(r"/admin/\S+", first_administrator.invitation())[0]
    visitor, rival = Console(), Console()
    form = visitor.get(link)
    for wrong in ("/admin/welcome/", f"{link}x"):
        assert visitor.post(wrong, ACCOUNT).status_code == 403
    with monkeypatch.context() as later:
        later.setattr(first_administrator, "LINK_LASTS", timedelta(seconds=-1))
        assert visitor.post(link, ACCOUNT).status_code == 403
    assert "too short" in visitor.submit(form, **ACCOUNT | {"password1": "a", "password2": "a"}).text
    assert not User.objects.exists()

    assert "0 of 6 steps" in visitor.confirm(form, **ACCOUNT)
    rival.submit(form, **ACCOUNT | {"username": "second"})

    assert list(User.objects.values_list("username", "is_superuser")) == [("first", True)]
    assert rival.get(START).status_code == 302 and first_administrator.invitation() == ""


def test_the_link_obeys_the_rules_for_passwords(db, settings):
    link, visitor = re.search(r"/admin/\S+", first_administrator.invitation())[0], Console()
    settings.CONSOLE_PASSWORDS = False
    visitor.post(link, ACCOUNT)
    assert not User.objects.exists() and first_administrator.invitation() == ""

    settings.CONSOLE_PASSWORDS = settings.SECOND_FACTOR_REQUIRED = True
    assert visitor.post(link, ACCOUNT, follow=True).wsgi_request.path == "/admin/login/second-step/"


def test_the_overview_has_the_checklist_until_it_is_done(root, billing, workers, smtp):
    everywhere = operator("otto", all_tenants=True)
    assert left() == ["token", "provider", "event"] and "3 of 6 done" in root.read("/admin/")
    assert "Get started" not in everywhere.read("/admin/") and everywhere.get(START).status_code == 403

    mail_at_once()
    billing.send()
    workers.drain()

    assert "Get started" not in root.read("/admin/") and "All done" in root.read(START)


def test_mail_that_is_written_to_files_ticks_no_provider(root, billing, workers, settings, tmp_path):
    settings.EMAIL_URL = f"filemail://{tmp_path}/my%20mail"
    mail_at_once()
    billing.send()
    workers.drain()

    assert list(tmp_path.rglob("*.eml")) and left() == ["provider"]
    assert f"{tmp_path}/my mail" in root.read(START) and "5 of 6 done" in root.read("/admin/")
    billing.send_all([event() for _ in range(99)])
    assert "Get started" not in root.read("/admin/")


def test_only_a_test_that_succeeds_ticks_the_provider(root, smtp):
    for smtp.answer, is_left in (("550 No", True), ("250 Queued", False)):
        test = {"provider": "default", "tenant": "acme", "address": "me@example.org", "action": "test"}
        assert root.post("/admin/providers/?then=start", test)["Location"] == START
        assert ("provider" in left()) == is_left


def test_the_checklist_leads_to_the_forms_that_mend_a_failed_test(root):
    root.save("/admin/audiences/provider/add/?kind=smtp", name="relay", host="127.0.0.1", tenants=["acme"])
    assert f'href="{page_of(Provider.objects.get())}?then=start"' in root.read(START)
    for sender, is_asked_for in (("", True), ("hello@acme.example", False)):
        Tenant.objects.update(mail_from=sender)
        assert ("Give it a sender" in root.read(START)) == is_asked_for


def test_one_form_makes_a_publisher_with_what_it_may_do(root):
    acme = Tenant.objects.get(key="acme").pk
    assert list(root.refusals(NEW_PUBLISHER, name="shop", source="/shop")) == ["tenant"]
    assert list(root.refusals(NEW_PUBLISHER, name="shop", tenant=acme, source="x" * 256)) == ["source"]

    saved = root.submit(root.get(NEW_PUBLISHER), name="shop", tenant=acme, granted="directory")

    shop = Publisher.objects.get(name="shop")
    assert saved["Location"] == page_of(shop) and "In acme, from <bdi>/shop" in root.read(page_of(shop))
    assert Enrollment.objects.get(publisher=shop).capabilities == ["publish", "receipt", "retract"]
    assert Grant.objects.get(publisher=shop).capabilities == ["directory"]


def test_only_an_administrator_lets_a_publisher_read_the_audit_log_or_changes_one_that_may(root):
    otto = operator("otto", all_tenants=True)
    otto.save(NEW_PUBLISHER, name="siem", audit_log="on")
    siem = Publisher.objects.filter(name="siem")
    otto.save(page_of(siem.get()), audit_log="on", rate_limit="5/s")
    assert siem.values_list("audit_log", "rate_limit").get() == (False, "5/s")

    root.save(page_of(siem.get()), audit_log="on")

    assert otto.post(page_of(siem.get()), {"broker_user": "otto"}).status_code == 403
    assert siem.values_list("audit_log", "broker_user").get() == (True, "")


@pytest.mark.parametrize(("email", "audience"), [("", "[]"), ("GRACE@example.org", '["grace"]')])
def test_the_curl_command_is_for_the_operator_or_for_nobody(root, email, audience):
    User.objects.update(email=email)
    Enrollment.objects.update(source="/it's $(quoted)")
    form = root.get(f"/admin/publications/publisher/{Publisher.objects.get(name='billing').pk}/tokens/add/")

    *_, body = shlex.split(unescape(re.search('id="curl"[^>]*>([^<]+)', root.submit(form).text)[1]))

    assert f'"people": {audience}' in body and '"/it\'s $(quoted)"' in body


@pytest.mark.long
def test_from_an_empty_installation_to_a_mail(install, page):
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def follow(link):
        page.get_by_role("link", name=link).click()
        page.wait_for_load_state()

    def press(button, *, done=None):
        page.wait_for_load_state()
        assert errors == [] and accessibility_faults(page) == {}
        page.get_by_role("button", name=button, exact=True).click()
        if done is not None:
            expect(page.get_by_text(f"{done} of 6 steps are done")).to_be_visible()

    def fill(**values):
        for name, value in values.items():
            page.locator(f"main [name={name}]").fill(value)

    with MailServer() as smtp, install() as up:
        page.goto(eventually(lambda: re.search(r"http\S+/welcome/\S+", up.output))[0])
        fill(**ACCOUNT, email="me@example.org")
        press("Make the administrator", done=0)

        follow("Add a tenant")
        fill(key="shop", name="The Shop")
        press("Save", done=1)
        follow("Add yourself")
        press("Save", done=2)
        follow("Add a publisher")
        fill(name="orders")
        press("Save", done=3)
        follow("Make a token")
        press("Make the token")
        curl = page.locator("#curl").inner_text()
        follow("Back to the checklist")

        follow("Add a provider")
        follow("SMTP")
        fill(name="relay", host="127.0.0.1", port=str(smtp.port))
        page.locator("[name=security]").select_option("smtp")
        press("Save", done=4)
        press("Send a test", done=5)

        follow("Write an event")
        press("Send…")
        expect(page.get_by_role("heading", name="Send to 1 person in The Shop?")).to_be_visible()
        page.get_by_role("button", name="Send to 1 person").dblclick()
        expect(page.get_by_text("The event is accepted")).to_be_visible()
        needs.program("curl")
        answer = subprocess.run(curl, shell=True, env=up.environment, capture_output=True, text=True)

        assert "202 Accepted" in answer.stdout
        eventually(lambda: len(smtp.accepted) == 3)
        subjects = {mail["Subject"] for mail in smtp.accepted}
        assert subjects == {"A test from Messages", "Hello from Messages", "Hello from curl"}
        assert all("me@example.org" in mail["To"] for mail in smtp.accepted)
        page.goto(f"{up.url}{START}")
        expect(page.get_by_text("All done")).to_be_visible()
        assert errors == []
        up.run("audit")
