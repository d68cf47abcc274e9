"""A tenant's own mail and pages."""

from itertools import product

import pytest
from django.core.management import CommandError, call_command

from audiences.brand import contrast, palette_of
from messages_project.core.problems import Invalid
from tests.support.clients import ok
from tests.support.visiting import Visitor, text_of
from tests.support.world import configure

BRAND = {"logo_url": "https://cdn.acme.example/logo.png", "accent": "#FF0", "footer": "Acme <Ltd>, 1 High Street"}
EXTENDS = '{% extends "messages/body.html" %}'


@pytest.fixture
def mailed(billing, workers, smtp):
    configure(default={"email": "instant"})

    def mail(**event):
        billing.send(**event)
        workers.drain()
        return smtp.accepted[-1]

    return mail


def test_any_accent_is_readable():
    assert contrast("#000000", "#ffffff") == pytest.approx(21)
    for channels in product(range(0, 256, 51), repeat=3):
        light, dark = palette_of(f"#{bytes(channels).hex()}")
        assert min(contrast(light, "#ffffff"), contrast(light, "#f5f6f9"), contrast(dark, "#191d27")) >= 4.5


@pytest.mark.parametrize("brand", [{"accent": "red;x"}, {"logo_url": "https://a;b/"}, {"logo_url": "javascript:1"}])
def test_a_bad_brand_is_refused(billing, brand):
    with pytest.raises(Invalid):
        configure(brand=brand)


def test_mail_and_pages_carry_the_brand(mailed):
    configure(brand=BRAND, reply_to="Help <help@acme.example>")
    mail, accent = mailed(url="https://acme.example/1"), palette_of("#ffff00").light
    page = Visitor().get(mail["List-Unsubscribe"].strip("<> "))

    assert mail["Reply-To"] == "Help <help@acme.example>"
    assert BRAND["footer"] in mail.text
    assert f"color:{accent}" in mail.html
    for html in (mail.html, page.text):
        assert BRAND["logo_url"] in html
        assert "Acme &lt;Ltd&gt;" in html
    assert "img-src 'self' https://cdn.acme.example;" in page["Content-Security-Policy"]
    assert "/inbox/accents/ffff00.css" in page.text
    assert accent in Visitor().get("/inbox/accents/ffff00.css").text


def test_mails_about_one_subject_form_a_thread(mailed):
    first, second, other = (mailed(subject=subject)["References"] for subject in ("pr/1", "pr/1", "pr/2"))

    assert first == second != other
    assert mailed()["References"] is None


def test_the_preferences_link_opens_only_for_its_reader(mailed):
    link = next(line for line in mailed().text.splitlines() if line.startswith("Preferences: ")).split()[1]

    assert "Quiet hours" in text_of(Visitor().sign_in("ada").get(link))
    assert "Quiet hours" not in text_of(Visitor().sign_in("grace").get(link))


def test_one_click_stops_one_category_and_the_page_offers_all(mailed, ada, smtp):
    configure(unsubscribe="category")
    link, visitor = mailed(type="a/b&c")["List-Unsubscribe"].strip("<> "), Visitor()

    assert "Stop all emails" in text_of(visitor.get(link))
    visitor.post(link, {"List-Unsubscribe": "One-Click"})
    assert ok(ada.get("/preferences")) == {"categories": {"a/b&c": {"email": "off"}}}
    mailed(type="a/b&c")
    mailed(type="other")
    assert len(smtp.accepted) == 2
    assert visitor.post(f"{link}%00").status_code == 404


@pytest.mark.parametrize(
    ("of_tenant", "header"), [(EXTENDS + "{% block header %}Own logo{% endblock %}", "Own logo"), ("Whole", "Acme Ltd")]
)
def test_a_categorys_template_extends_the_tenants(mailed, templates, of_tenant, header):
    footer = EXTENDS + "{% block footer %}Small print{% endblock %}"
    templates({"tenants/acme/body.html": of_tenant, "categories/note/body.html": footer})
    call_command("check")

    html = mailed().html
    assert header in html
    assert "Small print" in html


@pytest.mark.parametrize("text", ["{% if %}", '{% extends "missing.html" %}', '{% include "part.html" %}'])
def test_check_and_apply_name_a_broken_template(templates, tmp_path, text):
    templates({"tenants/acme/body.html": text, "part.html": "{% nonsense %}", "setup.yaml": "tenants: {}"})

    for command in (["check"], ["apply", str(tmp_path / "setup.yaml")]):
        with pytest.raises(CommandError, match=r"tenants/acme/body\.html"):
            call_command(*command)
