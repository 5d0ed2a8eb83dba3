"""The commands of docs/deploying.md, with every board, robot and the operator on a host of its own."""

import json
import sys
from pathlib import Path

import pytest

from deploy.fleet.site.inventory import InventoryFile
from sim_harness.mazes.layout import place_nodes
from sim_harness.mazes.load import load_maze
from sim_harness.runs.folder import RunFolder
from tests.fleet.namespaces import await_line

pytestmark = pytest.mark.system

MAZE = "kruskal:7x6"
ROBOTS = ("r1", "r2", "r3")
BROWSE = """
mount -t tmpfs none /run && mkdir /run/dbus && dbus-daemon --system --fork &&
avahi-daemon --daemonize --no-chroot --no-drop-root && exec avahi-browse --parsable _waycairn._tcp
"""
LOCATE = """
import asyncio, pathlib, sys
from agent_client.network.site import open_site
async def main():
    async with open_site(pathlib.Path("site/bundles/r1"), short_range=True, timeout_s=0.3, tries=3) as site:
        print((await site.locate(None)).node)
asyncio.run(main())
"""


def boot(lan, host, bundle, online=True):
    lan.add(host, online)
    return lan.start(host, "waycairn-node", "--bundle", f"site/bundles/{bundle}", "--store", f"{host}.sqlite")


def test_a_lab_goes_from_nothing_to_two_collected_trials(lan):
    def fleet(*arguments):
        outcome = lan.run("laptop", "waycairn", "fleet", *arguments)
        assert outcome.status == 0, outcome
        return outcome

    def release():
        body = ("waycairn", "body", "site/maze.txt", "--")
        robots = [
            lan.start(name, *body, "waycairn-robot", "--bundle", f"site/bundles/{name}") for name in ROBOTS
        ]
        assert [robot.wait() for robot in robots] == [0, 0, 0]

    def check_collected(trial):
        summary = fleet("collect", "site", "journals", "--json").json
        assert (summary["trial"], summary["outcome"], summary["problems"]) == (trial, "arrived", [])
        assert sorted(summary["arrival_times_s"]) == list(ROBOTS)
        visits = [event for event in RunFolder(Path(summary["folder"])).events() if event["event"] == "visit"]
        for robot in (1, 2, 3):
            node = site.starts[0]
            for visit in (visit for visit in visits if visit["robot"] == robot):
                assert visit["node"] == eui64_at[maze.place(site.cell[node])]
                node = node if visit["left"] is None else site.target[site.exit_labelled(node, visit["left"])]
            assert node in site.goals
        return visits

    for host in ("laptop", *ROBOTS):
        lan.add(host)
    fleet("init", "site", "--maze", MAZE, "--robots", 3)
    boards, maze = InventoryFile(Path("site")).read().node, load_maze(MAZE)
    site, eui64_at = place_nodes(maze), {board.place: board.eui64 for board in boards}
    assert len(boards) >= 12
    for daemon in [boot(lan, board.name, board.name) for board in boards]:
        await_line(daemon, "is announced")

    avahi = lan.start(
        "laptop", "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", BROWSE
    )
    unseen = {board.eui64.replace(":", "") for board in boards}
    while unseen:
        unseen.discard(await_line(avahi, "_waycairn._tcp").split(";")[3])

    fleet("start", "site")
    assert fleet("check", "site").out.startswith("GO")
    release()
    assert all(visit["acknowledged"] for visit in check_collected(2))

    fleet("start", "site")
    hosts = (*ROBOTS, *(board.name for board in boards))
    for host in hosts:
        lan.lose(host, 20)
    release()
    for host in hosts:
        assert lan.run(host, "nft", "flush ruleset").status == 0
    check_collected(3)


def test_late_networks_new_addresses_spares_and_duplicates(lan, cli):
    def status():
        rows = map(
            json.loads,
            lan.run(
                "laptop", "waycairn", "fleet", "status", "site", "--json", "--deadline", 1
            ).out.splitlines(),
        )
        return {row["name"]: row.get("address") for row in rows}

    lan.add("laptop")
    cli("fleet", "init", "site", "--nodes", 2, "--robots", 1)
    first = boot(lan, "a", "n01", online=False)
    await_line(first, "is listening")
    for address in ("192.0.2.100", "192.0.2.101"):
        lan.set_address("a", address)
        await_line(first, f"is announced at {address}")
    assert status() == {"n01": "tcp://192.0.2.101:7464", "n02": None}
    assert (
        lan.run("laptop", sys.executable, "-c", LOCATE).out.strip()
        == InventoryFile(Path("site")).read().node[0].eui64
    )

    for daemon in (boot(lan, "b", "n02"), boot(lan, "c", "n01")):
        await_line(daemon, "is announced")
    assert "will not guess" in lan.run("laptop", sys.executable, "-c", LOCATE).err
    assert "duplicate: n01 answers from" in lan.run("laptop", "waycairn", "fleet", "check", "site").out
    first.kill()
    assert status() == {"n01": "tcp://192.0.2.5:7464", "n02": "tcp://192.0.2.4:7464"}


def test_the_harness_sends_no_packet(lan):
    lan.add("laptop")
    counter = "table ip seen { chain out { type filter hook output priority 0; counter; }; }"
    assert lan.run("laptop", "nft", counter).status == 0
    assert lan.run("laptop", "waycairn", "run", "example:tiny").status == 0
    assert "counter packets 0 " in lan.run("laptop", "nft", "list ruleset").out
