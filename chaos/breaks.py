"""Ways to break a promise in the running product, to show that the checker notices. Each is a database trigger."""

from collections.abc import Iterable
from typing import NamedTuple

from chaos.stage import Stage


class Break(NamedTuple):
    on: str
    when: str
    does: str


BREAKS = {
    # Fanout drops every fifth item.
    "delivery": Break("INSERT ON inbox_item", "NEW.publication_id IS NOT NULL AND NEW.id % 5 = 0", "RETURN NULL"),
    # A change to an item keeps its old place in the feed.
    "feed": Break("UPDATE ON inbox_item", "true", "NEW.changed = OLD.changed; RETURN NEW"),
    # A retraction returns, and has stored nothing.
    "retraction": Break("UPDATE ON publications_delivery", "NEW.state = 'retracted'", "RETURN NULL"),
    # A mail that was accepted at its first attempt is sent once more.
    "one-mail": Break(
        "UPDATE ON digests_digest",
        "NEW.channel = 'email' AND NEW.state = 'sent' AND NEW.attempts_made = 1",
        "UPDATE digests_attempt SET outcome = 'failed' WHERE digest_id = OLD.id; "
        "UPDATE digests_digest SET lease_until = NULL, due_at = now() WHERE id = OLD.id; RETURN NULL",
    ),
    # A correction or a resolution completes, and its original does not point at it.
    "correction": Break("INSERT ON publications_amended", "true", "NEW.correction_id = NULL; RETURN NEW"),
    "resolution": Break("INSERT ON publications_amended", "true", "NEW.resolution_id = NULL; RETURN NEW"),
    # An address is on the list, for a channel that it is not used on.
    "suppression": Break("INSERT ON audiences_suppression", "true", "NEW.channel = 'sms'; RETURN NEW"),
    # A mute is stored for another subject.
    "mute": Break("INSERT ON publications_mute", "true", "NEW.subject = gen_random_uuid(); RETURN NEW"),
    # A pause is not stored.
    "pause": Break(
        "UPDATE ON audiences_person", "true", "NEW.preferences = NEW.preferences - 'paused_until'; RETURN NEW"
    ),
    # A scheduled delivery is due at once.
    "schedule": Break("INSERT ON publications_delivery", "NEW.state = 'scheduled'", "NEW.due_at = now(); RETURN NEW"),
    # Every other read is counted, and left out of the activity.
    "record": Break(
        "INSERT ON publications_pendingrecord", "NEW.type = 'read' AND NEW.id % 2 = 0", "NEW.type = ''; RETURN NEW"
    ),
    # An early turn of a subscriber ends some records further on than it got.
    "cursor": Break(
        "UPDATE ON publications_activitycursor",
        "OLD.lease_until IS NOT NULL AND NEW.lease_until IS NULL",
        "IF (SELECT count(*) FROM publications_record WHERE tenant_id = (SELECT max(id) FROM audiences_tenant)) < 40 "
        "THEN NEW.position = NEW.position + 2; END IF; RETURN NEW",
    ),
}


def break_promises(stage: Stage, promises: Iterable[str]) -> None:
    with stage.messages.as_owner() as database:
        database.execute("CREATE SCHEMA IF NOT EXISTS sabotage")
        for promise in set(promises):
            on, when, does = BREAKS[promise]
            function = f'sabotage."{promise}"()'
            database.execute(f"CREATE FUNCTION {function} RETURNS trigger AS $$ BEGIN {does}; END $$ LANGUAGE plpgsql")
            database.execute(
                f'CREATE TRIGGER "{promise}" BEFORE {on} FOR EACH ROW WHEN ({when}) EXECUTE FUNCTION {function}'
            )
