"""Mazes as people build them, saved as ROS maps."""

import cmath
import math
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import binary_dilation, distance_transform_edt, label

from sim_harness.mazes.generators import generate
from sim_harness.mazes.grid import EAST, NORTH

NARROWEST_M = 0.42


def write_slanted_maze(folder, seed, size=None):
    """Write a grid with uneven rows and columns, bent and turned, and return its `maze`, `start` and `goal`."""
    random = np.random.default_rng([seed, 29])
    columns, rows = size or random.integers(4, 8, 2).tolist()
    grid = generate(("kruskal", "dfs", "wilson")[seed % 3], columns, rows, seed, random.uniform(0, 0.25))
    pixel_m, wall_m = random.choice([0.02, 0.03, 0.05]), random.uniform(0.02, 0.08)
    place = _bent_grid(random, columns, rows, NARROWEST_M + wall_m + pixel_m)

    walls = [[(0, y) for y in range(rows + 1)], [(x, 0) for x in range(columns + 1)]]
    for cell, sides in enumerate(grid.sides):
        y, x = divmod(cell, columns)
        walls += [] if sides & NORTH else [[(x, y + 1), (x + 1, y + 1)]]
        walls += [] if sides & EAST else [[(x + 1, y), (x + 1, y + 1)]]
    lines = [place(*np.linspace(wall[0], wall[-1], 12 * len(wall)).T) for wall in walls]
    points = np.concatenate(lines)
    low = complex(points.real.min(), points.imag.min()) - 0.3 - 0.3j
    width, height = (round((np.ptp(each) + 0.6) / pixel_m) for each in (points.real, points.imag))

    picture = Image.new("L", (width, height), 254)
    for line in lines:
        pixels = [(each.real, height - each.imag) for each in (line - low) / pixel_m]
        ImageDraw.Draw(picture).line(pixels, 0, max(1, round(wall_m / pixel_m)), joint="curve")
    ImageDraw.floodfill(picture, (0, 0), 205)
    start, goal = place(np.array([0.5, columns - 0.5]), np.array([0.5, rows - 0.5]))
    return _save(picture, Path(folder) / f"slanted-{seed}.yaml", pixel_m, low, start, goal)


def _bent_grid(random, columns, rows, least_m):
    """Return a function from a grid's coordinates to metres, under which no cell is narrower than `least_m`."""
    xs, ys = (np.cumsum([0, *np.exp(random.uniform(0, 1.1, count) ** 2)]) for count in (columns, rows))
    shear, turn = random.uniform(-0.45, 0.45), cmath.rect(1, random.uniform(0, math.tau))
    waves = [(random.uniform(0.1, 0.4), random.uniform(0.6, 1.3), random.uniform(0, 6)) for _ in "xy"]
    bend = random.uniform(-0.12, 0.12)

    def bent(x, y):
        x, y = np.interp(x, range(columns + 1), xs), np.interp(y, range(rows + 1), ys)
        dx, dy = (
            size * np.sin(pace * each + shift)
            for (size, pace, shift), each in zip(waves, (y, x), strict=True)
        )
        flat = x + dx + shear * y + 1j * (y + dy)
        return turn * (np.exp(1j * bend * flat * 4 / xs[-1]) - 1) / (1j * bend * 4 / xs[-1])

    along, narrowest = np.linspace(0, 1, 9), math.inf
    for x in range(columns):
        for y in range(rows):
            level, upright = np.full(9, y), np.full(9, x)
            for one, other in (
                (bent(x + along, level), bent(x + along, level + 1)),
                (bent(upright, y + along), bent(upright + 1, y + along)),
            ):
                narrowest = min(narrowest, np.abs(one[:, None] - other).min())
    return lambda x, y: bent(x, y) * least_m / narrowest


def write_rough_room(folder, seed):
    """Write a room with free-standing walls, as ragged and specked as a robot maps it, and return its options."""
    random = np.random.default_rng([seed, 30])
    size = complex(*random.uniform(3, 6, 2))
    corners = [0, size.real, size, 1j * size.imag, 0]
    walls = [np.linspace(one, other, 150) for one, other in pairwise(corners)]
    for _ in range(60):  # a new wall either joins another or leaves room to pass it
        begin = complex(*random.uniform(0, 1, 2) * (size.real, size.imag))
        angle = math.pi / 2 * random.integers(4) + random.normal(0, 0.15)
        wall = begin + np.linspace(0, cmath.rect(random.uniform(0.5, 3), angle), 150)
        gaps = np.abs(wall[:, None] - np.concatenate(walls)).min(axis=1)
        if gaps.min() < 0.03:
            wall, gaps = wall[: (gaps < 0.03).argmax() + 1], gaps[: (gaps < 0.03).argmax() + 1]
            gaps = gaps[np.abs(wall - wall[-1]) > 0.6]
        if len(gaps) and gaps.min() > 0.52:
            walls.append(wall)
    turn = cmath.rect(1, random.uniform(-0.52, 0.52))
    points = turn * np.concatenate(walls)
    low = complex(points.real.min(), points.imag.min()) - 0.3 - 0.3j
    points = (points - low) / 0.05
    solid = np.zeros((int(points.imag.max()) + 7, int(points.real.max()) + 7), bool)
    solid[points.imag.astype(int), points.real.astype(int)] = True
    solid |= binary_dilation(solid) & (random.random(solid.shape) < 0.25)
    regions = label(~solid)[0]
    floor = regions == np.argmax(np.bincount(regions[(regions > 0) & (regions != regions[0, 0])]))
    roomy = np.argwhere(distance_transform_edt(floor) > 9)
    for row, column in roomy[random.integers(len(roomy), size=2)] if len(roomy) else ():
        solid[row, column], floor[row, column] = True, False  # a speck, such as a table's leg
    greys = np.select([solid, floor], [0, 254], 205).astype(np.uint8)
    spots = np.argwhere(distance_transform_edt(floor) > 5) @ (1j, 1)
    start, goal = (
        low + 0.05 * (spots[pick((spots / turn / (1 + 1j)).real)] + 0.5 + 0.5j)
        for pick in (np.argmin, np.argmax)
    )
    return _save(Image.fromarray(greys[::-1]), Path(folder) / f"rough-{seed}.yaml", 0.05, low, start, goal)


def _save(picture, path, pixel_m, low, start, goal):
    picture.save(path.with_suffix(".png"))
    path.write_text(
        f"image: {path.stem}.png\nresolution: {pixel_m}\norigin: [{low.real:.3f}, {low.imag:.3f}, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    start, goal = ([f"{each.real:.3f},{each.imag:.3f}"] for each in (start, goal))
    return {"maze": str(path), "start": start, "goal": goal}
