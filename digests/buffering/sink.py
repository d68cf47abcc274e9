"""The digests' side of fanout."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from audiences.routing.channels import CHANNELS
from digests.buffering.buffers import append
from digests.buffering.counting import changing_entries
from digests.buffering.outcomes import entry_outcome
from digests.models import Entry
from messages_project.core.database.sql import execute, fetch
from publications.delivery.sinks import Counted, Holders, Share, Withdrawal, as_pairs
from publications.models import Delivery

# An attempt under way may still carry the entry, so that one is left to its result. Relies on one_last_entry.
_WAITING = f"""
    ARRAY(
        SELECT entry.id
        FROM unnest(%(publications)s::bigint[], %(people)s::bigint[]) AS pair(publication, person), LATERAL (
            SELECT id, digest_id FROM digests_entry
            WHERE publication_id = publication AND person_id = person
              AND outcome IN ('included', 'deduplicated') AND {Entry.IS_LAST}
            OFFSET 0
        ) entry
        WHERE (
            SELECT finished_at IS NULL AND lease_until IS NULL
            FROM digests_digest WHERE id = entry.digest_id
        )
    )
"""
_WITHDRAW = changing_entries(_WAITING, "outcome")
# An attempt that is under way, or that got no answer, may have arrived, and so it counts. Relies on one_last_entry.
_ALREADY_SENT = f"""
    SELECT channel, count(*)
    FROM unnest(%(publications)s::bigint[], %(people)s::bigint[]) AS pair(publication, person), LATERAL (
        SELECT channel, digest_id FROM digests_entry
        WHERE publication_id = publication AND person_id = person
          AND {Entry.IS_LAST} AND outcome <> 'bounced'
        OFFSET 0
    ) entry
    WHERE channel = ANY(%(channels)s::text[]) AND EXISTS (
        SELECT FROM digests_attempt attempt
        WHERE attempt.digest_id = entry.digest_id AND outcome <> 'failed' AND EXISTS (
            SELECT FROM digests_render render
            WHERE render.digest_id = entry.digest_id AND hash = render_hash
              AND publication = ANY(render.publications[1:shown])
              AND coalesce((inputs -> 'corrections' ->> publication::text)::bigint, 0) < %(correction)s
        )
        OFFSET 0
    )
    GROUP BY channel
"""
# Relies on one_last_entry.
_BY_OUTCOME = f"""
    SELECT publication_id, entry.channel, outcome, state, count(*), (
        SELECT resolution_id FROM publications_amended
        WHERE publication_id = (
            SELECT coalesce(parent_id, id) FROM publications_publication WHERE id = entry.publication_id
        )
    ) IS NOT NULL
    FROM digests_entry entry JOIN digests_digest digest ON digest.id = digest_id
    WHERE publication_id = ANY(%(ids)s::bigint[]) AND {Entry.IS_LAST}
    GROUP BY publication_id, entry.channel, outcome, state
"""


class DigestSink:
    def deliver(self, shares: Sequence[Share], *, now: datetime) -> None:
        append((share for share in shares if not share.is_inbox_item), now=now)

    def withdraw(self, withdrawals: Sequence[Withdrawal], *, now: datetime) -> None:
        for outcome in {withdrawal.outcome for withdrawal in withdrawals}:
            execute(_WITHDRAW, outcome=outcome, **as_pairs(w for w in withdrawals if w.outcome == outcome))

    def correct(self, holders: Sequence[Holders], correction_id: int, *, now: datetime) -> Mapping[str, int]:
        """What still waits needs nothing: the check before each attempt finds its render stale."""
        with_text = [channel.name for channel in CHANNELS.values() if channel.composer]
        return dict(fetch(_ALREADY_SENT, correction=correction_id, channels=with_text, **as_pairs(holders)))

    def resolve(self, holders: Sequence[Holders], *, now: datetime) -> None:
        execute(_WITHDRAW, outcome=Entry.Outcome.RESOLVED.value, **as_pairs(holders))

    def outcomes(self, deliveries: Mapping[int, Delivery]) -> Iterable[Counted]:
        for pk, channel, stored, state, people, is_resolved in fetch(_BY_OUTCOME, ids=list(deliveries)):
            yield Counted(pk, channel, entry_outcome(stored, state, deliveries[pk], is_resolved=is_resolved), people)
