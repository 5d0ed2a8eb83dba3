"""What a node remembers: its trials, and which visits have counted in them. No I/O."""

from collections.abc import Iterable, Iterator

from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import (
    MAX_REVOKED,
    MAX_TRIALS,
    MAX_VISITORS,
    Arrive,
    Depart,
)
from node_daemon.protocol.trial import Change, Trial

_NEAR_CAP = 0.9
_CURE = "collect old trials and run `waycairn fleet forget`"


class Memory:
    """All trials of one node, lost with the process. `Store` keeps the same on disk.

    Every change is checked against the caps, then handed to a `_keep` method, and shows only if that returns.
    At a cap the node refuses; it never drops anything unasked.
    """

    def __init__(self, node: EUI64) -> None:
        self.node = node
        self.current_trial = 1
        self.revoked: set[str] = set()
        self._visitors: dict[int, int] = {}  # for each trial held, its runs of robots
        self._trials: dict[int, Trial] = {}
        self._last_seq: dict[tuple[int, int, int], int] = {}

    def warnings(self, probe: bool = True) -> Iterator[str]:
        """What an operator must know before relying on this node. To `probe` may take a write to the disk."""
        for held, cap, what, cure in (
            (len(self._visitors), MAX_TRIALS, "trials", _CURE),
            (sum(self._visitors.values()), MAX_VISITORS, "robots' runs", _CURE),
            (len(self.revoked), MAX_REVOKED, "revoked keys", "give it a new bundle and a new store"),
        ):
            if held >= _NEAR_CAP * cap:
                yield f"it holds {held:,} {what}, and refuses more than {cap:,}; {cure}"

    def trial(self, number: int) -> Trial:
        """A trial that nobody has written to is empty, and reading it stores nothing."""
        return self._trials.get(number) or Trial(number)

    def trial_numbers(self) -> list[int]:
        return sorted(self._visitors)

    def last_seq(self, trial: Trial, visit: Arrive | Depart) -> int:
        return self._last_seq.get((trial.number, visit["robot"], visit["run"]), 0)

    def count(self, trial: Trial, depart: Depart) -> None:
        """Apply the departure and remember the visit, both or neither, unless it has counted already."""
        last_seq = self.last_seq(trial, depart)
        if depart["seq"] <= last_seq:
            return
        if not last_seq:
            self._check_room(trial)
            if sum(self._visitors.values()) >= MAX_VISITORS:
                raise ProtocolError(
                    "full", f"the node holds its cap of {MAX_VISITORS:,} robots' runs; {_CURE}"
                )
        change = trial.plan(depart)
        self._keep_visit(trial, depart, change)
        if not last_seq:
            self._visitors[trial.number] = self._visitors.get(trial.number, 0) + 1
        trial.apply(change)

    def settle(self, trial: Trial, goal: bool, stopped: bool, current_trial: int) -> None:
        """What an operator decides."""
        self._check_room(trial)
        self._keep_settings(trial, goal, stopped, current_trial)
        self._visitors.setdefault(trial.number, 0)
        trial.goal, trial.stopped, self.current_trial = goal, stopped, current_trial

    def stop(self, numbers: Iterable[int]) -> None:
        """Stop these trials, all in one write."""
        running = [trial for trial in map(self.trial, numbers) if not trial.stopped]
        for trial in running:
            self._check_room(trial)
        if running:
            self._keep_stopped(running)
        for trial in running:
            self._visitors.setdefault(trial.number, 0)
            trial.stopped = True

    def revoke(self, key: str) -> None:
        if key in self.revoked:
            return
        if len(self.revoked) >= MAX_REVOKED:
            raise ProtocolError("full", f"the node holds its cap of {MAX_REVOKED:,} revoked keys")
        self._keep_revoked(key)
        self.revoked.add(key)

    def forget(self, number: int) -> None:
        self._drop(number)
        self._visitors.pop(number, None)

    def close(self) -> None:
        """Nothing is held open."""

    def _check_room(self, trial: Trial) -> None:
        if trial.number not in self._visitors and len(self._visitors) >= MAX_TRIALS:
            raise ProtocolError("full", f"the node holds its cap of {MAX_TRIALS:,} trials; {_CURE}")

    def _keep_visit(self, trial: Trial, depart: Depart, change: Change) -> None:
        self._last_seq[trial.number, depart["robot"], depart["run"]] = depart["seq"]
        self._trials[trial.number] = trial

    def _keep_settings(self, trial: Trial, goal: bool, stopped: bool, current_trial: int) -> None:
        self._trials[trial.number] = trial

    def _keep_stopped(self, trials: list[Trial]) -> None:
        self._trials.update((trial.number, trial) for trial in trials)

    def _keep_revoked(self, key: str) -> None:
        """`revoked` is all there is."""

    def _drop(self, number: int) -> None:
        self._trials.pop(number, None)
        self._last_seq = {visitor: seq for visitor, seq in self._last_seq.items() if visitor[0] != number}
