"""Pictures side by side, with their titles above and a key below, measured in pixels."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from node_daemon.protocol.errors import printable
from sim_harness.drawing.shapes import INK, Box, Disc, Label, Picture, Point, Shape, Stroke

Key = Mapping[str, Sequence[Shape]]
"""Each name's sign, within the square from -1, -1 to 1, 1."""

_SMALLEST_FONT, _PLAIN_FONT = 7, 12
_LETTER, _LINE, _SIGN, _GAP = 0.56, 1.3, 1.5, 0.9  # in sizes of the font
_LEAST_SHARE = 0.4  # of the height, for the pictures themselves


class Sheet(NamedTuple):
    width: int
    height: int
    shapes: list[Shape]


class Arrangement:
    def __init__(self, pictures: Sequence[Picture], pixels: int, key: Key | None = None) -> None:
        """The whole sheet's longer side is `pixels`. Other pictures of the same size can then go on it."""
        self._count, self._key = len(pictures), key or {}
        self._font = max(_SMALLEST_FONT, min(_PLAIN_FONT, pixels / 28), pixels / (30 + 12 * len(pictures)))
        self._top = self._foot = 0.0
        aspect = max(each.height / each.width for each in pictures)
        narrowest = min(pixels, round(20 * self._font * len(pictures)))
        for self._width in range(pixels, narrowest - 1, -max(1, pixels // 200)):
            self._measure(pictures)
            if self._top + self._foot + aspect * self._width / len(pictures) <= pixels:
                break
        if self._top + self._foot > (1 - _LEAST_SHARE) * pixels:
            self._key = {}
            self._measure(pictures)
        self._top = min(self._top, (1 - _LEAST_SHARE) * pixels)
        self._room = min(aspect * self._width / len(pictures), pixels - self._top - self._foot)
        self._height = pixels if self._width < pixels else max(1, round(self._top + self._room + self._foot))

    def _measure(self, pictures: Sequence[Picture]) -> None:
        self._top = self._font * (0.4 + _LINE * max(len(self._title_lines(each)) for each in pictures))
        self._rows: list[list[str]] = []
        for name in self._key:
            if not self._rows or self._span([*self._rows[-1], name]) > self._width:
                self._rows.append([])
            self._rows[-1].append(name)
        self._foot = self._font * (0.4 + _LINE * len(self._rows)) if self._rows else 0

    def _title_lines(self, picture: Picture) -> list[str]:
        letters = max(4, int(self._width / self._count / (_LETTER * self._font)))
        paragraphs = map(printable, picture.title.split("\n"))
        return [
            line
            for each in paragraphs
            for line in textwrap.wrap(each, letters, max_lines=4, placeholder="...")
        ]

    def _span(self, names: Sequence[str]) -> float:
        return self._font * (sum(_SIGN + _LETTER * len(name) + _GAP for name in names) - _GAP)

    def sheet(self, pictures: Sequence[Picture]) -> Sheet:
        shapes, font, column = list[Shape](), self._font, self._width / self._count
        for index, picture in enumerate(pictures):
            scale, middle = min(column / picture.width, self._room / picture.height), (index + 0.5) * column
            origin = middle - scale * (picture.left + picture.width / 2), self._top - scale * picture.top
            shapes += [_moved(shape, origin, scale) for shape in picture.shapes]
            for row, line in enumerate(self._title_lines(picture)[: int(self._top / font / _LINE)]):
                shapes.append(Label((middle, font * (0.3 + _LINE * (row + 0.5))), line, font, INK))
        for row, names in enumerate(self._rows):
            x, y = (
                (self._width - self._span(names)) / 2,
                self._top + self._room + font * (0.1 + _LINE * (row + 0.5)),
            )
            for name in names:
                shapes += [_moved(shape, (x + 0.6 * font, y), 0.5 * font) for shape in self._key[name]]
                shapes.append(Label((x + _SIGN * font, y), name, font, INK, is_flush_left=True))
                x += self._span([name]) + _GAP * font
        return Sheet(self._width, self._height, shapes)


def _moved(shape: Shape, origin: Point, scale: float) -> Shape:
    def move(point: Point) -> Point:
        return origin[0] + scale * point[0], origin[1] + scale * point[1]

    if isinstance(shape, Stroke):
        return Stroke(list(map(move, shape.points)), shape.colour, shape.width * scale)
    if isinstance(shape, Box):
        return Box(move(shape.corner), move(shape.opposite), shape.colour)
    if isinstance(shape, Disc):
        return Disc(move(shape.centre), shape.radius * scale, shape.colour)
    return shape._replace(centre=move(shape.centre), size=shape.size * scale)
