"""systemd's own verdict on the units."""

import re
import sys
from pathlib import Path

import pytest

from tests.deploy.board import need
from tests.deploy.prepare import PROJECT
from tests.programs import finish

pytestmark = pytest.mark.parametrize(
    "name", ["waycairn-node.service", "waycairn-robot.service", "waycairn-wifi.service"]
)


def test_the_unit_is_valid(name):
    need("systemd-analyze")
    # verify wants the program to exist, so the unit is pointed at this environment's.
    unit = (PROJECT / "deploy" / name).read_text()
    Path(name).write_text(unit.replace("/opt/waycairn/current", sys.prefix))
    assert finish("systemd-analyze", "verify", "--recursive-errors=no", f"./{name}") == (0, "", "")


def test_the_unit_is_hardened(name):
    need("systemd-analyze")
    outcome = finish("systemd-analyze", "security", "--offline=true", PROJECT / "deploy" / name)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", outcome.out)[1]) <= 3.0
