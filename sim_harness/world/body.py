"""The simulated robot's driver. It knows the layout, and lets on only what a robot could sense."""

from collections.abc import Callable

from agent_client.drivers.interface import Sighting
from sim_harness.mazes.layout import Layout, node_eui64
from sim_harness.world.clocks import Clock


class OutOfStepsError(Exception):
    """The run's step limit falls before the robot's next node."""


class Body:
    def __init__(self, layout: Layout, clock: Clock, robot: int, last_step: float) -> None:
        self.node = layout.starts[robot % len(layout.starts)]
        self.step: float = 0
        self.distance: float = 0
        self.entry: int | None = None
        self.walked: set[int] = set()
        """Exits whose passages it has followed to the end."""
        self.finds_node: Callable[[int], bool] = lambda _: True
        """Whether a node stands here, or this robot can drop one."""
        self._layout = layout
        self._clock = clock
        self._robot = robot
        self._last_step = last_step
        self._last_leg: float = 0

    async def enter(self, step: float) -> None:
        self.step = min(step, self._last_step)
        if step > self._last_step:
            raise OutOfStepsError
        await self._clock.wait_until(step, self._robot)

    def leave_floor(self) -> None:
        """It takes up no room."""

    async def sense(self) -> Sighting:
        return Sighting(
            tag=str(node_eui64(self.node)) if self.finds_node(self.node) else None,
            exits=self._layout.labels(self.node),
            entry=None if self.entry is None else self._layout.label[self.entry],
            distance=self._last_leg,
            at_goal=self.node in self._layout.goals,
        )

    async def follow(self, exit_label: int) -> None:
        taken = self._layout.exit_labelled(self.node, exit_label)
        await self._travel(self._layout.back[taken], self._layout.length[taken])
        self.walked.add(taken)

    async def _travel(self, entry: int, length: float) -> None:
        """To the node that has the exit `entry`."""
        steps = min(length, self._last_step - self.step)
        self.step += steps
        self.distance += steps
        if steps < length:
            raise OutOfStepsError
        await self._clock.wait_until(self.step, self._robot)
        self.node, self.entry, self._last_leg = self._layout.origin(entry), entry, length
