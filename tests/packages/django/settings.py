"""The example's settings, with a test database that other processes can open."""

import os

from shop.settings import *  # noqa: F403
from shop.settings import DATABASES

ALLOWED_HOSTS = ["testserver"]
_database = DATABASES["default"]
_database["TEST"] = {"NAME": _database["NAME"] if "PGDATABASE" in os.environ else str(_database["NAME"])}
