"""This module makes the run that docs/policies.md walks through.

`python -m tests.walkthrough` draws the page's pictures again, and prints the rows of its tables.
"""

import tempfile
from pathlib import Path

import waycairn
from sim_harness.drawing.image_files import write_svg
from sim_harness.drawing.panels import SheetLayout
from sim_harness.drawing.shapes import INK, PAPER, Disc, Label
from sim_harness.viewer.export_frames import FrameDrawer
from sim_harness.viewer.recording import Recording

FOLDER = Path(__file__).parents[1] / "docs/walkthrough"
LETTER_AT_PLACE = {"1,0": "S", "0,2": "A", "2,0": "B", "2,1": "C", "3,2": "D", "4,3": "G"}
ARROWS = {0: "↑", 90: "→", 180: "↓", 270: "←"}
PICTURE_STEPS = {"maze": -1, "step-3": 3.6, "step-11": 11.35, "step-15": 15.4}
ROBOT_COLOUR = "#e69f00"


def run(out):
    options = {"policy": "cairn", "robots": 3, "release_interval": 1, "engine": "memory"}
    return waycairn.run(FOLDER / "maze.txt", out=out, **options).folder


def _spaced(numbers):
    return " ".join(map(str, numbers)).replace("-", "−")


def table_rows(folder):
    """Yield a row of a Markdown table for each visit of the run."""
    events = list(folder.events())
    letters = {each["node"]: LETTER_AT_PLACE[each["place"]] for each in events if each["event"] == "node"}
    for visit in (each for each in events if each["event"] == "visit"):
        exits = visit["exits"]
        r = [-1 if label == visit["returned"] else 0 for label in exits]
        e = [1 if label == visit["left"] else 0 for label in exits]
        cells = [
            str(visit["step"]),
            str(visit["robot"]),
            letters[visit["node"]],
            " ".join(ARROWS[label] for label in exits),
            _spaced(r),
            _spaced(e) if any(e) else "none",
            _spaced(visit["receipt"]["n"]),
            _spaced(visit["receipt"]["gamma"]),
            visit["reason"],
        ]
        yield f"| {' | '.join(cells)} |"


def picture(recording, step):
    """Return the viewer's picture of a step, with the junctions' letters and the robots' numbers added."""
    drawn = FrameDrawer(recording, "").at(step)
    drawn.title = f"After step {int(step)}" if step > 0 else "The maze"
    for place, name in LETTER_AT_PLACE.items():
        if name in "ABCD":
            point = recording.floor.point(place)
            drawn.shapes += [Disc(point, 0.21, INK), Disc(point, 0.19, PAPER), Label(point, name, 0.28, INK)]
    robots = [shape for shape in drawn.shapes if isinstance(shape, Disc) and shape.colour == ROBOT_COLOUR]
    for number, robot in enumerate(robots):
        drawn.shapes += [Disc(robot.centre, 0.25, INK), robot, Label(robot.centre, str(number), 0.3, INK)]
    return drawn


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        recording = Recording(run(out))
        recording.catch_up()
        print(*table_rows(recording.folder), sep="\n")
    for name, step in PICTURE_STEPS.items():
        with (FOLDER / f"{name}.svg").open("wb") as file:
            drawn = [picture(recording, step)]
            write_svg(SheetLayout(drawn, 340).sheet(drawn), file)
