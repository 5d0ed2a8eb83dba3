"""A hundred small trials with mishaps drawn at random. Each result is true, or has a problem that names the cause."""

import asyncio
import random
import re
import shutil
import threading
from contextlib import contextmanager
from multiprocessing import Pipe
from pathlib import Path

import pytest

from deploy.fleet.control.operator import operate
from deploy.fleet.control.trial_start import start_trial
from deploy.fleet.results.collect import collect_trial
from deploy.fleet.results.watcher import Watcher
from deploy.fleet.site.inventory import InventoryFile
from node_daemon.board import read_bundle
from node_daemon.memory import Memory
from node_daemon.protocol.eui64 import EUI64
from node_daemon.server import Server
from sim_harness.system.task_group import TaskGroup
from tests.fleet.robots import Body, Ground, stalled
from tests.programs import waycairn

SITE, SERIES, TRIALS = Path("site"), 4, 25
FEW_TRIALS = 6  # outside the system tests
# For each mishap, the words of a problem that names it. Those with None must leave the result true.
CAUSES = {
    "false goal": "sensed the goal",
    "silent goal": "no answer from|no node told of",
    "silent node": "no node told of|last heard of",
    "twins": "bundle of r1|share its bundle",
    "empty journal": "a journal of r2 cannot be read",
    "missing journal": "is a journal missing",
    "wrong odometer": "distances .*fit",
    "swapped labels": "label",
    "lost": "breaks off|last heard of",
    "stalled": "has stalled",
    "blind": "read no tag",
    "wiped node": "lost its store|no node told of",
    "no reports": None,
    "no odometer": None,
    "put back": None,
    "put down elsewhere": None,
    "stray trial": None,
    "stopped": None,
    "rebuilt": None,
}
HARMLESS = {"no reports", "no odometer", "put back", "stray trial", "stopped", "rebuilt"}


@contextmanager
def hosting():
    """Gives a function that wipes a node."""
    orders, theirs = Pipe()
    with Server(32) as server, orders, theirs:

        def obey():
            if node := theirs.recv():
                server.restart(EUI64(node), lambda: Memory(EUI64(node)))
            else:
                server.stop()
            theirs.send(None)

        def order(node):
            orders.send(node)
            orders.recv()

        for board in InventoryFile(SITE).read().node:
            server.add(
                Memory(EUI64.parse(board.eui64)), board.address, read_bundle(SITE / "bundles" / board.name)[1]
            )
        server.watch(theirs.fileno(), obey)
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield lambda name: order(bytes(InventoryFile(SITE).read().find(name)))
        finally:
            order(None)
            thread.join()


def build(draw):
    maze = f"{draw.choice(['kruskal', 'dfs'])}:{draw.randint(5, 7)}x5"
    options = ("--loops", draw.choice([0.1, 0.2]), "--seed", draw.randrange(999), "--scale", 1)
    assert waycairn("fleet", "init", SITE, "--maze", maze, *options, "--nodes", 30, "--robots", 3) == 0


async def play(draw, mishaps, wipe):
    """Run one trial, and give its number and its bodies."""
    ground = Ground()
    for journal in list(Path().glob("journals/*/*.lost")):  # it has turned up since
        journal.rename(journal.with_suffix(".jsonl"))
    one, two, three = bodies = [Body(ground, name, f"journals/{name}") for name in ("r1", "r2", "r3")]
    other = draw.choice(ground.others)
    async with operate(SITE, 8) as operator:
        await operator.survey()
        if "stray trial" in mishaps:
            await Body(ground, "r3", three.journals, fails_after=1).drive(trial=operator.next_trial)
            await operator.halt()
    async with operate(SITE, 8) as operator:
        await operator.survey()
        trial, ends = operator.next_trial, (operator.inventory.start, operator.inventory.goal)
        await start_trial(operator, trial, *(set(map(operator.inventory.find, names)) for names in ends))
        strikes_at = draw.randint(1, 4)

        async def strike(body):
            if body.moves == strikes_at and "wiped node" in mishaps:
                wipe(ground.labels[other])
            if body.moves == strikes_at and "stopped" in mishaps:
                await operator.halt()

        one.on_move = strike
        arrange(draw, mishaps, bodies, other)
        policy = draw.choice(["cairn", "signpost"])
        if draw.random() < 0.5:
            await asyncio.gather(*(body.drive(policy=policy) for body in bodies))
        else:
            for body in bodies:
                await body.drive(policy=policy)
        if "put back" in mishaps and three.is_lost:
            three.put_down(ground.start)
            await three.drive(policy=policy)
        await operator.halt()
    journal = max(Path(two.journals).iterdir(), key=lambda path: path.stat().st_mtime_ns)
    if "empty journal" in mishaps:
        journal.write_bytes(b"")
    elif "missing journal" in mishaps:
        journal.rename(journal.with_suffix(".lost"))
    return trial, bodies


def arrange(draw, mishaps, bodies, other):
    one, two, three = bodies
    ground = one.ground
    if "twins" in mishaps:
        twin = Body(ground, "r1", f"journals/twin-{draw.random()}", fails_after=draw.choice([None, 2]))
        if Path(one.journals).exists() and draw.random() < 0.5:  # its memory card is a copy
            shutil.copytree(one.journals, twin.journals)
        bodies.insert(draw.randint(0, 3), twin)
    if "swapped labels" in mishaps:
        second = draw.choice([node for node in range(len(ground.labels)) if node != other])
        ground.labels[other], ground.labels[second] = ground.labels[second], ground.labels[other]
    for body in bodies:
        body.silent = {
            ground.labels[node]
            for name, node in (("silent goal", ground.goal), ("silent node", other))
            if name in mishaps
        }
    if "false goal" in mishaps:
        draw.choice(bodies).false_goal = other
    if "no reports" in mishaps:
        draw.choice(bodies).sends_reports = False
    if "no odometer" in mishaps:
        draw.choice(bodies).odometer = 0
    if "wrong odometer" in mishaps:
        two.odometer = draw.choice([0.1, 1.5, 100])
    if "put down elsewhere" in mishaps:
        one.put_down(other)
    if "lost" in mishaps:
        one.fails_after = draw.randint(0, 3)
    if "stalled" in mishaps:
        two.fails_after, two.failure = draw.randint(0, 3), stalled()
    if "blind" in mishaps:
        two.reads_labels_for = draw.randint(1, 3)
    if "put back" in mishaps:
        three.fails_after = draw.randint(0, 3)


def truth_of(bodies):
    arrivals = [body.distance for body in bodies if body.has_arrived]
    lost = sum(body.is_lost for body in bodies)
    is_whole = arrivals and len(arrivals) + lost == len(bodies)
    return {
        "robots": len(bodies),
        "arrived": len(arrivals),
        "lost": lost,
        "last_arrival": max(arrivals) if is_whole else None,
        "mean_arrival": pytest.approx(sum(arrivals) / len(arrivals)) if is_whole else None,
        "distance": sum(body.distance for body in bodies),
    }


def judge(summary, bodies, mishaps):
    """Give `true` or `named`, and fail if the result is neither."""
    truth, said = truth_of(bodies), "\n".join(summary["problems"])
    told = {key: summary[key] for key in truth}
    context = (summary["folder"], sorted(mishaps), told, truth, said)
    assert summary["outcome"] != "unreachable", context
    if told == truth:
        is_unsure = {"put back", "no reports"} <= mishaps  # without reports, that looks like two robots
        assert not (said and mishaps <= HARMLESS and not is_unsure), context
        return "true"
    assert any(CAUSES[name] and re.search(CAUSES[name], said) for name in mishaps), context
    return "named"


@pytest.mark.parametrize(
    ("series", "trials"),
    [(0, FEW_TRIALS), *(pytest.param(series, TRIALS, marks=pytest.mark.system) for series in range(SERIES))],
)
def test_each_result_is_true_or_names_the_cause(series, trials, short_dir, monkeypatch, record_property):
    def keep_a_stopped_trial_open_for(seconds):
        for name in ("_WAIT_IF_DRIVING_S", "_WAIT_IF_STILL_S"):
            monkeypatch.setattr(f"deploy.fleet.results.watcher.{name}", seconds)

    draw = random.Random(series)
    monkeypatch.setattr("agent_client.trial.run.random", random.Random(series))
    build(draw)
    file = InventoryFile(SITE)
    file.document["mdns"] = False
    for table in file.document["node"]:
        table["address"] = f"ipc://{short_dir}/{table['name']}"
    file.save()
    waycairn("fleet", "init", SITE)

    async def run_series(wipe):
        watched, verdicts = asyncio.Queue(), []

        def on_result(folder, summary):
            watched.put_nowait(summary | {"folder": folder.path})

        async def play_trials(watcher):
            nonlocal verdicts
            for index in range(trials):
                names = list(CAUSES)
                mishaps = {
                    names[(series * TRIALS + index) % len(names)],
                    *draw.sample(names, draw.randint(0, 2)),
                }
                if "rebuilt" in mishaps:
                    build(draw)
                keep_a_stopped_trial_open_for(3600)
                trial, bodies = await play(draw, mishaps, wipe)
                keep_a_stopped_trial_open_for(0)  # all robots have halted
                async with operate(SITE, 8) as operator:
                    await operator.survey()
                    folder, collected = await collect_trial(operator, [Path("journals")], trial, None)
                while (seen := await watched.get())["trial"] != trial:
                    pass
                verdicts += [
                    judge(each, bodies, mishaps) for each in (collected | {"folder": folder.path}, seen)
                ]
            watcher.end()

        Path("scratch").mkdir()
        async with Watcher(SITE, None, None, Path("scratch"), on_result) as watcher:
            tasks = TaskGroup()
            tasks.start(watcher.run())
            tasks.start(play_trials(watcher))
            await tasks.wait()
        return verdicts

    with hosting() as wipe:
        verdicts = asyncio.run(run_series(wipe))
    record_property("true", verdicts.count("true"))
    assert set(verdicts) == {"true", "named"}
