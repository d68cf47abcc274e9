"""`make contracts`: regenerates the OpenAPI file and the checksums, and pins each new migration."""

from tests.support.environment import ROOT, scratch_folder  # isort: skip

import shutil
import sys

from tests.contracts.pins import Pins, Refused, generate_openapi

try:
    changed = Pins(ROOT).update(generate_openapi(scratch_folder()))
except Refused as faults:
    sys.exit(
        f"Nothing was written, because this would break what is released (see docs/reference/contracts.md):\n{faults}"
    )
for copy in (ROOT / "packages/client/messages_client/schemas").iterdir():
    shutil.copyfile(ROOT / "publications/contracts" / copy.name, copy)
print("\n".join(f"pinned {name}" for name in changed) or "Everything is already pinned.")
