"""The benchmarks are too slow to run here, but each must at least load as `make bench` loads it, without Django."""

import pkgutil
import subprocess
import sys

import pytest

from benchmarks import parts
from benchmarks.beside import can_run
from benchmarks.parts import corrections, reading
from tests.support.environment import ROOT, bare_environment


def test_every_part_loads_and_has_a_section_in_the_manual():
    names = [module.name for module in pkgutil.iter_modules(parts.__path__)]
    imports = "; ".join(f"import {parts.__name__}.{name}" for name in names)
    environment = bare_environment() | {"DJANGO_SETTINGS_MODULE": ""}

    subprocess.run([sys.executable, "-c", imports], cwd=ROOT, env=environment, check=True)

    page = (ROOT / "docs/reference/performance.md").read_text()
    assert [name for name in names if f": `{name}`\n" not in page] == []


@pytest.mark.parametrize(("version", "has_corrections"), [("0.1.0", False), ("0.2.0", True), ("0.10.0", True)])
def test_a_part_runs_beside_only_the_versions_that_have_its_feature(tmp_path, version, has_corrections):
    (tmp_path / "pyproject.toml").write_text(f'[project]\nversion = "{version}"')

    assert can_run(tmp_path, corrections) is has_corrections
    assert can_run(tmp_path, reading)
