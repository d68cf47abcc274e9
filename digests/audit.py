"""Each query returns the rows that break the promise it is filed under."""

from audiences.routing.channels import CHANNELS
from digests.models import GATHERED

# On these, a digest goes to one address, even if that changes between its attempts.
_TO_ONE = ", ".join(repr(name) for name, channel in CHANNELS.items() if not channel.registers_addresses)
_IS_GATHERED = f"right(period, {len(GATHERED)}) = '{GATHERED}'"

CHECKS = {
    "no digest has more attempts than its profile allowed, or one off the record": f"""
        SELECT id AS digest, attempts_made, recorded, highest, too_many
        FROM digests_digest LEFT JOIN (
            SELECT digest_id, count(*) AS recorded, max(number) AS highest, bool_or(made > allowed) AS too_many
            FROM (
                SELECT digest_id, number, allowed, row_number() OVER (
                    PARTITION BY digest_id, CASE WHEN channel NOT IN ({_TO_ONE}) THEN (provider, "to") END
                    ORDER BY number
                ) AS made FROM digests_attempt JOIN digests_digest digest ON digest.id = digest_id
            ) attempt GROUP BY digest_id
        ) attempts ON digest_id = id
        WHERE too_many OR attempts_made <> coalesce(recorded, 0) OR recorded <> highest
    """,
    "a digest is sent if an address took it, and no address took it twice": f"""
        SELECT id AS digest, state, sent FROM digests_digest LEFT JOIN (
            SELECT digest_id, count(*) AS sent, count(DISTINCT (provider, "to")) AS addresses
            FROM digests_attempt WHERE outcome = 'sent' GROUP BY digest_id
        ) attempts ON digest_id = id
        WHERE sent > CASE WHEN channel NOT IN ({_TO_ONE}) THEN addresses ELSE 1 END
           OR (sent IS NOT NULL) <> (state = 'sent')
    """,
    "an address is in its person's tenant": """
        SELECT a.id AS address, a.person_id AS person FROM audiences_address a
        JOIN audiences_person person ON person.id = a.person_id
        WHERE person.tenant_id <> a.tenant_id
    """,
    "a suppression is in its person's tenant, names its provider unless it is of mail, and names a STOP's sender": """
        SELECT s.id AS suppression, s.person_id AS person FROM audiences_suppression s
        JOIN audiences_person person ON person.id = s.person_id
        WHERE person.tenant_id <> s.tenant_id OR (channel = 'email') <> (provider = '')
           OR (reason = 'stopped') <> (stopped_sender <> '')
    """,
    "an entry is bounced only if its provider said so": """
        SELECT digest_id AS digest, id AS entry FROM digests_entry entry
        WHERE outcome = 'bounced' AND NOT EXISTS (
            SELECT FROM digests_attempt attempt JOIN digests_feedback ON attempt_id = attempt.id
            WHERE attempt.digest_id = entry.digest_id AND kind = 'bounced'
        )
    """,
    "a delayed message does not leave early": f"""
        SELECT digest.id AS digest, cutoff, started_at
        FROM digests_digest digest JOIN digests_attempt ON digest_id = digest.id
        WHERE (mode = 'instant' OR {_IS_GATHERED}) AND cutoff > opened_at AND started_at < cutoff
    """,
    "what was gathered after a change to instant is a closed batch": f"""
        SELECT id AS digest, mode, state FROM digests_digest digest
        WHERE {_IS_GATHERED} AND (mode <> 'batched' OR state = 'buffering')
    """,
    "the catch-up after a pause does not close before the pause ends": """
        SELECT digest.id AS digest, cutoff
        FROM digests_digest digest JOIN audiences_person person ON person.id = person_id
        WHERE mode = 'paused' AND state = 'buffering' AND cutoff < (preferences ->> 'paused_until')::timestamptz
    """,
    "a sensitive publication goes alone, and only on its channels": """
        SELECT publication.id AS publication, digest_id AS digest, entry.channel, mode
        FROM publications_publication publication JOIN digests_entry entry ON publication_id = publication.id
        JOIN digests_digest digest ON digest.id = digest_id
        WHERE sensitive_on IS NOT NULL AND (
            mode <> 'instant' OR NOT sensitive_on ? entry.channel
            OR EXISTS (SELECT FROM digests_entry other WHERE other.digest_id = digest.id AND other.id <> entry.id)
            OR EXISTS (SELECT FROM digests_render render WHERE render.digest_id = digest.id AND NOT sensitive)
        )
    """,
    "an unfinished digest has a next step": """
        SELECT id AS digest, state FROM digests_digest
        WHERE due_at IS NULL AND state NOT IN ('sent', 'failed', 'skipped_empty')
    """,
    "an entry ends as resolved only if its publication was": """
        SELECT entry.id AS entry, p.id AS publication
        FROM digests_entry entry JOIN publications_publication p ON p.id = entry.publication_id
        LEFT JOIN publications_amended amended ON amended.publication_id = coalesce(p.parent_id, p.id)
        WHERE outcome = 'resolved' AND resolution_id IS NULL
    """,
    "no entry is stranded, and no entry or digest is an orphan": """
        SELECT digest.id AS digest, entry.id AS entry, state, outcome
        FROM digests_entry entry FULL JOIN digests_digest digest ON digest.id = entry.digest_id
        LEFT JOIN audiences_person person ON person.id = digest.person_id AND person.tenant_id = digest.tenant_id
        LEFT JOIN publications_publication publication ON publication.id = entry.publication_id
        WHERE person.id IS NULL OR entry.id IS NOT NULL AND publication.id IS NULL
           OR (entry.person_id, entry.channel) <> (digest.person_id, digest.channel)
           OR (state = 'skipped_empty' OR carried_over_at IS NOT NULL) AND (
               outcome = 'included' OR outcome = 'deduplicated' AND NOT EXISTS (  -- What superseded it.
                   SELECT FROM digests_entry other
                   WHERE other.digest_id = digest.id AND other.outcome NOT IN ('deduplicated', 'retracted')
               )
           )
    """,
}
