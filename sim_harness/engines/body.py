"""The simulated robot's driver. It knows the site, and lets on only what a robot could sense."""

from agent_client.drivers.interface import Sighting
from sim_harness.engines.clocks import Clock
from sim_harness.mazes.site import Site, node_eui64


class OutOfStepsError(Exception):
    """The run's step limit falls before the robot's next node."""


class Body:
    def __init__(self, site: Site, clock: Clock, robot: int, last_step: int) -> None:
        self.node = site.starts[robot % len(site.starts)]
        self.step = 0
        self.distance = 0
        self._site = site
        self._clock = clock
        self._robot = robot
        self._last_step = last_step
        self.came_by: int | None = None

    async def enter(self, step: int) -> None:
        self.step = min(step, self._last_step)
        if step > self._last_step:
            raise OutOfStepsError
        await self._clock.wait_until(step, self._robot)

    async def sense(self) -> Sighting:
        site, came_by = self._site, self.came_by
        return Sighting(
            tag=str(node_eui64(self.node)),
            exits=site.labels(self.node),
            entry=None if came_by is None else site.label[site.back[came_by]],
            distance=0 if came_by is None else site.length[came_by],
            at_goal=self.node in site.goals,
        )

    async def follow(self, exit_label: int) -> None:
        taken = self._site.exit_labelled(self.node, exit_label)
        steps = min(self._site.length[taken], self._last_step - self.step)
        self.step += steps
        self.distance += steps
        if steps < self._site.length[taken]:
            raise OutOfStepsError
        await self._clock.wait_until(self.step, self._robot)
        self.node, self.came_by = self._site.target[taken], taken
