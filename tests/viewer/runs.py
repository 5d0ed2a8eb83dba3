"""Runs to look at."""

from pathlib import Path

import networkx

from sim_harness.runs.options import RunOptions
from sim_harness.viewer.recording import Recording
from tests.simulations import run

CONTEST = "example:contest"
COMPASS = {0: "north", 90: "east", 180: "south", 270: "west"}


def simulate(name="run", **options):
    return run(RunOptions(**{"maze": "example:rooms", "engine": "memory", **options}), Path(name))


def events_of(folder, kind):
    return [each for each in folder.events() if each["event"] == kind]


def recorded(folder):
    recording = Recording(folder)
    recording.catch_up()
    return recording


def tree_file(branches, levels):
    tree = networkx.balanced_tree(branches, levels)
    networkx.write_edgelist(tree, "tree.edgelist", data=False)
    return {"maze": "tree.edgelist", "start": ["0"], "goal": [str(len(tree) - 1)]}


def listed(viewer):
    """Return the kind, the step and the words of each event on the page."""
    words = "(await import('waycairn/event_words.js'))"
    return viewer.scene(
        f"scene.run.events.map(((words) => (each) => [each.kind, each.step, words.factsOf(scene.run, each)])({words}))"
    )
