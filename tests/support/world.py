"""The tenants, publishers and people that most tests begin with."""

from audiences.directory.writing import write_people
from audiences.queries import tenant_named
from audiences.schemas import PersonRecord
from messages_project.setup.applying import apply_setup

EVERYTHING = ["publish", "receipt", "retract"]
GRANTS = ["directory", "sign-in", "operate"]

SETUP = {
    "tenants": {"acme": {"name": "Acme Ltd", "mail_from": "Acme <notifications@acme.example>"}, "globex": {}},
    "publishers": {
        "billing": {"enrollments": [{"tenant": "acme", "source": "/billing", "capabilities": EVERYTHING}]},
        "backend": {"grants": [{"tenant": "acme", "capabilities": GRANTS}]},
        "rival": {
            "enrollments": [{"tenant": "globex", "source": "/billing", "capabilities": EVERYTHING}],
            "grants": [{"tenant": "globex", "capabilities": GRANTS}],
        },
    },
}

PEOPLE = {
    "acme": [
        {"id": "ada", "email": "ada@example.org", "name": "Ada", "groups": ["finance", "eng"], "roles": ["admin"]},
        {"id": "grace", "email": "grace@example.org", "name": "Grace", "groups": ["finance"]},
    ],
    "globex": [{"id": "ada", "email": "ada@globex.example", "groups": ["finance"]}],
}


def build():
    apply_setup(SETUP)
    for key, people in PEOPLE.items():
        write_people(tenant_named(key), [PersonRecord(**person) for person in people])


def configure(tenant="acme", **settings):
    apply_setup({"tenants": {tenant: settings}})
