"""Bodies that misread exits and tags, take wrong turns, meet closed passages and may stop for good."""

from dataclasses import replace
from typing import Any

from agent_client.drivers.interface import Manner, Sighting
from sim_harness.faults.schedule import Faults
from sim_harness.mazes.layout import node_eui64
from sim_harness.world.body import Body
from sim_harness.world.network import Network
from sim_harness.world.solid_body import SolidBody


class LostError(Exception):
    """The robot has stopped for good."""


class _Fallible(Body):
    """What goes wrong however the robot is moved."""

    def __init__(self, *body: Any, faults: Faults, network: Network) -> None:
        super().__init__(*body)
        self._faults = faults
        self._network = network
        self._errs = faults.has("misread", "blocked", "no-tag", "unread-tag", "wrong-tag")
        self._lost_at: float | None = faults.losses.get(self._robot)

    async def enter(self, step: float) -> None:
        if self._lost_at is not None:
            self._lost_at += step
        await super().enter(step)

    async def sense(self) -> Sighting:
        await self._catch_up()
        seen = await self._look()
        if not (seen.at_goal and self._robot in self._faults.blind_to_goal):
            return seen
        self._record_fault("unseen-goal")
        await self._network.tell_goal(self.node)
        return replace(seen, at_goal=False)

    async def _look(self) -> Sighting:
        if not self._errs:
            return await super().sense()
        exits = self._open_exits()
        if len(exits) > 1 and self._faults.chance("misread"):
            exits.remove(overlooked := self._faults.pick("misread", exits))
            self._record_fault("misread", exit=overlooked)
        seen = await super().sense()
        return replace(seen, exits=exits, tag=seen.tag and self._tag_as_read(seen.tag))

    def _tag_as_read(self, tag: str) -> str | None:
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
        return self._layout.labels(self.node)

    def _really_taken(self, exit_label: int) -> int:
        if not self._faults.has("wrong-turn"):
            return exit_label
        others = [label for label in self._open_exits() if label != exit_label]
        if others and self._faults.chance("wrong-turn"):
            exit_label = self._faults.pick("wrong-turn", others)
            self._record_fault("wrong-turn", exit=exit_label)
        return exit_label

    async def _stop_for_good(self, step: float) -> None:
        await self._clock.wait_until(step, self._robot)
        self.step = self._faults.step = step
        self._record_fault("lost-robots")
        raise LostError

    async def _catch_up(self) -> None:
        """Let the faults strike that have fallen due since the last robot acted."""
        faults, layout = self._faults, self._layout
        faults.step = max(faults.step, self.step)
        while faults.coming and faults.coming[-1][0] <= self.step:
            step, kind, subject = faults.coming.pop()
            if kind == "blocked":
                depth = faults.closures[subject].depth
                faults.record(kind, layout.origin(subject), step, exit=layout.label[subject], depth=depth)
                continue
            faults.record(kind, subject, step)
            if kind == "wipe" and subject in self._network.addresses:
                await self._network.restart(subject, wipe=True)

    def _record_fault(self, kind: str, **details: int) -> None:
        self._faults.record(kind, self.node, self.step, robot=self._robot, **details)


class FaultyBody(_Fallible):
    """It sees a closure for what it is: a wall, or a dead end."""

    async def follow(self, exit_label: int) -> None:
        taken = self._layout.exit_labelled(self.node, self._really_taken(exit_label))
        back, length = self._layout.back[taken], self._layout.length[taken]
        closure = self._faults.closures.get(taken)
        if is_closed := closure and closure.step <= self.step:
            back, length = taken, 2 * self._faults.closures[taken].depth
        if self._lost_at is not None and self._lost_at < min(self.step + length, self._last_step):
            self.distance += self._lost_at - self.step
            await self._stop_for_good(self._lost_at)
        await self._travel(back, length)
        if not is_closed:
            self.walked.add(taken)

    def _open_exits(self) -> list[int]:
        closures, exits = self._faults.closures, self._layout.exits(self.node)
        walled = [each for each in exits if each in closures and closures[each].step <= self.step]
        return [self._layout.label[each] for each in exits if each not in walled or closures[each].depth]


class FaultySolidBody(_Fallible, SolidBody):
    """It cannot tell a closure from a robot in its way. Once lost, it is lifted off the floor."""

    _taken = 0

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        exit_label = self._really_taken(exit_label)
        self._taken = self._layout.exit_labelled(self.node, exit_label)
        await super().follow_in_traffic(exit_label, manner)

    def _lasts_until(self) -> float:
        return self._last_step if self._lost_at is None else min(self._last_step, self._lost_at)

    def _is_obstructed(self, hop: int, hops: int) -> bool:
        closure = self._faults.closures.get(self._taken)
        if closure is None or closure.step > self.step:
            return False
        return (
            closure.depth * hops // self._layout.length[self._taken] == hop
        )  # on a skeleton, no hop is 1 long

    async def _spend(self, steps: float) -> None:
        if self._lost_at is not None and self._lost_at < min(self.step + steps, self._last_step):
            await self._stop_for_good(max(self._lost_at, self.step))
        await super()._spend(steps)
