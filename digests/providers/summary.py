"""The in-app summary, whose provider is the inbox."""

from digests.channels import Outgoing, Result
from inbox.items.summaries import add_summary


class SummaryAdapter:
    def send(self, outgoing: Outgoing) -> Result:
        digest, render = outgoing.digest, outgoing.render
        is_there = add_summary(
            digest.person_id,
            token=digest.send_token or "",
            mode=digest.mode,
            publication_ids=render.publications,
            shown=render.shown,
            overflow=render.inputs.get("overflow"),
            now=outgoing.attempt.started_at,
        )
        return Result.sent("Added to the inbox.") if is_there else Result.outdated("All its entries were withdrawn.")

    def close(self) -> None:
        """It holds nothing open."""
