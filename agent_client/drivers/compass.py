"""Exit labels from compass readings. Unsnapped, 88 and 91 degrees would be two untried exits."""

from collections.abc import Sequence

from agent_client.drivers.interface import DriverError
from node_daemon.protocol.messages import MAX_EXIT_LABEL


def snap(reading: float, directions: Sequence[int]) -> int:
    """The nearest of the site's directions. With none, the reading is a number printed on the floor."""
    if directions:
        return min(directions, key=lambda direction: abs((reading - direction + 180) % 360 - 180))
    if reading != int(reading) or not 0 <= reading <= MAX_EXIT_LABEL:
        raise DriverError(f"the exit {reading:g} is not a whole number from 0 to {MAX_EXIT_LABEL}")
    return int(reading)


def snap_all(readings: Sequence[float], directions: Sequence[int]) -> list[int]:
    labels = [snap(reading, directions) for reading in readings]
    if len(set(labels)) < len(labels):
        raise DriverError(
            f"two of the exits {list(readings)} have the same label; the site needs more directions"
        )
    return labels
