"""The builder's choice of wheels, from small made-up packages."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.deploy.prepare import PROJECT
from tests.programs import finish

BUILD = [sys.executable, PROJECT / "deploy/build.py"]


def make_wheel(name, version, *requirements):
    path = Path(f"{name}-{version}-py3-none-any.whl")
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requirements]
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(metadata))
        wheel.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    return path.name


@pytest.mark.system
def test_each_python_gets_the_wheels_that_its_markers_ask_for():
    old, new, arm = make_wheel("part", 1), make_wheel("part", 2), make_wheel("arm", 1)
    pip = make_wheel("pip", 1)
    product = make_wheel(
        "waycairn",
        1,
        'part<2; python_version < "3.13"',
        'part>=2; python_version >= "3.13"',
        'arm; platform_machine == "aarch64"',
        'absent; platform_machine != "aarch64"',
    )
    offline = {**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": Path.cwd().as_uri()}

    def build(*options):
        outcome = finish(*BUILD, "board", "--wheel", product, *options, env=offline)
        assert outcome.status == 0, outcome.err
        wheels = json.loads(Path("board/manifest.json").read_text())["wheels"]
        assert {path.name for path in Path("board").glob("*.whl")} == set().union(*wheels.values())
        return wheels

    assert build() == {"3.11": [arm, old, pip, product], "3.13": [arm, new, pip, product]}
    archive = Path("board.tar").read_bytes()
    build("--python", "3.13", "--python", "3.11")
    assert Path("board.tar").read_bytes() == archive

    # A build of 0.9.0 lacks two of today's files, and is replaced all the same.
    for name in "waycairn-wifi.service", "90-waycairn-journal.conf":
        Path("board", name).unlink()
        assert finish("tar", "--delete", "--file", "board.tar", name).status == 0
    assert build("--python", "3.10") == {"3.10": [arm, old, pip, product]}
    assert build("--python", "3.14") == {"3.14": [arm, new, pip, product]}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["mine"], "is not a wheel folder"),
        (["backup"], "is not a wheel folder's archive"),
        (["text"], "is not a wheel folder's archive"),
        (["new", "--python", "3.9"], "3.10 or later"),
        (["new", "--wheel", "none.whl"], "no wheel"),
    ],
)
def test_it_refuses_bad_input(arguments, reason, cli):
    notes = Path("mine/notes.txt")
    notes.parent.mkdir()
    notes.touch()
    shutil.make_archive("backup", "tar", "mine")
    Path("text.tar").write_text("mine")
    assert reason in finish(*BUILD, *arguments).complaint
    assert reason in cli("fleet", "build", *arguments).complaint
    assert Path("text.tar").read_text() == "mine"
    assert notes.exists()
