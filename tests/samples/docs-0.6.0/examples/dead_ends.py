"""A policy with a mark of its own: never enter a known dead end, and otherwise take the least-used exit."""

from typing import Annotated

from waycairn import NO_GOAL, NONE, REST, Exit, Policy, Shown, State


class Marked(Exit):
    dead: Annotated[bool, Shown.SEALED] = False


class News(State):
    from_dead_end: bool = False  # the node behind has no other way on


def take_in(visit, exits, node, carried, params):
    if visit.entry != NONE and carried.from_dead_end:
        exits[visit.entry].dead = True


def choose(visit, exits, node, carried, params):
    if visit.at_goal:
        return REST, "at the goal"
    alive = [(row == visit.entry, exit.n, row) for row, exit in enumerate(exits) if not exit.dead]
    if len(alive) == 0:
        return NO_GOAL, "only dead ends"
    return min(alive)[2], "least used"


def commit(row, visit, exits, node, carried, params):
    others = [other for other, exit in enumerate(exits) if other != row and not exit.dead]
    carried.from_dead_end = len(others) == 0


DeadEnds = Policy(choose, take_in=take_in, commit=commit, exit=Marked, carried=News)
