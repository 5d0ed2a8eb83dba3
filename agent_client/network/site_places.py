"""This module tells the pilot what a robot's bundle and options say of the site's places."""

import cmath
import math

from agent_client.network.site import SiteDirectory
from agent_client.pilot.robot_spec import narrowest_corridor_m
from agent_client.pilot.site_places import WALL_M, SitePlaces
from node_daemon.protocol.errors import InputError

_WIDEST_M = 3


def check_corridor(corridor_m: float | None, radius_m: float, lanes: int) -> None:
    least_m = narrowest_corridor_m(radius_m, lanes)
    if corridor_m is not None and not least_m - 1e-9 <= corridor_m <= _WIDEST_M:
        width = "two lanes" if lanes > 1 else "one lane"
        raise InputError(
            f"with {width}, corridors must be {least_m:g} to {_WIDEST_M} m wide, not {corridor_m:g}"
        )


def places_for_pilot(site: SiteDirectory, start: str | None, corridor_m: float | None) -> SitePlaces:
    """Return the site's places by their nodes' names. On a site without any, a corridor's width means a grid."""
    given, directions = site.bundle.places, site.bundle.directions
    cell_m = corridor_m and corridor_m + WALL_M
    if given is None:
        if start:
            raise InputError("--start needs a site with places, which `fleet init --maze` makes")
        return SitePlaces(is_grid=bool(cell_m), cell_m=cell_m, directions=directions)
    names = {node.eui64: next(iter(node.tags), node.eui64) for node in site.bundle.nodes}
    places = {names.get(node, node): complex(x, y) for node, (x, y) in given.positions.items()}
    if start is None and len(given.starts) == 1:
        start = given.starts[0]
    if start and site.usual_tag(start) not in places:
        raise InputError(f"--start: the site has no node {start!r} with a place")
    facing = cmath.rect(1, math.radians(given.facing_deg))
    return SitePlaces(
        places, start and site.usual_tag(start), facing, given.is_grid, given.cell_m or cell_m, directions
    )
