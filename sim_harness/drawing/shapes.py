"""A picture is a list of shapes. panels.py lays pictures out on a sheet, and image_files.py writes that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from typing_extensions import Self

Point = tuple[float, float]
INK, PAPER = "#1f2933", "#ffffff"


class Stroke(NamedTuple):
    points: Sequence[Point]
    colour: str
    width: float


class Disc(NamedTuple):
    centre: Point
    radius: float
    colour: str


class Box(NamedTuple):
    corner: Point
    opposite: Point
    colour: str

    def overlaps(self, other: "Box") -> bool:
        return all(
            self.corner[axis] < other.opposite[axis] and other.corner[axis] < self.opposite[axis]
            for axis in (0, 1)
        )


class Label(NamedTuple):
    centre: Point
    text: str
    size: float
    colour: str
    is_flush_left: bool = False  # `centre` is then the middle of the left edge


Shape = Stroke | Disc | Box | Label


@dataclass
class Picture:
    left: float
    top: float
    width: float
    height: float
    title: str = ""
    shapes: list[Shape] = field(default_factory=list)

    @classmethod
    def round(cls, points: Sequence[Point], unit: float = 1) -> Self:
        """Make an empty picture that holds the points, with a margin of half a unit."""
        xs, ys = zip(*(points or [(0, 0)]), strict=True)
        margin = unit / 2
        return cls(min(xs) - margin, min(ys) - margin, max(xs) - min(xs) + unit, max(ys) - min(ys) + unit)


def interpolate(start: Point, end: Point, share: float) -> Point:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share
