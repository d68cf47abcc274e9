import pytest

from messages_project.core.problems import Invalid
from messages_project.setup.applying import apply_setup
from tests.support.clients import Publisher, event, ok, pointers
from tests.support.world import configure


def test_a_listed_scheme_reaches_the_reader_as_it_was_given(billing, ada, workers):
    configure(link_schemes=["Acme", "tel"])
    billing.send(url="ACME://invoices/7", actions=[{"label": "Call", "url": "tel:+447700900123"}])
    workers.fan_out()

    [item] = ada.items()
    assert (item["url"], item["actions"][0]["url"]) == ("ACME://invoices/7", "tel:+447700900123")


def test_a_scheme_that_this_tenant_does_not_list_is_refused_with_the_cure(billing):
    configure("globex", link_schemes=["acme"])
    actions = [{"label": "Web", "url": "https://acme.example"}, {"label": "App", "url": "acme://7"}]
    refusal = billing.publish(event(url="acme://7", actions=actions))

    assert pointers(refusal) == ["/data/url", "/data/actions/1/url"]
    assert "add `acme` to the `link_schemes` of the tenant acme" in refusal.content.decode()


def test_the_links_of_a_translation_need_a_listed_scheme_too(billing):
    configure(link_schemes=["acme"])
    german = {"title": "Hallo", "url": "other://1", "actions": [{"label": "App", "url": "other://7"}]}
    refusal = billing.publish(event(translations={"de": german, "fr": {"title": "Salut", "url": "acme://7"}}))

    assert pointers(refusal) == ["/data/translations/de/url", "/data/translations/de/actions/0/url"]


@pytest.mark.parametrize("url", ["JavaScript://acme/%0Aalert(1)", "data:text/html,x", "acme:", "acme://a b", "http:x"])
def test_no_setting_lets_in_a_link_that_would_run_or_is_malformed(url, billing):
    configure(link_schemes=["acme", "http"])

    assert pointers(billing.publish(event(url=url))) == ["/data/url"]


@pytest.mark.parametrize("scheme", ["javascript", "VBScript", "data", "blob", "file", "about", "acme://", "", "a b"])
def test_a_scheme_that_a_browser_would_run_cannot_be_listed(scheme, world):
    with pytest.raises(Invalid):
        configure(link_schemes=[scheme])


def test_a_replay_is_recognised_after_its_scheme_was_removed(billing):
    configure(link_schemes=["acme"])
    sent = billing.send(url="acme://7")
    configure(link_schemes=[])

    ok(billing.publish(sent), 200)
    assert pointers(billing.publish(event(url="acme://7"))) == ["/data/url"]


def test_a_broadcast_and_its_correction_need_the_scheme_in_each_tenant(world):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    configure(link_schemes=["acme"])
    status = Publisher("status")

    def broadcast(id, **data):
        envelope = {"specversion": "1.0", "source": "/status", "id": id, "type": "note"}
        return status.post("/broadcasts", envelope | {"data": {"title": "Outage", **data}})

    everyone = {"audience": {"everyone": True}}
    ok(broadcast("own", url="acme://status", tenants=["acme"], **everyone), 202)
    assert pointers(broadcast("all", url="acme://status", tenants="all", **everyone)) == ["/data/url"]
    ok(broadcast("all", tenants="all", **everyone), 202)
    assert pointers(broadcast("fix", url="acme://status", replaces="all")) == ["/data/url"]
