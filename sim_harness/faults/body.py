"""Faulty bodies misread exits, tags and distances, take wrong turns, meet closed passages and may stop for good."""

from dataclasses import replace
from typing import Any

from agent_client.bearings import rotate, rotate_sighting
from agent_client.drivers.interface import Manner, Sighting
from sim_harness.faults.schedule import FaultSchedule
from sim_harness.mazes.layout import node_eui64
from sim_harness.world.body import Body
from sim_harness.world.network import Network
from sim_harness.world.solid_body import SolidBody


class RobotLostError(Exception):
    """The robot has stopped for good."""


class _FaultyBase(Body):
    """This base has the faults that do not depend on how the robot is moved."""

    def __init__(self, *body: Any, faults: FaultSchedule, network: Network) -> None:
        super().__init__(*body)
        self._faults = faults
        self._network = network
        self._may_misperceive = faults.has("misread", "blocked", "no-tag", "unread-tag", "wrong-tag")
        self._lost_at: float | None = faults.losses.get(self._robot)
        self._odometer_scale = faults.odometer_scales.get(self._robot)
        self.turn = faults.turns.get(self._robot, 0)

    async def enter(self, step: float) -> None:
        if self._lost_at is not None:
            self._lost_at += step  # the schedule counts from the robot's release
        await super().enter(step)
        if self._odometer_scale:
            self._record_fault("wrong-odometer", scale=self._odometer_scale)
        if self.turn:
            self._record_fault("turned", degrees=self.turn)

    async def sense(self) -> Sighting:
        await self._strike_due_faults()
        seen = rotate_sighting(await self._sense_exits_and_tag(), self.turn)
        if self._odometer_scale:
            self.true_leg = seen.distance
            seen = replace(seen, distance=seen.distance * self._odometer_scale)
        if not seen.at_goal and self.node in self._faults.told_goals:  # the goal has moved
            self._faults.told_goals.remove(self.node)
            await self._network.tell_goal(self.node, False)
        if seen.at_goal and self._robot in self._faults.blind_to_goal:
            self._faults.told_goals.add(self.node)
            self._record_fault("unseen-goal")
            await self._network.tell_goal(self.node, True)  # so that the node can tell the robot
            return replace(seen, at_goal=False)
        return seen

    async def _sense_exits_and_tag(self) -> Sighting:
        if not self._may_misperceive:
            return await super().sense()
        exits = self._open_exits()
        if len(exits) > 1 and self._faults.chance("misread"):
            overlooked = self._faults.pick("misread", exits)
            exits.remove(overlooked)
            self._record_fault("misread", exit=overlooked)
        seen = await super().sense()
        return replace(seen, exits=exits, tag=seen.tag and self._tag_as_read(seen.tag))

    def _tag_as_read(self, tag: str) -> str | None:
        """Return what the robot makes of this node's tag: the tag itself, nothing, or another node's."""
        faults = self._faults
        if self.node in faults.untagged:
            return None
        if faults.chance("unread-tag"):
            self._record_fault("unread-tag")
            return None
        if faults.chance("wrong-tag"):
            nodes = range(len(self._layout)) if faults.has_all_nodes else self._network.addresses
            if others := [node for node in nodes if node != self.node and node not in faults.untagged]:
                self._record_fault("wrong-tag")
                return str(node_eui64(faults.pick("wrong-tag", others)))
        return tag

    def _open_exits(self) -> list[int]:
        return [self._layout.label[each] for each in self.open_exits]

    def _exit_really_taken(self, exit_label: int) -> int:
        """Return the true label of the exit that the robot chose, or after a wrong turn that of another open one."""
        exit_label = rotate(exit_label, -self.turn)
        if not self._faults.has("wrong-turn"):
            return exit_label
        others = [label for label in self._open_exits() if label != exit_label]
        if others and self._faults.chance("wrong-turn"):
            exit_label = self._faults.pick("wrong-turn", others)
            self._record_fault("wrong-turn", exit=exit_label)
        return exit_label

    async def _stop_for_good(self, step: float) -> None:
        """Wait until the step at which this robot is lost, record the fault, and raise LostError."""
        await self._clock.wait_until(step, self._robot)
        self.step = self._faults.step = step
        self._record_fault("lost-robots")
        raise RobotLostError

    async def _strike_due_faults(self) -> None:
        """Let the faults strike that have fallen due since the last robot acted."""
        self._faults.step = max(self._faults.step, self.step)
        for node in self._faults.strike_due(self.step):
            if node in self._network.addresses:
                await self._network.restart(node, wipe=True)

    def _record_fault(self, kind: str, **details: float) -> None:
        self._faults.record(kind, self.node, self.step, robot=self._robot, **details)


class FaultyBody(_FaultyBase):
    """This is the ideal body with faults. It sees a closure for what it is: a wall, or a dead end."""

    async def follow(self, exit_label: int) -> None:
        taken = self._layout.exit_labelled(self.node, self._exit_really_taken(exit_label))
        entry, length = self._layout.back[taken], self._layout.length[taken]
        self._wait_for_gate()
        closure = self._faults.closure_of(taken, self.step)
        if (
            closure
        ):  # the robot drives up to the obstacle and back, which takes some time even if that is at the node
            entry, length = taken, 2 * closure.depth or min(1, length)
        if self._lost_at is not None and self._lost_at < min(self.step + length, self._last_step):
            self.distance += max(0, self._lost_at - self.step)
            await self._stop_for_good(self._lost_at)
        await self._travel(entry, length)
        if not closure:
            self.walked_at.setdefault(taken, self.step)

    def _open_exits(self) -> list[int]:
        """Return the labels of this node's exits, except those that a closure has turned into walls."""
        return [self._layout.label[each] for each in self._faults.without_walls(self.open_exits, self.step)]


class FaultySolidBody(_FaultyBase, SolidBody):
    """This is the solid body with faults. It cannot tell a closure from a robot ahead. Once lost, it is lifted off."""

    _taken_exit = 0

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        exit_label = self._exit_really_taken(exit_label)
        self._taken_exit = self._layout.exit_labelled(self.node, exit_label)
        await super().follow_in_traffic(exit_label, manner)

    def _final_step(self) -> float:
        return self._last_step if self._lost_at is None else min(self._last_step, self._lost_at)

    def _is_obstructed(self, hop: int, hops: int) -> bool:
        closure = self._faults.closure_of(self._taken_exit, self.step)
        # The depth is scaled to hops, because on a skeleton no hop is 1 long.
        return closure is not None and closure.depth * hops // self._layout.length[self._taken_exit] == hop

    async def _spend(self, steps: float) -> None:
        if self._lost_at is not None and self._lost_at < min(self.step + steps, self._last_step):
            await self._stop_for_good(max(self._lost_at, self.step))
        await super()._spend(steps)
