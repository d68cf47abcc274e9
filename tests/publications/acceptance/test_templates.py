import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from audiences.queries import tenant_named
from messages_project.core import caching
from messages_project.core.problems import Invalid
from publications.acceptance import templating, tenant_rules
from publications.content.templates import choosing, engine
from publications.content.templates.versions import EditConflict, recent_fallbacks, remove_template, values_of
from publications.ingress.intake import take_in
from publications.models import MessageTemplate, Notification, Publication, Publisher, Refusal
from publications.outbox.messages import read_messages
from tests.support.amending import correction, resolution
from tests.support.clients import Person, event, ok, pointers, problem
from tests.support.console import operator, page_of, words
from tests.support.sensitive import mark
from tests.support.templates import TYPE, save, untitled
from tests.support.workers import together
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("world", "clock", "smtp")
NUMBERED = "Invoice {{ attributes.number }}"
BATCH = "application/cloudevents-batch+json"


def version_of(response, status=202):
    return ok(response, status)["acceptance"].get("template_version")


def statuses(publisher, events):
    return [each["status"] for each in ok(publisher.post("/publications", events, content_type=BATCH))["results"]]


def test_an_event_with_no_title_gets_its_content_in_each_readers_language(billing, backend, ada, grace, workers):
    save(
        NUMBERED + " from {{ tenant.name }}",
        body="Hello {{ person.name }}, **{{ attributes.number }}**",
        url="https://acme.example/{{ attributes.number }}",
        actions=[{"label": "Pay", "url": "https://acme.example/pay"}],
        de="Rechnung {{ attributes.number }}",
    )
    backend.put_person("grace", language="de")
    sent = untitled(people=["ada", "grace"])
    assert version_of(billing.publish(sent)) == 1
    save("Edited before it was delivered")
    workers.drain()

    [item] = ada.items()
    assert (item["title"], item["url"]) == ("Invoice 7 from Acme Ltd", "https://acme.example/7")
    assert (item["format"], item["body_text"], item["actions"][0]["label"]) == ("markdown", "Hello Ada, 7", "Pay")
    assert grace.titles() == grace.titles(q="rechnung") == ["Rechnung 7"]
    assert json.loads(Publication.objects.get().canonical)["data"] == sent["data"]
    assert version_of(billing.receipt(sent), 200) == 1
    Notification.objects.update(settled_at=None)
    [told] = read_messages([Notification.objects.get().pk])
    assert json.loads(told.body)["data"]["acceptance"]["template_version"] == 1


def test_a_title_wins_and_content_without_one_is_refused(billing):
    assert pointers(billing.publish(untitled())) == ["/data/title"]
    save(NUMBERED)
    assert version_of(billing.publish(event(type=TYPE))) is None
    refused = billing.publish(untitled(body="Mine", url="https://acme.example"))
    assert pointers(refused) == ["/data/title"] and "`body`, `url`" in refused.json()["detail"]
    nowhere = untitled()
    del nowhere["data"]["audience"]
    assert pointers(billing.publish(nowhere)) == ["/data/audience"]


def test_batches_binary_mode_and_the_broker_use_templates_too(billing, ada, workers, clock):
    save(NUMBERED)
    assert statuses(billing, [untitled(1), untitled(None), untitled(2)]) == [202, 422, 202]
    headers = {f"ce-{name}": value for name, value in untitled().items() if name != "data"}
    assert version_of(billing.post("/publications", untitled(3)["data"], headers=headers)) == 1
    Publisher.objects.filter(name="billing").update(broker_user="billing")
    bodies = [json.dumps(each).encode() for each in (untitled(4), untitled(None))]
    assert take_in("billing", bodies, now=clock.now) == [True, False]
    assert "attributes.number" in str(Refusal.objects.get().problem)
    workers.drain()
    assert ada.titles() == [f"Invoice {number}" for number in (4, 3, 2, 1)]


def test_a_tenants_own_template_wins_until_it_is_removed(billing, rival, ada, workers):
    save("Shared")
    save("Own", tenant="acme")
    save("Own again", tenant="acme")
    assert [version_of(billing.publish(untitled())), version_of(rival.publish(untitled(tenant="globex")))] == [2, 1]
    remove_template(tenant_named("acme"), TYPE, based_on=2)
    assert version_of(billing.publish(untitled())) == 1
    assert save("Back", tenant="acme", based_on=0).number == version_of(billing.publish(untitled())) == 3
    workers.drain()
    assert ada.titles() == ["Back", "Shared", "Own again"] and Person("ada", "globex").titles() == ["Shared"]


def test_of_two_saves_from_one_version_one_is_refused():
    def try_to_save(based_on):
        try:
            return save("Mine", based_on=based_on).number
        except EditConflict as conflict:
            return -conflict.live

    assert sorted(together([lambda: try_to_save(0)] * 2)) == [-1, 1]
    assert sorted(together([lambda: try_to_save(1)] * 2)) == [-2, 2]


def test_a_version_must_render_its_sample_within_its_tenants_links():
    with pytest.raises(Invalid) as refused:
        save("Fine", de={"title": "Gut", "body": "Hallo\n{{ attributes.nummer }}"})
    [fault] = refused.value.faults
    assert (fault.location, fault.line) == (("languages", "de", "body"), 2) and "attributes.nummer" in fault.detail
    with pytest.raises(Invalid, match=r"/languages/en/actions/0/url: .*link_schemes"):
        save("Fine", tenant="acme", actions=[{"label": "Open", "url": "acme://open"}])
    assert not MessageTemplate.objects.exists()


def test_a_replay_is_known_whatever_has_become_of_the_template(billing):
    save(NUMBERED)
    first = ok(billing.publish(sent := untitled()), 202)
    save("Changed")
    assert ok(billing.publish(sent)) == first
    remove_template(None, TYPE, based_on=None)
    assert ok(billing.publish(sent)) == first
    problem(billing.publish(untitled(8, id=sent["id"])), 409)


def test_the_ten_versions_before_a_failing_one_are_tried_newest_first(billing, ada, workers):
    save("Oldest")
    save(NUMBERED)
    for _ in range(10):
        save("{{ attributes.total }}", sample={"total": 3})
    assert version_of(billing.publish(untitled())) == 2
    refused = problem(billing.publish(untitled(None)), 422)
    assert "Version 12" in refused["detail"] and "en, title, line 1: `attributes.total` is missing" in refused["detail"]
    workers.drain()
    assert ada.titles() == ["Invoice 7"]


def test_a_link_that_the_tenant_does_not_allow_fails_its_version(billing, rival, ada, workers):
    configure(link_schemes=["acme"])
    save("Web", url="https://acme.example")
    save("App", url="acme://open", body="[Open](acme://open) or [call](tel:123)")
    assert [version_of(billing.publish(untitled())), version_of(rival.publish(untitled(tenant="globex")))] == [2, 1]
    workers.drain()
    [item] = ada.items()
    assert 'href="acme://open"' in item["body_html"] and 'href="tel' not in item["body_html"]


def test_the_console_and_the_trace_tell_of_a_fallback_without_a_secret(billing, backend, workers, clock):
    mark()
    save("Code {{ attributes.code }}", type="reset", sample={"code": "1"})
    template = save("{{ attributes.code | money: 'EUR' }}", type="reset", sample={"code": 1}).template
    billing.publish(untitled(type="reset", attributes={"code": "hunter2"}))
    workers.drain()

    [fallback] = recent_fallbacks(template)
    assert (fallback.failed, fallback.used) == (2, 1) and values_of(fallback.publication) is None
    console, outsider = operator("op", tenants=["acme"]), operator("other", tenants=["globex"])
    [traced] = ok(backend.get("/tenants/acme/trace", person="ada"))["items"]
    said = [words(console.read(path)) for path in ("/admin/", page_of(fallback.publication))] + [json.dumps(traced)]
    assert all("attributes.code | money" in each and "hunter2" not in each for each in said)
    assert traced["template"]["version"] == 1 and "Version 2 was live" in traced["template"]["explanation"]
    assert "Version 2" not in outsider.read("/admin/") and not recent_fallbacks(template, tenant_ids=[])
    save("Mended", type="reset")
    template.refresh_from_db()
    assert "Version 2" not in console.read("/admin/") and not recent_fallbacks(template)


def test_operators_never_see_the_mark_of_a_name(billing, backend, workers):
    configure(default={"email": "instant"})
    text = {"body": "Dear {{ person.name }}", "actions": [{"label": "{{ person.name }}", "url": "https://a.example"}]}
    save("Hi {{ person.name }}", **text, de={"title": "Hallo {{ person.name }}", **text})
    save("Done, {{ person.name }}", type="done")
    sent = billing.send(None, type=TYPE, subject="invoice/7")
    workers.drain()
    billing.send_all([correction(sent, None), correction(sent, None), resolution(sent, None)])
    workers.drain()

    console, digest = operator("op", is_superuser=True), backend.digest()["id"]
    lists = ["publications/publication", "publications/delivery", "publications/receipt", "digests/entry", "inbox/item"]
    paths = [*(f"/admin/{each}/" for each in lists), f"/admin/digests/digest/{digest}/change/"]
    pages = [console.read(path) for path in [*paths, *map(page_of, Publication.objects.all())]]
    pages.append(console.read("/admin/why/", person="ada@example.org"))
    answers = [backend.get("/tenants/acme/trace", person="ada"), backend.get(f"/tenants/acme/digests/{digest}")]
    for shown in pages + [json.dumps(ok(each), ensure_ascii=False) for each in answers]:
        assert "\ufdd0" not in shown and "Hi [name]" in shown


def test_a_correction_is_applied_afresh_with_the_actor_that_readers_see(billing, ada, workers):
    save("{{ actor.name }} sent {{ attributes.number }}")
    save("{{ actor.name }} paid", type="done")
    billing.publish(sent := untitled(subject="invoice/7", actor={"id": "bo", "name": "Bo"}))
    save("{{ actor.name }} issued {{ attributes.number }}")
    assert version_of(billing.publish(correction(sent, None, attributes={"number": 8}))) == 2
    workers.drain()
    assert ada.titles() == ["Bo issued 8"]
    assert values_of(Publication.objects.latest("pk")).actor["name"] == "Bo"

    by_cy = {"actor": {"id": "cy", "name": "Cy"}}
    later = [correction(sent, "Mine", **by_cy), correction(sent, None, attributes={"number": 9})]
    assert statuses(billing, [*later, resolution(sent, None, **by_cy)]) == [202] * 3
    workers.drain()
    [item] = ada.items()
    assert (item["title"], item["resolved"]["title"]) == ("Cy issued 9", "Cy paid")


def test_a_preview_uses_the_template(backend):
    configure(default={"email": "instant"})
    assert pointers(backend.post("/tenants/acme/preview", untitled())) == ["/data/title"]
    save(NUMBERED + " for {{ person.name }}")
    seen = ok(backend.post("/tenants/acme/preview", untitled(), person="ada"))
    assert (seen["template_version"], seen["person"]["email"]["subject"]) == (1, "Invoice 7 for Ada")


def test_a_warm_template_costs_no_statement(billing, monkeypatch):
    monkeypatch.setattr(caching, "KEPT_SECONDS", 600)
    save(NUMBERED, de="Rechnung")
    save("{{ attributes.total }}", sample={"total": 1})
    billing.publish(untitled())
    counts = []
    for each in (event(), untitled(attributes={"total": 2}), untitled()):
        with CaptureQueriesContext(connection) as queries:
            ok(billing.publish(each), 202)
        counts.append(len(queries))
    assert counts == [counts[0]] * 3 and counts[0]


@pytest.fixture
def slow(monkeypatch):
    """Each use of a template takes a quarter of a second, by the clocks that bound a request."""
    uses, fill = [], engine.Template.fill
    monkeypatch.setattr(engine.Template, "fill", lambda *arguments: uses.append(1) or fill(*arguments))
    for module in (choosing, templating):
        monkeypatch.setattr(module, "thread_time", lambda: len(uses) / 4)
    return uses


def test_a_batch_of_slow_failures_ends_early_and_loses_nothing(billing, slow, clock):
    for _ in range(11):
        save(NUMBERED)
    batch = [*(untitled(None) for _ in range(99)), event()]
    assert statuses(billing, batch) == [422] * 5 + [503] * 95 and len(slow) == 15


def test_a_slow_batch_gets_further_each_time_it_is_sent(billing, slow):
    save(NUMBERED)
    batch = [untitled() for _ in range(20)]
    assert statuses(billing, batch) == [202] * 13 + [503] * 7
    assert statuses(billing, batch) == [200] * 13 + [202] * 7


def test_the_broker_keeps_what_was_postponed(billing, slow, clock):
    Publisher.objects.filter(name="billing").update(broker_user="billing")
    save(NUMBERED)
    bodies = [*(json.dumps(untitled()).encode() for _ in range(15)), b"not JSON"]
    assert take_in("billing", bodies, now=clock.now) == [True] * 13 and not Refusal.objects.exists()
    assert take_in("billing", bodies[13:], now=clock.now) == [True, True, False]


def test_slow_markdown_takes_a_batchs_time_as_a_template_does(billing, monkeypatch):
    read, check = [], tenant_rules.check_markdown
    monkeypatch.setattr(tenant_rules, "check_markdown", lambda event: read.append(1) or check(event))
    monkeypatch.setattr(templating, "thread_time", lambda: len(read) / 4)
    batch = [event(body="*Hello*", format="markdown") for _ in range(20)]
    assert statuses(billing, batch) == [202] * 13 + [503] * 7
    assert statuses(billing, batch) == [200] * 13 + [202] * 7


def test_a_readers_name_counts_towards_the_length_of_a_text(billing):
    save("Hello", body="{% for each in (1..attributes.number) %}{{ person.name }}{% endfor %}")
    assert statuses(billing, [untitled(20), untitled(9000)]) == [202, 422]


def test_the_refusal_of_a_reply_address_does_not_quote_it(billing):
    """One from the broker is kept for good."""
    refused = billing.publish(event(reply_to="quixley@example..org"))
    assert pointers(refused) == ["/data/reply_to"] and "quixley" not in refused.content.decode()
