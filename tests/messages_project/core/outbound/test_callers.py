"""Everything that calls out shares one trust store, and all but webhooks go through the environment's proxy."""

import json
from contextlib import suppress

import pytest

from audiences.directory.settings import Pull
from audiences.identity import oidc
from audiences.identity.key_sets import KeySet
from audiences.models import Issuer
from audiences.scim.pull import remote
from messages_project.core.problems import Unavailable
from publications.outbox import webhooks
from publications.outbox.messages import OutboxMessage
from tests.messages_project.core.outbound.support import Proxy, reply, use_proxy
from tests.support.webhook import SECRET, WebhookServer


def webhook(url):
    return webhooks.send(url, SECRET, [OutboxMessage(1, 1, 0, "id", b"{}")]) == {"id": None}


def key_set(url):
    with suppress(Unavailable):
        return KeySet(url).keys_for("one")


def scim_pull(url):
    with suppress(remote.IncompletePull):
        return remote.DirectoryReader(Pull(url=url), "userName", lambda: None).read_twice()


def sign_in(url):
    issuer = Issuer(kind="people", issuer=url, oidc={"client_id": "inbox"})
    with suppress(oidc.SignInFailed), oidc._talking_to(issuer) as client:
        return client.fetch_access_token(code="code")


def suiting_all(server):
    document = {
        "keys": [{"kty": "oct", "kid": "one", "k": "a" * 43}],
        "totalResults": 0,
        "issuer": server.url,
        "token_endpoint": server.url,
        "access_token": "token",
        "token_type": "Bearer",
    }
    server.answer = lambda call: reply(json.dumps(document).encode())
    return server


each_caller = pytest.mark.parametrize("caller", [webhook, key_set, scim_pull, sign_in])


@each_caller
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", None])
def test_a_private_authority_is_trusted_only_when_it_is_named(secure, caller, variable):
    with suiting_all(secure(WebhookServer(), trusted_by=variable)) as server:
        assert bool(caller(server.url)) == bool(variable)

    assert {call.headers["User-Agent"] for call in server.calls} == ({"Messages"} if variable else set())


@each_caller
def test_only_webhooks_pass_the_proxy_by(secure, monkeypatch, caller):
    with suiting_all(secure(WebhookServer())) as server, Proxy(server) as proxy:
        use_proxy(monkeypatch, proxy.url)
        assert caller(server.url)

    assert len(proxy.tunnels) == (caller is not webhook)
