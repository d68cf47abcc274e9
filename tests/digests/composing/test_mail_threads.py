import re
from datetime import timedelta

import pytest
from django.test import Client

from digests.buffering.closing import close_due
from digests.composing.rendering import render_due
from digests.models import Render
from messages_project.core.caching import forget_configuration
from messages_project.core.queue.wakeups import Queue
from publications.delivery.amending import amend
from tests.support.amending import correction
from tests.support.clients import ok
from tests.support.maintenance import maintain
from tests.support.threads import mute
from tests.support.turns import cookies_of
from tests.support.world import configure


def send_digests(workers, clock):
    clock.advance(days=1)
    workers.drain()


def test_a_digest_groups_a_subject_and_loses_no_title(comment, workers, clock, smtp):
    comment("Ann", "Ben")
    comment("Zoe", subject="task/7")
    comment("Cy", "Di", "<Ed>")
    send_digests(workers, clock)

    mail = smtp.only()
    assert "<Ed>, Di and 3 others · 5 notifications" in mail.text
    assert "<b>&lt;Ed&gt;, Di and 3 others</b> · 5 notifications" in mail.html
    for part in (mail.text, mail.html):
        assert re.findall(r"(Ann|Ben|Cy|Di|Ed|Zoe)\S* on task", part) == ["Ann", "Ben", "Cy", "Di", "Ed", "Zoe"]
        assert "Mute this thread" not in part


def test_templates_get_the_count_and_the_actors_of_what_was_folded(comment, workers, clock, smtp, settings, tmp_path):
    (tmp_path / "messages").mkdir()
    template = "{{ entry.count }} by {{ entry.actor_count }}:{% for a in entry.actors %} {{ a.id }}{% endfor %}"
    (tmp_path / "messages" / "entry.txt").write_text(template)
    settings.TEMPLATES_DIR = str(tmp_path)
    forget_configuration()
    comment("Ann", "Ben", "Ann", dedup_key="same")
    send_digests(workers, clock)
    assert "3 by 2: ann ben" in smtp.only().text


def test_a_mail_about_one_subject_mutes_it_without_signing_in(comment, workers, clock, smtp, ada):
    comment("Ann", "Ben", subject="task/4 & <2>")
    send_digests(workers, clock)
    [link] = re.findall(r"Mute this thread: (\S+)", smtp.only().text)
    browser = Client(enforce_csrf_checks=True)

    assert "<bdi>Ann on task/4 &amp; &lt;2&gt;</bdi>" in browser.get(link).text
    assert ada.all("/preferences/mutes") == []
    assert "This thread is muted" in browser.post(link, {"do": "mute"}).text
    assert [each["subject"] for each in ada.all("/preferences/mutes")] == ["task/4 & <2>"]
    assert browser.post(link.replace("?", "0?"), {"do": "unmute"}).status_code == 404
    assert "no longer muted" in browser.post(link, {"do": "unmute"}).text
    assert ada.all("/preferences/mutes") == []


def test_a_mail_that_passes_a_mute_offers_none(comment, workers, smtp, ada):
    configure(categories={"note": {"email": "instant", "ignores_mute": True}})
    mute(ada)
    comment("Ann")
    workers.drain()
    assert "/mute/" not in smtp.only().everything


def path_of(label, mail):
    return re.search(rf"{label}: \S+?(/inbox/\S+)", mail.text)[1]


@pytest.mark.parametrize("inbox", ["instant", "off"])
def test_a_thread_has_the_title_of_the_first_that_they_received(
    inbox, comment, billing, backend, workers, clock, smtp, ada
):
    secret = {"sensitive": True, "email": "instant", "inbox": inbox}
    configure(categories={"note": {"inbox": inbox}, "code": secret})
    billing.send("Not for her", subject="task/42", people=["grace"])
    billing.send("Her secret", subject="task/42", type="code")
    first = billing.send("Fix <login>", subject="task/42")
    billing.send("Another thread", subject="task/7")
    workers.drain()
    send_digests(workers, clock)
    comment("Ann", "Ben")
    send_digests(workers, clock)

    mail = smtp.accepted[-1]
    assert "### Fix <login>\nBen and Ann · 2 notifications" in mail.text.replace("\r", "")
    mute_path, cookies = path_of("Mute this thread", mail), cookies_of("ada")
    pages = [
        Client().post(mute_path),
        *(Client().get(path, headers=cookies) for path in (path_of("Read online", mail), "/inbox/mutes")),
    ]
    assert all(
        ">Fix &lt;login&gt;<" in html and ">task/42<" not in html
        for html in (mail.html, *(page.text for page in pages))
    )
    assert ("?subject=task" in pages[-1].text) == (inbox == "instant")
    for path in (mute_path.replace("task%2F42", "task%2F7"), mute_path.partition("&")[0]):
        assert "nothing new about this thread" in Client().get(path).text

    mute(ada, "task/0")
    ok(billing.retract(first))
    assert [each.get("title") for each in ada.all("/preferences/mutes")] == [None, "Ann on task/42"]
    assert not any("title" in each for each in backend.all(f"{backend.tenant}/preferences/mutes", person="ada"))


@pytest.mark.parametrize(("change", "heading"), [("correct", "Mended"), ("retract", "Cy and Ben · 2 notifications")])
def test_a_mail_that_waits_follows_the_title_that_it_quotes(change, heading, comment, billing, workers, clock, smtp):
    [first] = comment("Ann")
    send_digests(workers, clock)
    comment("Ben", "Cy")
    clock.advance(days=1)
    assert close_due(now=clock.now) == render_due(now=clock.now) == 1
    assert "Ann on task" in Render.objects.latest("pk").text

    billing.send_all([correction(first, "Mended")]) if change == "correct" else ok(billing.retract(first))
    amend(now=clock.now)
    workers.drain()
    assert f"### {heading}" in smtp.accepted[-1].text
    assert "Ann on task" not in smtp.accepted[-1].everything


def test_a_mail_quotes_no_expired_title_while_the_expiry_waits_for_a_worker(billing, comment, workers, clock, smtp):
    expiry = clock.now + timedelta(days=2, hours=1)
    billing.send("Short-lived", subject="task/42", expires_at=expiry.isoformat())
    workers.drain()
    send_digests(workers, clock)
    comment("Ben", "Cy")
    clock.advance(days=1)
    assert close_due(now=clock.now) == render_due(now=clock.now) == 1
    assert "Short-lived" in Render.objects.latest("pk").text

    clock.now = expiry
    workers.drain(Queue.DIGESTS, Queue.MAIL)
    assert ["Short-lived" in mail.everything for mail in smtp.accepted] == [True, False]


def test_erasing_an_actor_empties_a_stored_mail_that_quotes_their_name(billing, backend, comment, workers, clock, smtp):
    backend.put_person("annabel")
    comment("Annabel")
    send_digests(workers, clock)
    comment("Ben", "Cy")
    send_digests(workers, clock)
    assert Render.objects.filter(text__contains="Annabel").count() == 2
    maintain("erase", "--tenant=acme", "--person=annabel")
    assert not Render.objects.filter(text__contains="Annabel")
