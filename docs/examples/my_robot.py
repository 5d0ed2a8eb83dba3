"""This is a whole robot program with a driver in Python. Put your own hardware in place of `Chassis`.

Run it with the robot's bundle: python my_robot.py site/bundles/r1
"""

import asyncio
import sys
from pathlib import Path

from agent_client.drivers.compass import snap, snap_all
from waycairn import Sighting, open_site, run_trial

NORTH = 0


class Chassis:
    """This stand-in for the hardware starts at n01, with a dead end to the north and n02 to the east."""

    def __init__(self):
        self.tag = "n01"
        self.exit_headings = [358.0, 91.5]
        self.entry_heading = None
        self.distance = 0.0

    def drive(self, heading):
        """Drive to the next node, which after a dead end is the same one."""
        if heading == NORTH:
            self.entry_heading = 2.0
            self.distance = 1.6
        else:
            self.tag = "n02"
            self.exit_headings = [268.0]
            self.entry_heading = 268.0
            self.distance = 2.4


class MyDriver:
    def __init__(self, chassis, directions):
        self.chassis = chassis
        self.directions = directions

    async def sense(self):
        """Describe the node where the robot stands, with compass readings rounded to the site's directions."""
        chassis = self.chassis
        exits = snap_all(chassis.exit_headings, self.directions)
        entry = None
        if chassis.entry_heading is not None:
            entry = snap(chassis.entry_heading, self.directions)
        return Sighting(tag=chassis.tag, exits=exits, entry=entry, distance=chassis.distance)

    async def follow(self, exit_label):
        """Leave by this exit, and return at the next node. A thread does the driving, because that blocks."""
        await asyncio.wait_for(asyncio.to_thread(self.chassis.drive, exit_label), timeout=60)


async def main(bundle):
    async with open_site(bundle) as site:
        driver = MyDriver(Chassis(), site.bundle.directions)
        print(await run_trial(site, driver))


asyncio.run(main(Path(sys.argv[1])))
