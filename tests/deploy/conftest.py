import os
import sys
from functools import cache

import pytest

from tests.deploy.board import Board
from tests.deploy.prepare import CACHE, NATIVE, PROJECT, python_of
from tests.programs import finish, waycairn


@pytest.fixture(scope="session")
def wheels_for(tmp_path_factory):
    """Builds the wheel folder of this work tree, with the cache in place of the package index."""
    if not (CACHE / "complete").exists():
        pytest.skip("needs the downloads of: python3 tests/deploy/prepare.py")
    folder = tmp_path_factory.mktemp("wheels")

    @cache
    def build(machine):
        links = " ".join((CACHE / name).as_uri() for name in (f"{machine}/wheels", "build-tools"))
        options = ["--machine", machine, "--python", python_of(CACHE / machine / "root")]
        options += [f"--wheel={wheel}" for wheel in folder.glob("*/waycairn-*.whl")]
        offline = {**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": links}
        outcome = finish(sys.executable, PROJECT / "deploy/build.py", folder / machine, *options, env=offline)
        assert outcome.status == 0, outcome.err
        return folder / machine

    return build


@pytest.fixture(scope="session")
def wheels(wheels_for):
    return wheels_for(NATIVE)


@pytest.fixture(scope="session")
def bundles(tmp_path_factory):
    site = tmp_path_factory.mktemp("fleet") / "site"
    assert waycairn("fleet", "init", site, "--nodes", 2, "--robots", 1) == 0
    return site / "bundles"


@pytest.fixture
def new_board(wheels_for, short_dir):
    boards = []

    def make(machine=NATIVE):
        boards.append(Board(short_dir, machine))
        return boards[-1]

    yield make
    for board in boards:
        board.close()
