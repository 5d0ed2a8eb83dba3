"""This policy marks dead ends, never enters a marked one, and otherwise takes the least-used exit.

Run it from this folder: waycairn run kruskal:10x10 --policy dead_ends:DeadEnds
"""

from typing import Annotated

from waycairn import NO_GOAL, NONE, REST, Exit, Policy, Shown, State


class MarkedExit(Exit):
    """A node keeps this mark for each of its exits, and every robot can read it."""

    dead: Annotated[bool, Shown.SEALED] = False


class Carried(State):
    """A robot carries this from one node to the next."""

    from_dead_end: bool = False


def take_in(visit, exits, node, carried, params):
    """Mark the exit that the robot came in by, if there is nothing behind it."""
    if visit.entry != NONE and carried.from_dead_end:
        exits[visit.entry].dead = True


def choose(visit, exits, node, carried, params):
    """Return the row of the least-used exit that is not dead. Turn back only if there is no other."""
    if visit.at_goal:
        return REST, "at the goal"
    # Tuples sort by their first item, so the exit that the robot came in by sorts last.
    candidates = [(row == visit.entry, exit.n, row) for row, exit in enumerate(exits) if not exit.dead]
    if len(candidates) == 0:
        return NO_GOAL, "only dead ends"
    _, _, best_row = min(candidates)
    return best_row, "least used"


def commit(row, visit, exits, node, carried, params):
    """Remember whether every exit but the one that the robot leaves by is dead."""
    live_others = [other for other, exit in enumerate(exits) if other != row and not exit.dead]
    carried.from_dead_end = len(live_others) == 0


DeadEnds = Policy(choose, take_in=take_in, commit=commit, exit=MarkedExit, carried=Carried)
