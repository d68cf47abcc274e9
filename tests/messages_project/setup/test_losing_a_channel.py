import pytest
from django.core.management import CommandError

from audiences.queries import tenant_named
from messages_project.core.problems import Invalid
from messages_project.setup.applying import apply_setup
from tests.messages_project.setup.test_setup_file import apply as apply
from tests.support.addresses import outcome, register
from tests.support.clients import Publisher, ok
from tests.support.world import configure

WITHOUT = "tenants:\n  acme:\n    name: Other\n    providers: []"


def test_apply_discards_what_waits_on_a_channel_only_when_told_to(service, billing, workers, apply):
    billing.send("Sent")
    workers.drain()
    service.answers = [500]
    retrying = billing.send()
    workers.drain()
    configure(default={"chat": "daily"})
    buffered, retracted = billing.send(), billing.send()
    workers.drain()
    ok(billing.retract(retracted))

    for options in ([], ["--dry-run"]):
        with pytest.raises(
            CommandError, match=r"line 4: tenants\.acme\.providers: .* 2 messages wait .* --discard-waiting"
        ):
            apply(WITHOUT, *options)
    assert "discarded 2 messages that waited on chat in tenant acme" in apply(WITHOUT, "--dry-run", "--discard-waiting")
    assert (tenant_named("acme").name, tenant_named("acme").providers) == ("Acme Ltd", ["webhook"])

    apply(WITHOUT, "--discard-waiting")
    workers.drain()

    assert [outcome(billing, event, "chat") for event in (retrying, buffered)] == ["off", "off"]


def test_it_needs_no_option_while_nothing_is_lost(service, serve, smtp, billing, workers, apply):
    serve("webhook", name="spare"), serve("webhook", "sms", name="texts")
    apply_setup({"providers": {"post": {"kind": "smtp", "url": smtp.url}}})
    configure(providers=["webhook", "spare", "texts", "post"])
    configure(default={"chat": "daily", "email": "daily"})
    sent = billing.send()
    workers.drain()

    assert "providers[spare], providers[texts], providers[post]" in apply("tenants:\n  acme: {providers: [webhook]}")
    workers.drain()

    assert [outcome(billing, sent, channel) for channel in ("chat", "email")] == ["buffered"] * 2


def test_a_provider_cannot_move_to_another_channel(service):
    with pytest.raises(Invalid, match="webhook is a provider of chat"):
        apply_setup({"providers": {service.name: service.settings | {"channel": "sms"}}}, discard_waiting=True)


def test_a_template_cannot_take_the_channel_from_its_tenants_either(service, backend, workers, apply):
    template = {
        "provisioners": ["backend"],
        "settings": {"providers": [service.name], "default": {"chat": "daily"}},
        "enrollments": [{"publisher": "billing", "source": "/billing", "capabilities": ["publish"]}],
        "grants": [{"publisher": "backend", "capabilities": ["directory"]}],
    }
    apply_setup({"tenant_templates": {"customer": template}})
    ok(backend.put("/tenants/initech", {"template": "customer"}), 201)
    backend.tenant = "/tenants/initech"
    backend.put_person("ada")
    register(backend, service)
    Publisher("billing").send(tenant="initech")
    workers.drain()
    bare = "tenant_templates:\n  customer: {}\n"

    with pytest.raises(CommandError, match=r"line 2: tenant_templates\.customer.* initech.* 1 message waits"):
        apply(bare)
    apply(bare + "tenants:\n  initech: {providers: [webhook]}")

    assert tenant_named("initech").providers == ["webhook"]
