import json
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from audiences.identity import key_sets
from audiences.identity.tokens import issue_publisher_token
from messages_project.core.caching import forget_configuration
from messages_project.core.problems import Invalid
from messages_project.setup.applying import apply_setup
from publications.models import Publisher as PublisherRow
from tests.support.clients import Caller, Person, Publisher, event, ok, problem
from tests.support.workers import eventually

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
PEM = KEY.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
ISSUER = "https://login.example/"


def token(key=KEY, algorithm="RS256", kid="one", **changes):
    claims = {"iss": ISSUER, "aud": "messages", "sub": "svc", "iat": int(time.time()), "exp": time.time() + 600}
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    return jwt.encode(claims, key, algorithm, headers={"kid": kid})


def publishes(token):
    return Caller(token).post("/publications", event())


def reads(token):
    return Caller(token).get("/inbox/items")


def trust(**keys):
    common = {"issuer": ISSUER, "algorithms": ["RS256"], **keys}
    people = {"for": "people", "audience": "inbox", "tenants": ["acme"], "tenant_claim": "org", "person_claim": "oid"}
    enrollments = [{"tenant": "acme", "source": "/billing", "capabilities": ["publish"]}]
    apply_setup(
        {
            "issuers": {"workloads": {"for": "publishers", "audience": "messages", **common}, "staff": people | common},
            "publishers": {"builds": {"issuer": "workloads", "subject": "svc", "enrollments": enrollments}},
        }
    )


@pytest.fixture
def pem(world):
    trust(public_key=PEM.decode())


@pytest.fixture
def key_server(world, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            keys = [
                jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": kid}
                for kid, key in server.keys.items()
            ]
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": keys}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.status = {"one": KEY}, 200
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(key_sets, "REFETCH_SECONDS", 0)
        key_sets.key_set.cache_clear()
        trust(jwks_url=f"http://127.0.0.1:{server.server_port}/keys")
        yield server
        server.shutdown()


def test_an_outside_issuer_speaks_for_its_publishers_and_its_people(pem):
    assert ok(publishes(token()), 202)["acceptance"]["publisher"] == "builds"
    ok(reads(token(aud=["other", "inbox"], org="acme", oid="ada")))


def test_every_kind_of_bad_token_is_401(pem, ada, settings):
    built_in = jwt.decode(Publisher("billing").token, options={"verify_signature": False})
    bad = {
        "absent": None,
        "not a token": "é.b.c",
        "expired": token(exp=time.time() - 1),
        "not yet valid": token(nbf=time.time() + 3600),
        "no expiry": token(exp=None),
        "an expiry that is not a time": token(exp=[1]),
        "no subject": token(sub=None),
        "no audience": token(aud=None),
        "unsigned": token(None, "none"),
        "unsigned, as the built-in issuer": jwt.encode(built_in, None, "none"),
        "forged, as the built-in issuer": jwt.encode(built_in, "x" * 32),
        "another key": token(OTHER_KEY),
        "an algorithm that is not pinned": token(algorithm="RS512"),
        "another kind of key": token(ec.generate_private_key(ec.SECP256R1()), "ES256"),
        "a shared secret": token(settings.SIGNING_KEYS[0], "HS256"),
        "wrong audience": token(aud="other"),
        "wrong issuer": token(iss="https://other.example/"),
        "a person's, from outside": token(aud="inbox"),
        "a person's, built in": ada.token,
        "an unknown subject": token(sub="nobody"),
        "a subject that cannot be stored": token(sub="\0\ud800"),
        "an outside issuer, for a built-in publisher": token(sub="billing"),
        "the built-in issuer, for an outside publisher": Publisher("builds").token,
        "expired, built in": issue_publisher_token("billing", timedelta(seconds=-1)),
    }

    assert {name: publishes(each).status_code for name, each in bad.items()} == dict.fromkeys(bad, 401)
    assert publishes(None).headers["WWW-Authenticate"] == "Bearer"


def test_a_refusal_says_what_is_wrong_with_the_token(pem):
    for bad, reason in [
        (token(exp=None), 'missing the "exp" claim'),
        (token(sub=None), 'missing the "sub" claim'),
        (token(exp=time.time() - 3600), "Signature has expired"),
        (token(aud="other"), "Audience doesn't match"),
        (token(algorithm="RS512"), "alg value is not allowed"),
        (token(OTHER_KEY), "No key of its issuer made its signature"),
    ]:
        assert reason in problem(publishes(bad), 401)["detail"]


def test_a_person_must_be_an_active_member_of_a_tenant_that_the_issuer_speaks_for(pem, backend, ada):
    backend.put_person("grace", active=False)
    bad = [
        token(aud="inbox", org="globex", oid="ada"),
        token(aud="inbox", oid="ada"),
        token(aud="inbox", org="acme", sub="ada"),
        token(aud="inbox", org="acme", oid="grace"),
        token(org="acme", oid="ada"),
        Person("nobody").token,
        Person("grace").token,
        backend.token,
    ]

    assert [reads(each).status_code for each in bad] == [401] * len(bad)
    ok(reads(ada.token))


def test_revocation_ends_older_tokens_and_deactivation_all(billing):
    enrollments = [{"tenant": "acme", "source": "/billing", "capabilities": ["publish"]}]
    apply_setup({"publishers": {"billing": {"tokens_valid_after": datetime.now(UTC), "enrollments": enrollments}}})
    fresh = Publisher("billing")

    assert "revoked" in problem(billing.publish(event()), 401)["detail"]
    fresh.send()

    # As another process would, which cannot clear this one's cache.
    PublisherRow.objects.update(active=False)
    eventually(lambda: fresh.publish(event()).status_code == 401)


def test_a_signing_key_is_rotated_without_an_outage(billing, settings):
    settings.SIGNING_KEYS = ["n" * 32, *settings.SIGNING_KEYS]
    fresh = Publisher("billing")
    billing.send()
    settings.SIGNING_KEYS = ["n" * 32]
    forget_configuration()
    fresh.send()
    problem(billing.publish(event()), 401)


def test_a_key_set_is_fetched_again_for_a_new_key(key_server):
    ok(publishes(token()), 202)
    problem(publishes(token(OTHER_KEY, kid="two")), 401)

    key_server.keys = {"two": OTHER_KEY}

    ok(publishes(token(OTHER_KEY, kid="two")), 202)
    problem(publishes(token(jti="new")), 401)


def test_a_key_set_that_cannot_be_fetched_is_503_until_there_is_one_to_keep(key_server, monkeypatch):
    monkeypatch.setattr(key_sets, "FRESH_SECONDS", 0)
    key_server.status = 500
    problem(publishes(token()), 503, "unavailable")

    key_server.status = 200
    ok(publishes(token()), 202)

    key_server.status = 500
    ok(publishes(token(jti="new")), 202)


@pytest.mark.parametrize("claim", ["email", "phone_number"])
@pytest.mark.parametrize(
    ("verified", "status"), [(True, 200), ("true", 200), (None, 401), (False, 401), ("false", 401), ("", 401)]
)
def test_an_address_names_a_person_only_if_it_is_verified_or_its_issuer_is_trusted(backend, claim, verified, status):
    issuer = {"for": "people", "issuer": ISSUER, "audience": "inbox", "public_key": PEM.decode(), "tenants": ["acme"]}
    backend.put_person("lin")
    lins = token(aud="inbox", sub="ada", **{claim: "lin", f"{claim}_verified": verified})

    apply_setup({"issuers": {"staff": issuer | {"person_claim": claim}}})
    cure = ok(reads(lins), status).get("detail", "")
    assert (f"`{claim}_verified`" in cure and "`trust_unverified: true`" in cure) == (status == 401)

    for lenient in (issuer | {"person_claim": claim, "trust_unverified": True}, issuer):
        apply_setup({"issuers": {"staff": lenient}})
        ok(reads(lins))


def test_only_an_issuer_for_people_can_be_trusted_with_unverified_claims(world):
    with pytest.raises(Invalid, match="Only an issuer for people takes trust_unverified"):
        trust(public_key=PEM.decode(), trust_unverified=True)
