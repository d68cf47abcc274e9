import re

from django.test import Client

from messages_project.core.caching import forget_configuration
from tests.support.threads import mute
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

    assert "task/4 &amp; &lt;2&gt;" in browser.get(link).text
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
