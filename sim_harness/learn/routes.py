"""Walks without chance: a table's greedy route and the wall follower's. Both stop where they would repeat."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim_harness.learn.grid_world import ENDINGS, UNDER_WAY, WALL, World

_LEFT_FIRST = (-1, 0, 1, 2)  # quarter turns clockwise


@dataclass(frozen=True)
class Route:
    states: list[int]
    ending: str  # "goal", "hit" or "circle"

    @property
    def steps(self) -> int:
        return len(self.states) - 1

    @property
    def arrived(self) -> bool:
        return self.ending == "goal"


def greedy_route(world: World, table: NDArray[np.float64], phase: int = 0) -> Route:
    """Of equally good moves it takes the first, clockwise from north."""
    state = world.start + phase
    states, passed = [state], set()
    while state // world.blur not in passed and (world.after[state] != WALL).any():
        passed.add(state // world.blur)
        values = np.where(world.after[state] == WALL, -np.inf, table[state // world.blur])
        state = int(world.after[state, values.argmax()])
        states.append(state)
        if world.ending[state] != UNDER_WAY:
            return Route(states, ENDINGS[world.ending[state]])
    return Route(states, "circle")


def follow_wall(world: World, phase: int = 0) -> Route:
    """The left hand on the wall, facing north at first. A square left twice the same way proves a circle."""
    state, heading = world.start + phase, 0
    states, taken = [state], set()
    while True:
        onward = world.after[state].tolist()
        ways = [way for turn in _LEFT_FIRST if onward[way := (heading + turn) % 4] != WALL]
        if not ways or (state // world.period, ways[0]) in taken:
            return Route(states, "circle")
        heading = ways[0]
        taken.add((state // world.period, heading))
        state = onward[heading]
        states.append(state)
        if world.ending[state] != UNDER_WAY:
            return Route(states, ENDINGS[world.ending[state]])
