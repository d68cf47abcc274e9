"""A subscriber that catches up with the activity, against a follower that asks for pages of the same size."""

from functools import partial

from benchmarks.harness import Row, alternate, installation, scaled, seconds, wait_until
from tests.support.webhook import WebhookServer

RECORDS = scaled(50_000)

_HAPPEN = """
    INSERT INTO publications_pendingrecord (type, at, tenant_id, person_id, channel, publications)
    SELECT 'sent', now(), tenant_id, id, 'email', ARRAY(SELECT id FROM publications_publication)
    FROM audiences_person, generate_series(1, %s)
"""
_EVENT = {
    "specversion": "1.0",
    "source": "/bench",
    "id": "1",
    "type": "note",
    "tenant": "acme",
    "data": {"title": "Build passed", "audience": {"people": ["ada"]}},
}


def setup(hook):
    permits = {
        "enrollments": [{"tenant": "acme", "source": "/bench", "capabilities": ["publish"]}],
        "grants": [{"tenant": "acme", "capabilities": ["directory", "observe"]}],
    }
    return {
        "tenants": {"acme": {}},
        "subscribers": {"hook": hook.subscriber | {"activity": {"tenants": "all"}}},
        "publishers": {"bench": permits},
    }


def has_caught_up(database):
    """The event's completion is one more record."""
    return database.execute("SELECT FROM publications_activitycursor WHERE position > %s", [RECORDS]).rowcount


def catch_up(database, hook):
    hook.calls.clear()
    database.execute("UPDATE publications_activitycursor SET position = 0")
    # The clock starts with the first call, and not with the wait for beat to notice.
    wait_until(lambda: hook.calls, every=0.005)
    took = seconds(lambda: wait_until(partial(has_caught_up, database)))
    assert sum(map(len, hook.events)) >= RECORDS
    return RECORDS / took


def follow(api):
    def read_all():
        page = {"cursor": "", "more": True}
        while page["more"]:
            page = api.get("/activity", params={"cursor": page["cursor"], "limit": 100}).json()

    return RECORDS / seconds(read_all)


def run():
    with WebhookServer() as hook, installation() as running, running.as_owner() as database:
        running.apply(setup(hook))
        with running.publisher("bench") as api:
            api.post("/tenants/acme/people", json=[{"id": "ada"}]).raise_for_status()
            api.post("/publications", json=_EVENT).raise_for_status()
            database.execute(_HAPPEN, [RECORDS])
            wait_until(partial(has_caught_up, database))
            figures = alternate(pushed=partial(catch_up, database, hook), pulled=partial(follow, api))
    yield Row(
        "activity to a webhook on loopback",
        "records/s",
        figures["pushed"],
        "`GET /activity`, 100 a page",
        figures["pulled"],
        at_least=1,
    )
