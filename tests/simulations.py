"""Tests run a simulation from its options or its plan through these."""

import waycairn
from sim_harness.engines.dispatch import run_engine
from sim_harness.runs.plan import Plan, load_named_maze
from sim_harness.runs.summary import Tally, summarise
from sim_harness.simulate import open_run, record


def run(options, out=None, graph=None):
    """Write a run folder. A NetworkX `graph` is the maze, and `options.maze` then only its name."""
    plan = Plan.of(options, None if graph is None else load_named_maze(options, graph))
    return record(plan, open_run(plan, out), Tally())


def cairn_study(mazes, **options):
    """Run a study in which the rule is beside the point. The default rule would take 20 s to compile."""
    return waycairn.study(mazes, **{"policies": ["cairn"], **options})


def measure(plan):
    """Run the plan and keep only its summary."""
    tally = Tally()
    run_engine(plan, tally, None, None)
    return summarise(plan, tally)
