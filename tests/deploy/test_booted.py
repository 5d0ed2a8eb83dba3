"""Fresh cards with Debian 13 and a booted systemd, installed over SSH as docs/reference/boards.md says."""

import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from node_daemon.protocol.release import VERSION
from tests.deploy.board import next_release, visit
from tests.deploy.container import booted
from tests.deploy.laptop import Laptop
from tests.deploy.prepare import NATIVE, PROJECT, offline
from tests.programs import finish

pytestmark = pytest.mark.system

NODE, ROBOT = "waycairn-node.service", "waycairn-robot.service"
NETWORK_MANAGER = "NetworkManager.service"
RELEASE_0_2_0 = "cfd0a7c"


@pytest.fixture
def laptop(short_dir):
    return Laptop(short_dir)


@pytest.fixture
def fresh_card(wheels, laptop, short_dir):
    with ExitStack() as cards:

        def boot(name):
            board = cards.enter_context(booted(name, short_dir))
            assert board.output("python3", "--version").startswith("Python 3.13.")
            board.output("test", "-f", "/usr/lib/python3.13/EXTERNALLY-MANAGED")
            laptop.flash(board)
            return board

        yield boot


@pytest.fixture
def old_wheels(wheels, tmp_path):
    """The wheel folder of 0.2.0, from that release's own builder."""
    if finish("git", "-C", PROJECT, "archive", "--output", tmp_path / "old.tar", RELEASE_0_2_0).status:
        pytest.skip("needs a clone with its history")
    assert finish("tar", "--extract", "--one-top-level", "--file", "old.tar").status == 0
    build = [sys.executable, "old/deploy/build.py", "old-board", "--machine", NATIVE, "--python", "3.13"]
    outcome = finish(*build, env=offline(NATIVE))
    assert outcome.status == 0, outcome.err
    return tmp_path / "old-board"


def status_of(board, pid):
    lines = board.output("cat", f"/proc/{pid}/status").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def check_sandbox(board, pid):
    daemon, systemd = status_of(board, pid), status_of(board, 1)
    assert set(daemon["Uid"].split()) == {board.output("id", "-u", "waycairn")}
    assert {int(daemon[name], 16) for name in ("CapPrm", "CapEff", "CapBnd", "CapAmb")} == {0}
    assert (daemon["NoNewPrivs"], daemon["Seccomp"]) == ("1", "2")
    # The container has filters of its own, so the mode alone proves nothing.
    assert int(daemon["Seccomp_filters"]) > int(systemd["Seccomp_filters"])
    # These run as root, so it is the daemon's mounts that stop them and not its user.
    seen_by_daemon = ["nsenter", f"--target={pid}", "--mount"]
    for folder in "/etc/waycairn", "/opt/waycairn", "/usr", "/var/lib":
        board.output("test", "-w", folder)
        assert "Read-only file system" in board.run(*seen_by_daemon, "touch", f"{folder}/new").err
    board.output("touch", "/tmp/outside", "/dev/outside")
    for hidden in "/home/pi", "/tmp/outside", "/dev/outside":
        assert "No such file" in board.run(*seen_by_daemon, "ls", hidden).err


def wait_for_a_sign_of_life(board):
    """systemd logs none, so this has to ask."""
    last, deadline = board.show(NODE, "WatchdogTimestampMonotonic"), time.monotonic() + 30
    while board.show(NODE, "WatchdogTimestampMonotonic") == last:
        assert time.monotonic() < deadline
        time.sleep(0.5)


def test_a_node_serves_in_its_sandbox_and_comes_back(fresh_card, laptop, wheels, bundles):
    board = fresh_card("n01")
    assert laptop.play(board, wheels, bundles) == 5
    pid = board.show(NODE, "MainPID")
    assert board.show(NODE, "UnitFileState") == "enabled"
    assert visit(board, bundles, 1) == [1, 0]
    check_sandbox(board, pid)

    assert laptop.play(board, wheels, bundles) == 0
    wait_for_a_sign_of_life(board)
    assert board.show(NODE, "MainPID") == pid

    with board.expecting(NODE, "Failed with result 'signal'", "Started"):
        board.output("systemctl", "kill", "--signal=KILL", NODE)
    assert visit(board, bundles, 2) == [2, 0]

    assert board.show(NODE, "WatchdogUSec") == "30s"
    with board.expecting(NODE, "Failed with result 'watchdog'", "Started"):
        board.output("systemctl", "kill", "--signal=STOP", NODE)
    assert visit(board, bundles, 3) == [3, 0]
    assert board.show(NODE, "NRestarts") == "2"


def test_a_robot_finds_a_node_from_its_sandbox(fresh_card, laptop, wheels, bundles):
    node, robot = fresh_card("n01"), fresh_card("r1")
    assert laptop.install_by_hand(node, wheels, bundles / "n01").startswith("installed: node")
    assert laptop.install_by_hand(robot, wheels, bundles / "r1").startswith("installed: robot")
    assert robot.show(ROBOT, "ActiveState") == robot.show(NODE, "ActiveState") == "inactive"
    with node.expecting(NODE, "is announced at 192.0.2.1"):
        node.connect(robot)

    # The body does not sense the goal, so only the node can tell the robot that it has arrived.
    visit(node, bundles, "goal")
    with robot.expecting(ROBOT, "the robot reached the goal", "Finished"):
        robot.run("python3", "-", input=Path(__file__).with_name("firmware.py").read_text())
    assert robot.output("runuser", "pi", "-c", "cat /var/lib/waycairn-robot/*")


def test_a_board_with_0_2_0_upgrades_and_keeps_its_counts(fresh_card, laptop, old_wheels, wheels, bundles):
    board = fresh_card("n01")
    version = ["/opt/waycairn/current/bin/waycairn-node", "--version"]
    laptop.play(board, old_wheels, bundles)
    assert board.output(*version) == "waycairn 0.2.0"
    assert visit(board, bundles, 1) == [1, 0]

    broken = next_release(wheels, "ExecStartPre=/bin/false")
    assert "put back as it was" in laptop.install_by_hand(board, broken, bundles / "n01")
    assert board.output(*version) == "waycairn 0.2.0"
    assert board.output("find", "/etc", "-name", "*waycairn-journal*", "-o", "-name", "*wifi.service") == ""
    assert visit(board, bundles, 2) == [2, 0]

    laptop.play(board, wheels, bundles)
    assert board.output(*version) == f"waycairn {VERSION}"
    program = board.output("cat", f"/proc/{board.show(NODE, 'MainPID')}/cmdline")
    assert program.startswith(board.output("readlink", "/opt/waycairn/current"))
    assert visit(board, bundles, 3) == [3, 0]


def start_journald_as_at_boot(board):
    board.output("systemctl", "reset-failed")  # or systemd refuses to start it so often
    board.output("systemctl", "stop", "systemd-journald")
    board.output("rm", "-rf", "/run/log/journal", "/run/systemd/journal/flushed")
    board.output("systemctl", "restart", "systemd-journald", "systemd-journal-flush")


def outlasts_a_power_cut(board, message):
    """Log a message, and tell whether it is still in the journal once all that is in memory has gone."""
    start_journald_as_at_boot(board)
    with board.expecting("witness", message):
        board.output("systemd-run", "--wait", "--unit=witness", "echo", message)
    board.output("systemctl", "kill", "--signal=KILL", "systemd-journald")
    start_journald_as_at_boot(board)
    return message in board.output("journalctl", "--output=cat")


def test_a_board_keeps_its_log_until_waycairn_is_removed(fresh_card, laptop, wheels, bundles):
    board = fresh_card("n01")
    of_raspberry_pi_os = "/usr/lib/systemd/journald.conf.d/40-rpi-volatile-storage.conf"
    board.output("tee", of_raspberry_pi_os, input="[Journal]\nStorage=volatile\n")
    board.output("rm", "-rf", "/var/log/journal")
    assert not outlasts_a_power_cut(board, "before the install")

    assert laptop.install_by_hand(board, wheels, bundles / "n01").startswith("installed")
    assert outlasts_a_power_cut(board, "after the install")
    assert re.search(r"System Journal .* max 64M", board.output("journalctl", "--unit=systemd-journald"))

    page = (PROJECT / "docs/reference/boards.md").read_text()
    board.output("sh", "-e", input=re.search(r"## Remove\n.*?```sh\n(.*?)```", page, re.DOTALL)[1])
    assert board.output("find", "/etc", "/opt", "/var", "-name", "*waycairn*") == ""
    assert "waycairn" not in board.output("cat", "/etc/passwd", "/etc/group")
    assert not outlasts_a_power_cut(board, "after the removal")


def test_a_board_tries_its_network_for_ever(fresh_card, laptop, wheels, bundles):
    """A cable named wlan0 stands in for the radio. NetworkManager decides alike for both when to try again."""
    board = fresh_card("n01")
    assert laptop.install_by_hand(board, wheels, bundles / "n01").startswith("installed")
    board.output("ip", "link", "add", "wlan0", "type", "veth", "peer", "nowhere")
    board.output("ip", "link", "set", "nowhere", "up")
    board.output("tee", "/etc/NetworkManager/conf.d/test.conf", input="[main]\nno-auto-default=*\n")
    board.output("systemctl", "start", NETWORK_MANAGER)
    assert "unknown key" not in board.output("journalctl", f"--unit={NETWORK_MANAGER}")
    add = ["nmcli", "connection", "add", "type", "ethernet", "ifname", "wlan0", "ipv6.method", "disabled"]

    # By default the fourth failure is the last for five minutes.
    with board.expecting(NETWORK_MANAGER, *["failed for connection 'silent'"] * 6):
        board.output(*add, "con-name", "silent", "ipv4.dhcp-timeout", "1")
    board.output("nmcli", "connection", "delete", "silent")

    # By default the first failure for want of a password is the last for good.
    login = ["802-1x.eap", "md5", "802-1x.identity", "pi"]
    with board.expecting(NETWORK_MANAGER, *["failed (reason 'no-secrets'"] * 2):
        board.output(*add, "con-name", "locked", *login)
