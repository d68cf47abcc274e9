from digests.models import Digest
from tests.support.clients import ok
from tests.support.console import mail_at_once
from tests.support.maintenance import maintain


def test_a_failed_digest_is_pruned_once_nothing_in_it_can_be_carried_over(clock, billing, workers, smtp):
    mail_at_once(retention={"digests": "1d"})
    retracted, smtp.answer = billing.send(), "554 No"
    billing.send(people=["grace"])
    workers.drain()
    ok(billing.retract(retracted))
    for _ in range(2):
        workers.drain()
        clock.advance(days=5)

    maintain("prune")

    assert Digest.objects.get().person.name == "Grace"
