"""This module writes sheets as SVG, PNG or an animated GIF. Only the last two need Pillow."""

from collections.abc import Iterable
from functools import cache
from html import escape
from typing import TYPE_CHECKING, BinaryIO

from node_daemon.protocol.errors import printable
from sim_harness.drawing.panels import Sheet
from sim_harness.drawing.shapes import PAPER, Box, Disc, Shape, Stroke
from sim_harness.system.extras import needs_extra

if TYPE_CHECKING:
    from PIL.Image import Image

_OVERSAMPLED_PIXELS = 1200
_THICKEST_UNROUNDED = 3  # such a line is hardly more than a pixel once it is reduced
_FRAME_MS, _LAST_FRAME_MS = 60, 2000


def write_svg(sheet: Sheet, file: BinaryIO) -> None:
    width, height, shapes = sheet
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
        ' font-family="Helvetica, Arial, sans-serif" stroke-linecap="round" stroke-linejoin="round">'
        f'<rect width="100%" height="100%" fill="{PAPER}"/>'
    )
    file.write("\n".join([head, *map(_svg_element, shapes), "</svg>\n"]).encode())


def _svg_element(shape: Shape) -> str:
    if isinstance(shape, Stroke):
        points = " ".join(f"{x:.5g},{y:.5g}" for x, y in shape.points)
        return f'<polyline points="{points}" fill="none" stroke="{shape.colour}" stroke-width="{shape.width:.3g}"/>'
    if isinstance(shape, Box):
        (x, y), (right, bottom) = shape.corner, shape.opposite
        outline = f"M{x:.6g} {y:.6g}H{right:.6g}V{bottom:.6g}H{x:.6g}z"
        return f'<path d="{outline}" fill="{shape.colour}" shape-rendering="crispEdges"/>'
    x, y = shape.centre
    if isinstance(shape, Disc):
        return f'<circle cx="{x:.5g}" cy="{y:.5g}" r="{shape.radius:.3g}" fill="{shape.colour}"/>'
    place = f"translate({x:.5g} {y:.5g}) scale({shape.size / 16:.4g})"  # browsers round tiny font sizes
    anchor = "start" if shape.is_flush_left else "middle"
    style = f'font-size="16" fill="{shape.colour}" text-anchor="{anchor}"'
    return f'<text transform="{place}" y="5.6" {style}>{escape(printable(shape.text))}</text>'


def _rasterise(sheet: Sheet) -> "Image":
    """Draw the sheet at least twice as large and then reduce it, since Pillow does not smooth edges."""
    with needs_extra("a PNG or GIF"):
        from PIL import Image, ImageDraw, ImageFont

    scale = max(2, _OVERSAMPLED_PIXELS // max(sheet.width, sheet.height))
    image = Image.new("RGB", (scale * sheet.width, scale * sheet.height), PAPER)
    draw, font_of_size = ImageDraw.Draw(image), cache(ImageFont.load_default)

    def disc(x: float, y: float, radius: float, colour: str) -> None:
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), colour)

    for shape in sheet.shapes:
        if isinstance(shape, Stroke):
            points = [(scale * x, scale * y) for x, y in shape.points]
            thickness = max(1, round(scale * shape.width))
            draw.line(points, shape.colour, thickness)
            if thickness > _THICKEST_UNROUNDED:  # round the ends and the corners
                for x, y in points:
                    disc(x, y, thickness / 2 - 0.5, shape.colour)
        elif isinstance(shape, Box):
            draw.rectangle([scale * each for each in (*shape.corner, *shape.opposite)], shape.colour)
        elif isinstance(shape, Disc):
            disc(scale * shape.centre[0], scale * shape.centre[1], scale * shape.radius, shape.colour)
        else:
            anchor = "lm" if shape.is_flush_left else "mm"
            font = font_of_size(max(scale * shape.size, 4))
            centre = scale * shape.centre[0], scale * shape.centre[1]
            draw.text(centre, printable(shape.text), shape.colour, font, anchor)
    return image.reduce(scale)


def write_png(sheet: Sheet, file: BinaryIO) -> None:
    _rasterise(sheet).save(file, "PNG", optimize=True)


def write_gif(frames: Iterable[Sheet], file: BinaryIO) -> None:
    """Write an animation whose frames share one palette, so that only what moves is stored again."""
    images = list(map(_rasterise, frames))
    width, height = images[0].size
    sample = images[0].crop((0, 0, width, 3 * height))  # the first, middle and last frames give the colours
    sample.paste(images[len(images) // 2], (0, height))
    sample.paste(images[-1], (0, 2 * height))
    palette = sample.quantize(48, method=2)
    first, *rest = (image.quantize(palette=palette, dither=0) for image in images)  # type: ignore[arg-type]
    durations = [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS]
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
