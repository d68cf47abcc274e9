"""Operators' sign-in through a real OpenID provider."""

import json
from datetime import timedelta
from urllib.parse import urlencode, urlsplit

import jwt
import pytest
import requests
import yaml
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.utils import timezone
from playwright.sync_api import expect

from audiences.models import Issuer, Operator
from messages_project.console.sign_in import throttle
from messages_project.core.admin.scope import Role
from messages_project.core.problems import Invalid
from messages_project.launcher.postgres import free_port
from messages_project.setup.applying import apply_setup
from tests.messages_project.console.sign_in.support import USERS, is_in, recorded, turn_passwords_off
from tests.support.clients import API
from tests.support.console import PASSWORD, Console, operator, page_of, words
from tests.support.needs import shared
from tests.support.openid import openid_provider
from tests.support.workers import together

ROLES = {
    "platform": {"role": "administrator"},
    "support-eu": {"role": "support", "tenants": ["acme"]},
    "writers": {"role": "editor", "tenants": ["globex"]},
}
STAFF = {"for": "operators", "oidc": {"client_id": "console", "client_secret": "a secret"}, "roles_claim": "groups"}
SAM = "sam@example.org"


@pytest.fixture(scope="module")
def provider(_server_url):
    with openid_provider(_server_url) as started:
        yield started


@pytest.fixture
def set_up(provider, live, world):
    def set_up(name="staff", **changes):
        apply_setup({"issuers": {name: STAFF | {"issuer": provider.url, "roles": ROLES} | changes}})

    set_up()
    return set_up


def answer_of_issuer(address, name, claims):
    """The path and query with which the issuer sends the browser back."""
    with requests.Session() as browser:
        browser.trust_env = False
        login = {"login": name, "claims": json.dumps(claims)}
        resumed = browser.get(browser.get(address).url, params=login, allow_redirects=False)
        back = urlsplit(browser.get(resumed.headers["Location"], allow_redirects=False).headers["Location"])
    return f"{back.path}?{back.query}"


class Browser(Console):
    def callback(self, name=SAM, claims=None, **query):
        begun = self.get(f"/admin/oidc/login?{urlencode({'issuer': 'staff'} | query)}")
        return answer_of_issuer(begun["Location"], name, claims or {})

    def sign_on(self, *groups, name=SAM, claims=None, **query):
        self.answer = self.get(self.callback(name, claims or {"userinfo": {"groups": groups}}, **query))
        return self


def roles():
    return sorted(map(str, Operator.objects.filter(user__sign_on__isnull=False)))


def test_a_browser_goes_through_the_issuer_and_lands_on_the_page_it_asked_for(set_up, page, live):
    Browser().sign_on("support-eu")  # The issuer remembers the groups.
    page.goto(f"{live}/admin/account/")
    page.get_by_role("link", name="Log in with staff").click()
    page.fill("[name=login]", SAM)
    page.keyboard.press("Enter")

    page.wait_for_url(f"{live}/admin/account/")
    expect(page.get_by_text("support in acme")).to_be_visible()

    # A form that is sent after the session has ended must not be led to the issuer: the policy would block it.
    Session.objects.all().delete()
    page.locator(".account summary").click()
    page.get_by_role("button", name="Log out").click()
    page.get_by_role("link", name="Log in with staff").click()
    page.wait_for_url(f"{live}/admin/")


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("groups", {"id_token": {"groups": ["other", "support-eu", None, {}], "email": SAM}}),
        ("groups", {"userinfo": {"groups": "support-eu"}}),
        ("groups", {"userinfo": {"groups": {"support-eu": {"1": "acme.example"}}}}),
        ("groups", {"id_token": {"groups": ["support-eu"]}, "userinfo": {"groups": ["platform"]}}),
        (
            "realm_access.roles",
            {"id_token": {"realm_access": {}}, "userinfo": {"realm_access": {"roles": ["support-eu"]}}},
        ),
        ("https://acme.example/roles", {"id_token": {"https://acme.example/roles": ["support-eu"]}}),
    ],
)
def test_the_claim_is_found_in_each_form_that_issuers_use(set_up, claim, claims):
    set_up(roles_claim=claim)

    assert is_in(Browser().sign_on(claims=claims))
    assert roles() == ["support in acme"]


def test_the_settings_can_name_the_scope_that_a_claim_needs(set_up):
    claims = {"userinfo": {"teams": ["platform"]}}
    set_up(roles_claim="teams")
    assert not is_in(Browser().sign_on(claims=claims))

    set_up(roles_claim="teams", oidc=STAFF["oidc"] | {"scopes": ["acme:teams"]})
    assert is_in(Browser().sign_on(claims=claims))


@pytest.mark.parametrize("groups", [None, [], ["Platform"], "not platform", "platform,writers", True, [["platform"]]])
def test_with_no_match_there_is_no_entry_and_no_account(set_up, groups):
    sam = Browser().sign_on(claims={"userinfo": {"groups": groups}})

    assert (sam.answer.status_code, is_in(sam), User.objects.exists()) == (403, False, False)
    assert "has no role in this console" in sam.answer.text
    assert recorded("changes") == [{"reason": "no role", "issuer": "staff", "sub": SAM, "address": "127.0.0.1"}]


def test_roles_follow_the_claims_also_in_sessions_that_are_open(set_up):
    first = Browser().sign_on("platform")
    assert (roles(), first.get(USERS).status_code) == (["administrator in all tenants"], 200)

    Browser().sign_on("support-eu", "writers")
    assert (roles(), first.get(USERS).status_code) == (["editor in globex", "support in acme"], 403)

    assert not is_in(Browser().sign_on("former-staff"))
    assert roles() == []
    assert is_in(Browser().sign_on("platform"))
    assert not is_in(first)
    assert [
        (actor, changes["roles"]["after"]) for actor, changes in recorded("actor", "changes") if "roles" in changes
    ] == [
        ("issuer staff", ["administrator in all tenants"]),
        ("issuer staff", ["editor in globex", "support in acme"]),
        ("issuer staff", []),
        ("issuer staff", ["administrator in all tenants"]),
    ]


def test_an_account_is_its_subject_and_never_joins_another_of_its_name_or_address(set_up):
    operator(SAM, is_superuser=True)
    User.objects.update(email=SAM)

    def as_sam(subject, email=SAM):
        claims = {"userinfo": {"groups": ["support-eu"], "email": email}}
        return Browser().sign_on(name=subject, claims=claims).get("/admin/account/").wsgi_request.user

    first, second, renamed = as_sam("one"), as_sam("two"), as_sam("one", "samantha@example.org")

    assert [first.username, second.username] == [f"{SAM} (staff)", f"{SAM} (staff) 2"]
    assert (renamed, renamed.email, renamed.is_superuser) == (first, "samantha@example.org", False)


@pytest.mark.long
def test_the_same_subject_at_another_provider_is_someone_else(set_up, live):
    sam = Browser().sign_on("platform")
    with openid_provider(live) as another:
        set_up(issuer=another.url)
        assert is_in(Browser().sign_on("writers"))

    assert (is_in(sam), User.objects.count()) == (False, 2)


def test_racing_first_sign_ins_make_one_account(set_up):
    browsers = [Browser() for _ in range(3)]
    callbacks = {each: each.callback(claims={"userinfo": {"groups": ["writers"]}}) for each in browsers}

    together([lambda each=each: each.get(callbacks[each]) for each in browsers])

    assert (all(map(is_in, browsers)), User.objects.count(), roles()) == (True, 1, ["editor in globex"])


def test_the_session_ends_twelve_hours_after_sign_in_whatever_is_done_in_it(set_up, clock, backend):
    sam = Browser().sign_on("platform")
    clock.advance(hours=11, minutes=59)
    link = backend.post(f"{backend.tenant}/sign-in", {"person": "ada"}).json()["url"]
    assert sam.post(urlsplit(link).path).status_code == 303  # The inbox renews and saves the same session.
    assert is_in(sam)

    clock.advance(minutes=1)
    assert not is_in(sam)


@pytest.mark.parametrize(
    ("changes", "stays"),
    [
        ({"roles": ROLES | {"new": {"role": "viewer"}, "platform": {"role": "viewer"}}}, True),
        ({"oidc": {"client_id": "console", "client_secret": "another"}}, True),
        ({"roles": ROLES | {"support-eu": {"role": "support", "tenants": ["globex"]}}}, False),
        ({"roles": {}}, False),
        ({"roles_claim": "teams"}, False),
        ({"oidc": {"client_id": "another"}}, False),
    ],
)
def test_a_session_ends_when_the_settings_that_gave_its_roles_change(set_up, changes, stays):
    sam = Browser().sign_on("support-eu")
    set_up(**changes)
    assert is_in(sam) == stays


def test_a_later_sign_in_does_not_bring_back_a_session_that_has_ended(set_up):
    stolen = Browser().sign_on("support-eu")
    set_up(roles={"support-eu": {"role": "administrator"}})
    assert (is_in(Browser().sign_on("support-eu")), is_in(stolen)) == (True, False)


def test_a_removed_issuer_signs_its_accounts_out_and_finishes_no_sign_in(set_up, root):
    sam, late = Browser().sign_on("platform"), Browser()
    callback = late.callback(claims={"userinfo": {"groups": ["platform"]}})

    root.confirm(root.get(page_of(Issuer.objects.get()).replace("change", "delete")))

    assert (is_in(sam), late.get(callback).status_code, is_in(late)) == (False, 400, False)
    assert "an issuer that has been removed" in root.read(USERS)


def test_an_administrator_can_only_shut_such_an_account_out_and_it_stays_out(set_up, root):
    sam = Browser().sign_on("support-eu")
    user = User.objects.get(email=SAM)
    assert "Its issuer manages this account" in root.read(page_of(user))
    assert "issuer staff" in root.read(USERS)

    role = {"roles-TOTAL_FORMS": 1, "roles-INITIAL_FORMS": 0, "roles-0-role": "operator", "roles-0-all_tenants": "on"}
    root.save(page_of(user), is_active=None, is_superuser="on", username="sam", **role)
    assert (User.objects.filter(username=user.username, is_superuser=False).count(), roles()) == (
        1,
        ["support in acme"],
    )
    assert not is_in(sam)

    Issuer.objects.all().delete()
    set_up("renamed")
    again = Browser().sign_on("platform", issuer="renamed")
    assert (again.answer.status_code, is_in(again)) == (403, False)
    assert "deactivated" in again.answer.text


def test_it_has_no_password_and_cannot_get_one(set_up, root, settings):
    settings.SECOND_FACTOR_REQUIRED = True
    sam = Browser().sign_on("platform")
    user, new = User.objects.get(email=SAM), {"password1": PASSWORD, "password2": PASSWORD, "usable_password": "true"}

    for path in ("/admin/password_change/", "/admin/account/second-factor/", f"{USERS}{user.pk}/password/"):
        assert (sam.get(path).status_code, sam.post(path, new).status_code) == (403, 403), path
    with pytest.raises(CommandError, match="has no password"):
        call_command("changepassword", user.username)
    assert not User.objects.get(email=SAM).has_usable_password()

    user.set_password(PASSWORD)
    user.save()
    assert "do not match" in Console().post("/admin/login/", {"username": user.username, "password": PASSWORD}).text


def test_with_passwords_off_only_the_issuer_lets_anyone_in(set_up, root, settings):
    turn_passwords_off(settings)
    stranger, sam = Console(), Browser().sign_on("platform")

    assert 'type="password"' not in stranger.read("/admin/login/")
    assert stranger.post("/admin/login/", {"username": "root", "password": PASSWORD}).status_code == 403
    assert [is_in(each) for each in (stranger, root, sam)] == [False, False, True]
    for path in (f"{USERS}add/", f"{USERS}{User.objects.get(username='root').pk}/password/"):
        assert sam.get(path).status_code == 403


def test_next_leads_only_to_this_site(set_up, provider):
    elsewhere = urlsplit(provider.url).netloc
    for target in (provider.url, f"//{elsewhere}", f"/\\{elsewhere}", f"/\t/{elsewhere}", "javascript:1", "/" * 3000):
        assert Browser().sign_on("platform", next=target).answer["Location"] == "/admin/"
    assert Browser().sign_on("platform", next="/admin/why/?a=b&c").answer["Location"] == "/admin/why/?a=b&c"


def test_a_callback_works_once_and_only_in_the_browser_that_began_it(set_up):
    sam, another = Browser(), Browser()
    callback = sam.callback(claims={"userinfo": {"groups": ["platform"]}})
    second_tab = sam.callback(claims={"userinfo": {"groups": ["platform"]}})

    assert (another.get(callback).status_code, is_in(another)) == (400, False)
    assert [sam.get(each).status_code for each in (callback, callback, second_tab)] == [302] * 3
    sam.post("/admin/logout/")
    assert (sam.get(callback).status_code, is_in(sam)) == (400, False)
    assert recorded() == ["user.roles_changed", "user.signed_in", "user.signed_in", "user.signed_out"]


@pytest.mark.parametrize(
    ("changes", "name", "status"),
    [
        ({"algorithms": ["ES256"]}, SAM, 403),
        ({"oidc": {"client_id": "console", "client_secret": "wrong"}}, SAM, 403),
        ({}, "", 403),
        ({}, "nul\x00", 403),
    ],
)
def test_what_the_issuer_does_not_confirm_signs_nobody_in(set_up, changes, name, status):
    set_up(**changes)
    sam = Browser().sign_on("platform", name=name)

    assert (sam.answer.status_code, is_in(sam), recorded()) == (status, False, ["user.sign_in_failed"])


def test_a_stranger_cannot_fill_the_log(set_up, monkeypatch):
    monkeypatch.setattr(throttle, "MOST_FROM_ADDRESS", 2)
    assert [Browser().sign_on(name="").answer.status_code for _ in range(3)] == [403] * 3
    assert len(recorded()) == 2


def test_an_issuer_that_is_away_leaves_the_password_form(set_up):
    set_up(issuer=f"http://127.0.0.1:{free_port()}")
    answer = Console().get("/admin/oidc/login?issuer=staff")

    assert (answer.status_code, 'type="password"' in answer.text) == (503, True)
    assert "not answering" in words(answer.text)


def test_neither_the_console_nor_the_inbox_finishes_the_others_sign_in(set_up, provider):
    people = {"for": "people", "issuer": provider.url, "audience": "api", "jwks_url": f"{provider.url}/jwks"}
    apply_setup({"issuers": {"corp": people | {"tenants": ["acme"], "oidc": {"client_id": "public-inbox"}}}})
    ada, claims = Browser(), {"userinfo": {"groups": ["platform"]}}
    of_inbox = answer_of_issuer(ada.get("/inbox/sign-in?tenant=acme")["Location"], "ada", claims)
    of_console = ada.callback("ada", claims)

    assert ada.get("/admin/oidc/login?issuer=corp").status_code == 404
    assert ada.get(of_inbox.replace("/inbox/", "/admin/") + "&issuer=staff").status_code == 400
    assert ada.get(of_console.replace("/admin/", "/inbox/")).status_code == 400
    assert (ada.get(of_inbox).status_code, is_in(ada)) == (303, False)


def test_the_api_takes_no_token_of_an_issuer_for_operators(set_up, provider):
    key = ec.generate_private_key(ec.SECP256R1())
    public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    set_up(public_key=public, algorithms=["ES256"], audience="console")

    for subject, path in (("ada", "inbox/counts"), ("backend", "tenants/acme/people")):
        claims = {"iss": provider.url, "aud": "console", "sub": subject, "exp": timezone.now() + timedelta(hours=1)}
        answer = Console().get(f"{API}/{path}", headers={"Authorization": f"Bearer {jwt.encode(claims, key, 'ES256')}"})
        assert (answer.status_code, "Its issuer is not set up" in answer.text) == (401, True)
    with pytest.raises(Invalid, match="staff is for operators"):
        apply_setup({"publishers": {"backend": {"issuer": "staff"}}})


@pytest.mark.parametrize(
    ("changes", "cure"),
    [
        *(({"roles": {"x": {"role": "support", "tenants": none}}}, "Give `all`, or a list") for none in ([], None, "")),
        ({"roles": {"x": {"role": "support", "tenants": ["acne"]}}}, "There is no tenant acne"),
        ({"roles": {"x": {"role": "root"}}}, ", ".join(map(repr, Role.values[:-1])) + f" or '{Role.values[-1]}'"),
        ({"roles_claim": ""}, "Name the `roles_claim`"),
        ({"oidc": None}, "Give `oidc`"),
        ({"issuer": "login.acme.example"}, "Give the provider's address"),
        ({"audience": "api"}, "Remove `audience`"),
        ({"tenants": ["acme"]}, "Only an issuer for people takes tenants"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(world, changes, cure):
    with pytest.raises(Invalid, match=cure):
        apply_setup({"issuers": {"staff": STAFF | {"issuer": "https://login.acme.example", "roles": ROLES} | changes}})


def test_the_specifications_example_applies_as_it_is_written(world):
    example = yaml.safe_load(shared("examples/additions.yaml").read_text())
    setup = {"issuers": example["issuers"]}

    assert (apply_setup(setup), apply_setup(setup)) == (["created issuer staff"], [])
    assert Issuer.objects.get().roles["platform"] == {"role": "administrator", "tenants": "all"}
