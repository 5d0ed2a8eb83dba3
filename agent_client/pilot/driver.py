"""This module makes the pilot a driver like any other."""

from typing import Protocol

from agent_client.drivers.interface import Manner, Sighting
from agent_client.pilot.pilot import Pilot
from node_daemon.protocol.messages import Routing

_ALONE = Manner(at_node=3, on_the_way=3, after_turning=3, aside=None)


class Wheels(Protocol):
    """The wheels feed the pilot its senses, and carry out its velocities."""

    async def finish_task(self) -> None:
        """Step the pilot until it is no longer busy."""


class PilotDriver:
    def __init__(self, pilot: Pilot, wheels: Wheels) -> None:
        self._pilot, self._wheels = pilot, wheels
        self.counts_cells = pilot.site.is_grid or pilot.site.cell_m is not None

    async def sense(self) -> Sighting:
        if self._pilot.sighting is None:
            self._pilot.look_round()
            await self._wheels.finish_task()
        assert self._pilot.sighting
        return self._pilot.sighting

    def name_exits(self, routing: Routing) -> Sighting:
        return self._pilot.name_exits(routing)

    async def follow(self, exit_label: int) -> None:
        await self.follow_in_traffic(exit_label, _ALONE)

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        self._pilot.follow(exit_label, manner)
        await self._wheels.finish_task()
