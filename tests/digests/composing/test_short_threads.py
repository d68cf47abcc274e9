"""Mutes and folded entries by push, SMS and chat."""

from messages_project.core.caching import forget_configuration
from tests.support.addresses import kinds, outcome
from tests.support.threads import mute
from tests.support.world import configure


@kinds("webhook push", "webhook sms", "webhook chat")
def test_a_mute_holds_for_what_waits_and_what_comes(service, comment, billing, workers, clock, ada):
    configure(categories={"note": {"after": {service.channel: "10m"}}})
    [waiting] = comment("Ann")
    mute(ada)
    [later], [urgent] = comment("Ben"), comment("Cy", priority="urgent")
    mute(ada, muted=False)
    clock.advance(minutes=10)
    workers.drain()

    assert [outcome(billing, each, service.channel) for each in (waiting, later, urgent)] == ["muted", "muted", "sent"]
    assert len(service.calls) == 1


def test_a_short_template_gets_the_actors_of_what_was_folded(service, comment, workers, clock, ada, settings, tmp_path):
    (tmp_path / "messages").mkdir()
    (tmp_path / "messages" / "short_title.txt").write_text("{{ entry.count }} by {{ entry.byline }}")
    settings.TEMPLATES_DIR = str(tmp_path)
    forget_configuration()
    ada.prefer(default={"chat": "daily"})
    comment("Ann", "Ben", "Ann", dedup_key="same")
    clock.advance(days=1)
    workers.drain()

    assert [text.splitlines()[0] for text in service.texts] == ["3 by Ann and Ben"]
