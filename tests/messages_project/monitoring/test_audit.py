import pytest

from messages_project.monitoring.audit import CHECKS, audit
from messages_project.setup.applying import apply_setup
from tests.support.clients import Publisher, ok
from tests.support.templates import save, untitled

DAMAGE = {
    "DELETE FROM publications_receipt": "its receipt",
    "DELETE FROM publications_notification": "its notification",
    "UPDATE publications_delivery SET processed = 0": "its batches",
    "UPDATE publications_delivery SET state = 'delivering'": "has a next step",
    "UPDATE publications_publication SET parent_id = NULL": "one child",
    "UPDATE inbox_counter SET unread = unread + 1": "counter matches",
    "DELETE FROM inbox_counter": "counter matches",
    "UPDATE inbox_item SET changed = 1": "share a number",
    "UPDATE inbox_item SET archived_at = now()": "place in the feed",
    "UPDATE inbox_counter SET sequence = sequence + 1": "place in the feed",
    "UPDATE publications_delivery SET retracted_at = now()": "stored its boundary",
    "UPDATE inbox_thread SET actor_count = 9": "a thread's totals",
    "DELETE FROM inbox_thread": "a thread's totals",
    "UPDATE inbox_item SET filed_type = 'other'": "is filed under",
    "UPDATE inbox_item SET urgent = true": "is marked urgent",
    "UPDATE inbox_item SET urgent = false": "is marked urgent",
    "UPDATE inbox_item SET grouped = false": "is grouped",
    "UPDATE inbox_item SET subject = NULL": "its publication's subject",
    "DELETE FROM audiences_person": "no item or summary is an orphan",
    "UPDATE publications_delivery SET withdrawn_at = now()": "swept",
    "UPDATE digests_attempt SET allowed = 0": "more attempts",
    "UPDATE digests_attempt SET outcome = 'failed'": "no address took it twice",
    "UPDATE digests_digest SET due_at = NULL": "unfinished digest",
    "DELETE FROM digests_digest": "entry or digest is an orphan",
    "UPDATE publications_publication SET sensitive_on = '[]'": "only on its channels",
    "UPDATE publications_publication SET sensitive_on = '[\"email\"]'": "a sensitive event expires",
    "UPDATE publications_publication SET actor = 'null' WHERE replaces IS NOT NULL": "the last actor",
    "UPDATE digests_digest SET state = 'skipped_empty'; UPDATE digests_entry SET outcome = 'deduplicated'": "stranded",
    "DELETE FROM digests_entry": "exactly one outcome",
    "DELETE FROM inbox_item": "exactly one outcome",
    """INSERT INTO publications_skipped (delivery_id, channel, reason, rule, people)
       SELECT delivery_id, 'email', 'off', '', people FROM publications_batch""": "exactly one outcome",
    "UPDATE publications_statistic SET count = count + 1 WHERE tenant_id = 0": "the statistics equal",
    "UPDATE publications_statistic SET day = day - 1 WHERE tenant_id <> 0": "the statistics equal",
    "UPDATE inbox_item SET was_read = true": "the statistics equal",
    "UPDATE publications_feedhead SET last = last - 1": "the activity lies within",
    """INSERT INTO publications_subscriber (name, url, secret, queue, activity)
       VALUES ('lost', '', '', 'lost', '{"tenants": "all"}')""": "a subscriber has a cursor",
    "UPDATE publications_record SET person_id = 0": "the activity lies within",
    """INSERT INTO messages_site_auditrecord (at, actor, via, action, person_id, kind, row_id, label, changes)
       VALUES (now(), '', 'api', 'person.changed', 0, 'person', '', '', '{"name": "Ada"}')""": "the audit log holds",
    "DELETE FROM publications_translation": "each of its languages",
    "DELETE FROM publications_file": "keeps the files",
    "UPDATE publications_publication SET attachments = NULL": "keeps the files",
    "DELETE FROM publications_fileuse": "a file is whole",
    "UPDATE publications_messagetemplate SET type = 'other'": "names a version",
    "UPDATE publications_messagetemplate SET live = 2": "only the newest is live",
    "UPDATE publications_publication SET template_version = NULL": "has wordings",
    "DELETE FROM publications_amended": "the last of its corrections",
    "UPDATE publications_publication SET replaces = 'other' WHERE replaces IS NOT NULL": "amended only by",
    """INSERT INTO audiences_address (tenant_id, person_id, provider, channel, address, label, since)
       SELECT 0, id, 'phones', 'push', 'shared', '', now() FROM audiences_person""": "in its person's tenant",
    "UPDATE digests_entry SET outcome = 'bounced'": "bounced only if",
    "UPDATE digests_entry SET outcome = 'resolved'": "resolved only if",
    "UPDATE digests_digest SET cutoff = '2100-01-01' WHERE mode = 'instant'": "does not leave early",
    """UPDATE digests_digest SET cutoff = '2100-01-01', mode = 'batched', period = period || '~gathered'
       WHERE mode = 'instant'""": "does not leave early",
    "UPDATE digests_digest SET period = period || '~gathered'": "is a closed batch",
    """UPDATE digests_digest SET mode = 'paused';
       UPDATE audiences_person SET preferences = '{"paused_until": "2100-01-01T00:00:00Z"}'""": "after a pause",
    """WITH erasure AS (
           INSERT INTO audiences_erasure (id, tenant_id, requested_by, requested_at)
           SELECT gen_random_uuid(), min(id), 'x', now() FROM audiences_tenant RETURNING id
       ) UPDATE audiences_person SET erasure_id = (TABLE erasure) WHERE external_id = 'ada'""": "erasure is pending",
}


def test_every_check_has_its_damage():
    assert all(any(words in promise for words in DAMAGE.values()) for promise in CHECKS)


@pytest.mark.breaks_a_promise
@pytest.mark.parametrize(("damage", "words"), DAMAGE.items())
def test_the_audit_finds_a_broken_promise(billing, workers, superuser, damage, words):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    save("For {{ tenant.name }}")
    notice = untitled(tenant=None, source="/status", everyone=True, tenants="all")
    ok(Publisher("status").post("/broadcasts", notice), 202)
    billing.send(priority="urgent", subject="task/42")
    billing.send(subject="task/42", attachments=[billing.attachment()])
    billing.send(replaces=billing.send(translations={"de": {"title": "Hallo"}})["id"], audience=None)
    workers.drain()
    assert not any(audit().values())

    with superuser.transaction():
        superuser.execute(f"SET LOCAL session_replication_role = replica; {damage}")

    assert any(words in promise for promise, rows in audit().items() if rows)
