"""A body is the simulated robot's driver. It knows the layout, and reveals only what a robot could sense."""

from collections.abc import Callable, Sequence

from agent_client.drivers.interface import Sighting
from sim_harness.mazes.layout import node_tag
from sim_harness.runs.changes import Timetable
from sim_harness.world.clocks import Clock


class OutOfStepsError(Exception):
    """The run's step limit falls before the robot's next node."""


class Body:
    """This is the ideal body, which takes up no room and goes from node to node in one move."""

    def __init__(self, timetable: Timetable, clock: Clock, robot: int, last_step: float) -> None:
        layout = timetable.layout
        self.node = self.start = layout.starts[robot % len(layout.starts)]
        self.is_at_node = True
        """A robot with wheels may stop where it only believes a node to be. `node` is then its last one."""
        self.step: float = 0
        self.distance: float = 0
        self.entry: int | None = None
        self.walked_at: dict[int, float] = {}
        """The robot first followed the passage of each of these exits to its end at this step."""
        self.finds_node: Callable[[int], bool] = lambda _: True
        """This tells whether a node stands at a junction, or the robot can drop one there."""
        self.turn = 0
        """Each bearing that the robot senses is this many degrees more than the true one."""
        self.true_leg: float | None = None
        """If its odometer is wrong, a good one would have given this distance in the last sighting."""
        self._layout = layout
        self._timetable = timetable
        self._clock = clock
        self._robot = robot
        self._last_step = last_step
        self._last_leg: float = 0

    async def enter(self, step: float) -> None:
        """Wait for the step at which the robot is put down at its start."""
        self.step = min(step, self._last_step)
        if step > self._last_step:
            raise OutOfStepsError
        await self._clock.wait_until(step, self._robot)

    def leave_floor(self) -> None:
        """Give up the room that the robot takes, which for this body is none."""

    @property
    def is_at_goal(self) -> bool:
        return self.is_at_node and self.node in self._timetable.at(self.step).goals

    @property
    def open_exits(self) -> Sequence[int]:
        if not self._timetable.changes:
            return self._layout.exits(self.node)
        return self._timetable.way_out(self.node, self.step).exits

    @property
    def leaves_at(self) -> float:
        """The robot can go on at this step, which is the present one unless it is shut in."""
        return self._timetable.way_out(self.node, self.step).step if self._timetable.changes else self.step

    async def sense(self) -> Sighting:
        labels = self._layout.label
        return Sighting(
            tag=node_tag(self.node) if self.finds_node(self.node) else None,
            exits=[labels[each] for each in self.open_exits],
            entry=None if self.entry is None else labels[self.entry],
            distance=self._last_leg,
            at_goal=self.is_at_goal,
        )

    async def follow(self, exit_label: int) -> None:
        taken = self._layout.exit_labelled(self.node, exit_label)
        self._wait_for_gate()
        await self._travel(self._layout.back[taken], self._layout.length[taken])
        self.walked_at.setdefault(taken, self.step)

    def _wait_for_gate(self) -> None:
        self.step = min(self.leaves_at, self._last_step)

    async def _travel(self, entry: int, length: float) -> None:
        """Spend `length` steps, and arrive by the exit `entry` at the node that has it."""
        steps = min(length, self._last_step - self.step)
        self.step += steps
        self.distance += steps
        if steps < length:
            raise OutOfStepsError
        await self._clock.wait_until(self.step, self._robot)
        self._arrive(entry, length)

    def _arrive(self, entry: int, length: float) -> None:
        self.node = self._layout.origin(entry)
        self.entry = entry
        self._last_leg = length
