"""Mail with a Markdown body, against the same words as plain text."""

from collections.abc import Iterator
from functools import partial

from benchmarks.driving import event, set_up
from benchmarks.harness import Row, alternate, installation, scaled, seconds, wait_until
from benchmarks.mailing import UNDER_WAY, send_buffers
from tests.support.mail import MailServer

PEOPLE, ENTRIES = scaled(2000), 5
COMMENT = "> Can we ship on Friday?\n\n**Yes**, once `billing` is done. See [the plan](https://acme.example/plan)."
INVOICE = """Your invoice for **March** is ready. [Write to us](https://acme.example/help) if anything is wrong.

| item | amount |
|---|--:|
| Seats | €1,440.00 |
| Storage | €45.00 |
| **Total** | **€1,485.00** |

> Thank you for staying with us.
"""


def run() -> Iterator[Row]:
    with MailServer() as smtp, installation(EMAIL_URL=smtp.url) as up, up.as_owner() as owner:
        publisher = set_up(up, "acme", categories={"instant": {"email": "instant"}, "mailed": {"email": "daily"}})
        publisher.add_people("acme", PEOPLE)

        def written(type: str, body: str, format: str) -> dict:
            published = event("acme", type=type)
            if format == "template":
                return published | {"data": {"audience": published["data"]["audience"]}}
            published["data"] |= {"body": body, "format": format}
            return published

        def instant(format: str) -> float:
            owner.execute("VACUUM ANALYZE")
            smtp.accepted.clear(), smtp.calls.clear()
            publisher.publish(written("instant", INVOICE, format))
            taken = seconds(lambda: wait_until(lambda: len(smtp.accepted) >= PEOPLE))
            wait_until(lambda: not owner.execute(UNDER_WAY).rowcount)
            assert ("<strong>March" in smtp.accepted[-1].html) == (format != "text")
            return PEOPLE / taken

        def daily(format: str) -> float:
            for _ in range(ENTRIES):
                publisher.deliver(written("mailed", COMMENT, format))
            owner.execute("VACUUM ANALYZE")
            return PEOPLE / send_buffers(owner, smtp, PEOPLE)

        def greeting(format: str) -> float:
            return instant("template" if format == "markdown" else format)

        text = {"title": "Your invoice", "body": f"Hello {{{{ person.name }}}},\n\n{INVOICE}"}
        up.apply({"templates": {"instant": {"languages": {"en": text}}}})
        instant("text")
        works = {
            f"instant mail with a table and a quote, to {PEOPLE:,} people": instant,
            "the same, from a template that greets each reader by name": greeting,
            f"{PEOPLE:,} daily digests of {ENTRIES} Markdown comments": daily,
        }
        for work, rate in works.items():
            rates = alternate(markdown=partial(rate, "markdown"), text=partial(rate, "text"))
            yield Row(work, "sends/s", rates["markdown"], "as plain text", rates["text"], at_least=0.9)
