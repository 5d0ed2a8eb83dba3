"""A robot of the physics engine, as shapes to export. static/wheels.js draws the same on the page."""

import cmath
import math

from agent_client.pilot.build import BURGER_RADIUS_M
from sim_harness.drawing.shapes import INK, Disc, Point, Stroke


def wheeled_robot(centre: Point, heading: float, cell_m: float, hull: str, core: str) -> list[Disc | Stroke]:
    """`heading` is in degrees clockwise from north."""
    radius = BURGER_RADIUS_M / cell_m

    def at(own: complex) -> Point:
        offset = own * cmath.rect(radius, math.radians(heading - 90))
        return centre[0] + offset.real, centre[1] + offset.imag

    return [
        Disc(centre, radius, hull),
        *(Stroke([at(side - 0.35), at(side + 0.35)], INK, 0.36 * radius) for side in (0.78j, -0.78j)),
        Stroke([at(0), at(0.9)], INK, 0.2 * radius),
        Disc(centre, 0.4 * radius, core),
    ]
