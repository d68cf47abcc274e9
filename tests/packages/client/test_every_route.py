"""One tour of the whole API, taken by each client. The OpenAPI file says what it must have visited."""

import asyncio
import inspect
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from unittest import mock
from urllib.parse import urlsplit

import pytest
from django.utils import timezone

from messages_client import (
    AsyncClient,
    Audience,
    Broadcast,
    Client,
    IllegalTransition,
    Invalid,
    NotFound,
    Retry,
    contract,
)
from messages_project.setup.applying import apply_setup
from publications import models
from publications.contract import contract_named
from tests.contracts.compatibility import operations
from tests.packages.client.proxy import lose_the_answer, lose_the_request, refuse
from tests.packages.client.samples import publication
from tests.support.clients import Publisher
from tests.support.environment import ROOT
from tests.support.world import EVERYTHING, GRANTS

QUICKLY = Retry(first_pause=0.001)


class Awaited:
    """An `AsyncClient` that a plain test can call. Its loop has a thread of its own, away from Django."""

    def __init__(self, *arguments, **options):
        self._thread, self._runner = ThreadPoolExecutor(1), asyncio.Runner()
        self._client = AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        async def call(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            return [each async for each in result] if inspect.isasyncgen(result) else await result

        return lambda *given, **options: self._thread.submit(self._runner.run, call(*given, **options)).result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.aclose()
        self._thread.submit(self._runner.close).result()
        self._thread.shutdown()


@pytest.fixture(params=[Client, Awaited])
def messages(request, proxy, tmp_path):
    everything = {
        "enrollments": [{"tenant": "acme", "source": "/billing", "capabilities": EVERYTHING}],
        "grants": [{"tenant": "acme", "capabilities": [*GRANTS, "erase", "observe"]}],
        "broadcast": {"sources": ["/news"], "tenants": "all"},
    }
    apply_setup(
        {
            "providers": {"rooms": {"kind": "file", "channel": "chat", "folder": str(tmp_path)}},
            "tenants": {"acme": {"providers": ["rooms"], "categories": {"note": {"email": "daily"}}}},
            "publishers": {"platform": everything},
            "tenant_templates": {"customer": {"provisioners": ["platform"]}},
        }
    )
    with request.param(proxy.url, Publisher("platform").token, retry=QUICKLY) as client:
        yield client


def tour_people(messages, workers):
    assert messages.put_person("acme", "lin", name="Lin").name == messages.person("acme", "lin").name == "Lin"
    assert messages.put_people("acme", [{"id": f"p{number}"} for number in range(120)]).created == 120
    imported = messages.import_people("acme", "id,name,shoe\nzoë,Zoë,38\n")
    assert (imported.created, imported.ignored_columns) == (1, ["shoe"])
    assert len(list(messages.people("acme"))) == 124
    assert not messages.deactivate_person("acme", "lin").active

    changed = messages.change_preferences("acme", "grace", {"paused_until": timezone.now() + timedelta(days=1)})
    assert changed["paused_until"] and messages.preferences("acme", "grace") == changed
    messages.mute("acme", "ada", "task/1")
    messages.mute("acme", "ada", "task/2")
    messages.mute("acme", "ada", "task/2", muted=False)
    assert [mute.subject for mute in messages.mutes("acme", "ada")] == ["task/1"]
    assert messages.change_watchers("acme", "task/1", add=["ada"]).added == 1
    assert [watcher.person for watcher in messages.watchers("acme", "task/1")] == ["ada"]

    kept, dropped = (messages.add_address("acme", person, "rooms", f"room-{person}") for person in ("ada", "grace"))
    messages.remove_address("acme", dropped.id)
    assert list(messages.addresses("acme")) == [kept]
    assert messages.sign_in("acme", "ada").token
    assert messages.sign_out("acme", "ada") is None


def tour_publishing(messages, workers):
    assert messages.put_file("acme", b"abc").size == 3
    preview = messages.preview(publication(), person="ada")
    assert (preview.audience, preview.channels["email"]) == (1, {"daily": 1})
    assert "Hello" in preview.person["email"].text
    assert not messages.publish(publication()).replayed
    assert [each.replayed for each in messages.publish_many([publication(), publication("two")])] == [True, False]
    assert messages.retract("/billing", "two").delivery.state == "retracted"
    workers.drain()
    assert messages.wait("/billing", "one") == messages.receipt("/billing", "one")
    outcomes = messages.outcomes("/billing", "one")
    assert (outcomes.email, outcomes.chat, outcomes.sms) == ({"buffered": 1}, {"sent": 1}, {})


def tour_operating(messages, workers):
    yesterday = timezone.now() - timedelta(days=1)
    [buffer] = messages.digests("acme", person="ada", channel="email", state="buffering", since=yesterday)
    assert messages.close_digest("acme", buffer.id).state == "closed"
    with pytest.raises(IllegalTransition):
        messages.close_digest("acme", buffer.id)
    workers.drain()
    digest = messages.digest("acme", buffer.id)
    assert ([each.id for each in digest.entries], digest.attempts[0].to) == (["one"], "ada@example.org")
    assert ("buffering", "closed") in [(each.from_, each.to) for each in digest.transitions]

    for kind in ("opened", "clicked"):
        assert messages.report_feedback("acme", digest.send_token, kind).matched == 1
    [entry] = messages.digest("acme", buffer.id).entries
    assert entry.opened_at <= entry.clicked_at and entry.unsubscribed_at is None
    assert messages.report_feedback("acme", digest.send_token, "bounced", detail="5.1.1").matched == 1
    [suppression] = messages.suppressions("acme", address="ada@example.org")
    [traced] = messages.trace("acme", "ada", source="/billing", id="one").items
    assert traced.channels["email"].outcome == "bounced"
    messages.lift_suppression("acme", suppression.id)
    assert list(messages.suppressions("acme")) == []
    assert messages.retry_digests("acme", all=True).digests == 0
    assert messages.carry_over("acme", since=yesterday).entries == 0


def tour_observing(messages, workers):
    workers.drain()
    [bounce] = messages.activity(types="messages.bounced").items
    assert (bounce.data.person, bounce.data.channel, bounce.data.entries[0].publication_id) == ("ada", "email", "one")
    records = list(messages.follow_activity(until_caught_up=True))
    assert records[-1] == bounce
    assert [page.items for page in messages.follow_activity_pages(until_caught_up=True)] == [records]
    today = timezone.now().date()
    rows = messages.statistics("acme", from_=today - timedelta(days=1), to=today, by=["channel", "day"])
    [mail] = [row for row in rows if row.channel == "email"]
    assert (mail.sent, mail.bounced, mail.category) == (1, 1, None) and mail.day <= today
    models.Publisher.objects.update(audit_log=True)
    first = messages.audit_log(limit=1)
    assert (first.items[0].via, first.more) == ("api", True)
    assert first.items[0] not in messages.audit_log(cursor=first.cursor).items


def tour_broadcasts(messages, workers):
    news = Broadcast(source="/news", id="n", type="news", title="Hi", audience=Audience(roles=["admin"]), tenants="all")
    assert messages.broadcast(news).tenant is None
    messages.broadcast(replace(news, id="n2", replaces="n", audience=None, tenants=None))
    workers.fan_out()
    children = messages.broadcast_receipt("/news", "n").children
    assert {child.tenant: child.delivery.processed for child in children} == {"acme": 1, "globex": 0}
    assert sum(messages.broadcast_outcomes("/news", "n").inbox.values()) == 1
    assert messages.retract_broadcast("/news", "n").delivery.state == "retracted"


def tour_tenants(messages, workers):
    made = messages.put_tenant(
        "initech", "customer", name="Initech", timezone="Asia/Tokyo", settings={"language": "ja"}
    )
    assert (made.name, made.timezone) == ("Initech", "Asia/Tokyo")
    assert made.settings["language"] == "ja"
    assert list(messages.tenants()) == [messages.tenant("initech")] == [made]


def tour_erasure(messages, workers):
    messages.put_people("acme", [{"id": "leaver", "preferences": {"digest_at": "06:00"}}])
    assert messages.export_person("acme", "leaver")["preferences"] == {"digest_at": "06:00"}
    erasure = messages.erase_person("acme", "leaver")
    assert (erasure.state, messages.erasure("acme", erasure.id)) == ("pending", erasure)


def test_it_reaches_every_route_that_takes_a_publishers_token(messages, proxy, workers):
    tours = (tour_people, tour_publishing, tour_operating, tour_observing, tour_broadcasts, tour_tenants, tour_erasure)
    for tour in tours:
        tour(messages, workers)

    pinned = operations(json.loads(contract_named(contract.OPENAPI)))
    routes = [name for name, operation in pinned.items() if {"publisherToken": []} in operation.get("security", [])]
    visits = {f"{request.command} {urlsplit(request.path).path}" for request in proxy.requests}
    forgotten = [
        name for name in routes if not any(re.fullmatch(re.sub(r"{\w+}", "[^/]+", name), each) for each in visits)
    ]
    assert routes and forgotten == []


def test_it_retries_with_the_same_bytes(messages, proxy):
    proxy.will(lose_the_request, refuse(503, "unavailable"), lose_the_answer)

    assert messages.publish(publication()).replayed
    assert (len(proxy.requests), len({request.body for request in proxy.requests})) == (4, 1)


def test_a_removal_whose_answer_was_lost_has_succeeded(messages, proxy):
    address = messages.add_address("acme", "ada", "rooms", "general")
    proxy.will(lose_the_answer)

    messages.remove_address("acme", address.id)

    with pytest.raises(NotFound):
        messages.remove_address("acme", address.id)


def test_an_empty_filter_and_one_name_for_a_list_are_refused(messages):
    with pytest.raises(ValueError, match="`person` is empty"):
        list(messages.addresses("acme", person=""))
    with pytest.raises(Invalid, match="/add"):
        messages.change_watchers("acme", "task/1", add="ada")


def test_an_async_call_lets_others_run_while_it_pauses(proxy, billing):
    proxy.will(refuse(503, "unavailable", retry_after="50"))

    async def token():
        return billing.token

    async def overtake():
        async with AsyncClient(proxy.url, token) as messages:
            paused = asyncio.create_task(messages.publish(publication("slow")))
            while not proxy.requests:
                await asyncio.sleep(0.01)
            receipt = await messages.publish(publication("quick"))
            return receipt.id, paused.cancel()

    assert asyncio.run(overtake()) == ("quick", True)


def test_calls_are_ordinary_methods():
    double = mock.create_autospec(Client, instance=True)

    double.retract("/billing", "one")

    with pytest.raises(TypeError):
        double.retract("/billing")


def test_a_double_of_the_async_client_can_be_awaited():
    double = mock.create_autospec(AsyncClient, instance=True)

    asyncio.run(double.retract("/billing", "one"))

    double.retract.assert_awaited_once_with("/billing", "one")


_TYPED = """
from collections.abc import AsyncIterator, Iterator
from typing import assert_type
from messages_client import AsyncClient, Client, Person, Receipt

class Mine(Client):
    def retract(self, source: str, id: str) -> Receipt:
        return super().retract(source, id)

async def use(plain: Client, twin: AsyncClient) -> None:
    assert_type(plain.put_person("acme", "ada", name="Ada"), Person)
    assert_type(await twin.put_person("acme", "ada", name="Ada"), Person)
    assert_type(plain.people("acme"), Iterator[Person])
    assert_type(twin.people("acme"), AsyncIterator[Person])
    plain.put_person("acme", "ada", name=1)  # type: ignore[arg-type]
    await twin.retract("/billing")  # type: ignore[call-arg]
"""


@pytest.mark.long
def test_a_type_checker_sees_each_clients_own_signatures(tmp_path):
    options = ["--strict", "--config-file=", f"--cache-dir={ROOT / '.mypy_cache/client'}", "-c", _TYPED]

    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *options], cwd=ROOT / "packages/client", capture_output=True
    )

    assert checked.returncode == 0, checked.stdout.decode()
