"""This module puts pictures side by side on a sheet, with their titles above and a legend below."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from node_daemon.protocol.errors import printable
from sim_harness.drawing.shapes import INK, Box, Disc, Label, Picture, Point, Shape, Stroke

Legend = Mapping[str, Sequence[Shape]]
"""A legend gives each name a sample, drawn within the square from -1, -1 to 1, 1."""

_MIN_FONT_PX, _NORMAL_FONT_PX = 7, 12
_LETTER_EM, _LINE_EM, _SAMPLE_EM, _GAP_EM = 0.56, 1.3, 1.5, 0.9  # an em is the size of the font
_MAX_TEXT_SHARE = 0.6  # of the sheet's longer side


class Sheet(NamedTuple):
    """A sheet is a finished image, measured in pixels."""

    width: int
    height: int
    shapes: list[Shape]


class SheetLayout:
    """An arrangement fits pictures on a sheet whose longer side is `pixels`. It then serves others of their size."""

    def __init__(self, pictures: Sequence[Picture], pixels: int, legend: Legend | None = None) -> None:
        self._count, self._legend = len(pictures), legend or {}
        self._font = max(_MIN_FONT_PX, min(_NORMAL_FONT_PX, pixels / 28), pixels / (30 + 12 * len(pictures)))
        aspect = max(each.height / each.width for each in pictures)
        narrowest = min(pixels, round(20 * self._font * len(pictures)))
        # Narrow the sheet until it is low enough. Leave out the legend if the text still takes too much of it.
        for self._width in range(pixels, narrowest - 1, -max(1, pixels // 200)):
            header, footer = self._text_heights(pictures)
            if header + footer + aspect * self._width / len(pictures) <= pixels:
                break
        if header + footer > _MAX_TEXT_SHARE * pixels:
            self._legend, footer = {}, 0
        self._header = min(header, _MAX_TEXT_SHARE * pixels)
        self._body = min(aspect * self._width / len(pictures), pixels - self._header - footer)
        self._height = pixels if self._width < pixels else max(1, round(self._header + self._body + footer))

    def _text_heights(self, pictures: Sequence[Picture]) -> tuple[float, float]:
        """Return the heights of the titles and of the legend."""
        lines, rows = max(len(self._title_lines(each)) for each in pictures), len(self._legend_rows())
        return self._font * (0.4 + _LINE_EM * lines), self._font * (0.4 + _LINE_EM * rows) if rows else 0

    def _title_lines(self, picture: Picture) -> list[str]:
        letters = max(4, int(self._width / self._count / (_LETTER_EM * self._font)))
        wrapper = textwrap.TextWrapper(letters, max_lines=4, placeholder="...")
        return [line for part in picture.title.split("\n") for line in wrapper.wrap(printable(part))]

    def _legend_rows(self) -> list[list[str]]:
        rows: list[list[str]] = []
        for name in self._legend:
            if not rows or self._row_width([*rows[-1], name]) > self._width:
                rows.append([])
            rows[-1].append(name)
        return rows

    def _row_width(self, names: Sequence[str]) -> float:
        return self._font * (sum(_SAMPLE_EM + _LETTER_EM * len(name) + _GAP_EM for name in names) - _GAP_EM)

    def sheet(self, pictures: Sequence[Picture]) -> Sheet:
        """Draw the pictures, their titles and the legend on a new sheet."""
        shapes: list[Shape] = []
        font, column_width = self._font, self._width / self._count
        for index, picture in enumerate(pictures):
            scale = min(column_width / picture.width, self._body / picture.height)
            middle = (index + 0.5) * column_width
            origin = middle - scale * (picture.left + picture.width / 2), self._header - scale * picture.top
            shapes += [_transform(shape, scale, origin) for shape in picture.shapes]
            for row, line in enumerate(self._title_lines(picture)[: int(self._header / font / _LINE_EM)]):
                shapes.append(Label((middle, font * (0.3 + _LINE_EM * (row + 0.5))), line, font, INK))
        for row, names in enumerate(self._legend_rows()):
            x = (self._width - self._row_width(names)) / 2
            y = self._header + self._body + font * (0.1 + _LINE_EM * (row + 0.5))
            for name in names:
                shapes += [_transform(each, font / 2, (x + 0.6 * font, y)) for each in self._legend[name]]
                shapes.append(Label((x + _SAMPLE_EM * font, y), name, font, INK, is_flush_left=True))
                x += self._row_width([name]) + _GAP_EM * font
        return Sheet(self._width, self._height, shapes)


def _transform(shape: Shape, scale: float, origin: Point) -> Shape:
    left, top = origin
    if isinstance(shape, Stroke):
        return Stroke(
            [(left + scale * x, top + scale * y) for x, y in shape.points], shape.colour, shape.width * scale
        )

    def move(point: Point) -> Point:
        return left + scale * point[0], top + scale * point[1]

    if isinstance(shape, Box):
        return Box(move(shape.corner), move(shape.opposite), shape.colour)
    if isinstance(shape, Disc):
        return Disc(move(shape.centre), shape.radius * scale, shape.colour)
    return shape._replace(centre=move(shape.centre), size=shape.size * scale)
