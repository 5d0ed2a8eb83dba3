"""Compass readings are snapped to exit labels. Unsnapped, 88 and 91 degrees would be two untried exits."""

from collections.abc import Sequence

from agent_client.drivers.interface import DriverError
from node_daemon.protocol.messages import MAX_EXIT_LABEL

_SAME_EXIT_DEGREES = 25
_CLEAR_RATIO = 1.5  # between four directions, a reading is clear within 36 degrees of one


def snap(reading: float, directions: Sequence[int]) -> int:
    """Return the nearest of the site's directions. With none, the reading is a number printed on the floor."""
    if directions:
        return min(directions, key=lambda direction: _degrees_apart(reading, direction))
    if reading != int(reading) or not 0 <= reading <= MAX_EXIT_LABEL:
        raise DriverError(f"the exit {reading:g} is not a whole number from 0 to {MAX_EXIT_LABEL}")
    return int(reading)


def snap_all(readings: Sequence[float], directions: Sequence[int]) -> list[int]:
    """Return the label of each reading. An exit that was seen twice counts once."""
    first_readings: dict[int, float] = {}
    for reading in readings:
        first = first_readings.setdefault(snap(reading, directions), reading)
        if _degrees_apart(first, reading) > _SAME_EXIT_DEGREES:
            raise DriverError(
                f"two of the exits {list(readings)} have the same label; the site needs more directions"
            )
    return list(first_readings)


def is_between(reading: float, directions: Sequence[int]) -> bool:
    """Tell whether the reading is about as near to one direction as to another."""
    gaps = sorted(_degrees_apart(reading, direction) for direction in directions)
    return len(gaps) > 1 and gaps[1] < _CLEAR_RATIO * gaps[0]


def _degrees_apart(one: float, other: float) -> float:
    return abs((one - other + 180) % 360 - 180)
