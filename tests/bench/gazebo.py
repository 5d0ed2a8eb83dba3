"""The makers' Burger in real Gazebo. This needs root, `make system-test`, and Gazebo 8 in $GAZEBO_PREFIX."""

import tempfile
from contextlib import chdir

from tests.bench.figure import Figure
from tests.bench.routing import SETS
from tests.bench.wheels import BUILT
from tests.wheels.gazebo.trial import GAZEBO, run_trial
from tests.wheels.slanted_mazes import write_rough_room, write_slanted_maze


def built(name):
    start, goal = BUILT[name]
    return {"maze": SETS.parent / f"built/{name}.yaml", "start": [start], "goal": [goal]}


def generated(maze, seed, loops=0):
    return {"maze": maze, "seed": [seed], "loops": [loops]}


TRIALS = {
    "cardboard, 1": lambda: built("cardboard"),
    "kruskal:6x6, 1": lambda: generated("kruskal:6x6", 11, 0.1),
    "dfs:5x5, 1": lambda: generated("dfs:5x5", 12),
    "slanted, 1": lambda: write_slanted_maze(".", 13, (4, 5)),
    "rough room, 1": lambda: write_rough_room(".", 14),
    "cardboard, 3": lambda: built("cardboard"),
    "kruskal:5x5, 3": lambda: generated("kruskal:5x5", 15, 0.15),
    "slanted, 3": lambda: write_slanted_maze(".", 16, (4, 4)),
}


def burgers_in_gazebo(trials=TRIALS):
    if not (GAZEBO / "bin/gz").exists():
        print("   left out: there is no Gazebo in $GAZEBO_PREFIX")
        return
    clean = 0
    for name in trials:
        robots = int(name[-1])
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            options = TRIALS[name]()
            maze = [options.pop("maze"), *(f"--{key}={value}" for key, (value,) in options.items())]
            referee, said, _ = run_trial(maze, robots)
        arrived = [robot for robot in referee.at_goal() if "reached the goal" in said[robot]]
        if len(arrived) < robots:
            print("  ", said)
        clean += not referee.contacts
        yield Figure(f"Gazebo, {name}: arrived", len(arrived), at_least=robots)
        yield Figure(
            f"Gazebo, {name}: simulated seconds", max(each[-1][0] for each in referee.tracks.values())
        )
        yield Figure(f"Gazebo, {name}: least gap, cm", 100 * referee.least_gap_m)
    yield Figure(f"Gazebo: of {len(trials)} runs, without a contact", clean, at_least=len(trials) - 1)


BENCHMARKS = [burgers_in_gazebo]
