"""A table's greedy route and the wall follower's route involve no chance. Both stop where they would repeat."""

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
    """Always take the table's best move. Among equally good ones, take the first, clockwise from north."""
    state = world.start + phase
    states, observed = [state], set()
    while world.observe(state) not in observed and (world.next_state[state] != WALL).any():
        observed.add(world.observe(state))
        values = np.where(world.next_state[state] == WALL, -np.inf, table[world.observe(state)])
        state = int(world.next_state[state, values.argmax()])
        states.append(state)
        if world.ending[state] != UNDER_WAY:
            return Route(states, ENDINGS[world.ending[state]])
    return Route(states, "circle")


def follow_wall(world: World, phase: int = 0) -> Route:
    """Keep the left hand on the wall, facing north at first. Leaving a square twice in one direction is a circle."""
    state = world.start + phase
    heading = 0
    states, moves_made = [state], set()
    while True:
        onward = world.next_state[state].tolist()
        directions = [(heading + turn) % 4 for turn in _LEFT_FIRST]
        open_directions = [direction for direction in directions if onward[direction] != WALL]
        square = state // world.period
        if not open_directions or (square, open_directions[0]) in moves_made:
            return Route(states, "circle")
        heading = open_directions[0]
        moves_made.add((square, heading))
        state = onward[heading]
        states.append(state)
        if world.ending[state] != UNDER_WAY:
            return Route(states, ENDINGS[world.ending[state]])
