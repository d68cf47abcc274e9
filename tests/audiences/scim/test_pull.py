import gzip
import itertools
import json
import threading

import pytest
from celery import signals
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from audiences.models import Observation, Operator, Tenant
from audiences.scim.metrics import collect
from audiences.scim.pull import pulling, remote
from messages_project.core.database.sql import fetch
from messages_project.core.problems import Invalid
from messages_project.core.queue.work import step_errors
from tests.audiences.scim.support import ENTERPRISE, TOKEN, Directory, members, person
from tests.support.clients import Person
from tests.support.console import CONFIRMED
from tests.support.workers import Gate, eventually, in_background, together
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(remote, "PAGE_SIZE", 2)
    monkeypatch.setattr(remote, "GROUP_PAGE_SIZE", 1)


@pytest.fixture
def pull(clock):
    def when_due():
        clock.advance(minutes=15)
        assert step() == 1
        return latest()

    return when_due


@pytest.fixture
def everyone(backend):
    return lambda: {each.pop("id"): each for each in backend.all(f"{backend.tenant}/people")}


@pytest.fixture
def held(directory):
    """The directory answers no page until the test sets the event."""
    released = threading.Event()
    directory.user("ada")
    directory.before_page = lambda *page: released.wait(60) and None
    yield released
    released.set()


def step():
    return pulling.pull_due(now=timezone.now())


def latest():
    return Observation.objects.latest("pk")


def pulling_in_background(directory):
    future = in_background(step)
    eventually(lambda: directory.pages)
    return future


def listing(total, *resources):
    return 200, {}, [json.dumps({"totalResults": total, "Resources": resources}).encode()]


def test_a_complete_pull_makes_the_mirror_match(directory, pull, everyone, billing, workers):
    ada = directory.user("ada", displayName="Ada L", emails=[{"value": "a@example.org"}], roles=[{"value": "owner"}])
    lin, _ = directory.user("lin", timezone="Mars/Olympus"), directory.user("kim", active=False)
    inner = directory.group("Web", lin)
    directory.change(inner, "add", "members", members(directory.group("ENG", ada, inner)))
    directory.group("Nobody yet")

    observation = pull()

    assert (observation.outcome, observation.users, observation.groups, observation.pages) == ("complete", 3, 2, 10)
    assert observation.detail == "Two passes agreed. People: 2 created, 1 updated, 0 unchanged, 1 deactivated."
    assert "'Mars/Olympus' is not a time zone" in observation.notes
    people = everyone()
    assert {id for id, each in people.items() if each["active"]} == {"ada", "lin"}
    assert [people["ada"][field] for field in ("name", "email", "roles")] == ["Ada L", "a@example.org", ["owner"]]
    assert people["ada"]["groups"] == people["lin"]["groups"] == ["ENG", "Web"]
    note = billing.send(groups=["finance", "nobody yet"])
    workers.fan_out()
    assert billing.delivery(note)["unknown"]["groups"] == ["finance"]


def test_a_pull_is_due_on_its_schedule_or_when_its_settings_change(directory, pull, clock):
    directory.user("ada")
    pull()

    clock.advance(minutes=14)
    assert step() == 0
    configure(directory={"pull": directory.pull | {"token": "wrong"}})
    assert (step(), step()) == (1, 0)
    assert latest().detail == "/Users answered 401. Check `token`."
    clock.advance(seconds=15)
    assert (step(), step()) == (1, 0)
    clock.advance(seconds=15)
    assert step() == 0


@pytest.mark.parametrize("change", ["user added", "user removed", "user swapped", "member added", "member removed"])
def test_a_change_between_pages_changes_nothing_until_the_next_complete_pull(
    directory, pull, everyone, billing, workers, clock, change
):
    ada, grace, lin = (directory.user(name) for name in ("ada", "grace", "lin"))
    groups = [directory.group(name, ada, lin) for name in ("finance", "ops")]
    first_user, first_group = (min(listed, key=lambda each: each["id"]) for listed in ([ada, grace, lin], groups))
    page, action = {
        "user added": (("/Users", 3), lambda: directory.user("kim")),
        "user removed": (("/Users", 3), lambda: directory.delete(grace)),
        # The total stays as it was.
        "user swapped": (("/Users", 3), lambda: (directory.delete(first_user), directory.user(first_user["userName"]))),
        "member added": (("/Groups", 2), lambda: directory.change(first_group, "add", "members", members(grace))),
        "member removed": (("/Groups", 2), lambda: directory.change(first_group, "replace", "members", members(ada))),
    }[change]
    directory.once(page, action)
    before = everyone()

    assert pull().outcome == "changing"
    note = billing.send(people=["ada", "lin"])
    workers.drain()
    assert everyone() == before
    assert (billing.delivery(note)["state"], billing.delivery(note)["reason"]) == ("incomplete", "directory-incomplete")

    clock.advance(minutes=1)
    workers.drain()
    assert (latest().outcome, billing.delivery(note)["state"]) == ("complete", "complete")
    assert Person("ada").titles() == Person("lin").titles() == ["Hello"]


@pytest.mark.parametrize("trouble", ["stale", "failed", "moved"])
def test_deliveries_finish_after_a_complete_pull_that_changes_nothing(
    directory, pull, billing, workers, clock, trouble
):
    directory.user("ada")
    pull()
    if trouble == "stale":
        clock.advance(hours=2)
    elif trouble == "failed":
        directory.before_page = lambda *page: (503, {}, [])
        pull()
        directory.before_page = lambda *page: None
    else:
        configure(directory={"pull": directory.pull | {"url": directory.url.removesuffix("/v2")}})
    note = billing.send(everyone=True)
    workers.fan_out()
    assert billing.delivery(note)["reason"] == "directory-incomplete"

    assert "0 created, 0 updated, 1 unchanged" in pull().detail
    workers.drain()

    assert billing.delivery(note)["state"] == "complete"


def test_our_own_fault_in_a_pull_is_an_error_of_the_step_and_the_directorys_is_not(directory, pull, monkeypatch):
    step_errors.set(errors := [])
    assert (pull().outcome, errors) == ("empty", [])

    directory.user("ada")
    monkeypatch.setattr("audiences.scim.pull.pulling._complete", lambda *_: 1 / 0)

    assert (pull().outcome, list(map(type, errors))) == ("failed", [ZeroDivisionError])


def test_a_directory_that_answers_badly_changes_nothing_and_the_observation_says_why(
    directory, pull, everyone, monkeypatch, caplog
):
    monkeypatch.setattr(remote, "MOST_PAGES", 5)
    monkeypatch.setattr(remote, "MOST_PAGE_BYTES", remote.MIB)
    before = everyone()

    for answer, outcome, words in [
        (lambda start: (500, {}, [TOKEN.encode()]), "failed", "answered 500"),
        (lambda start: (200, {}, [b"<html>Sign in</html>"]), "failed", "SCIM list"),
        (lambda start: (200, {"Content-Length": "999"}, [b"{"]), "failed", "could not be read"),
        (lambda start: listing(1, {"userName": "lin"}), "failed", "no usable id"),
        (lambda start: listing(0, {"id": "1"}), "failed", "more than its totalResults"),
        (lambda start: listing(2, {"id": TOKEN}), "changing", "[token] twice"),
        (lambda start: listing(3, *[{"id": "1"}] * (start == 1)), "cut-short", "ended after 1 of its 3"),
        (lambda start: listing(10**9, {"id": start}), "cut-short", "limit of 5 pages"),
        (lambda start: (200, {}, itertools.repeat(b" " * 65536)), "cut-short", "1 MiB a page"),
        (lambda start: listing(0), "empty", "lists no users"),
        (lambda start: listing(1, {"id": "1"}), "empty", "no usable userName"),
    ]:
        directory.before_page = lambda path, start, answer=answer: answer(start)
        observation = pull()
        assert (observation.outcome, words in observation.detail) == (outcome, True), observation.detail

    assert everyone() == before
    assert TOKEN not in caplog.text + str(list(Observation.objects.values()))


def test_groups_that_all_vanish_are_suspect_but_a_server_may_have_none(directory, pull, backend):
    ada = directory.user("ada")
    directory.before_page = lambda path, start: path == "/Groups" and (404, {}, [])
    assert pull().outcome == "complete"

    directory.before_page = lambda *page: None
    groups = [directory.group(name, ada) for name in ("a", "b")]
    assert pull().outcome == "complete"

    for empty in (lambda group: directory.change(group, "remove", "members"), directory.delete):
        for group in groups:
            empty(group)
        assert (pull().outcome, person(backend, "ada")["groups"]) == ("empty", ["a", "b"])


def test_a_compressed_page_is_read_within_the_same_bounds(directory, pull, monkeypatch):
    monkeypatch.setattr(remote, "MOST_PAGE_BYTES", 4 * remote.MIB)
    [page] = listing(1, {"id": "1", "userName": "ada"})[2]

    for padding, outcome in [(3, "complete"), (5, "cut-short")]:
        answer = (200, {"Content-Encoding": "gzip"}, [gzip.compress(b" " * padding * remote.MIB + page)])
        directory.before_page = lambda *page, answer=answer: answer
        assert pull().outcome == outcome


def test_a_redirect_is_not_followed(directory, pull):
    with Directory() as elsewhere:
        directory.before_page = lambda *page: (307, {"Location": f"{elsewhere.url}/Users?startIndex=1"}, [])

        assert "Redirects are not followed" in pull().detail
        assert elsewhere.pages == []


@pytest.mark.parametrize("limit", ["MOST_SECONDS", "MOST_PAGE_SECONDS"])
def test_a_server_that_trickles_is_given_up(directory, pull, monkeypatch, limit):
    monkeypatch.setattr(remote, limit, 0.5)
    done = threading.Event()
    directory.before_page = lambda *page: (200, {}, (b" " for _ in iter(lambda: done.wait(0.02), True)))

    observation = pull()
    done.set()

    assert (observation.outcome, "0.5 s" in observation.detail) == ("cut-short", True)


def test_a_pulled_user_keeps_their_inbox_through_a_rename_and_lends_it_to_nobody(directory, pull, everyone):
    user = directory.user("lin", displayName="First")
    pull()

    directory.change(user, "replace", "userName", "lin.wu")
    newcomer = directory.user("lin", displayName="Second")
    assert f"User {newcomer['id']} was left out" in pull().notes
    directory.delete(user)
    directory.user("ada")
    assert "deleted user" in pull().notes
    assert (everyone()["lin"]["name"], everyone()["lin"]["active"]) == ("First", False)

    directory.user("lin.wu", displayName="First again")
    pull()
    assert [(each["name"], each["active"]) for id, each in everyone().items() if "lin" in id] == [("First again", True)]


def test_users_or_groups_that_cannot_be_told_apart_are_left_out(directory, pull, everyone):
    configure(directory={"person_id": "externalId", "pull": directory.pull})
    lin = directory.user("lin", externalId="oid-1")
    directory.user("a", externalId="twin"), directory.user("b", externalId="twin"), directory.user("robot")
    directory.group("ops", lin), directory.group("OPS")

    observation = pull()

    assert (observation.outcome, observation.notes.count("was left out")) == ("complete", 5)
    assert {id: each["groups"] for id, each in everyone().items() if each["active"]} == {"oid-1": []}


def test_a_pull_follows_a_user_who_was_renamed_by_push(directory, pull, scim, everyone):
    scim.change(scim.user("lin"), "replace", "userName", "lin.wu")
    directory.user("lin.wu")

    pull()

    assert [id for id, each in everyone().items() if each["active"]] == ["lin"]


def test_racing_workers_pull_once(directory):
    directory.user("ada")

    assert sum(together([step] * 4)) == Observation.objects.count() == 1


def test_a_waiting_pull_holds_its_lease_and_no_transaction(directory, held, clock, monkeypatch):
    monkeypatch.setattr(pulling, "RENEW_SECONDS", 0)
    worker = pulling_in_background(directory)

    clock.advance(hours=1)
    eventually(lambda: latest().lease_until > clock.now)

    assert step() == 0
    assert not fetch("SELECT FROM pg_stat_activity WHERE state LIKE 'idle in transaction%%'")
    held.set()
    assert (worker.result(60), latest().outcome) == (1, "complete")


def test_a_worker_that_goes_silent_is_replaced_and_writes_nothing_if_it_wakes(directory, clock, monkeypatch, everyone):
    directory.user("ada")
    lin = directory.user("lin")
    gate = Gate(monkeypatch, remote.DirectoryReader, "read_twice")
    silent = gate.hold(step)
    directory.delete(lin)

    clock.advance(minutes=1)
    assert step() == 1
    gate.open()
    silent.result(60)

    first, second = Observation.objects.order_by("pk")
    assert (first.outcome, "killed" in first.detail, second.outcome) == ("interrupted", True, "complete")
    assert "lin" not in everyone()


def test_shutdown_ends_a_pull_without_waiting_for_the_server(directory, held, monkeypatch):
    monkeypatch.setattr(remote, "stopping", threading.Event())
    monkeypatch.setattr("messages_project.site.queues.stopping", threading.Event())
    worker = pulling_in_background(directory)

    signals.worker_shutting_down.send(sender="test")

    assert (worker.result(30), latest().outcome, len(directory.pages)) == (1, "interrupted", 1)


def test_a_pull_whose_settings_were_withdrawn_changes_nothing(directory, held, everyone):
    before, worker = everyone(), pulling_in_background(directory)

    configure(directory={})
    held.set()

    assert (worker.result(60), latest().outcome, everyone()) == (1, "interrupted", before)


def test_the_pulls_state_is_in_the_metrics(directory, pull, clock):
    def figures():
        return [[sample.value for sample in metric.samples] for metric in collect(clock.now)]

    assert figures() == [[], [0], [0]]
    directory.user("ada")
    pulled_at = pull().ended_at.timestamp()
    assert figures() == [[pulled_at], [1], [0]]
    directory.before_page = lambda *page: (503, {}, [])
    pull()
    assert figures() == [[pulled_at], [0], [1]]


def test_operators_see_their_tenants_observations_and_can_pull_again(directory, pull, scim):
    def operator(tenant):
        user, client = User.objects.create(username=tenant, is_staff=True), Client()
        Operator.objects.create(user=user, role="operator").tenants.set(Tenant.objects.filter(key=tenant))
        client.force_login(user)
        return client

    scim.user("lin", timezone="<b>Mars</b>")
    observation, ours, theirs, pages = pull(), operator("acme"), operator("globex"), "/admin/audiences/observation/"

    assert "lists no users" in ours.get(pages).text
    page = ours.get(f"{pages}{observation.pk}/change/").text
    assert (directory.url in page, TOKEN in page) == (True, False)
    assert "&lt;b&gt;Mars" in ours.get("/admin/audiences/scimuser/?q=LIN&notes__isempty=0").text
    assert "lists no users" not in theirs.get(pages).text
    for client, pulls in [(theirs, 0), (ours, 1)]:
        client.post(pages, {"action": "pull_again", "_selected_action": observation.pk, **CONFIRMED})
        assert step() == pulls
    assert "Directory pull requested" in ours.get(f"/admin/audiences/tenant/{observation.tenant_id}/history/").text


@pytest.mark.parametrize(
    "settings",
    [
        {"person_id": "nickName"},
        {"pull": {"token": "hush"}},
        {"pull": {"url": "https://me:hush@idp.example/scim"}},
        {"pull": {"url": "https://idp.example/scim", "token": "Bearer hush"}},
    ],
)
def test_bad_settings_are_refused_without_repeating_a_secret(db, settings):
    with pytest.raises(Invalid, match=r"^/tenants/acme/directory/") as refused:
        configure(directory=settings)

    assert "hush" not in refused.value.detail


def test_a_pull_takes_users_with_stray_attributes_as_a_push_does(directory, pull, everyone):
    emails = [{"value": f"lin@{kind}.example", "type": kind, "primary": True} for kind in ("home", "work")]
    strays = {"profileUrl": "", "emails": emails, ENTERPRISE: {"manager": {"value": None}}}
    users = [{"id": "1", "userName": "ada", "active": False, **strays}, {"id": "2", "userName": "lin", **strays}]
    directory.before_page = lambda path, start: listing(2, *users) if path == "/Users" else None

    assert pull().outcome == "complete"

    people = everyone()
    assert (people["ada"]["active"], people["lin"]["active"], people["lin"]["email"]) == (
        False,
        True,
        "lin@work.example",
    )


def test_a_pull_deactivates_a_guest_only_if_the_directory_had_them(directory, pull, backend):
    directory.user("ada")
    lin = directory.user("lin")
    for id in ("grace", "lin"):
        backend.put_person(id, guest=True)
    pull()
    directory.delete(lin)
    pull()

    people = {each["id"]: (each["guest"], each["active"]) for each in backend.all("/tenants/acme/people")}
    assert people == {"ada": (False, True), "grace": (True, True), "lin": (True, False)}
