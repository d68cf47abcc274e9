import os
import shutil
import subprocess
import sys
import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
import yaml

from audiences.identity.tokens import issue_publisher_token
from messages_project.core.queue.wakeups import Queue
from messages_project.launcher.postgres import SUPERUSER
from messages_project.setup.applying import apply_setup
from tests.support import environment
from tests.support.clients import Publisher
from tests.support.environment import ROOT


@pytest.fixture
def shop(live, workers, tmp_path):
    """A copy of the example, as in a clone. Its commands run in processes of their own, since Django is taken here."""
    folder = tmp_path / "examples/django-app"
    shutil.copytree(ROOT / "examples/django-app", folder, ignore=shutil.ignore_patterns("*.sqlite3"))
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PG", "DJANGO", "PYTEST"))}
    variables["PYTHONPATH"] = os.pathsep.join(str(ROOT / path) for path in ("packages/client", "packages/django", "."))

    def run(command, **options):
        """The server's steps run meanwhile."""
        with (tmp_path / "output").open("w+") as log:
            process = subprocess.Popen(command, **{"cwd": folder} | options, env=variables, stdout=log, stderr=log)
            while process.poll() is None:
                workers.drain(Queue.DELIVERY, Queue.UPKEEP)
                time.sleep(0.2)
            log.seek(0)
            output = log.read()
        assert process.returncode == 0, output
        return output

    return SimpleNamespace(folder=folder, variables=variables, run=run)


@pytest.fixture(params=["postgresql", "sqlite"])
def connected_shop(request, shop, live, superuser):
    apply_setup(yaml.safe_load((shop.folder / "setup.yaml").read_text()))
    apply_setup({"tenants": {"shop": {"categories": {"password.reset": {"sensitive": True, "inbox": "instant"}}}}})
    for name in list(filter(environment.is_setting, shop.variables)):
        del shop.variables[name]
    shop.variables |= {"SHOP_MESSAGES_URL": live, "SHOP_MESSAGES_TOKEN": Publisher("shop").token}
    shop.variables["SHOP_ENDED_TOKEN"] = issue_publisher_token("shop", timedelta(days=-1))
    if request.param == "postgresql":
        postgres = environment.postgres
        shop.variables |= {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGDATABASE": "shop"}
        shop.variables |= {"PGUSER": SUPERUSER, "PGPASSWORD": postgres.folder.secret(SUPERUSER)}
    shop.python = lambda *arguments: shop.run([sys.executable, *arguments])
    return shop
