import re
import subprocess
import time
from datetime import timedelta
from io import StringIO

import pytest
import yaml
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from audiences.identity.tokens import issue_publisher_token, read_own
from messages_project.core import clock as real_clock
from messages_project.core.audit_log.models import AuditRecord
from messages_project.core.caching import forget_configuration
from publications.models import Publisher, Token
from publications.tokens.operations import make_token
from publications.tokens.uses import WRITES_AT_ONCE
from tests.messages_project.monitoring.test_metrics import scrape
from tests.publications.acceptance import test_identity as outside
from tests.publications.acceptance.test_identity import publishes
from tests.support import needs
from tests.support.clients import ok, problem
from tests.support.console import operator, page_of, without_csrf, words
from tests.support.environment import ROOT
from tests.support.workers import eventually

END = "publisher_token_expiry_timestamp_seconds"


@pytest.fixture
def publisher(world):
    return Publisher.objects.get(name="billing")


def form_of(publisher):
    return f"/admin/publications/publisher/{publisher.pk}/tokens/add/"


def revocation_of(token):
    return f"/admin/publications/publisher/{token.publisher_id}/tokens/{token.pk}/revoke/"


def shown_on(page):
    return re.search('id="token"[^>]*>([^<]+)', page.text)[1]


def lasting(publisher, **lifetime):
    return make_token(publisher, timedelta(**lifetime), by="test")


def writes_for(tokens):
    with CaptureQueriesContext(connection) as made:
        for token in tokens:
            ok(publishes(token), 202)
    return sum(str(each["sql"]).startswith('INSERT INTO "publications_tokenuse"') for each in made)


def test_a_token_is_shown_once_and_kept_nowhere(root, publisher, tables_holding):
    form = root.get(form_of(publisher))
    page = root.submit(form, label="<live>", days=7)
    text, again = shown_on(page), root.submit(form, label="<live>", days=7)

    ok(publishes(text), 202)
    token = Token.objects.get()
    assert abs(token.expires_at - real_clock.now() - timedelta(days=7)) < timedelta(minutes=1)
    assert token.expires_at == read_own(text).expires_at
    assert "no-store" in page["Cache-Control"] and text not in str(root.cookies) + str(dict(root.session))
    assert tables_holding(text.rpartition(".")[2]) == set()
    assert "has already made the token &lt;live&gt;" in words(again.text)
    assert "eyJ" not in without_csrf(again.text)
    listed = root.read(page_of(publisher))
    assert "&lt;live&gt; last used" in words(listed) and text not in listed
    assert [each.via for each in AuditRecord.objects.filter(action="token.made")] == ["console"]
    assert "Select a valid choice" in root.submit(root.get(form_of(publisher)), days=10**9).text


def test_revoking_one_leaves_the_others_and_those_of_the_last_release(root, publisher):
    (first, revoked), (second, kept) = lasting(publisher, days=30), lasting(publisher, days=30)
    unlisted = issue_publisher_token("billing", timedelta(days=30))
    ok(publishes(revoked), 202)

    asking = root.get(revocation_of(first))
    assert "it will stop publishing" in asking.text
    ok(publishes(revoked), 202)
    root.confirm(asking), root.confirm(asking)

    assert "revoked" in problem(publishes(revoked), 401)["detail"]
    assert "last used was revoked" in words(root.read("/admin/"))
    assert scrape(of_tokens=True)[f"{END} billing"] == pytest.approx(time.time(), abs=60)
    assert AuditRecord.objects.filter(action="token.revoked").count() == 1
    ok(publishes(kept), 202), ok(publishes(unlisted), 202)
    # As another process would, which cannot clear this one's cache.
    Token.objects.filter(pk=second.pk).update(revoked_at=real_clock.now())
    eventually(lambda: publishes(kept).status_code == 401)


@pytest.mark.parametrize("reach", [{"all_tenants": True}, {"role": "administrator", "tenants": ["acme"]}])
def test_only_an_administrator_of_all_tenants_makes_or_revokes(publisher, reach):
    token, _ = lasting(publisher, days=1)
    console = operator("other", **reach)

    for path in (form_of(publisher), revocation_of(token)):
        assert console.post(path, {"days": 1, "id": "1" * 32}).status_code == 403
    assert "/tokens/" not in console.get(page_of(publisher)).text
    assert list(Token.objects.values_list("revoked_at", flat=True)) == [None]


def test_the_command_says_when_its_token_ends_and_lists_and_records_it(root, publisher):
    def run(*arguments):
        call_command("token", *arguments, stdout=(out := StringIO()), stderr=(said := StringIO()))
        [token] = out.getvalue().split()
        assert f"ends at {read_own(token).expires_at:%Y-%m-%dT%H:%M:%SZ}" in said.getvalue()

    run("--publisher", "billing", "--label", "nightly")
    run("--tenant", "acme", "--person", "ada")

    assert "nightly" in root.read(page_of(publisher))
    records = AuditRecord.objects.filter(action="token.made", via="command").order_by("pk")
    assert [each.object for each in records] == ["publisher billing", "person ada"]
    with pytest.raises(CommandError, match="--label"):
        run("--publisher", "billing", "--label", "x" * 101)


def test_the_overview_and_the_metric_follow_the_token_last_used(root, olive, publisher):
    (soon, ending), (late, fresh) = lasting(publisher, days=3), lasting(publisher, days=90)
    assert f"{END} billing" not in scrape(of_tokens=True)

    for token, text, warns in [(soon, ending, True), (late, fresh, False), (soon, ending, True)]:
        ok(publishes(text), 202)
        overview = words(root.read("/admin/"))
        assert scrape(of_tokens=True)[f"{END} billing"] == token.expires_at.timestamp()
        assert f"{token.expires_at:%H:%M}" in overview.partition("Tokens in use")[2]
        assert ("billing last used ends in" in overview, "Nothing needs attention" in overview) == (warns, not warns)

    assert "last used" not in olive.read("/admin/")
    Publisher.objects.update(active=False)
    assert f"{END} billing" not in scrape(of_tokens=True) and "last used" not in root.read("/admin/")


def test_one_token_is_noted_once_and_two_that_take_turns_a_few_times(publisher, clock):
    (_, one), (last, other) = lasting(publisher, days=3), lasting(publisher, days=90)

    assert writes_for([one] * 3) == 1
    forget_configuration()
    assert writes_for([one]) == 0
    assert writes_for([other, one] * 8) == WRITES_AT_ONCE - 1
    clock.advance(seconds=30)
    assert writes_for([other] * 3) == 1
    assert scrape(of_tokens=True)[f"{END} billing"] == last.expires_at.timestamp()


def test_an_issuers_brief_token_is_shown_and_raises_no_warning(root):
    outside.trust(public_key=outside.PEM.decode())
    now = int(time.time())

    assert writes_for(outside.token(exp=now + 300, jti=str(number)) for number in range(3)) == 1
    assert scrape(of_tokens=True).items() >= {f"{END} builds": now + 300, "publisher_token_renews builds": 1}.items()
    assert "Nothing needs attention" in root.read("/admin/")

    ok(publishes(outside.token(iat=now - 29 * 86400, exp=now + 86400)), 202)
    assert "builds last used ends in" in words(root.read("/admin/"))
    ok(publishes(outside.token(iat=None, exp=1e300)), 202)
    assert "builds 9999-01-01" in words(root.read("/admin/"))
    refused = root.get(form_of(Publisher.objects.get(name="builds")), follow=True)
    assert "gets its tokens from the issuer workloads" in refused.text and "Make a token" not in refused.text


@pytest.mark.parametrize("ago", [5, 3600])
def test_a_token_that_has_ended_is_told_when(world, ago):
    token = issue_publisher_token("billing", timedelta(seconds=-ago))

    assert f"ended at {read_own(token).expires_at:%Y-%m-%d %H:%M} UTC" in problem(publishes(token), 401)["detail"]


def test_the_alert_fires_a_week_before_the_end_unless_the_token_renews_itself(tmp_path):
    day = 86400
    cases = {
        "ending": (f"{6 * day}x5", 0),
        "ended": ("60x5", 0),
        "two at once": (f"{day} {90 * day} " * 3, 0),
        "lasting": (f"{8 * day}x5", 0),
        "brief": ("300+60x5", 1),
    }
    series = [
        {"series": f'messages_{metric}{{publisher="{name}"}}', "values": values.strip()}
        for name, (ends, renews) in cases.items()
        for metric, values in {END: ends, "publisher_token_renews": f"{renews}x5"}.items()
    ]
    firing = [{"labels": f'{{publisher="{name}"}}', "value": 1} for name in ("ending", "ended", "two at once")]
    expression = 'count by (publisher) (ALERTS{alertname="ATokenIsEnding", alertstate="firing"})'
    case = {
        "input_series": series,
        "promql_expr_test": [{"expr": expression, "eval_time": "5m", "exp_samples": firing}],
    }
    tests = {"rule_files": [str(ROOT / "examples" / "alerts.yaml")], "tests": [case | {"interval": "1m"}]}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(tests))

    result = subprocess.run([needs.program("promtool"), "test", "rules", tmp_path / "test.yaml"], capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr
