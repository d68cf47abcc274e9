import os
import re
import subprocess
import sys
from collections import Counter
from io import StringIO
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from playwright.sync_api import expect

from messages_project.console.sign_in.models import SecondFactor
from messages_project.console.start.first_administrator import invitation
from messages_project.core.startup import CannotStart
from messages_project.launcher.environment import check_settings
from tests.messages_project.console.sign_in.support import USERS, code_of, is_in, recorded
from tests.support.console import PASSWORD, Console, operator, page_of
from tests.support.secrets import dump
from tests.support.workers import together
from tests.system.test_outsiders import Filler, routes

ADD, RENEW = "/admin/account/second-factor/", "/admin/account/recovery-codes/"
REMOVE, SECOND_STEP = f"{ADD}remove/", "/admin/login/second-step/"


def key_on(page):
    return re.search(r'name="key" value="(\w+)"', page.text)[1]


def codes_on(page):
    return re.search(r'<pre class="codes">([^<]+)', page.text)[1].split()


def halfway(name="olive", **more):
    console = Console()
    console.page = console.post("/admin/login/", {"username": name, "password": PASSWORD, **more}, follow=True)
    return console


def log_in(code):
    console = halfway()
    console.answer = console.submit(console.page, code=code)
    return console


def enrol(console):
    page = console.get(ADD)
    answer = console.submit(page, password=PASSWORD, code=code_of(key_on(page)))
    return SimpleNamespace(key=key_on(page), codes=codes_on(answer))


@pytest.fixture
def app(clock, olive):
    enrolled = enrol(olive)
    clock.advance(minutes=5)
    return enrolled


def test_setting_one_up_takes_the_password_and_a_right_code_and_ends_other_sessions(clock, olive):
    elsewhere, page, other_tab = halfway(), olive.get(ADD), olive.get(ADD)
    key = key_on(page)
    assert is_in(elsewhere) and key != key_on(other_tab)

    assert "not your password" in olive.submit(page, password="wrong", code=code_of(key)).text
    again = olive.submit(page, password=PASSWORD, code=code_of(key, 5))
    assert (key_on(again), SecondFactor.objects.exists()) == (key, False)
    assert olive.submit(page, password=PASSWORD, code=code_of(key), key="short").status_code == 400

    assert len(set(codes_on(olive.submit(again, password=PASSWORD, code=code_of(key))))) == 10
    assert olive.submit(other_tab, password=PASSWORD, code=code_of(key_on(other_tab))).status_code == 302
    assert (SecondFactor.objects.get().key, is_in(olive), is_in(elsewhere)) == (key, True, False)


def test_a_password_alone_no_longer_signs_in_and_a_code_leads_on(app):
    console = halfway(next="/admin/why/")
    assert not is_in(console)

    spaced = f" {code_of(app.key)[:3]} {code_of(app.key)[3:]}"
    assert console.submit(console.page, code=spaced)["Location"] == "/admin/why/"
    assert is_in(console)
    assert recorded("actor", "action", "changes")[-1] == (
        "operator olive",
        "user.signed_in",
        {"with": "password and app code", "address": "127.0.0.1"},
    )


def test_a_code_works_near_its_time_and_neither_it_nor_an_earlier_one_works_again(app):
    assert [is_in(log_in(code_of(app.key, steps))) for steps in (-2, 2, -1, -1, 1, 0)] == [0, 0, 1, 0, 1, 0]


def test_the_code_that_set_it_up_is_used(clock, olive):
    assert "has been used" in log_in(code_of(enrol(olive).key)).answer.text


@pytest.mark.parametrize("of_app", [True, False])
def test_of_those_who_race_with_one_code_one_gets_in(app, of_app):
    racers, code = [halfway() for _ in range(3)], code_of(app.key) if of_app else app.codes[0]
    answers = together([lambda each=each: each.submit(each.page, code=code).status_code for each in racers])
    assert Counter(answers) == {302: 1, 200: 2}


def test_a_recovery_code_works_once_however_it_is_typed(app):
    assert "Recovery codes left: 9" in log_in(app.codes[3].upper().replace("-", " ")).read("/admin/account/")
    assert not is_in(log_in(app.codes[3]))
    assert recorded()[1:] == ["user.recovery_code_used", "user.signed_in", "user.sign_in_failed"]


def test_guesses_are_limited_though_the_password_is_given_again(app, clock):
    assert [log_in(wrong).answer.status_code for wrong in ("000000", "é", "a" * 16, "1" * 6, "٠" * 6)] == [200] * 5
    refused = log_in(code_of(app.key))
    assert (refused.answer.status_code, refused.answer["Retry-After"], is_in(refused)) == (429, "900", False)

    clock.advance(minutes=15)
    assert is_in(log_in(code_of(app.key)))


def test_past_the_days_limit_only_a_recovery_code_works(app, clock, monkeypatch):
    monkeypatch.setattr("messages_project.console.sign_in.throttle.MOST_APP_CODES_A_DAY", 1)
    log_in("000000")
    clock.advance(hours=1)

    assert "Wait 23 hours" in log_in(code_of(app.key)).answer.text
    assert is_in(log_in(app.codes[0]))


@pytest.mark.parametrize("change", [{}, {"is_active": False}, {"password": "changed"}])
def test_the_second_step_closes_with_time_or_when_the_account_changes(app, clock, change):
    console = halfway()
    User.objects.update(**change) if change else clock.advance(minutes=15)

    assert (console.submit(console.page, code=code_of(app.key)).status_code, is_in(console)) == (400, False)


def test_new_codes_and_removal_take_the_password_and_a_code(app, olive):
    for path in (RENEW, REMOVE):
        for password, code in (("wrong", app.codes[0]), (PASSWORD, "000000"), (PASSWORD, "")):
            assert olive.post(path, {"password": password, "code": code}).context_data["form"].errors

    new = codes_on(olive.post(RENEW, {"password": PASSWORD, "code": app.codes[0]}))
    assert [is_in(log_in(code)) for code in (app.codes[1], new[0])] == [False, True]

    assert olive.post(REMOVE, {"password": PASSWORD, "code": code_of(app.key)}).status_code == 302
    assert is_in(olive) and is_in(halfway())
    assert {"user.second_factor_added", "user.recovery_codes_renewed", "user.second_factor_removed"} < set(recorded())


def test_the_database_holds_neither_the_key_nor_a_code(app):
    pending = key_on(operator("sam", tenants=["acme"]).get(ADD))
    log_in(app.codes[0])
    rows = dump() + str([each.get_decoded() for each in Session.objects.all()])

    assert "olive" in rows
    assert [each for each in (app.key, pending, *app.codes) if each in rows or each.replace("-", "") in rows] == []


def test_a_key_that_rekey_has_forgotten_lets_in_only_a_recovery_code(app):
    SecondFactor.objects.update(key="")

    assert "Use a recovery code" in log_in(code_of("")).answer.text
    assert is_in(log_in(app.codes[0]))


def test_where_one_is_required_nothing_but_setting_it_up_is_open(clock, root, settings):
    settings.SECOND_FACTOR_REQUIRED = True
    newcomer = halfway("root", next=USERS)
    paths = {each % Filler() for each in routes() if each.startswith("/admin/")}
    public = {"/admin/login/", SECOND_STEP, "/admin/oidc/login", "/admin/oidc/callback", "/admin/welcome/"}

    for console in (root, newcomer):
        for path in paths - public - {"/admin/logout/"}:
            assert console.get(path)["Location"].startswith("/admin/login/"), path

    done = newcomer.submit(newcomer.page, code=code_of(key_on(newcomer.page)))
    assert (len(codes_on(done)), f'href="{USERS}">I have saved' in done.text) == (10, True)
    assert (is_in(newcomer), is_in(root)) == (True, False)


def test_the_first_administrator_is_no_way_round_the_settings(db, settings):
    settings.SECOND_FACTOR_REQUIRED, first = True, Console()
    link = re.search(r"/admin/\S+", invitation())[0]
    form = {"username": "kim", "password1": PASSWORD, "password2": PASSWORD}

    settings.CONSOLE_PASSWORDS = False
    first.post(link, form)
    assert (invitation(), User.objects.exists()) == ("", False)

    settings.CONSOLE_PASSWORDS = True
    assert "Set up a second factor" in first.post(link, form, follow=True).text
    assert not is_in(first)


def test_where_one_is_required_removing_it_leads_to_the_next(app, olive, settings):
    settings.SECOND_FACTOR_REQUIRED = True
    page = olive.post(REMOVE, {"password": PASSWORD, "code": code_of(app.key)}, follow=True)
    assert not is_in(olive)

    olive.submit(page, code=code_of(key_on(page)))
    assert is_in(olive)


def test_an_administrator_resets_anothers_but_not_their_own(app, olive, root):
    user = User.objects.get(username="olive")
    reset = f"{USERS}{user.pk}/second-factor/"
    assert reset in root.read(page_of(user))
    assert olive.post(reset, {"factor": user.second_factor.pk}).status_code == 403
    assert "has set up another" in root.confirm(root.get(reset), factor=0)
    assert is_in(olive)

    assert "is reset" in root.confirm(root.get(reset))
    assert (is_in(olive), is_in(halfway())) == (False, True)
    assert ("operator root", "user.second_factor_removed") in recorded("actor", "action")

    enrol(root)
    own = SecondFactor.objects.get()
    assert root.post(f"{USERS}{own.user_id}/second-factor/", {"factor": own.pk})["Location"] == REMOVE
    assert SecondFactor.objects.exists()


def test_a_command_lets_the_last_administrator_back_in(app, olive):
    with pytest.raises(CommandError, match="There is no operator Olive"):
        call_command("account", "Olive", "--reset-second-factor")
    call_command("account", "olive", "--reset-second-factor", stdout=StringIO())

    assert recorded("via", "action")[-1] == ("command", "user.second_factor_removed")
    assert (is_in(olive), is_in(halfway())) == (False, True)


def test_the_environment_turns_passwords_off_and_requires_a_factor():
    given = {"MESSAGES_CONSOLE_PASSWORDS": "false", "MESSAGES_CONSOLE_SECOND_FACTOR": "required"}
    script = (
        "from messages_project.settings import *;"
        "print(CONSOLE_PASSWORDS, AUTHENTICATION_BACKENDS == [SIGN_ON_BACKEND], SECOND_FACTOR_REQUIRED)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=os.environ | given) == b"False True True\n"

    check_settings(given)
    with pytest.raises(CannotStart, match=r"true or false.\n.* optional or required"):
        check_settings(dict.fromkeys(given, "require"))


@pytest.mark.long
def test_in_a_browser_a_double_click_sets_one_up_once_and_the_codes_can_be_saved(world, live, page, settings):
    settings.SECOND_FACTOR_REQUIRED = True
    operator("olive", tenants=["acme"])
    page.goto(f"{live}/admin/")
    page.get_by_label("Username").fill("olive")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")

    expect(page.locator(".qr svg")).to_be_visible()
    page.get_by_label("Code", exact=True).fill(code_of(page.locator(".key").inner_text()))
    page.get_by_role("button", name="Turn it on").dblclick()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()

    assert download.value.path().read_text().split() == page.locator(".codes").inner_text().split()
    page.get_by_role("link", name="I have saved them").click()
    page.wait_for_url(f"{live}/admin/")


def test_a_session_that_setting_one_up_ended_does_not_come_back_with_a_reset(clock, olive):
    stolen = halfway()
    enrol(olive)
    call_command("account", "olive", "--reset-second-factor", stdout=StringIO())
    assert (is_in(stolen), is_in(olive), is_in(halfway())) == (False, False, True)


def test_a_session_does_not_come_back_when_its_account_does(olive, root):
    for active in (None, "on"):
        root.save(page_of(User.objects.get(username="olive")), is_active=active)
    assert (is_in(olive), is_in(halfway()), is_in(root)) == (False, True, True)


def test_a_session_cannot_be_used_to_guess_its_password(olive):
    new = dict.fromkeys(["new_password1", "new_password2"], "another horse")
    for old in [*"abcde", PASSWORD]:
        answer = olive.post("/admin/password_change/", {"old_password": old, **new})
    assert (answer.status_code, recorded()) == (429, ["user.sign_in_failed"] * 5)
