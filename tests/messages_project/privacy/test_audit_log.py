import json
from contextlib import contextmanager, suppress
from datetime import timedelta
from io import StringIO
from threading import Event
from unittest.mock import patch

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import ProgrammingError, transaction
from django.utils import timezone

from audiences.models import Person, Tenant
from digests.models import Digest, Feedback
from inbox.models import Item
from messages_project.core.audit_log.differences import differences
from messages_project.core.audit_log.models import AuditRecord
from messages_project.core.audit_log.recording import acting, record, record_each
from messages_project.privacy import audit_log
from messages_project.setup.applying import apply_setup
from publications.models import Enrollment, Publication, Publisher
from tests.audiences.scim.support import Scim
from tests.support.clients import ok, problem
from tests.support.console import DIGESTS, PASSWORD, mail_at_once, operator, page_of, words
from tests.support.maintenance import as_maintenance, maintain
from tests.support.workers import in_background

T = "/tenants/acme"


@pytest.fixture
def news(backend):
    """Gives the records that have appeared since it was last called."""
    apply_setup({"publishers": {"siem": {"audit_log": True}}})
    siem, cursor = type(backend)("siem"), ""

    def read():
        nonlocal cursor
        page = ok(siem.get("/audit-log", cursor=cursor))
        cursor = page["cursor"]
        return page["items"]

    read.caller = siem
    return read


@pytest.fixture
def apply(tmp_path):
    def run(setup, *options):
        (path := tmp_path / "setup.yaml").write_text(json.dumps(setup))
        call_command("apply", str(path), *options, stdout=StringIO())

    return run


def change(before, after):
    return {"before": before, "after": after}


def actions(records):
    return [each["action"] for each in records]


def test_only_a_publisher_with_leave_reads_it(news, backend):
    problem(backend.get("/audit-log"), 403)
    problem(news.caller.get("/audit-log", cursor="nonsense"), 422)
    apply_setup({"publishers": {"siem": {}}})
    problem(news.caller.get("/audit-log"), 403)


def test_apply_is_recorded_with_before_and_after_and_is_in_the_objects_history(news, apply, olive):
    setup = {"tenants": {"acme": {"name": "Acme plc", "categories": {"note": {"email": "daily"}}}}}
    apply(setup, "--dry-run")
    assert news() == []

    apply(setup), apply(setup)

    [changed] = news()
    assert changed.keys() == {"at", "actor", "via", "action", "tenant", "object", "changes"}
    assert [changed[key] for key in ("via", "action", "tenant", "object")] == [
        *("command", "tenant.changed", "acme", "tenant acme")
    ]
    assert changed["changes"] == {
        "name": change("Acme Ltd", "Acme plc"),
        "categories.note.email": change(None, "daily"),
    }
    history = words(olive.read(page_of(Tenant.objects.get(key="acme")).replace("change", "history")))
    assert "through a command" in history and "name Acme Ltd → Acme plc" in history


def test_a_secret_is_only_said_to_have_changed(news, apply):
    for secret in ("Zmlyc3Qtc2VjcmV0LW9mLXRoZS1ob29r", "b3RoZXItc2VjcmV0LW9mLXRoZS1ob29r"):
        url, issuer = f"http://127.0.0.1:9/{secret}", {"for": "operators", "issuer": "http://127.0.0.1:9"}
        issuer |= {"roles_claim": "groups", "roles": {"staff": {"role": "viewer", "tenants": ["acme"]}}}
        apply(
            {
                "providers": {"hook": {"kind": "webhook", "channel": "chat", "url": url, "secret": secret}},
                "subscribers": {"hook": {"url": url, "secret": secret}},
                "issuers": {"staff": issuer | {"oidc": {"client_id": "console", "client_secret": secret}}},
                "tenants": {"acme": {"directory": {"pull": {"url": "http://127.0.0.1:9/", "token": secret}}}},
            }
        )
        records = news()
        assert len(records) == 4 and "c2VjcmV0" not in json.dumps(records) and secret not in json.dumps(records)
    assert records[0]["changes"]["settings.secret"] == change("[secret]", "[secret]")
    apply({"tenants": {"acme": {"directory": {}}}})
    assert news()[0]["changes"]["directory.pull.token"] == change("[secret]", None)


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        ({}, {"a": {}}, {"a": change(None, {})}),
        ({"a": "all"}, {"a": {"b": 1}}, {"a": change("all", {}), "a.b": change(None, 1)}),
        ({"a": {"b": [1], "c": 2}}, {"a": {"b": [1, 2], "c": 2}}, {"a.b": change([1], [1, 2])}),
        ({}, {"a": "https://u:p@w@host/a@b"}, {"a": change(None, "https://[secret]@host/a@b")}),
        ({}, {"a": "smtp+tls://u:p@host"}, {"a": change(None, "smtp+tls://[secret]@host")}),
        ({}, {"a": "https://u:12#3?4@host/a"}, {"a": change(None, "https://[secret]@host/a")}),
        ({"a": True}, {"a": False}, {"a": change(True, False)}),
    ],
)
def test_differences(before, after, found):
    assert differences(before, after) == found


def test_a_write_of_one_person_has_their_values_and_an_import_is_one_record(news, backend, tmp_path):
    ok(
        backend.post(
            f"{T}/people", [{"id": "ada", "name": "Ada L", "groups": ["eng"], "preferences": {"language": "de"}}]
        )
    )
    backend.put_person("ada", name="Ada L")
    backend.add_people(30)
    (file := tmp_path / "people.csv").write_text("id,name\nx,X\ny,Y\n")
    call_command("people", "import", "acme", str(file), stdout=StringIO())

    one, many, imported = news()
    assert [one[key] for key in ("actor", "via", "object")] == ["publisher backend", "api", "person ada"]
    assert one["changes"] == {
        "name": change("Ada", "Ada L"),
        "groups": change(["eng", "finance"], ["eng"]),
        "preferences.language": change(None, "de"),
    }
    assert [(each["action"], each["via"], each["changes"]["created"]) for each in (many, imported)] == [
        ("people.imported", "api", 30),
        ("people.imported", "command", 2),
    ]


def test_a_directory_that_pushes_is_recorded(news, backend):
    scim = Scim(backend.token)
    scim.change(user := scim.user("kim"), "add", "title", "Chef")
    group = scim.group("Cooks", user)
    scim.change(group, "remove", "members")
    scim.change(group, "replace", "displayName", "Chefs")
    scim.delete(group)

    assert actions(news()) == [
        *("person.created", "scim_user.changed", "group.members_changed", "group.pushed"),
        *("group.members_changed", "group.changed", "group.removed"),
    ]


def test_what_people_publishers_and_workers_do_is_not_in_it(news, billing, ada, workers):
    billing.retract(billing.send())
    workers.drain()
    ada.prefer(language="de")
    assert news() == []


def test_a_refused_change_leaves_no_record(news, backend):
    people = [{"id": "new"}, {"id": "ada", "preferences": {"default": {"email": "never"}}}]
    assert backend.post(f"{T}/people", people).status_code == 422
    assert news() == []


def test_the_consoles_forms_are_recorded(news, root):
    enrollment = Enrollment.objects.get(tenant__key="acme")
    root.save(page_of(enrollment), capabilities=["publish"])
    root.post(page_of(enrollment).replace("change", "delete"), {"post": "yes"})
    role = {"roles-0-role": "support", "roles-0-all_tenants": "on"}
    root.save("/admin/auth/user/add/", username="sam", password1=PASSWORD, password2=PASSWORD, **role)
    sam = User.objects.get(username="sam")
    root.save(page_of(sam), **{"roles-0-role": "viewer"})
    root.post(page_of(sam).replace("change", "password"), dict.fromkeys(["password1", "password2"], "other horse"))

    records = news()
    assert {(each["actor"], each["via"]) for each in records} == {("operator root", "console")}
    assert actions(records) == [
        *("enrollment.changed", "enrollment.removed", "user.created", "user.changed", "user.changed"),
        "user.password_changed",
    ]
    assert records[0]["changes"] == {"capabilities": change(["publish", "receipt", "retract"], ["publish"])}
    assert records[2]["changes"]["password"] == change(None, "[secret]")
    assert records[4]["changes"] == {"roles": change(["support in all tenants"], ["viewer in all tenants"])}


def test_the_commands_for_users_are_recorded(news, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: PASSWORD)
    call_command("createsuperuser", "--noinput", "--username=kim", "--email=kim@example.org", stdout=StringIO())
    call_command("changepassword", "kim", stdout=StringIO())
    assert [(each["action"], each["object"], each["via"]) for each in news()] == [
        ("user.created", "user kim", "command"),
        ("user.password_changed", "user kim", "command"),
    ]


def test_each_opening_of_a_persons_messages_is_recorded(news, billing, workers, smtp, olive):
    mail_at_once()
    billing.send("Private words")
    workers.drain()
    digest, ada = Digest.objects.get(), Person.objects.get(tenant__key="acme", external_id="ada")
    entry, attempt = digest.entries.get(), digest.attempts.get()
    olive.read(DIGESTS)
    assert news() == []

    pages = [*map(page_of, (ada, digest, entry, attempt, Item.objects.get())), "/admin/why/?person=ada"]
    lists = [f"{DIGESTS}?q=ada", f"/admin/inbox/item/?person={ada.pk}"]
    for path in [*pages, *lists, f"{DIGESTS}{digest.pk}/mail/{digest.renders.get().pk}/"]:
        assert olive.get(path, follow=True).status_code == 200
        [seen] = news()
        assert [seen[key] for key in ("actor", "action", "object")] == ["operator olive", "person.opened", "person ada"]
    assert "Private words" not in str(list(AuditRecord.objects.values()))


def test_erasure_leaves_the_records_without_the_person(news, backend, olive, tables_holding):
    backend.put_person("griselda-7", name="Griselda Quill", email="griselda@corp.example")
    ok(backend.put(f"{T}/preferences/mutes", {"subject": "griselda/1", "muted": True}, person="griselda-7"))
    olive.read(page_of(Person.objects.get(external_id="griselda-7")))
    assert len(news()) == 3

    maintain("erase", "--tenant=acme", "--person=griselda-7")

    records = ok(news.caller.get("/audit-log"))["items"]
    assert actions(records) == ["person.created", "mute.added", "person.opened", "person.erased"]
    assert (records[0]["object"], records[0]["changes"]["email"]) == ("an erased person", "[erased]")
    assert tables_holding("griselda") == set()


def test_nobody_but_the_owner_can_rewrite_it(backend):
    backend.put_person("ada", name="Ada L")
    records = AuditRecord.objects.all()
    for attempt in (
        lambda: records.update(changes={}),
        records.delete,
        lambda: as_maintenance(lambda: records.update(actor="someone else")),
    ):
        with pytest.raises(ProgrammingError, match="permission denied"):
            attempt()


def test_it_is_pruned_only_by_the_installations_setting(backend, settings, clock):
    apply_setup({"tenants": {"acme": {"retention": {"content": "1d"}}}})
    for days in (100, 20):
        backend.put_person("ada", name=f"Ada {days}")
        clock.advance(days=days)
    maintain("prune")
    assert AuditRecord.objects.count() == 2

    settings.AUDIT_LOG_DAYS = 30
    assert "audit log: pruned 1 records" in maintain("prune")
    kept, pruning = AuditRecord.objects.order_by("pk")
    assert kept.at > timezone.now() - timedelta(days=30)
    assert (pruning.action, pruning.via, pruning.changes) == ("audit_log.pruned", "command", {"days": 30, "records": 1})


def test_a_follower_misses_no_record_that_commits_late(news, backend, monkeypatch):
    has_recorded, may_commit = Event(), Event()

    def slowly():
        with acting("user slow", "command"), transaction.atomic():
            record("something.slow", "the installation")
            has_recorded.set()
            assert may_commit.wait(30)

    slow = in_background(slowly)
    assert has_recorded.wait(30)
    backend.put_person("ada", name="Ada L")
    monkeypatch.setattr(audit_log, "SECONDS_TO_WAIT", 0.05)
    problem(news.caller.get("/audit-log"), 503)

    may_commit.set()
    slow.result(30)
    assert actions(news()) == ["something.slow", "person.changed"]


def test_pages_follow_each_other(news, backend):
    for number in range(5):
        backend.put_person(f"p{number}")
    first = ok(news.caller.get("/audit-log", limit=3))
    last = ok(news.caller.get("/audit-log", cursor=first["next"]))

    assert [each["object"] for each in first["items"] + last["items"]] == [f"person p{n}" for n in range(5)]
    assert (first["more"], first["cursor"], last["more"], last["next"]) == (True, first["next"], False, None)


def test_an_action_on_many_rows_is_one_record_for_each_tenant(news):
    rows = [Enrollment(pk=pk, tenant=Tenant.objects.get(key="acme")) for pk in range(1, 22)]
    with acting("operator olive", "console"):
        record_each("enrollment.looked_at", [*rows, Publisher.objects.get(name="siem")])
    many, one = news()
    assert (many["object"], many["tenant"], many["changes"]["ids"]) == ("21 enrollments", "acme", list(range(1, 22)))
    assert (one["object"], one["tenant"]) == ("publisher siem", None)


def test_an_administrator_reads_the_log_of_their_tenants(backend, rival, root):
    backend.put_person("ada", name="<b>Ada</b>"), rival.put_person("ada", name="Theirs")
    log, confined = "/admin/messages_site/auditrecord/", operator("ann", role="administrator", tenants=["acme"])

    assert "&lt;b&gt;Ada" in confined.read(log) and "Theirs" not in confined.read(log)
    assert [len(root.rows(log, **query)) for query in ({}, {"q": "rival"}, {"deed": "person.created"})] == [2, 1, 0]


def test_a_directory_that_takes_a_person_over_or_lets_one_go_is_recorded(news, backend):
    scim = Scim(backend.token)
    user = scim.user("kim")
    scim.change(user, "replace", "active", False)
    news()
    scim.delete(user)
    scim.user("kim", active=False)
    scim.change(scim.group("Cooks"), "add", "externalId", "7")

    records = news()
    assert actions(records) == ["scim_user.removed", "scim_user.created", "group.pushed", "group.changed"]
    assert records[-1]["changes"] == {"external_id": change("", "7")}


def test_a_search_that_shows_what_someone_was_sent_is_recorded(news, billing, workers, smtp, olive):
    mail_at_once()
    billing.send()
    workers.drain()
    digest = Digest.objects.get()
    outcome = f"/admin/outcomes/{digest.entries.get().publication_id}/email/sent/"
    olive.read(outcome)
    assert news() == []

    olive.read(outcome, q="ada"), olive.read("/admin/search/", q=digest.send_token, all="")
    olive.choose(f"{DIGESTS}?q=ada", "retry_now", [digest], across=True)
    assert [(each["action"], each["object"]) for each in news()] == [("person.opened", "person ada")] * 3


def test_a_bounce_by_api_is_recorded_once_and_stored_only_with_its_record(news, backend, billing, workers, smtp):
    mail_at_once()
    billing.send()
    workers.drain()
    report = {"send_token": Digest.objects.get().send_token, "kind": "bounced"}
    with no_records():
        backend.post(f"{T}/feedback", report)
    assert not Feedback.objects.exists()

    ok(backend.post(f"{T}/feedback", report)), ok(backend.post(f"{T}/feedback", report))
    assert actions(news()) == ["feedback.reported"]


@contextmanager
def no_records():
    with patch.object(AuditRecord, "save", side_effect=RuntimeError("full")), suppress(RuntimeError):
        yield


def test_no_account_changes_and_no_event_is_sent_without_a_record(olive, root, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: "other horse")
    new = dict.fromkeys(["password1", "password2", "new_password1", "new_password2"], "other horse")
    filled = {"tenant": "acme", "audience": "groups", "names": "finance", "title": "Hello"}
    asking = root.submit(root.get("/admin/preview/"), **filled, do="ask")
    before = set(User.objects.values_list("username", "password"))
    for attempt in (
        lambda: root.submit(asking, do="send"),
        lambda: root.post(page_of(User.objects.get(username="olive")).replace("change", "password"), new),
        lambda: olive.post("/admin/password_change/", new | {"old_password": PASSWORD}),
        lambda: call_command("changepassword", "olive", stdout=StringIO()),
        lambda: call_command("createsuperuser", "--noinput", "--username=kim", "--email=", stdout=StringIO()),
    ):
        with no_records():
            attempt()
    assert set(User.objects.values_list("username", "password")) == before
    assert not Publication.objects.exists()


def test_a_mail_servers_host_is_shown_and_its_login_is_not():
    before, after = {"url": "smtp+tls://me:p@ss/w@one.example:587"}, {"url": "smtp://two.example?x=1"}
    assert differences(before, after, {("url",)}) == {
        "url": change("smtp+tls://[secret]@one.example:587", "smtp://[secret]@two.example")
    }


def test_an_export_of_all_people_is_recorded(news, capfd):
    call_command("people", "export", "acme")
    assert [(each["action"], each["tenant"]) for each in news()] == [("people.exported", "acme")]
