"""The places of a site's nodes are all that the pilot is told about the maze. They name no wall, passage or goal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from node_daemon.protocol.site import DEFAULT_DIRECTIONS

WALL_M = 0.02
"""The walls of a grid are taken to be this thick, until the pilot has measured its cells."""


@dataclass(frozen=True)
class SitePlaces:
    """The default is a site that has no places, whose nodes are known by their labels alone."""

    places: Mapping[str, complex] = field(default_factory=dict)
    """The places are by tag, with x as 1 and y as 1j. They are in cells on a grid, and otherwise in metres."""
    start: str | None = None
    """The robot is put down at the node with this tag, unless a label or a pose says otherwise."""
    facing: complex = 1j
    """The robot is put down facing this way, to within about 10 degrees, or 30 on a grid."""
    is_grid: bool = False
    """On a grid, nodes stand in the middles of square cells, and walls between them."""
    cell_m: float | None = None
    """A grid's cells are about this large, or a map's pixels. With None, the pilot measures a grid's cells itself."""
    directions: Sequence[int] = DEFAULT_DIRECTIONS
    """An exit that has no label yet is given one of these compass directions, if it is near enough."""
