"""What the overview lists, how it leaves, and what an action says that it will do."""

import re

import pytest

from audiences.models import Tenant
from digests.models import Digest, Entry
from messages_project.core.caching import forget_configuration
from messages_project.monitoring.models import Dismissal
from messages_project.privacy.retention import prune
from publications.models import Delivery, Enrollment, Publication, Publisher
from tests.support.clients import ok
from tests.support.console import DIGESTS, ENTRIES, mail_at_once, page_of, words
from tests.support.world import configure

ALL_IS_WELL = "Nothing needs attention"
LISTS = {Digest: DIGESTS, Entry: ENTRIES, Delivery: "/admin/publications/delivery/"}


@pytest.fixture
def trouble(billing, workers, smtp, broken_template):
    """A failed digest, its quarantined entry and an incomplete delivery."""
    mail_at_once()
    sent = billing.send(type="broken", people=["ada", "nobody"])
    workers.drain()
    return sent


def test_each_kind_can_be_dismissed_and_brought_back(trouble, olive):
    for model, path in LISTS.items():
        assert ALL_IS_WELL not in olive.read("/admin/")
        assert "Dismissed 1 " in olive.confirm(olive.choose(path, "dismiss", model.objects.all()))
        assert olive.rows(path, needs_attention="yes") == []
        assert "Dismissed by operator olive" in olive.read(page_of(model.objects.get()))
    assert ALL_IS_WELL in olive.read("/admin/")

    olive.confirm(olive.choose(ENTRIES, "undo_dismissal", olive.rows(ENTRIES, needs_attention="dismissed")))

    assert "undone by operator olive" in olive.read(page_of(Entry.objects.get()))
    assert [len(olive.rows(path, needs_attention="yes")) for path in LISTS.values()] == [0, 1, 0]


def test_what_comes_after_the_question_is_not_dismissed_by_its_answer(trouble, olive, billing, workers):
    asked = [olive.choose(path, "dismiss", model.objects.all(), across=True) for model, path in LISTS.items()]
    billing.send(type="broken", people=["ada", "nobody"])
    workers.drain()

    for page in asked:
        olive.confirm(page)

    assert [len(olive.rows(path, needs_attention="yes")) for path in LISTS.values()] == [1, 1, 1]


def test_what_is_retracted_needs_no_attention(trouble, olive, billing):
    ok(billing.retract(trouble))
    assert ALL_IS_WELL in olive.read("/admin/")


def test_nor_does_the_mail_of_someone_who_has_left(outage, olive, backend):
    backend.put_person("grace", active=False)
    assert [digest.person.name for digest in olive.rows(DIGESTS, needs_attention="yes")] == ["Ada"]


def test_nor_does_a_failed_digest_whose_entries_were_released(trouble, olive):
    olive.confirm(olive.choose(ENTRIES, "release", Entry.objects.all()))
    assert olive.get("/admin/").context_data["failed"]["total"] == 0


def test_pruning_forgets_the_dismissal_of_a_row_that_has_gone(clock, trouble, olive):
    olive.confirm(olive.choose(DIGESTS, "dismiss", Digest.objects.all()))
    Dismissal.objects.create(kind="digest", row_id=10**9, at=clock.now, actor="operator olive")

    list(prune(now=clock.now))

    assert Dismissal.objects.get().row_id == Digest.objects.get().pk


def test_the_banner_does_not_land_on_the_digest_that_was_left_out(outage, olive):
    failed = f"{DIGESTS}?needs_attention=yes"
    assert olive.submit(olive.choose(failed, "carry_over", Digest.objects.all()), skip_uncertain="on").url == failed

    [left_out] = olive.rows(failed)
    assert olive.submit(olive.choose(failed, "carry_over", [left_out]), skip_uncertain="on").url == failed
    assert olive.submit(olive.choose(failed, "carry_over", [left_out])).url == page_of(left_out)


def test_instant_mail_is_said_to_go_at_once(outage, olive):
    asked = olive.choose(DIGESTS, "carry_over", Digest.objects.all())
    assert "2 messages will be sent again at once" in asked.text
    assert "send_now" not in asked.text


@pytest.mark.parametrize(("answer", "mails"), [({}, 0), ({"send_now": "on"}, 1)])
def test_other_entries_are_sent_early_only_if_the_operator_asks(clock, olive, billing, workers, smtp, answer, mails):
    configure(digests={"all": {"max_send_attempts": 1}})
    smtp.answer = "451 Not now"
    billing.send()
    workers.drain()
    clock.advance(days=1)
    workers.drain()
    smtp.answer = "250 Queued"
    clock.advance(minutes=1)
    billing.send(people=["ada", "grace"])
    workers.drain()

    asked = olive.choose(DIGESTS, "carry_over", Digest.objects.filter(state="failed"))
    assert "also sends 1 other entry early, from 1 open digest" in words(asked.text)
    assert "1 message will be sent again" in olive.confirm(asked, **answer)
    workers.drain()

    assert [mail.to for mail in smtp.accepted] == ["ada@example.org"] * mails


def test_links_tell_apart_two_events_with_one_id(root, billing, workers):
    permit = {"publisher": Publisher.objects.get(name="billing"), "tenant": Tenant.objects.get(key="acme")}
    Enrollment.objects.create(**permit, source="/crm", capabilities=["publish"])
    forget_configuration()
    billing.send(id="1001")
    billing.send(id="1001", source="/crm")
    workers.drain()

    for publication in Publication.objects.all():
        [link] = re.findall(r'href="([^"]+)">Entries in messages', root.read(page_of(publication)))
        assert [entry.publication for entry in root.rows(link)] == [publication]
