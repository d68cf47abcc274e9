import pytest
from aiosmtpd.smtp import AuthResult

from audiences.models import Provider, Tenant
from audiences.queries import tenant_named
from digests.providers.registry import provider_named
from messages_project.console.settings import controls
from messages_project.console.settings.provider_forms import new_providers
from messages_project.setup.applying import apply_setup
from tests.support.clients import ok
from tests.support.console import mail_at_once, operator, page_of, words
from tests.support.mail import MailServer
from tests.support.providers import explanation, provide
from tests.support.world import configure

ADD = "/admin/audiences/provider/add/?kind="


def page(name="relay"):
    return page_of(Provider.objects.get(name=name))


def removal(name="relay"):
    return page(name).replace("change", "delete")


def stored(name="relay"):
    return Provider.objects.get(name=name).settings


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_a_newcomer_makes_a_provider_and_tests_it_in_a_tenant_with_no_people(root):
    root.save("/admin/audiences/tenant/add/", key="initech", mail_from="hello@initech.example")
    password, signed_in = " p@ss/w:rd#é ", []

    def check(server, session, envelope, mechanism, given):
        signed_in.append((given.login.decode(), given.password.decode()))
        return AuthResult(success=True)

    with MailServer(authenticator=check, auth_require_tls=False) as server:
        fields = {"host": "127.0.0.1", "port": server.port, "security": "smtp", "user": "me@x", "password": password}
        saved = root.confirm(root.get(f"{ADD}smtp"), name="relay", tenants=["initech"], **fields)
        assert "Send a test" in saved and 'value="initech"' in saved and "providers/relay/feedback" in saved
        test = {"action": "test", "provider": "relay", "tenant": "initech", "address": "me@example.org"}
        assert root.post("/admin/providers/", test | {"from_its_page": 1})["Location"] == page()

    assert (server.only()["From"], signed_in) == ("initech <hello@initech.example>", [("me@x", password)])
    assert "already one of this name" in root.refusals(f"{ADD}smtp", name="relay", **fields)["name"][0]


@pytest.mark.parametrize("name", ["My mail", ""])
def test_a_wrong_name_hides_no_other_mistake_and_saves_nothing(root, name):
    assert set(root.refusals(f"{ADD}smtp", name=name, host="127.0.0.1:25")) == {"name", "host"}
    assert set(root.refusals(f"{ADD}smtp", name=name, host="127.0.0.1", tenants=["acme"])) == {"name"}
    assert not Provider.objects.exists()


def test_a_wrong_key_hides_no_other_mistake_of_a_tenant(root):
    refused = root.refusals("/admin/audiences/tenant/add/", key="Acme Inc", timezone="berlin", mail_from="acme")
    assert set(refused) == {"key", "timezone", "mail_from"}


def test_every_kind_says_what_it_lacks(root):
    for kind in new_providers():
        assert len(root.refusals(ADD + kind, name="default")) > 1, kind
    assert not Provider.objects.exists()


def test_a_mail_service_asks_for_its_own_settings(root):
    assert set(root.refusals(f"{ADD}mailjet", name="relay")) == {"settings.api_key", "settings.secret_key"}
    root.save(f"{ADD}postmark", name="relay", **{"settings.server_token": " t0ken\n", "settings.debug_api_requests": 1})
    assert stored() == {"kind": "anymail", "service": "postmark", "settings": {"server_token": "t0ken"}}


def test_a_refused_form_does_not_repeat_a_secret_wherever_it_was_typed(root):
    typed = {"host": "smtp://me:hunter2@mail.example", "user": "hunter3", "password": "hunter3"}
    refused = root.submit(root.get(f"{ADD}smtp"), name="relay", **typed)
    assert "Give only the host" in refused.text and "hunter" not in refused.text
    assert refused.text.count("type this once more") == 3
    assert 'autocomplete="new-password"' in refused.text


def test_a_secret_is_replaced_and_cleared(root):
    provide(kind="smtp", url="smtp://me:old@mail.example", feedback_secret="first")
    root.save(page(), password="new", **{"feedback_secret-clear": "on"})
    assert stored() == {"kind": "smtp", "url": "smtp://me:new@mail.example"}
    assert "not both" in root.refusals(page(), password="x", **{"password-clear": "on"})["password"][0]
    assert list(root.refusals(page(), user="")) == ["user"]
    root.save(page(), host="other.example", user="", **{"password-clear": "on"})
    assert provider_named("relay").kind.url == "smtp://other.example"


def test_web_push_shows_the_public_half_of_the_key_that_it_made(root):
    root.save(f"{ADD}webpush", name="relay", contact="mailto:ops@example.org")
    shown = root.read(page())
    assert provider_named("relay").kind.public_key in shown and stored()["private_key"] not in shown


def test_an_old_page_saves_only_what_was_edited(root):
    provide(kind="smtp", url="smtp://me:old@mail.example", rate="1/s")
    old = root.get(page())
    provide(tenant="initech", kind="smtp", url="smtp://me:new@other.example", rate="2/s")
    configure(providers=[])

    assert "changed where its secrets go" in root.submit(old, password="for the host that I saw").text
    assert root.submit(old, connections="3", tenants=["acme", "globex"]).status_code == 302

    assert stored() == {"kind": "smtp", "url": "smtp://me:new@other.example", "rate": "2/s", "connections": 3}
    assert [each.key for each in Tenant.objects.exclude(providers=[]).order_by("key")] == ["globex", "initech"]


def test_a_provider_of_mail_takes_the_place_of_a_tenants_other_and_fallbacks_are_checked(root, monkeypatch):
    provide(kind="smtp", url="smtp://mail.example")
    monkeypatch.setattr(controls, "MOST_TICKS", 1)  # As with many tenants, whose keys are then typed.
    fields = {"name": "next", "host": "next.example", "fallback": "relay"}
    assert "no tenant nobody" in root.refusals(f"{ADD}smtp", tenants="nobody", **fields)["tenants"][0]
    root.save(f"{ADD}smtp", tenants="acme\r\nglobex", **fields)

    assert tenant_named("acme").providers == tenant_named("globex").providers == ["next"]
    assert "go in a circle" in root.refusals(page(), fallback="next")["fallback"][0]
    assert "at most one" in root.refusals(page_of(tenant_named("acme")), providers="next\nrelay")["providers"][0]


@pytest.mark.parametrize("service", ["webhook"], indirect=True)
def test_what_waits_is_discarded_only_when_that_is_ticked(service, root, billing, workers):
    configure(default={"chat": "daily"})
    billing.send()
    workers.drain()

    assert "1 message waits" in root.refusals(page_of(tenant_named("acme")), providers=None)["providers"][0]
    refused = root.submit(root.get(page("webhook")), tenants=None, rate="1/s")
    assert 'name="discard"' in refused.text and "rate" not in stored("webhook")
    assert "Discarded 1 message" in root.confirm(refused, discard="on")
    assert "People have 1 address at it" in root.post(removal("webhook")).text


def test_a_provider_is_removed_once_nothing_uses_it_and_its_past_is_still_told(root, billing, backend, workers, smtp):
    provide(kind="smtp", url=smtp.url)
    spare = {"kind": "smtp", "url": smtp.url}
    apply_setup({"providers": {"spare": spare | {"fallback": "relay"}}})
    mail_at_once()
    sent = billing.send()
    workers.drain()

    told = words(root.post(removal()).text)
    assert "Tenants that send through it: acme." in told and "fall back on it: spare." in told
    root.save(page(), tenants=None)
    assert "Removed the provider spare" in root.confirm(root.get(removal("spare")))
    root.confirm(root.get(removal()))

    assert not Provider.objects.exists() and provider_named("relay").kind.fallback == ""
    assert "through relay" in explanation(backend, sent) and ok(backend.get("/tenants/acme/digests"))["items"]


def test_the_console_gives_no_way_to_the_servers_files(root, settings, tmp_path):
    def refusal(folder):
        return root.refusals(f"{ADD}file", name="relay", channel="chat", folder=str(folder)).get("folder", [""])[0]

    assert "MESSAGES_CONSOLE_FILES_DIR" in refusal(tmp_path)
    settings.CONSOLE_FILES_DIR = str(allowed := tmp_path / "allowed")
    allowed.mkdir()
    (allowed / "link").symlink_to(tmp_path)
    assert all("Give a folder within" in refusal(each) for each in (allowed / "..", allowed / "link", "relative"))
    assert not refusal(allowed / "chat")

    url = f"ntfys://ntfy.example/{{address}}?mode=private;template={tmp_path}/mine"
    assert "only the options" in root.refusals(f"{ADD}apprise", name="a", channel="push", url=url)["url"][0]
    assert "not the path" in root.refusals(f"{ADD}fcm", name="f", credentials=f"{tmp_path}/key")["credentials"][0]


@pytest.mark.parametrize("reach", [{"all_tenants": True}, {"role": "administrator", "tenants": ["acme"]}])
def test_only_an_administrator_of_all_tenants_changes_providers_or_a_pull(world, reach):
    provide(kind="smtp", url="smtp://mail.example")
    configure(directory={"pull": (pull := {"url": "https://scim.example", "token": "t"})})
    console, acme = operator("olive", **reach), page_of(tenant_named("acme"))

    assert {console.post(each).status_code for each in (f"{ADD}smtp", page(), removal())} == {403}
    assert "scim.example" not in console.read(acme)
    console.save(acme, providers=None, **{"directory.ready": None, "directory.pull.url": "https://other.example"})
    assert (tenant_named("acme").providers, tenant_named("acme").directory) == (
        ["relay"],
        {"ready": False, "pull": pull},
    )
