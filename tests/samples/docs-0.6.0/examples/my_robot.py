"""A robot program with a Python driver: `python my_robot.py BUNDLE`. Put your own hardware in place of `Chassis`."""

import asyncio
import sys
from pathlib import Path

from agent_client.drivers.compass import snap, snap_all
from waycairn import Sighting, open_site, run_trial


class Chassis:
    """Stands at n01, between a dead end to the north and n02 to the east."""

    marker, openings, came_from, odometer = "n01", (358.0, 91.5), None, 0.0

    def drive(self, heading):
        if heading == 0:
            self.came_from, self.odometer = 2.0, 1.6
        else:
            self.marker, self.openings, self.came_from, self.odometer = "n02", (268.0,), 268.0, 2.4


class MyDriver:
    def __init__(self, chassis, directions):
        self.chassis, self.directions = chassis, directions

    async def sense(self):
        chassis = self.chassis
        entry = None if chassis.came_from is None else snap(chassis.came_from, self.directions)
        return Sighting(chassis.marker, snap_all(chassis.openings, self.directions), entry, chassis.odometer)

    async def follow(self, exit_label):
        await asyncio.wait_for(asyncio.to_thread(self.chassis.drive, exit_label), timeout=60)


async def main(bundle):
    async with open_site(bundle) as site:
        print(await run_trial(site, MyDriver(Chassis(), site.bundle.directions)))


asyncio.run(main(Path(sys.argv[1])))
