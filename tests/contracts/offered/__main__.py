"""Pins all that the manual shows now. Run it before a release. If something pinned is broken, it writes nothing."""

from tests.support import environment  # isort: skip

import json
import sys

from tests.contracts.offered import PINNED, breaks, pinned
from tests.contracts.offered.survey import survey
from tests.deployment.databases import Database
from tests.support import world

sys.path += [str(environment.ROOT / "packages" / name) for name in ("client", "activity", "django")]
with environment.postgres.running():
    database = Database()
    database.migrate()
    with database.in_use():
        world.build()
        offer = survey()
if broken := breaks(pinned(), offer):
    raise SystemExit("\n".join(broken))
PINNED.write_text(json.dumps(offer, indent=1) + "\n")
print(f"Wrote {PINNED}")
