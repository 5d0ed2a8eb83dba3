"""This module makes robots' maps for tests, and has an independent answer to where a disc can go on them."""

import math
from dataclasses import replace
from itertools import count

import numpy as np
from scipy import ndimage

from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.generators import generate
from sim_harness.mazes.grid import EAST, NORTH, SIDE, SOUTH, WEST, Grid
from sim_harness.mazes.layout import place_nodes
from sim_harness.mazes.skeleton import thin

METRES = CoordinateFrame("metres", 0.05)


def cluttered_room(seed):
    """Return a random room's free pixels (top row first), a start and a goal among them, and a radius in pixels."""
    random = np.random.default_rng(seed)
    free = np.ones(random.integers(25, 50, size=2), dtype=bool)
    for _ in range(random.integers(4, 30)):
        row, column, height, width = (
            *random.integers(free.shape),
            *random.choice([1, 1, 1, 2, 3, 9, 18], size=2),
        )
        free[row : row + height, column : column + width] = False
    radius, clearance = random.uniform(0.3, 4), ndimage.distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1]
    spots = np.argwhere(clearance >= min(radius, clearance.max()))
    return free, [tuple(each) for each in spots[random.integers(len(spots), size=2)].tolist()], radius


def disc_gets_through(free, ends, radius, fine=10):
    """Decide whether a disc can get between the ends, by a distance transform of the map drawn ten times as fine."""
    points = np.ones((fine * free.shape[0] + 1, fine * free.shape[1] + 1), dtype=bool)
    for row, column in np.argwhere(~free) * fine:
        points[row : row + fine + 1, column : column + fine + 1] = False
    points[[0, -1]] = points[:, [0, -1]] = False
    regions, _ = ndimage.label(ndimage.distance_transform_edt(points) >= radius * fine, np.ones((3, 3)))
    one, other = (regions[row * fine + fine // 2, column * fine + fine // 2] for row, column in ends)
    return ends[0] == ends[1] or (bool(one) and one == other)


def grid_of(free, ends):
    start, goal = ((len(free) - 1 - row) * free.shape[1] + column for row, column in ends)
    return replace(Grid.of_open_cells("ros", free, METRES), starts=(start,), goals=(goal,))


def scanned_flat(seed):
    """Draw five rooms and a hall on 52 m², as a map saver does: askew, ragged, with specks and furniture."""
    random, walls = np.random.default_rng(seed), np.zeros((130, 160), dtype=bool)
    walls[[0, 1, -2, -1]] = walls[:, [0, 1, -2, -1]] = True
    walls[52:54] = walls[76:78] = walls[:52, 60:62] = walls[:52, 105:107] = walls[78:, 90:92] = True
    for row, column in ((52, 22), (52, 72), (52, 124), (76, 55), (76, 100)):
        walls[row : row + 2, column : column + 16] = False
    inside = np.ones_like(walls)
    for row, column, height, width in (
        (2, 2, 38, 16),
        (2, 130, 12, 28),
        (112, 10, 16, 42),
        (90, 140, 38, 18),
    ):
        walls[row : row + height, column : column + width] = True
        inside[row + 1 : row + height - 1, column + 1 : column + width - 1] = False
    for row, column in ((90, 25), (90, 45), (102, 25), (102, 45), (20, 75), (20, 83), (28, 75), (28, 83)):
        walls[row, column] = True
    walls, inside = (ndimage.rotate(np.pad(each, 20), 7, order=0, reshape=False) for each in (walls, inside))
    chance = random.random(walls.shape)
    greys = np.where(inside, 254, 205).astype(np.uint8)
    greys[inside & (chance < 0.002)] = 205
    greys[ndimage.binary_dilation(walls, iterations=2) & inside & (chance < 0.2)] = 0
    greys[(walls & inside & (chance > 0.05)) | (inside & (chance > 0.999))] = 0
    return greys


def has_room(maze):
    """Return whether four cells have no wall between them. Such a room has no middle line, so no true length."""
    lower_left, upper_right = maze.side_array[:-1, :-1], maze.side_array[1:, 1:]
    north_east, south_west = NORTH | EAST, SOUTH | WEST
    return ((lower_left & north_east == north_east) & (upper_right & south_west == south_west)).any()


def turned_maze(seed, degrees, pitches=(9, 20)):
    """Return a robot's map of a maze, with its junctions, its route's true length and its cells' pitch in pixels."""
    draw = np.random.default_rng(seed)
    kind, (width, height) = ("dfs", "kruskal", "wilson")[seed % 3], draw.integers(3, 8, 2).tolist()
    mazes = (generate(kind, width, height, each, 0.1 * (seed % 2)) for each in count(seed, 1000))
    maze = next(each for each in mazes if not has_room(each))
    pitch, wall, shift = draw.uniform(*pitches), draw.uniform(1.5, 3), draw.random(2)
    side = round(pitch * math.hypot(width, height)) + 8
    turn = np.exp(1j * math.radians(degrees))
    middle, centre = complex(*(side / 2 + shift)), complex(width, height) / 2

    rows, columns = np.indices((side, side)) + 0.5
    spots = (columns + 1j * rows - middle) / turn / pitch + centre
    (x, across), (y, up) = np.divmod(spots.real, 1), np.divmod(spots.imag, 1)
    is_inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    sides = np.frombuffer(maze.sides, np.uint8)[np.where(is_inside, y * width + x, 0).astype(int)]
    half = wall / pitch / 2
    near = [up > 1 - half, across > 1 - half, up < half, across < half]  # to the north, east, south and west
    is_post = (near[0] | near[2]) & (near[1] | near[3])
    is_wall = np.any([near[direction] & (sides & SIDE[direction] == 0) for direction in range(4)], axis=0)

    def pixel(cell):
        spot = (complex(cell % width + 0.5, cell // width + 0.5) - centre) * pitch * turn + middle
        return int(spot.imag) * side + int(spot.real)

    grid = Grid.of_open_cells("ros", (is_inside & ~is_post & ~is_wall)[::-1], CoordinateFrame("metres", 0.05))
    grid = replace(grid, starts=(pixel(maze.starts[0]),), goals=(pixel(maze.goals[0]),), wide=True)
    junctions = [pixel(cell) for cell in range(maze.cells) if len(maze.neighbours(cell)) > 2]
    return grid, junctions, maze.shortest * pitch, pitch


ANGLES = (0, 7, 15, 22, 30, 45, 60, 83)


def skeleton_accuracy(seed, degrees):
    """Return the skeleton's route over the true one, and how many of the maze's junctions get no node."""
    grid, junctions, route, pitch = turned_maze(seed, degrees)
    skeleton = thin(grid, 0.1)
    nodes = np.array([divmod(cell, grid.width) for cell in place_nodes(skeleton, "skeleton").cell])
    nearest = [np.linalg.norm(nodes - divmod(cell, grid.width), axis=1).min() for cell in junctions]
    return skeleton.shortest / route, sum(each > pitch / 2 for each in nearest)
