"""What the console says when it cannot do something."""

import pytest
from django.contrib.auth.models import User
from django.db import OperationalError

from audiences.models import Operator, Person, Tenant
from messages_project.console import site
from publications.models import Enrollment, Grant, Publisher
from tests.support.console import PASSWORD, Console, operator, page_of
from tests.support.workers import together


def user_page(name):
    return page_of(User.objects.get(username=name))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"is_superuser": "on"}, "whatever their roles say"),
        ({"roles-0-all_tenants": "on"}, "but not both"),
        ({"roles-0-tenants": None}, "Where do they"),
        ({"is_staff": None}, "cannot sign in to use a role"),
        ({"is_staff": None, "is_superuser": "on", "roles-0-DELETE": "on"}, "needs this to sign in"),
    ],
)
def test_the_user_form_refuses_a_contradiction(root, olive, changes, words):
    before = list(User.objects.order_by("pk").values()), list(Operator.objects.values())
    assert words in root.submit(root.get(user_page("olive")), **changes).text
    assert (list(User.objects.order_by("pk").values()), list(Operator.objects.values())) == before


def test_the_last_superuser_stays_one(root, olive):
    for flag in ("is_superuser", "is_active"):
        assert "last superuser" in root.refusals(user_page("root"), **{flag: None})["__all__"][0]

    root.save(user_page("olive"), is_superuser="on", **{"roles-0-DELETE": "on"})
    root.save(user_page("root"), is_superuser=None)


def test_two_superusers_who_step_down_at_once_leave_one(root):
    consoles = {"root": root, "other": operator("other", is_superuser=True)}
    pages = [(console, console.get(user_page(name))) for name, console in consoles.items()]

    together([lambda console=console, page=page: console.submit(page, is_superuser=None) for console, page in pages])

    assert User.objects.filter(is_superuser=True).count() == 1


@pytest.mark.parametrize("model", [Tenant, Person, Publisher, Enrollment, Grant, User])
def test_of_identical_adds_at_once_one_is_saved_and_the_rest_are_told(root, model):
    values = dict.fromkeys(["key", "external_id", "name", "username", "source"], "new")
    values |= {"tenant": Tenant.objects.get(key="acme").pk, "publisher": Publisher.objects.get(name="rival").pk}
    values |= {
        "capabilities": ["operate" if model is Grant else "publish"],
        "password1": PASSWORD,
        "password2": PASSWORD,
    }
    page = root.get(f"/admin/{model._meta.app_label}/{model._meta.model_name}/add/")
    consoles = [operator(f"root{number}", is_superuser=True) for number in range(3)]
    before = model.objects.count()

    answers = together([lambda console=console: console.submit(page, **values) for console in consoles])

    assert sorted(answer.status_code for answer in answers) == [200, 200, 302]
    assert all("already" in answer.text for answer in answers if answer.status_code == 200)
    assert model.objects.count() == before + 1


@pytest.mark.parametrize(
    ("model", "field", "value", "words"),
    [
        (Tenant, "sign_in_url", "nowhere", "Give a whole http or https address, with no spaces."),
        (Tenant, "digests.all.skip_read", "perhaps", "Give true or false."),
        (Tenant, "name", "x" * 256, "Give at most 255 characters."),
        (Publisher, "broadcast", '{"sources": [], "tenants": "all"}', "sources: Give at least 1 item."),
        (Publisher, "broadcast", '{"sources": ["/s"], "tenants": "x"}', "tenants: Give 'all'. Or: Give a list here."),
        (Publisher, "broker_user", "taken", "The publisher crm already has this RabbitMQ user. Choose another."),
    ],
)
def test_a_refusal_is_in_plain_words(root, model, field, value, words):
    row = model.objects.first()
    Publisher.objects.create(name="crm", broker_user="taken")
    assert root.refusals(page_of(row), **{field: value}) == {field: [words]}


def test_a_bad_rate_limit_is_told_how_to_write_one(root):
    [words] = root.refusals(page_of(Publisher.objects.first()), rate_limit="fast")["rate_limit"]
    assert "/s" in words


def test_errors_are_the_consoles_own_pages(olive, monkeypatch):
    def is_own(response, status, words):
        return response.status_code == status and words in response.text and "console/theme.css" in response.text

    assert is_own(olive.get("/admin/nowhere/"), 404, "There is no such page")
    assert is_own(olive.get("/admin/digests/digest/7/change/"), 404, "There is no such page")
    assert is_own(olive.get("/admin/auth/user/"), 403, "beyond your reach")
    assert is_own(olive.get("/admin/audiences/person/?name__regex=a"), 400, "cannot be read")
    assert is_own(Console(enforce_csrf_checks=True).post("/admin/login/"), 403, "That form has expired")

    olive.raise_request_exception = False
    for error, status, words in ((KeyError, 500, "The fault is ours"), (OperationalError, 503, "Try again shortly")):

        def fail(*_, error=error):
            raise error

        monkeypatch.setattr(site, "overview", fail)
        assert is_own(olive.get("/admin/"), status, words)
