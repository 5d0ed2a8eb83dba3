"""The installer, on a scratch board of this machine's architecture."""

import json
import shutil
from pathlib import Path

import pytest

from tests.deploy.board import next_release, visit
from tests.deploy.prepare import NATIVE

pytestmark = pytest.mark.system

# Records each call and the release in place; a start fails once for every /run/fail.
SYSTEMCTL = """#!/bin/sh
echo "$1 $(readlink /opt/waycairn/current)" >>/run/calls
if [ "$1" = start ] && [ -e /run/fail ]; then rm /run/fail; echo "job failed" >&2; exit 1; fi
"""


def test_the_life_of_a_board(new_board, wheels, bundles):
    """One story, because each new release costs seconds."""
    board = new_board()
    current, calls = board.root / "opt/waycairn/current", board.root / "run/calls"
    unit = board.root / "etc/systemd/system/waycairn-node.service"
    at_boot = unit.parent / "multi-user.target.wants" / unit.name
    secret = board.root / "etc/waycairn/secret.key"
    (board.root / "run/systemd/system").mkdir(parents=True)
    (board.root / "usr/bin/systemctl").write_text(SYSTEMCTL)
    (board.root / "usr/bin/systemctl").chmod(0o755)

    outcome = board.install(wheels, bundles / "n01")
    assert outcome.out.startswith("installed: node"), outcome.err
    assert at_boot.is_symlink()
    assert board.run("stat", "-c", "%U %G %a", "/etc/waycairn/secret.key").out == "root waycairn 640\n"
    first = current.readlink()
    with board.serving():
        assert visit(board, bundles, 1) == [1, 0]

    # The same again touches nothing.
    before = board.snapshot()
    calls.unlink()
    assert board.install(wheels, bundles / "n01").out.startswith("unchanged")
    assert board.snapshot() == before

    # A bundle that the daemon refuses never reaches the service.
    spoilt = Path(shutil.copytree(bundles / "n02", "spoilt"))
    (spoilt / "secret.key").write_text("not a key\n")
    assert "secret.key" in board.install(wheels, spoilt).complaint
    assert calls.read_text() == f"is-active {first}\n"

    # An upgrade that does not start is undone, with its units and bundle.
    newer = next_release(wheels, "# newer")
    (board.root / "run/fail").touch()
    outcome = board.install(newer, bundles / "n02")
    assert (outcome.status, "put back" in outcome.err) == (1, True)
    assert calls.read_text().endswith(f"start {first}\n")
    assert unit.read_bytes() == (wheels / unit.name).read_bytes()
    assert secret.read_bytes() == (bundles / "n01/secret.key").read_bytes()

    # An upgrade stops the old release before it switches, and keeps the counts.
    calls.unlink()
    assert board.install(newer, bundles / "n01").out.startswith("installed")
    second = current.readlink()
    assert second != first
    assert calls.read_text() == f"stop {first}\n" * 2 + f"daemon-reload {second}\nstart {second}\n"
    with board.serving():
        assert visit(board, bundles, 2) == [2, 0]

    # After a power cut in mid-switch, the next run finishes the job.
    switching = board.root / "opt/waycairn/switching"
    switching.touch()
    assert board.install(newer, bundles / "n01").out.startswith("installed")
    assert not switching.exists()

    # As a robot, it no longer starts a node.
    assert board.install(newer, bundles / "r1").out.startswith("installed: robot")
    assert sorted(path.name for path in secret.parent.iterdir()) == ["robot.json", "secret.key"]
    assert not at_boot.is_symlink()
    assert calls.read_text().endswith(f"daemon-reload {second}\n")


def test_bad_input_earns_one_line_and_changes_nothing(new_board, wheels, bundles):
    board = new_board()
    before = board.snapshot()
    assert "is not a bundle" in board.install(wheels, bundles).complaint
    assert "is not a bundle" in board.run("python3", "/root/wheels/install.py", "/nowhere").complaint
    install = ["/root/wheels/install.py", "/root/bundle/n01"]
    narrow = "import runpy, sys; sys.maxsize = 2**31 - 1; runpy.run_path(sys.argv.pop(1), None, '__main__')"
    assert "32-bit" in board.run("python3", "-c", narrow, *install).complaint

    manifest = board.root / "root/wheels/manifest.json"
    settings = json.loads(manifest.read_text())
    for other, advice in (
        ({"wheels": {"3.13": settings["wheels"]["3.13"]}}, "--python 3.11"),
        ({"machine": "riscv64"}, f"--machine {NATIVE}"),
    ):
        manifest.write_text(json.dumps({**settings, **other}))
        assert advice in board.run("python3", *install).complaint
    next(manifest.parent.glob("pyzmq-*.whl")).write_bytes(b"cut short")
    assert "damaged" in board.run("python3", *install).complaint
    manifest.unlink()
    assert "is not a wheel folder" in board.run("python3", *install).complaint
    assert board.snapshot() == before
