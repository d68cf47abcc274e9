import re
from datetime import UTC, datetime
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from audiences.models import Tenant
from publications.models import Enrollment, Publisher
from tests.support.clients import event, pointers, problem
from tests.support.needs import shared


@pytest.fixture
def apply(db, tmp_path):
    def run(text, *options):
        (tmp_path / "setup.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return call_command("apply", tmp_path / "setup.yaml", *options, stdout=StringIO())

    return run


SETUP = """\
tenants:
  007:
    name: No
    default: {email: off}
    digests:
      daily: {at: 08:00, skip_dates: [2027-01-01], skip_read: no}
      weekly: {at: 18:30}
publishers:
  billing:
    enrollments:
      - {tenant: 007, source: /billing, capabilities: [publish]}
"""


@pytest.mark.parametrize(
    "content", [SETUP.encode(), SETUP.replace("\n", "\r\n").encode("utf-8-sig"), SETUP.encode("utf-16")]
)
def test_unquoted_values_mean_what_they_say(apply, content):
    apply(content)

    tenant = Tenant.objects.get()
    assert (tenant.key, tenant.name, tenant.default) == ("007", "No", {"email": "off"})
    assert tenant.digests == {
        "daily": {"at": "08:00", "skip_dates": ["2027-01-01"], "skip_read": False},
        "weekly": {"at": "18:30"},
    }


def test_a_time_is_read_as_yaml_and_people_write_it(apply):
    for written in [
        "2026-01-01 00:00:00Z",
        "2026-01-01t00:00:00z",
        "!!timestamp 2026-1-1  0:00:00.000 Z",
        "2025-12-31 19:00:00 -5",
        "2026-01-01 05:45:00.000000000 +0545",
        "2026-01-01 01:00+01:00",
        "'2026-01-01T00:00Z'",
        "2026/01/01 00:00 UTC",
        "2025-12-31 4:00 PM GMT-8",
        "20260101T000000Z",
    ]:
        apply(f"publishers:\n  billing:\n    tokens_valid_after: {written}")
        assert Publisher.objects.get().tokens_valid_after == datetime(2026, 1, 1, tzinfo=UTC), written

    clocks = {"08:00:00": "08:00", "8.30": "08:30", "8h30": "08:30", "8am": "08:00", "6:30 P.M.": "18:30"}
    for written, meant in (clocks | {"12 am": "00:00", "12:15 pm": "12:15"}).items():
        apply(SETUP.replace("18:30", written).replace("2027-01-01", "2027/1/2, 2027.12.24, 2027-1-3"))
        digests = Tenant.objects.get().digests
        assert digests["weekly"]["at"] == meant
        assert digests["daily"]["skip_dates"] == ["2027-01-02", "2027-12-24", "2027-01-03"]


def test_the_api_takes_only_the_standard_spelling_of_a_time(backend, ada):
    loose = "2027-06-01 00:00:00Z"

    assert pointers(backend.get("/tenants/acme/trace", person="ada", since=loose)) == ["/since"]
    assert pointers(ada.patch("/preferences", {"digest_at": "8am", "paused_until": loose})) == [
        "/digest_at",
        "/paused_until",
    ]


def test_apply_prints_what_changed_and_a_dry_run_changes_nothing(apply):
    created = "created tenant 007\ncreated publisher billing\ncreated enrollment of billing for /billing in 007"

    assert apply(SETUP, "--dry-run").startswith(created)
    assert not Tenant.objects.exists()
    assert apply(SETUP) == created
    assert apply(SETUP) == "Nothing to change."
    assert apply(SETUP.replace("No", "Yes")) == "changed tenant 007: name"


def test_what_the_file_does_not_name_is_left_alone_but_enrollments_are_exact(apply, billing):
    Publisher.objects.filter(name="rival").update(active=False)

    printed = apply("tenants:\n  acme:\npublishers:\n  billing: {}\n  rival: {}")

    assert "removed enrollment of billing for /billing in acme" in printed
    assert Tenant.objects.get(key="acme").name == "Acme Ltd"
    assert not Publisher.objects.get(name="rival").active
    assert Publisher.objects.get(name="backend").grant_set.exists()
    problem(billing.publish(event()), 403)


def test_anchors_merges_and_the_environment(apply, monkeypatch):
    monkeypatch.setenv("COMPANY", "A: b")

    apply("tenants:\n  a: &a {name: '${COMPANY}', timezone: Asia/Tokyo}\n  b: {<<: *a, timezone: UTC}")

    assert sorted(Tenant.objects.values_list("name", "timezone")) == [("A: b", "Asia/Tokyo"), ("A: b", "UTC")]


BOMB = "a: &a [x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{name}: &{name} [{','.join(['*' + previous] * 9)}]\n"
    for previous, name in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SETUP.replace("name:", "nmae:"), "line 3: tenants.007.nmae: This name is not known"),
        (SETUP.replace("18:30", "25:00"), "line 7: tenants.007.digests.weekly.at: Give a time of day"),
        *((SETUP.replace("18:30", at), "line 7: .* time of day") for at in ("1110", "8", "8:00:30", "13 pm", "8:00Z")),
        *(
            (f"{SETUP}    tokens_valid_after: {written}", f"line 12: publishers.billing.tokens_valid_after: {message}")
            for written, message in [
                ("2026-01-01 00:00:00", "This names no offset.* 2026-01-01T00:00:00Z"),
                ("2026-01-01", "This names no offset.* 2026-01-01T00:00:00Z"),
                ("2026-01-01 00:00 CST", "Give an RFC 3339 instant with its offset"),
                ("01/02/2026 00:00Z", "Give an RFC 3339 instant"),
                ("2026-02-30 00:00Z", "Give an RFC 3339 instant"),
            ]
        ),
        (SETUP.replace("at: 18:30", "window: 5m"), "line 7: tenants.007.digests.weekly.window"),
        (SETUP.replace("2027-01-01", "01/02/2027"), "line 6: .* year-month-day"),
        (SETUP.replace("tenant: 007", "tenant: 7"), "line 11: .* There is no tenant 7"),
        (SETUP.replace("[publish]", "[publish, delete]"), "line 11: .*capabilities.1"),
        (SETUP + SETUP.splitlines()[-1], "line 12: .* listed twice"),
        (SETUP + "    subject: svc", "line 9: .* needs an `issuer`"),
        (SETUP + "tenants: {}", "line 12: The key tenants is given twice"),
        (SETUP.replace("No", "${UNSET_NAME}"), "line 3: Set UNSET_NAME in the environment"),
        (SETUP.replace("    name", "\tname"), "line 3: This is not YAML"),
        (SETUP.replace("name: ", "name:\u00a0"), "line 4: .* just above it.* no-break"),
        (SETUP.replace("default: ", "default:\u00a0"), r"line 4: .*default:\\xa0.* not known here"),
        (SETUP.replace("    name", "\u00a0" * 4 + "name"), "line 4: .* just above it.* no-break"),
        (SETUP.replace("No", '"No'), "line 3: This is not YAML"),
        (SETUP.replace("No", "Zoë").encode("cp1252"), "line 3: .* Save it as UTF-8"),
        ("issuers:\n  x: {for: people, issuer: i, audience: a, public_key: nonsense}", "line 2: .* not a PEM"),
        ("- tenants", "line 1: the file"),
        (BOMB, "too large or too deep"),
        ("a: &a [*a]", "too large or too deep"),
        ("[" * 100_000, "nests too deeply"),
    ],
    ids=lambda value: value[-40:] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_line_and_changes_nothing(apply, text, message):
    with pytest.raises(CommandError, match=message):
        apply(text)

    assert not Tenant.objects.exists() and not Enrollment.objects.exists()


def test_the_specifications_whole_example_applies_and_then_changes_nothing(apply, monkeypatch):
    for name in ("GLOBEX_SCIM_TOKEN", "OIDC_SECRET", "BILLING_HOOK_SECRET"):
        monkeypatch.setenv(name, "c2VjcmV0")
    example = shared("examples/setup.yaml").read_bytes()

    assert "created tenant template customer" in apply(example)
    assert apply(example) == "Nothing to change."


ADDITIONS = """\
providers:
  browsers: {kind: webpush, contact: "mailto:ops@acme.example"}
  texts: {kind: file, channel: sms, folder: /var/texts}
tenants:
  acme:
    providers: [browsers, texts]
    unknown_categories: refuse
    categories:
      password.reset: {email: instant, sensitive: true}
publishers:
  backend:
    grants: [{tenant: acme, capabilities: [directory, erase]}]
tenant_templates:
  customer: {provisioners: [backend], overridable: [name]}
"""


def test_later_keys_apply_over_it_and_then_change_nothing(apply, monkeypatch):
    example = shared("examples/setup.yaml").read_text()
    for name in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(name, "c2VjcmV0")
    apply(example)

    assert "overridable" in apply(ADDITIONS)
    assert apply(ADDITIONS) == "Nothing to change."
    assert Tenant.objects.get(key="acme").unknown_categories == "refuse"
    assert "erase" in Publisher.objects.get(name="backend").grant_set.get(from_template=False).capabilities
