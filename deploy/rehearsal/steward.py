"""The person who puts rehearsing robots down at the start, one after another, and lifts them off again."""

from collections.abc import Callable, Collection, Sequence

from agent_client.pilot.build import STILL, Velocity
from sim_harness.physics.arena import TICK_S, Arena
from sim_harness.physics.chassis import Chassis

_AT_REST_S, _STUCK_S = 8, 90  # standing still at the goal, and anywhere else


class Steward:
    def __init__(self, arena: Arena, robots: Sequence[Chassis], say: Callable[[str], object]) -> None:
        self._arena, self._robots, self._say = arena, robots, say
        self.arrived: set[int] = set()
        self._had_a_turn: set[int] = set()
        self._moved_ticks: dict[int, tuple[int, int]] = {}  # first and last

    def watch(self, running: Collection[int], commands: Sequence[Velocity]) -> None:
        """Call it once a tick, with the robots whose programs run. When all have had a turn, they get another."""
        arena = self._arena
        for slot in sorted(arena.present):
            if commands[slot] != STILL:
                self._moved_ticks[slot] = self._moved_ticks.get(slot, (arena.ticks,))[0], arena.ticks
            first, last = self._moved_ticks.get(slot, (arena.ticks, arena.ticks))
            at_goal = arena.cell_of(arena.pose(slot).position) in arena.maze.goals
            if slot not in running or (arena.ticks - last) * TICK_S > (_AT_REST_S if at_goal else _STUCK_S):
                self.arrived = self.arrived | {slot} if at_goal else self.arrived - {slot}
                self._moved_ticks.pop(slot, None)
                arena.lift(slot)
                self._say(
                    f"r{slot + 1} is {'' if at_goal else 'not '}at the goal after {(last - first) * TICK_S:.1f} s; "
                    f"{arena.contacts} contacts so far"
                )
        self._had_a_turn &= set(running)
        if not arena.present and self._had_a_turn == set(running):
            self._had_a_turn.clear()
        for slot in sorted(set(running) - self._had_a_turn):
            if arena.is_clear(start := arena.maze.starts[slot % len(arena.maze.starts)]):
                self._robots[slot].put_down(start)
                self._had_a_turn.add(slot)
