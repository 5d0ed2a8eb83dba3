"""The run of docs/walkthrough.md. `python -m tests.walkthrough` draws its pictures and prints its rows."""

import tempfile
from pathlib import Path

import waycairn
from sim_harness.drawing.image_files import write_svg
from sim_harness.drawing.panels import Arrangement
from sim_harness.drawing.shapes import INK, PAPER, Disc, Label
from sim_harness.viewer.export_frames import Frames
from sim_harness.viewer.recording import Recording

FOLDER = Path(__file__).parents[1] / "docs/walkthrough"
NAMES = {"1,0": "S", "0,2": "A", "2,0": "B", "2,1": "C", "3,2": "D", "4,3": "G"}
WAYS = {0: "↑", 90: "→", 180: "↓", 270: "←"}
STEPS = {"maze": -1, "step-3": 3.6, "step-11": 11.35, "step-15": 15.4}


def run(out):
    return waycairn.run(FOLDER / "maze.txt", robots=3, release_interval=1, engine="memory", out=out).folder


def rows(folder):
    def vector(numbers):
        return " ".join(map(str, numbers)).replace("-", "−")

    names = {each["node"]: NAMES[each["place"]] for each in folder.events() if each["event"] == "node"}
    for visit in (each for each in folder.events() if each["event"] == "visit"):
        exits, receipt = visit["exits"], visit["receipt"]
        cells = (
            *(visit["step"], visit["robot"], names[visit["node"]], " ".join(WAYS[each] for each in exits)),
            vector(-(each == visit["returned"]) for each in exits),
            vector(int(each == visit["left"]) for each in exits) if visit["left"] is not None else "none",
            *(vector(receipt["n"]), vector(receipt["gamma"]), visit["reason"]),
        )
        yield f"| {' | '.join(map(str, cells))} |"


def picture(recording, step):
    """The viewer's, with the junctions' letters and the robots' numbers."""
    frames = Frames(recording, "")
    drawn = frames.at(step)
    drawn.title = f"After step {int(step)}" if step > 0 else "The maze"
    for place, name in NAMES.items():
        if name in "ABCD":
            point = recording.floor.point(place)
            drawn.shapes += [Disc(point, 0.21, INK), Disc(point, 0.19, PAPER), Label(point, name, 0.28, INK)]
    robots = [shape for shape in drawn.shapes if isinstance(shape, Disc) and shape.colour == "#e69f00"]
    for number, robot in enumerate(robots):
        drawn.shapes += [Disc(robot.centre, 0.25, INK), robot, Label(robot.centre, str(number), 0.3, INK)]
    return drawn


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        recording = Recording(run(out))
        recording.catch_up()
        print(*rows(recording.folder), sep="\n")
    for name, step in STEPS.items():
        with (FOLDER / f"{name}.svg").open("wb") as file:
            drawn = [picture(recording, step)]
            write_svg(Arrangement(drawn, 340).sheet(drawn), file)
