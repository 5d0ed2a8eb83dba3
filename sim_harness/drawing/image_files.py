"""Sheets as SVG, PNG or an animated GIF. Only the last two need Pillow."""

from collections.abc import Iterable
from functools import cache
from html import escape
from typing import TYPE_CHECKING, BinaryIO

from node_daemon.protocol.errors import printable
from sim_harness.drawing.panels import Sheet
from sim_harness.drawing.shapes import PAPER, Box, Disc, Shape, Stroke
from sim_harness.system.extras import needs

if TYPE_CHECKING:
    from PIL.Image import Image

_OVERSAMPLED_PIXELS = (
    1200  # Pillow does not smooth edges, so it draws at least this large, and at least twice as large
)


def write_svg(sheet: Sheet, file: BinaryIO) -> None:
    width, height, shapes = sheet
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
        ' font-family="Helvetica, Arial, sans-serif" stroke-linecap="round" stroke-linejoin="round">'
        f'<rect width="100%" height="100%" fill="{PAPER}"/>'
    )
    file.write("\n".join([head, *map(_svg, shapes), "</svg>\n"]).encode())


def _svg(shape: Shape) -> str:
    if isinstance(shape, Stroke):
        points = " ".join(f"{x:.5g},{y:.5g}" for x, y in shape.points)
        return f'<polyline points="{points}" fill="none" stroke="{shape.colour}" stroke-width="{shape.width:.3g}"/>'
    if isinstance(shape, Box):
        (x, y), (right, bottom) = shape[:2]
        outline = f"M{x:.6g} {y:.6g}H{right:.6g}V{bottom:.6g}H{x:.6g}z"
        return f'<path d="{outline}" fill="{shape.colour}" shape-rendering="crispEdges"/>'
    x, y = shape.centre
    if isinstance(shape, Disc):
        return f'<circle cx="{x:.5g}" cy="{y:.5g}" r="{shape.radius:.3g}" fill="{shape.colour}"/>'
    place = f"translate({x:.5g} {y:.5g}) scale({shape.size / 16:.4g})"  # browsers round tiny font sizes
    style = (
        f'font-size="16" fill="{shape.colour}" text-anchor="{"start" if shape.is_flush_left else "middle"}"'
    )
    return f'<text transform="{place}" y="5.6" {style}>{escape(printable(shape.text))}</text>'


def _rasterise(sheet: Sheet) -> "Image":
    with needs("a PNG or GIF"):
        from PIL import Image, ImageDraw, ImageFont

    scale = max(2, _OVERSAMPLED_PIXELS // max(sheet.width, sheet.height))
    image = Image.new("RGB", (scale * sheet.width, scale * sheet.height), PAPER)
    draw, font = ImageDraw.Draw(image), cache(ImageFont.load_default)

    def disc(x: float, y: float, radius: float, colour: str) -> None:
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), colour)

    for shape in sheet.shapes:
        corners = (
            shape.points if isinstance(shape, Stroke) else shape[:2] if isinstance(shape, Box) else shape[:1]
        )
        points = [(x * scale, y * scale) for x, y in corners]
        if isinstance(shape, Stroke):
            thickness = max(1, round(shape.width * scale))
            draw.line(points, shape.colour, thickness)
            for x, y in points if thickness > 2 else ():
                disc(x, y, thickness / 2 - 0.5, shape.colour)
        elif isinstance(shape, Box):
            draw.rectangle(points, shape.colour)
        elif isinstance(shape, Disc):
            disc(*points[0], shape.radius * scale, shape.colour)
        else:
            anchor = "lm" if shape.is_flush_left else "mm"
            draw.text(
                points[0], printable(shape.text), shape.colour, font(max(shape.size * scale, 4)), anchor
            )
    return image.reduce(scale)


def write_png(sheet: Sheet, file: BinaryIO) -> None:
    _rasterise(sheet).save(file, "PNG", optimize=True)


def write_gif(frames: Iterable[Sheet], frame_ms: int, file: BinaryIO) -> None:
    images = list(map(_rasterise, frames))
    sample = images[0].crop((0, 0, images[0].width, 3 * images[0].height))
    for row, index in ((1, len(images) // 2), (2, -1)):
        sample.paste(images[index], (0, row * images[0].height))
    palette = sample.quantize(48, method=2)  # one for all frames, so that only what moves is stored again
    first, *rest = (image.quantize(palette=palette, dither=0) for image in images)  # type: ignore[arg-type]
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=[*[frame_ms] * len(rest), 2000], loop=0
    )
