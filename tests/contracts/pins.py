"""The pinned state of a checkout: what is wrong with it, and how it moves forward."""

import hashlib
import json
import shutil

from django.core.management import call_command

from tests.contracts.compatibility import api_breaks, schema_breaks

OPENAPI = "openapi-1.json"


class Refused(Exception):
    pass


def checksum(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def load(file):
    return json.loads(file.read_bytes())


def _save(file, value):
    file.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def generate_openapi(scratch):
    """From the code. It fails on a warning, or if the result is not valid OpenAPI."""
    call_command("spectacular", format="openapi-json", validate=True, fail_on_warn=True, file=str(scratch / OPENAPI))
    return load(scratch / OPENAPI)


class Pins:
    def __init__(self, root):
        self.root = root
        self.contracts = root / "publications" / "contracts"
        # A schema is edited in place, so the next edit is compared with a copy.
        self.released = root / "tests" / "contracts" / "released"
        self.file = self.contracts / "pins.json"

    def pinned(self, kind):
        return load(self.file)[kind] if self.file.exists() else {}

    def _contracts_now(self):
        return {file.name: checksum(file) for file in sorted(self.contracts.glob("*-[0-9]*.json"))}

    def _migrations_now(self):
        files = sorted(file for app in ("*", "*/site") for file in self.root.glob(f"{app}/migrations/[!_]*.py"))
        return {file.relative_to(self.root).as_posix(): checksum(file) for file in files}

    def _released_file(self, name):
        return (self.contracts if name == OPENAPI else self.released) / name

    def changed_migrations(self):
        now = self._migrations_now()
        return [
            f"{name} was {'edited' if name in now else 'removed'}. Restore it, and add a new migration."
            for name, pinned in self.pinned("migrations").items()
            if now.get(name) != pinned
        ]

    def changed_releases(self):
        """Nothing can be compared with a released file that is no longer the one that was pinned."""
        files = {self._released_file(name): pinned for name, pinned in self.pinned("contracts").items()}
        return [
            f"{file.relative_to(self.root)} is not as it was pinned. Restore it: only `make contracts` writes it."
            for file, pinned in files.items()
            if not file.exists() or checksum(file) != pinned
        ]

    def broken_schemas(self):
        faults = []
        for name in sorted(self.pinned("contracts").keys() - {OPENAPI}):
            if (self.contracts / name).exists():
                faults += schema_breaks(name, load(self.released / name), load(self.contracts / name))
            else:
                faults.append(f"{name} was removed. Restore it.")
        return faults

    def broken_api(self, generated):
        return (
            list(api_breaks(load(self.contracts / OPENAPI), generated)) if OPENAPI in self.pinned("contracts") else []
        )

    def behind(self, generated):
        """What `make contracts` would mend. A migration that is not pinned yet is no fault."""
        pinned = self.pinned("contracts")
        names = {name for name, now in self._contracts_now().items() if pinned.get(name) != now}
        if OPENAPI not in pinned or load(self.contracts / OPENAPI) != generated:
            names.add(OPENAPI)
        return [f"{name} is out of date. Run `make contracts`." for name in sorted(names)]

    def update(self, generated):
        """Writes nothing unless every promise is kept. Returns the names that got a new checksum."""
        faults = self.changed_releases() or self.broken_schemas() + self.broken_api(generated)
        if faults := self.changed_migrations() + faults:
            raise Refused("\n".join(faults))
        before = self.pinned("contracts") | self.pinned("migrations")
        _save(self.contracts / OPENAPI, generated)
        contracts, migrations = self._contracts_now(), self._migrations_now()
        self.released.mkdir(parents=True, exist_ok=True)
        for name in contracts.keys() - {OPENAPI}:
            shutil.copyfile(self.contracts / name, self.released / name)
        _save(self.file, {"contracts": contracts, "migrations": migrations})
        return [name for name, now in (contracts | migrations).items() if before.get(name) != now]
