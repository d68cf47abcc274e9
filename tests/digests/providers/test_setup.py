import pytest

from messages_project.core.problems import Invalid
from messages_project.setup.applying import apply_setup

PASSWORD = "a-long-password"
RELAY = {"kind": "smtp", "url": f"smtp://me:{PASSWORD}@127.0.0.1:9"}


@pytest.mark.parametrize(
    ("given", "key", "words"),
    [
        ({"kind": "owl"}, "kind", "smtp, anymail"),
        (RELAY | {"url": f"http://me:{PASSWORD}@host"}, "url", "smtp+tls://"),
        (RELAY | {"url": f"smtp://me:{PASSWORD}/x@host"}, "url", "percent-encoded"),
        (RELAY | {"rate": "fast"}, "rate", "such as"),
        (RELAY | {"connections": "0"}, "connections", "1"),
        (RELAY | {"rates": "1/s"}, "rates", "not known"),
        ({"kind": "anymail", "service": "console"}, "service", "postmark"),
        ({"kind": "anymail", "service": "postmark"}, "settings", "Give `server_token`"),
    ],
)
def test_a_provider_that_cannot_work_is_refused_at_its_key(db, given, key, words):
    with pytest.raises(Invalid) as refusal:
        apply_setup({"providers": {"relay": given}})

    [fault] = refusal.value.faults
    assert fault.location == ("providers", "relay", key) and words in fault.detail and PASSWORD not in fault.detail


@pytest.mark.parametrize("listed", [["nobody"], ["relay", "relay"], ["relay", "default"]])
def test_a_tenant_lists_known_providers_and_one_for_mail(db, listed):
    with pytest.raises(Invalid) as refusal:
        apply_setup({"providers": {"relay": RELAY}, "tenants": {"acme": {"providers": listed}}})

    assert refusal.value.faults[0].location == ("tenants", "acme", "providers", len(listed) - 1)


def test_apply_names_what_changed_and_never_its_value(db):
    assert apply_setup({"providers": {"relay": RELAY}}) == ["created provider relay"]
    assert apply_setup({"providers": {"relay": RELAY}}) == []
    assert apply_setup({"providers": {"relay": RELAY | {"rate": "1/s"}}}) == ["changed provider relay: rate"]
