"""Mazes drawn as people draw them, by other means than ours."""

import io
import math
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from sim_harness.mazes.generators import generate
from sim_harness.mazes.layout import place_nodes
from sim_harness.mazes.load import read_maze
from sim_harness.mazes.skeleton import thin

SIDE, PITCH, MARGIN = 7, 24, 40
GAPS = {
    "top and bottom": ((2, 6, 0), (5, 0, 2)),
    "left and right": ((0, 5, 3), (6, 1, 1)),
    "top and left": ((5, 6, 0), (0, 1, 3)),
    "corners": ((0, 6, 0), (6, 0, 2)),
    "none": (),
}


def middle(x, y):
    return MARGIN + (x + 0.5) * PITCH, MARGIN + (SIDE - y - 0.5) * PITCH


def draw(maze, gaps, wall="black", page="white", width=3, extras=""):
    image = Image.new("RGB", (2 * MARGIN + SIDE * PITCH, 3 * MARGIN + SIDE * PITCH), page)
    pen, half = ImageDraw.Draw(image), PITCH / 2
    for x, y, way in product(range(SIDE), range(SIDE), range(4)):
        if not maze.sides[y * SIDE + x] >> way & 1 and (x, y, way) not in gaps:
            (across, down), (u, v) = middle(x, y), ((0, -1), (1, 0), (0, 1), (-1, 0))[way]
            reach = [half * abs(v) + width / 2, half * abs(u) + width / 2]
            centre = np.array([across + u * half, down + v * half])
            pen.rectangle([*(centre - reach), *(centre + reach - 1)], wall)
    if "frame" in extras:
        pen.rectangle([6, 6, image.width - 7, image.height - 7], outline=wall, width=2)
    if "caption" in extras:
        pen.text(
            (MARGIN, image.height - 55),
            "Maze 12 of 40, by Class 3b",
            "black" if page == "white" else wall,
            font_size=14,
        )
    if "marks" in extras:
        for cell, colour in (((1, 1), "#22b14c"), ((5, 4), "#ed1c24")):
            pen.circle(middle(*cell), 6, colour)
    for x, y, way in gaps if "arrows" in extras else ():
        (across, down), (u, v) = middle(x, y), ((0, -1), (1, 0), (0, 1), (-1, 0))[way]
        pen.regular_polygon((across + u * PITCH, down + v * PITCH, 7), 3, fill="red")
    if "window" in extras:
        image = ImageOps.expand(image, (0, 0, 0, 90), page)
        ImageDraw.Draw(image).rectangle([0, image.height - 20, image.width, image.height], "#303030")
        for place, colour in ((15, "#ff5f57"), (55, "#28c840")):
            ImageDraw.Draw(image).circle((place, image.height - 10), 6, colour)
    if "shadow" in extras:
        image = Image.fromarray(
            (np.asarray(image) * np.linspace(1, 0.4, image.width)[:, None]).astype(np.uint8)
        )
    if "clear" in extras:
        image = Image.merge(
            "LA", (Image.new("L", image.size), ImageOps.invert(image.convert("L")).filter(ImageFilter.SMOOTH))
        )
    if "turned" in extras:
        image = image.rotate(2, Image.BICUBIC, fillcolor=page)
    image.save(file := io.BytesIO(), *(["JPEG"] if "jpeg" in extras else ["PNG"]), quality=50)
    return file.getvalue()


def steps_and_nodes(maze, ends):
    """The route's length in cells, and the nodes that the maze needs."""
    maze = replace(maze, starts=(ends[0][1] * SIDE + ends[0][0],), goals=(ends[1][1] * SIDE + ends[1][0],))
    return maze.shortest, len(place_nodes(maze))


TWO_GAPS = [name for name in GAPS if name != "none"]
STYLES = [
    {},
    {"width": 1},
    {"width": 10},
    {"wall": "#4682d8", "extras": "jpeg"},
    {"wall": "#ffd700", "extras": "caption"},
    {"wall": "#c00000", "extras": "frame"},
    {"wall": "#208020", "page": "#f5ecd0"},
    {"wall": "white", "page": "#101830", "extras": "caption"},
    {"extras": "frame caption jpeg"},
    {"extras": "turned jpeg"},
    {"extras": "arrows"},
    {"extras": "window"},
    {"extras": "shadow jpeg"},
    {"extras": "clear"},
]


@pytest.mark.parametrize(("style", "gaps"), list(zip(STYLES, cycle(TWO_GAPS))), ids=str)
def test_the_gaps_are_the_ends(style, gaps):
    check_gaps_are_the_ends(style, gaps, seeds=[0])


@pytest.mark.system
@pytest.mark.parametrize("gaps", TWO_GAPS)
@pytest.mark.parametrize("style", STYLES, ids=str)
def test_the_gaps_are_the_ends_in_every_style_and_place(style, gaps):
    check_gaps_are_the_ends(style, gaps, seeds=range(3))


def check_gaps_are_the_ends(style, gaps, seeds):
    for seed in seeds:
        maze = generate("wilson", SIDE, SIDE, seed)
        read, (steps, nodes) = read_maze(draw(maze, GAPS[gaps], **style)), steps_and_nodes(maze, GAPS[gaps])
        for (cell,), (x, y, _) in zip((read.starts, read.goals), GAPS[gaps], strict=True):
            assert math.dist(map(int, read.place(cell).split(",")), middle(x, y)) < PITCH
        skeleton = thin(read)
        assert 0.8 < skeleton.shortest / ((steps + 1) * PITCH) < 1.15
        assert nodes - 1 <= len(place_nodes(skeleton, "skeleton")) <= nodes + 2


@pytest.mark.parametrize("gaps", ["none", "top and bottom"])
@pytest.mark.parametrize(
    "style",
    [
        {"extras": "marks"},
        {"extras": "marks jpeg caption"},
        {"extras": "marks", "wall": "white", "page": "black"},
    ],
    ids=str,
)
def test_green_and_red_mark_the_ends(gaps, style):
    maze = generate("dfs", SIDE, SIDE, 1)
    read = read_maze(draw(maze, GAPS[gaps], **style))
    for (cell,), mark in zip((read.starts, read.goals), ((1, 1), (5, 4)), strict=True):
        assert math.dist(map(int, read.place(cell).split(",")), middle(*mark)) < 3
    assert 0.8 < thin(read).shortest / (steps_and_nodes(maze, ((1, 1), (5, 4)))[0] * PITCH) < 1.15


def test_a_round_maze():
    image = Image.new("L", (300, 300), 255)
    pen = ImageDraw.Draw(image)
    for radius, spans in ((130, ((275, 85), (95, 265))), (100, ((10, 350),)), (70, ((190, 170),))):
        for span in spans:
            pen.arc([150 - radius, 150 - radius, 150 + radius, 150 + radius], *span, fill=0, width=4)
    image.save(file := io.BytesIO(), "PNG")
    read = read_maze(file.getvalue())
    assert [int(read.place(cell).split(",")[1]) // 50 for cell in (*read.starts, *read.goals)] == [0, 5]
    assert read.cells < math.pi * 130**2


def test_a_floor_with_obstacles_is_not_cropped_to_one_of_them():
    image = Image.new("RGB", (200, 200), "white")
    pen = ImageDraw.Draw(image)
    pen.polygon([(90, 0), (199, 0), (199, 90), (150, 40), (120, 80)], "black")
    pen.polygon([(0, 120), (80, 199), (0, 199)], "black")
    pen.circle((30, 30), 3, "lime")
    pen.circle((170, 170), 3, "red")
    image.save(file := io.BytesIO(), "PNG")
    assert read_maze(file.getvalue()).shortest == 280


def test_the_picture_of_what_was_read_comes_even_without_ends(cli):
    Path("maze.png").write_bytes(draw(generate("dfs", SIDE, SIDE, 1), ()))
    assert (
        "read.png shows what was read" in cli("maze", "info", "maze.png", "--picture", "read.png").complaint
    )
    ends = "--start", "52,52", "--goal", "196,196"
    assert "already exists" in cli("maze", "info", "maze.png", *ends, "--picture", "read.png").complaint
    assert cli("maze", "info", "maze.png", *ends, "--picture", "route.png").status == 0
    for name, has_route in (("read.png", False), ("route.png", True)):
        with Image.open(name) as image:
            assert (np.asarray(image) == (0, 0x72, 0xB2)).all(axis=2).any() == has_route
