"""Following the passages of a grid, given as its `sides`. Directions are numbered clockwise from north."""

from collections.abc import MutableSequence, Sequence

from sim_harness.compiling.hot_loops import HotLoop

DEGREES = tuple(sides.bit_count() for sides in range(16))
_ONLY_WAY = tuple(sides.bit_length() - 1 for sides in range(16))  # of a cell with one open side
UNNUMBERED = -1

_Numbers = MutableSequence[int]


@HotLoop
def flood(
    sides: bytes, width: int, starts: Sequence[int], goals: Sequence[int], seen: bytearray
) -> tuple[int, int]:
    """How many cells are connected to a start, and the fewest moves to a goal, or -1. It sets those cells in `seen`."""
    is_goal, is_seen, steps = 2, 1, (width, 1, -width, -1)
    for cell in goals:
        seen[cell] = is_goal
    found, onward, reached, moves, shortest = [cell for cell in starts], [0][:0], 0, 0, -1  # noqa: C416
    while found:
        for cell in found:
            if seen[cell] != is_seen:
                if seen[cell] == is_goal and shortest < 0:
                    shortest = moves
                seen[cell], reached = is_seen, reached + 1
                for way in range(4):
                    if sides[cell] >> way & 1 and seen[cell + steps[way]] != is_seen:
                        onward.append(cell + steps[way])
        found, onward, moves = onward, found, moves + 1
        onward.clear()
    for cell in goals:
        seen[cell] &= is_seen
    return reached, shortest


@HotLoop
def trace(
    sides: bytes,
    width: int,
    in_every_cell: bool,
    most: int,
    count: int,
    numbers: memoryview,
    cells: _Numbers,
    first_exit: _Numbers,
    label: _Numbers,
    target: _Numbers,
    back: _Numbers,
    length: _Numbers,
) -> int:
    """Fills in the arrays of a `Layout`, from the first `count` of `cells`, and returns how many nodes it found.

    `numbers` has for each cell its node plus 1, or UNNUMBERED where one must stand, or else 0.
    """
    steps, node, exit = (width, 1, -width, -1), 0, 0
    while node < count <= most:
        first_exit[node] = exit
        for way in range(4):
            if not sides[cells[node]] >> way & 1:
                continue
            cell, heading, moves = cells[node] + steps[way], way, 1
            while DEGREES[sides[cell]] == 2 and not (in_every_cell or numbers[cell]):
                heading = _ONLY_WAY[sides[cell] & ~(1 << (heading ^ 2))]
                cell, moves = cell + steps[heading], moves + 1
            if DEGREES[sides[cell]] == 1 and not (in_every_cell or numbers[cell]):
                cell, heading, moves = cells[node], way ^ 2, 2 * moves
            if numbers[cell] <= 0:
                cells[count], count = cell, count + 1
                numbers[cell] = count
            label[exit], target[exit], length[exit] = 90 * way, numbers[cell] - 1, moves
            back[exit] = DEGREES[sides[cell] & (1 << (heading ^ 2)) - 1]  # so far, among its target's exits
            exit += 1
        node += 1
    first_exit[node] = exit
    for each in range(exit if node == count else 0):
        back[each] += first_exit[target[each]]
    return count
