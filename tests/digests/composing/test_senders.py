import pytest

from tests.support.clients import event, pointers


@pytest.mark.parametrize(
    "reply_to", ["nobody", "a@example.org, b@example.org", "a@example.org\r\nBcc: b@example.org", "é@example.org", ""]
)
def test_acceptance_and_the_preview_refuse_a_reply_address_that_a_tenant_could_not_have(billing, backend, reply_to):
    sent = event(reply_to=reply_to)

    assert pointers(billing.publish(sent)) == ["/data/reply_to"]
    assert pointers(backend.post("/tenants/acme/preview", sent)) == ["/data/reply_to"]
