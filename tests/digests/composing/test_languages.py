"""What workers write. No test here activates a language for them."""

import re

import pytest
from django.core.management import CommandError, call_command
from django.utils import translation

from audiences.languages.wanted import wanted_languages
from digests.models import Render
from tests.support.addresses import every_kind
from tests.support.clients import event, ok
from tests.support.mail import MailServer
from tests.support.visiting import Visitor
from tests.support.workers import eventually
from tests.support.world import SETUP, configure

TRANSLATIONS = {"de": {"title": "Hallo"}, "ar": {"title": "مرحبا"}, "sv": {"title": "Hej"}}
EXTENDS = '{% extends "messages/body.html" %}'


@pytest.fixture
def mail_all(billing, workers, smtp):
    configure(default={"email": "instant"})

    def mail_all(**data):
        billing.send(everyone=True, translations=TRANSLATIONS, **data)
        workers.drain()
        return {mail.to.partition("@")[0]: mail for mail in smtp.accepted}

    return mail_all


def test_one_batch_gives_each_their_own_and_leaves_no_language_behind(mail_all, speakers, backend):
    configure(categories={"note": {"label": "Notes", "labels": {"de": "Notizen"}}})
    speakers("de", "sv")
    backend.put_person("zoe", email="zoe@example.org")

    mails = mail_all()

    assert Render.objects.values("created_at").distinct().count() == 1
    assert [mails[name]["Subject"] for name in ("ada", "de", "sv", "zoe")] == ["Hello", "Hallo", "Hej", "Hello"]
    assert {name for name, mail in mails.items() if "Im Browser lesen" in mail.text} == {"de"}
    assert {name for name, mail in mails.items() if "Notizen" in mail.text} == {"de"}
    assert '<html lang="en"' in mails["sv"].html and '<div lang="sv" dir="ltr"' in mails["sv"].html
    assert (translation.get_language(), wanted_languages.get()) == ("en", ())


def test_a_language_with_no_catalogue_gets_the_tenants_frame(mail_all, speakers):
    configure(language="de")
    speakers("sv")

    mail = mail_all()["sv"]

    assert mail["Subject"] == "Hej" and "Im Browser lesen" in mail.text


def test_the_pages_that_a_mail_opens_without_a_session_are_in_its_language(mail_all, speakers):
    speakers("de")

    links = re.findall(r"(?:stummschalten|Abbestellen): (\S+)", mail_all(subject="task/1")["de"].text)

    pages = [Visitor(headers={"Accept-Language": "en"}).get(link).text for link in links]
    assert ["Diesen Thread stummschalten?" in pages[0], "Diese E-Mails abbestellen?" in pages[1]] == [True, True]


def test_a_digest_mixes_languages_and_follows_a_change_made_while_it_waits(billing, ada, workers, clock, smtp):
    billing.send(translations=TRANSLATIONS)
    billing.send("Bonjour", language="fr")
    workers.drain()
    ada.prefer(language="ar-EG")
    clock.advance(days=1)
    workers.drain()

    entries = re.findall(r'class="e" lang="(.*?)" dir="(.*?)".*?<b>(.*?)</b>', smtp.only().html)
    assert entries == [("ar", "rtl", "مرحبا"), ("fr", "ltr", "Bonjour")]


@pytest.mark.parametrize("whose", ["choice", "directory", "tenant"])
def test_a_render_that_waits_follows_a_change_even_if_it_is_from_before_an_upgrade(
    retry,
    ada,
    backend,
    superuser,
    whose,
):
    superuser.execute("UPDATE digests_render SET inputs = DEFAULT")
    change = {
        "choice": ada.prefer,
        "directory": lambda **given: backend.put_person("ada", **given),
        "tenant": configure,
    }

    change[whose](language="de")

    assert "Im Browser lesen" in retry().text


def test_a_render_in_a_language_that_stays_is_not_made_again(billing, ada, workers, clock, smtp):
    configure(default={"email": "instant"}, language="fr", categories={"note": {"labels": {"de": "Notizen"}}})
    ada.prefer(language="de")
    billing.send(translations=TRANSLATIONS)
    workers.drain()

    assert (smtp.only()["Subject"], Render.objects.count()) == ("Hallo", 1)


def test_templates_are_chosen_by_place_and_then_by_the_closest_language(mail_all, speakers, templates):
    speakers("pt-BR", "pt-PT", "zh-TW", "sv")
    for folder in ("", "languages/pt_br/", "languages/pt/", "languages/zh/", "languages/zh-Hant/"):
        templates({f"{folder}subject.txt": f"/{folder}"})
    templates({"tenants/acme/categories/alert/languages/sv/subject.txt": "Larm"})
    templates({"categories/alert/subject.txt": "Alert"})

    subjects = [{name: mail["Subject"] for name, mail in mail_all(type=type).items()} for type in ("note", "alert")]

    assert [[each[name] for name in ("pt-br", "pt-pt", "zh-tw", "sv", "ada")] for each in subjects] == [
        ["/languages/pt_br/", "/languages/pt/", "/languages/zh-Hant/", "/", "/"],
        ["Alert", "Alert", "Alert", "Larm", "Alert"],
    ]


def test_a_languages_template_extends_the_plain_one_beside_it(mail_all, speakers, templates):
    speakers("de")
    templates({"tenants/acme/body.html": EXTENDS + "{% block header %}OUR-LOGO{% endblock %}"})
    templates({"tenants/acme/languages/de/body.html": EXTENDS + "{% block footer %}IMPRESSUM{% endblock %}"})
    templates({"categories/note/body.html": EXTENDS + "{% block header %}{{ block.super }} NOTE{% endblock %}"})

    mails = mail_all()

    assert all("OUR-LOGO NOTE" in mail.html for mail in mails.values())
    assert {name for name, mail in mails.items() if "IMPRESSUM" in mail.html} == {"de"}


def test_a_folder_that_names_no_language_is_reported(world, templates):
    templates({"languages/German/subject.txt": "Hallo"})

    with pytest.raises(CommandError, match=r"German.*language tag"):
        call_command("check")


@pytest.mark.long
def test_real_workers_write_each_mail_in_its_readers_language(install):
    tags = ["de", None, "ar", "sv"] * 5
    with MailServer() as server, install(EMAIL_URL=server.url) as up:
        up.apply(SETUP | {"tenants": SETUP["tenants"] | {"acme": {"default": {"email": "instant"}}}})
        people = [{"id": f"p{n}", "email": f"{n}@example.org", "language": tag} for n, tag in enumerate(tags)]
        ok(up.publisher("backend").post("/tenants/acme/people", json=people))
        ok(up.publisher("billing").post("/publications", json=event(everyone=True, translations=TRANSLATIONS)), 202)
        eventually(lambda: len(server.accepted) == len(tags), seconds=180)

    subjects = {mail.to: mail["Subject"] for mail in server.accepted}
    assert [subjects[person["email"]] for person in people] == ["Hallo", "Hello", "مرحبا", "Hej"] * 5
    texts = {mail.to: mail.text for mail in server.accepted}
    frames = ["Im Browser lesen", "Read online", "القراءة في المتصفح", "Read online"] * 5
    assert all(frame in texts[person["email"]] for frame, person in zip(frames, people, strict=True))


@every_kind
def test_every_short_channel_gives_the_readers_language(service, billing, ada, workers):
    ada.prefer(language="de-CH")
    billing.send(url="https://example.org/", translations={"de": {"title": "Hallo", "body": "Ein Text"}})
    workers.drain()

    assert service.texts == ["Hallo\nEin Text\nhttps://example.org/"]


def test_a_webhook_is_told_the_language_of_its_text(service, billing, ada, workers, clock):
    configure(categories={"later": {"chat": "daily"}})
    ada.prefer(language="de-CH")
    for data in ({"translations": TRANSLATIONS}, {"language": "fr"}, {"type": "later"}, {"type": "later"}):
        billing.send(**data)
        workers.drain()
    clock.advance(days=1)
    workers.drain()

    assert [call.event["data"]["language"] for call in service.calls] == ["de", "fr", "de"]
