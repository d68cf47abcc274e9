"""Mail whose links are tracked, against the same mail with `track_clicks` off."""

from collections.abc import Iterator
from functools import partial

from benchmarks.driving import event, set_up
from benchmarks.harness import Row, alternate, installation, scaled
from benchmarks.mailing import send_buffers
from benchmarks.parts.markdown_mail import COMMENT
from tests.support.mail import MailServer

PEOPLE, ENTRIES = scaled(2000), 5
URL = "https://acme.example/tasks/1042"
CONTENT = {"body": COMMENT, "format": "markdown", "url": URL, "actions": [{"label": "Reply", "url": f"{URL}/reply"}]}


def run() -> Iterator[Row]:
    with MailServer() as smtp, installation(EMAIL_URL=smtp.url) as up, up.as_owner() as owner:
        categories = {"tracked": {"email": "daily", "track_clicks": True}, "plain": {"email": "daily"}}
        publisher = set_up(up, "acme", categories=categories)
        publisher.add_people("acme", PEOPLE)

        def daily(type: str) -> float:
            for _ in range(ENTRIES):
                published = event("acme", type=type)
                published["data"] |= CONTENT
                publisher.deliver(published)
            owner.execute("VACUUM ANALYZE")
            taken = send_buffers(owner, smtp, PEOPLE)
            assert ("/inbox/go/" in smtp.accepted[-1].html) == (type == "tracked")
            return PEOPLE / taken

        daily("plain")
        rates = alternate(tracked=partial(daily, "tracked"), plain=partial(daily, "plain"))
        work = f"{PEOPLE:,} daily digests of {ENTRIES} comments, each with three tracked links"
        yield Row(work, "sends/s", rates["tracked"], "not tracked", rates["plain"], at_least=0.9)
