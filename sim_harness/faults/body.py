"""A body that overlooks exits, takes wrong turns, meets closed passages and may stop for good."""

from dataclasses import replace

from agent_client.drivers.interface import Sighting
from sim_harness.engines.body import Body
from sim_harness.engines.clocks import Clock
from sim_harness.engines.network import Network
from sim_harness.faults.schedule import Faults
from sim_harness.mazes.site import Site


class LostError(Exception):
    """The robot has stopped for good."""


class FaultyBody(Body):
    def __init__(
        self, site: Site, clock: Clock, robot: int, last_step: float, faults: Faults, network: Network
    ) -> None:
        super().__init__(site, clock, robot, last_step)
        self._faults = faults
        self._network = network
        self._lost_at: float | None = faults.losses.get(robot)

    async def enter(self, step: float) -> None:
        if self._lost_at is not None:
            self._lost_at += step
        await super().enter(step)

    async def sense(self) -> Sighting:
        await self._catch_up()
        exits = self._open_exits()
        if len(exits) > 1 and self._faults.chance("misread"):
            exits.remove(overlooked := self._faults.pick("misread", exits))
            self._record("misread", exit=overlooked)
        return replace(await super().sense(), exits=exits)

    async def follow(self, exit_label: int) -> None:
        others = [label for label in self._open_exits() if label != exit_label]
        if others and self._faults.chance("wrong-turn"):
            exit_label = self._faults.pick("wrong-turn", others)
            self._record("wrong-turn", exit=exit_label)
        taken = self._site.exit_labelled(self.node, exit_label)
        back, length = self._site.back[taken], self._site.length[taken]
        if (closure := self._faults.closures.get(taken)) and closure.step <= self.step:
            back, length = taken, 2 * closure.depth
        if self._lost_at is not None and self._lost_at < min(self.step + length, self._last_step):
            self.distance += self._lost_at - self.step
            await self._clock.wait_until(self._lost_at, self._robot)
            self.step = self._faults.step = self._lost_at
            self._record("lost-robots")
            raise LostError
        await self._travel(back, length)

    def _open_exits(self) -> list[int]:
        closures, exits = self._faults.closures, self._site.exits(self.node)
        walled = [each for each in exits if each in closures and closures[each].step <= self.step]
        return [self._site.label[each] for each in exits if each not in walled or closures[each].depth]

    async def _catch_up(self) -> None:
        """Let the faults strike that have fallen due since the last robot acted."""
        faults, site = self._faults, self._site
        faults.step = max(faults.step, self.step)
        while faults.coming and faults.coming[-1][0] <= self.step:
            step, kind, subject = faults.coming.pop()
            if kind == "blocked":
                depth = faults.closures[subject].depth
                faults.record(
                    kind, site.target[site.back[subject]], step, exit=site.label[subject], depth=depth
                )
                continue
            faults.record(kind, subject, step)
            if kind == "wipe" and subject in self._network.addresses:
                await self._network.restart(subject, wipe=True)

    def _record(self, kind: str, **details: int) -> None:
        self._faults.record(kind, self.node, self.step, robot=self._robot, **details)
