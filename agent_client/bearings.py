"""A robot that was put down facing the wrong way corrects its bearings by the nodes. There is no I/O here.

A node lists its exits as its first visitor labelled them. A robot that sees the same shape, but rotated, takes over
the node's labels. Routing needs only that all robots agree at each node, so the first visitor need not have been right.
A crossroads looks the same from every side, and a new node has no labels yet. There the standing correction holds.
"""

from collections.abc import Sequence
from dataclasses import replace

from agent_client.drivers.interface import Sighting
from node_daemon.protocol.messages import Routing


def rotate(label: int, degrees: int) -> int:
    """Turn a bearing clockwise. A number outside 0 to 359 is no bearing, and stays as it is."""
    return (label + degrees) % 360 if 0 <= label < 360 else label


def rotate_sighting(sighting: Sighting, degrees: int) -> Sighting:
    if not degrees:
        return sighting
    exits = sorted(rotate(label, degrees) for label in sighting.exits)
    entry = None if sighting.entry is None else rotate(sighting.entry, degrees)
    return replace(sighting, exits=exits, entry=entry)


class Calibration:
    """A calibration finds the degrees that a robot must add to its bearings. It lasts until the robot is picked up.

    A node *misfits* if it needs another correction than the standing one. A wrong tag looks just like that.
    """

    def __init__(self) -> None:
        self._standing = 0
        self._is_confirmed = False
        self._is_first_node = True
        self._expects_misfits = True
        """A robot whose start bears it out takes a lone misfit for a wrong tag, and does not follow that node."""
        self._last_misfit: tuple[bytes, int] | None = None  # the node, and the correction that it needs

    def correction(self, exits: Sequence[int], routing: Routing | None) -> int:
        """Return the degrees to add to the bearings at this node, and learn from it."""
        is_first_node, self._is_first_node = self._is_first_node, False
        if not routing:
            return self._standing
        seen = sorted(exits)
        known = routing["exits"] or (seen if is_first_node else [])  # the first robot of all sets the labels
        if known == seen and not self._standing and self._is_confirmed and not self._last_misfit:
            return 0  # nearly every visit ends here
        fits = [turn for turn in (0, 90, 180, 270) if known == sorted(rotate(label, turn) for label in seen)]
        if is_first_node and fits == [0]:
            self._expects_misfits = False
        if fits == [self._standing]:
            self._is_confirmed, self._last_misfit = True, None
        if not fits or self._standing in fits:
            return self._standing
        return self._weigh_misfit(routing["node"], fits)

    def _weigh_misfit(self, node: bytes, fits: list[int]) -> int:
        """Adopt the node's correction if no node has confirmed the standing one, or another has just needed it too."""
        last_node, last_turn = self._last_misfit or (node, fits[0])
        turn = last_turn if last_turn in fits else fits[0]
        self._last_misfit = node, turn
        if not self._is_confirmed:
            self._standing = turn
        elif last_node != node and last_turn == turn:
            self._standing, self._is_confirmed, self._expects_misfits = turn, False, True
        return turn if self._expects_misfits else self._standing
