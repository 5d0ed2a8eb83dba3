"""Pictures as lists of shapes, written as SVG, PNG or an animated GIF. Only the last two need Pillow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Self

from node_daemon.protocol.errors import printable
from sim_harness.extras import needs

if TYPE_CHECKING:
    from PIL.Image import Image

Point = tuple[float, float]
INK, PAPER = "#1f2933", "#ffffff"
_OVERSAMPLING = 2  # Pillow does not smooth edges
_TITLE_PIXELS = 30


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


class Label(NamedTuple):
    centre: Point
    text: str
    size: float
    colour: str


@dataclass
class Picture:
    left: float
    top: float
    width: float
    height: float
    unit: float = 1
    """The size of a cell, or what stands for one."""
    title: str = ""
    shapes: list[Stroke | Disc | Box | Label] = field(default_factory=list)

    @classmethod
    def round(cls, points: Sequence[Point], unit: float = 1) -> Self:
        xs, ys = zip(*(points or [(0, 0)]), strict=True)
        margin = unit / 2
        return cls(
            min(xs) - margin, min(ys) - margin, max(xs) - min(xs) + unit, max(ys) - min(ys) + unit, unit
        )

    def scale(self, pixels: int) -> float:
        return pixels / max(self.width, self.height)


def write_svg(pictures: Sequence[Picture], pixels: int, file: BinaryIO) -> None:
    """Side by side, each with its longer side `pixels` long."""
    parts, x, height = [], 0.0, 0.0
    for picture in pictures:
        scale = picture.scale(pixels)
        title = Label((x + picture.width * scale / 2, _TITLE_PIXELS * 0.6), picture.title, 17, INK)
        shift = (
            f"translate({x:g} {_TITLE_PIXELS}) scale({scale:g}) translate({-picture.left:g} {-picture.top:g})"
        )
        parts += [_svg(title), f'<g transform="{shift}">', *map(_svg, picture.shapes), "</g>"]
        x, height = x + picture.width * scale, max(height, picture.height * scale + _TITLE_PIXELS)
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {x:g} {height:g}" width="{x:g}" font-family="sans-serif"'
        ' stroke-linecap="round" stroke-linejoin="round" text-anchor="middle">'
        f'<rect width="100%" height="100%" fill="{PAPER}"/>'
    )
    file.write("\n".join([head, *parts, "</svg>\n"]).encode())


def _svg(shape: Stroke | Disc | Box | Label) -> str:
    if isinstance(shape, Stroke):
        points = " ".join(f"{x:.7g},{y:.7g}" for x, y in shape.points)
        return f'<polyline points="{points}" fill="none" stroke="{shape.colour}" stroke-width="{shape.width:.3g}"/>'
    if isinstance(shape, Box):
        (x, y), (right, bottom) = shape[:2]
        return (
            f'<path d="M{x} {y}H{right}V{bottom}H{x}z" fill="{shape.colour}" shape-rendering="crispEdges"/>'
        )
    x, y = shape.centre
    if isinstance(shape, Disc):
        return f'<circle cx="{x:.7g}" cy="{y:.7g}" r="{shape.radius:.3g}" fill="{shape.colour}"/>'
    place = f"translate({x:.7g} {y:.7g}) scale({shape.size / 16:.4g})"  # browsers round tiny font sizes
    text = escape(printable(shape.text))
    return f'<text transform="{place}" y="5.6" font-size="16" fill="{shape.colour}">{text}</text>'


def rasterise(pictures: Sequence[Picture], pixels: int) -> "Image":
    with needs("a PNG or GIF"):
        from PIL import Image, ImageDraw, ImageFont

    pixels, header = pixels * _OVERSAMPLING, _TITLE_PIXELS * _OVERSAMPLING
    sizes = [
        (round(each.width * each.scale(pixels)), round(each.height * each.scale(pixels))) for each in pictures
    ]
    image = Image.new(
        "RGB", (max(2, sum(width for width, _ in sizes)), header + max(height for _, height in sizes)), PAPER
    )
    draw, left, fonts = ImageDraw.Draw(image), 0, {}

    def disc(x: float, y: float, radius: float, colour: str) -> None:
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), colour)

    def label(centre: Point, text: str, size: float, colour: str) -> None:
        if size not in fonts:
            fonts[size] = ImageFont.load_default(max(size, 4))
        draw.text(centre, printable(text), colour, fonts[size], anchor="mm")

    for picture, (width, _) in zip(pictures, sizes, strict=True):
        scale = picture.scale(pixels)
        shift_x, shift_y = left - picture.left * scale, header - picture.top * scale
        label((left + width / 2, header * 0.6), picture.title, 17 * _OVERSAMPLING, INK)
        for shape in picture.shapes:
            corners = (
                shape.points
                if isinstance(shape, Stroke)
                else shape[:2]
                if isinstance(shape, Box)
                else shape[:1]
            )
            points = [(shift_x + x * scale, shift_y + y * scale) for x, y in corners]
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
                label(points[0], shape.text, shape.size * scale, shape.colour)
        left += width
    return image.reduce(_OVERSAMPLING)


def write_png(pictures: Sequence[Picture], pixels: int, file: BinaryIO) -> None:
    rasterise(pictures, pixels).save(file, "PNG", optimize=True)


def write_gif(frames: Iterable[Sequence[Picture]], pixels: int, frame_ms: int, file: BinaryIO) -> None:
    images = [rasterise(pictures, pixels) for pictures in frames]
    sample = images[0].crop((0, 0, images[0].width, 3 * images[0].height))
    for row, index in ((1, len(images) // 2), (2, -1)):
        sample.paste(images[index], (0, row * images[0].height))
    palette = sample.quantize(48, method=2)  # one for all frames, so that only what moves is stored again
    first, *rest = (image.quantize(palette=palette, dither=0) for image in images)  # type: ignore[arg-type]
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=[*[frame_ms] * len(rest), 2000], loop=0
    )
