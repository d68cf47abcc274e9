import pytest

from audiences.routing.channels import CHANNELS
from audiences.routing.modes import Category, Modes, Preferences, TenantChoices
from audiences.routing.rules import PublicationFacts, Recipient, route
from tests.support.clients import ok, pointers
from tests.support.world import configure


def test_the_first_that_speaks_decides_the_mode():
    tenant = {"default": {"email": "batched"}, "category": {}}
    person = {}

    def mode(priority="normal", channel="email"):
        choices = TenantChoices(Modes(**tenant["default"]), {"note": Category(**tenant["category"])})
        return route(
            PublicationFacts("note", priority), Recipient(choices, Preferences(**person)), CHANNELS[channel]
        ).mode

    assert (mode(), mode(channel="inbox"), mode("urgent")) == ("batched", "instant", "instant")
    person["default"] = {"email": "weekly", "inbox": "off"}
    assert mode() == "weekly"
    tenant["category"] = {"email": "daily"}
    assert mode() == "daily"
    person["categories"] = {"note": {"email": "batched"}}
    assert mode() == "batched"
    person["unsubscribed"] = True
    assert mode() == mode("urgent") == "off"
    tenant["category"]["locked"] = True
    assert (mode(), mode(channel="inbox")) == ("daily", "off")
    tenant["category"]["priority"] = "urgent"
    assert mode() == "instant"


def test_preferences_hold_only_what_was_set_and_merge(ada, grace, backend):
    assert ok(ada.get("/preferences")) == {}
    ada.prefer(
        quiet_hours={"from": "22:00", "until": "07:00"}, categories={"a": {"email": "off"}, "b": {"inbox": "off"}}
    )

    patch = {"quiet_hours": {"until": "6:30"}, "categories": {"a": None}, "timezone": "Europe/Berlin"}
    ok(backend.patch("/tenants/acme/preferences", patch, person="ada", content_type="application/merge-patch+json"))

    assert ok(ada.get("/preferences")) == ok(backend.get("/tenants/acme/preferences", person="ada"))
    assert ok(ada.get("/preferences")) == {
        "quiet_hours": {"from": "22:00", "until": "06:30"},
        "categories": {"b": {"inbox": "off"}},
        "timezone": "Europe/Berlin",
    }
    assert ok(grace.get("/preferences")) == {}


@pytest.mark.parametrize(
    ("patch", "pointer"),
    [
        ({"timezone": "Berlin"}, "/timezone"),
        ({"digest_at": "24:00"}, "/digest_at"),
        ({"digest_weekday": "mon"}, "/digest_weekday"),
        ({"quiet_hours": {"from": "22:00"}}, "/quiet_hours/until"),
        ({"quiet_hours": {"from": "22:00", "until": "22:00"}}, "/quiet_hours"),
        ({"unsubscribed": "yes"}, "/unsubscribed"),
        ({"default": {"fax": "off"}}, "/default/fax"),
        ({"categories": {"a/b": {"email": "hourly"}}}, "/categories/a~1b/email"),
        ({"timezoen": None}, "/timezoen"),
        ([], ""),
    ],
)
def test_a_bad_preference_is_refused_and_changes_nothing(ada, patch, pointer):
    assert pointers(ada.patch("/preferences", patch)) == [pointer]
    assert ok(ada.get("/preferences")) == {}


def test_categories_show_their_label_their_lock_and_the_modes_in_force(ada):
    configure(categories={"alert": {"label": "Security", "email": "instant", "locked": True}, "note": {}})
    ada.prefer(unsubscribed=True, default={"inbox": "weekly"})

    shown = [
        (c["type"], c["label"], c["locked"], c["inbox"], c["email"])
        for c in ok(ada.get("/preferences/categories"))["items"]
    ]

    assert shown == [("alert", "Security", True, "weekly", "instant"), ("note", "note", False, "weekly", "off")]
