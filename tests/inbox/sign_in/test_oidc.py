"""Sign-in through a real OpenID provider, in a process of its own."""

import pytest
import requests
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from playwright.sync_api import expect

from messages_project.launcher.postgres import free_port
from messages_project.setup.applying import apply_setup
from tests.support.openid import openid_provider

FROM_A_MAIL = "/inbox/preferences?tenant=acme"


@pytest.fixture(scope="module")
def provider(_server_url):
    with openid_provider(_server_url) as started:
        yield started


@pytest.fixture
def set_up(provider, live, world):
    def set_up(**changes):
        issuer = {
            "for": "people",
            "issuer": provider.url,
            "audience": "messages-api",
            "jwks_url": f"{provider.url}/jwks",
            "tenants": ["acme"],
            "oidc": {"client_id": "inbox", "client_secret": "a secret"},
        }
        apply_setup({"issuers": {"corp": issuer | changes}})

    return set_up


class Traveller(requests.Session):
    def __init__(self, site):
        super().__init__()
        self.site, self.trust_env = site, False

    def log_in(self, name, path=FROM_A_MAIL):
        return self.get(self.get(self.site + path).url, params={"login": name})

    @property
    def is_signed_in(self):
        return self.get(f"{self.site}/inbox/", allow_redirects=False).status_code == 200


@pytest.fixture
def traveller(live):
    with Traveller(live) as session:
        yield session


def test_a_visitor_from_a_mail_goes_through_the_issuer_and_lands_where_the_link_pointed(set_up, page, live):
    set_up()

    page.goto(live + FROM_A_MAIL)
    page.fill("[name=login]", "ada")
    page.keyboard.press("Enter")

    page.wait_for_url(live + FROM_A_MAIL)
    expect(page.get_by_text("Email goes to ada@example.org")).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="You have signed out")).to_be_visible()
    page.get_by_role("link", name="Sign in").click()
    page.wait_for_url(f"{live}/inbox/")


def test_the_set_up_files_claims_name_the_person_and_the_tenant(set_up, traveller):
    set_up(tenants=["acme", "globex"], tenant_claim="org", person_claim="handle")

    assert "ada@globex.example" in traveller.log_in("ada@globex", "/inbox/preferences?tenant=globex").text


def test_an_issuer_may_have_a_fixed_key_and_a_client_with_no_secret(set_up, provider, traveller):
    set_up(jwks_url="", public_key=provider.public_key, oidc={"client_id": "public-inbox"})

    assert "ada@example.org" in traveller.log_in("ada").text


def test_an_account_in_another_tenant_than_the_links_is_asked_and_does_not_loop(set_up, traveller):
    set_up(tenants=["acme", "globex"], tenant_claim="org", person_claim="handle")

    assert "This link is for another account" in traveller.log_in("ada@globex").text


@pytest.mark.parametrize("login", ["stranger@acme", "grace@acme", "ada@globex", "ada"])
def test_only_an_active_member_of_the_issuers_tenants_gets_in(set_up, traveller, backend, login):
    set_up(tenant_claim="org", person_claim="handle")
    backend.put_person("grace", active=False)

    answer = traveller.log_in(login)

    assert (answer.status_code, traveller.is_signed_in) == (403, False)
    assert "That account has no inbox here" in answer.text


@pytest.mark.parametrize(
    ("claim", "login", "status"),
    [
        *((claim, "lin@acme", 200) for claim in ("email", "phone_number")),
        *((claim, login, 401) for claim in ("email", "phone_number") for login in ("lin@unverified", "lin@silent")),
        pytest.param("email", "lin@split", 200, id="only the user info vouches"),
        pytest.param("email", "lin@changed", 401, id="the user info vouches for another address"),
        pytest.param("email", "lin@detached", 401, id="the ID token vouches for no address"),
    ],
)
def test_an_unverified_address_signs_nobody_in(set_up, traveller, backend, caplog, claim, login, status):
    set_up(person_claim=claim)
    backend.put_person(login)

    answer = traveller.log_in(login)

    assert (answer.status_code, traveller.is_signed_in) == (status, status == 200)
    assert ("Verify your address" in answer.text) == ("trust_unverified" in caplog.text) == (status == 401)


@pytest.mark.parametrize("claim", ["email", "phone_number"])
def test_an_issuer_that_is_trusted_need_not_vouch(set_up, traveller, backend, claim):
    set_up(person_claim=claim, trust_unverified=True)
    backend.put_person("lin@silent")

    assert (traveller.log_in("lin@silent").status_code, traveller.is_signed_in) == (200, True)


def another_key():
    key = rsa.generate_private_key(65537, 2048).public_key()
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


@pytest.mark.parametrize(
    ("changes", "login"),
    [
        pytest.param({"algorithms": ["ES256"]}, "ada", id="another algorithm"),
        pytest.param({"jwks_url": "", "public_key": another_key()}, "ada", id="another key"),
        pytest.param({"oidc": {"client_id": "inbox", "client_secret": "wrong"}}, "ada", id="wrong secret"),
        pytest.param({}, "", id="cancelled"),
    ],
)
def test_what_the_issuer_does_not_confirm_signs_nobody_in(set_up, traveller, changes, login):
    set_up(**changes)

    answer = traveller.log_in(login)

    assert (answer.status_code, traveller.is_signed_in) == (403, False)
    assert "did not confirm who you are" in answer.text


def test_keys_come_from_the_set_up_file_and_not_from_discovery(set_up, provider, traveller):
    set_up(jwks_url=f"{provider.url}/no-keys-here")

    assert (traveller.log_in("ada").status_code, traveller.is_signed_in) == (503, False)


def test_a_provider_that_calls_itself_something_else_is_refused(set_up, provider, traveller, live):
    set_up(issuer=f"{provider.url}/")

    assert traveller.get(live + FROM_A_MAIL, allow_redirects=False).status_code == 403


def test_a_callback_works_once_and_only_in_the_browser_that_began_it(set_up, traveller, live):
    set_up()
    callback = next(step.url for step in traveller.log_in("ada").history if "/oidc/callback" in step.url)

    with Traveller(live) as another:
        assert (another.get(callback).status_code, another.is_signed_in) == (400, False)
    assert traveller.get(callback).status_code == 400


def test_an_issuer_that_is_away_is_a_page_that_says_so(set_up, visitor):
    set_up(issuer=f"http://127.0.0.1:{free_port()}")

    answer = visitor.get(FROM_A_MAIL)

    assert answer.status_code == 503
    assert "not answering" in answer.text


def test_a_target_on_another_site_is_not_followed(set_up, traveller, provider, live):
    set_up()

    assert traveller.log_in("ada", f"/inbox/sign-in?tenant=acme&next={provider.url}/jwks").url == f"{live}/inbox/"
