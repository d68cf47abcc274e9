import json

import pytest
from django.core.management import CommandError, call_command

from publications.content.templates.versions import remove_template
from publications.models import MessageTemplate, TemplateVersion
from tests.support.templates import TYPE, save, untitled

pytestmark = pytest.mark.usefixtures("world")
FILE = """\
templates:
  invoice.issued:
    sample: {number: 7, price: 1.50, paid: false, code: 007, quoted: "7", due: 2027-03-01, land: no, lines: [{n: -2}]}
    languages:
      no:
        title: "Faktura {{ attributes.number }}: ${{attributes.price}} hos ${SHOP}"
      en:
        title: Invoice
        body: |
          Hello,

          it is due on {{ attributes.due | date }}.
tenants:
  globex:
    templates:
      invoice.issued: {sample: {number: 1}, languages: {en: {title: "Ours {{ attributes.number | plus: 1 }}"}}}
"""


@pytest.fixture
def apply(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SHOP", "Acme")

    def run(text, *options):
        (file := tmp_path / "setup.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return call_command("apply", str(file), *options).splitlines()

    return run


def test_the_file_makes_templates_whose_samples_keep_their_types(apply, billing, ada, workers, smtp):
    assert apply(FILE, "--dry-run")[-1].startswith("This was a dry run") and not MessageTemplate.objects.exists()
    assert apply(FILE) == [
        f"saved version 1 of template {TYPE}",
        f"saved version 1 of template {TYPE} in tenant globex",
    ]
    shared, own = (json.loads(each.definition) for each in TemplateVersion.objects.order_by("pk"))
    numbers = {"number": 7, "price": 1.5, "paid": False, "lines": [{"n": -2}]}
    assert shared["sample"] == numbers | {"code": "007", "quoted": "7", "due": "2027-03-01", "land": "no"}
    assert own["sample"] == {"number": 1} and len(shared["languages"]) == 2
    billing.publish(untitled(attributes={"price": 3, "due": "2027-04-01"}))
    workers.drain()
    assert ada.items()[0]["body_text"].endswith("1 April 2027.")
    assert next(iter(shared["languages"].values()))["title"].endswith("${{attributes.price}} hos Acme")


def test_an_edit_or_a_removal_outlives_an_unchanged_file(apply):
    apply(FILE)
    save("Edited")
    same = [FILE, f"# A remark\n{FILE}", FILE.replace("\n", "\r\n").encode("utf-8-sig"), FILE.encode("utf-16")]
    assert [apply(each) for each in same] == [["Nothing to change."]] * 4
    assert apply(changed := FILE.replace("Hello", "Hi")) == [
        f"saved version 3 of template {TYPE}, in place of version 2 by eve"
    ]
    remove_template(None, TYPE, based_on=3)
    assert apply(changed) == apply("tenants: {globex: {}}") == ["Nothing to change."]
    assert apply(FILE) == [f"saved version 4 of template {TYPE}"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("attributes.due |", "attributes.dew |", r"line 12: templates.invoice.issued.languages.en.body: .*dew"),
        ("| plus: 1", "| pluss: 1", r"line 16: tenants.globex.templates.invoice.issued.languages.en.title: .*`plus`"),
        ("title: Invoice", "title: {{ attributes.number }}", "line 8: .*Put quotes"),
        ("title: Invoice", "title: Invoice #{{ attributes.number }}", "line 8: YAML drops this text"),
        ("title: Invoice", "titel: Invoice", r"line 8: .*titel: This name is not known"),
        ("tenants:\n  globex:", "tenant_templates:\n  trial:\n   settings:", "line 15: .*cannot hold `templates`"),
    ],
)
def test_a_mistake_is_told_at_its_line_in_the_file(apply, old, new, said):
    with pytest.raises(CommandError, match=said):
        apply(FILE.replace(old, new))
    assert not MessageTemplate.objects.exists()
