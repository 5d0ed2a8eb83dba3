"""A node remembers its trials, and which visits have counted in them. This module does no I/O."""

from collections.abc import Iterable, Iterator

from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import MAX_REVOKED, MAX_TRIALS, MAX_VISITORS, Arrive, Depart
from node_daemon.protocol.trial import Trial, TrialChange

_NEAR_CAP = 0.9
_REMEDY = "collect old trials and run `waycairn fleet forget`"


class Memory:
    """A memory holds all trials of one node, and is lost with the process. Its subclass `Store` keeps them on disk.

    Every change is checked against the caps, then handed to a `_save` method, and shows only if that returns.
    At a cap the node refuses; it never drops anything unasked.
    """

    def __init__(self, node: EUI64) -> None:
        self.node = node
        self.current_trial = 1
        self.revoked: set[str] = set()
        self._visitor_counts: dict[int, int] = {}  # for each trial held, how many runs of robots have visited
        self._trials: dict[int, Trial] = {}
        self._last_seq: dict[tuple[int, int, int], int] = {}  # by trial, robot and run

    def warnings(self, probe: bool = True) -> Iterator[str]:
        """Yield what an operator must know before relying on this node. To `probe` may take a write to the disk."""
        for held, cap, what, remedy in (
            (len(self._visitor_counts), MAX_TRIALS, "trials", _REMEDY),
            (sum(self._visitor_counts.values()), MAX_VISITORS, "robots' runs", _REMEDY),
            (len(self.revoked), MAX_REVOKED, "revoked keys", "give it a new bundle and a new store"),
        ):
            if held >= _NEAR_CAP * cap:
                yield f"it holds {held:,} {what}, and refuses more than {cap:,}; {remedy}"

    def trial(self, number: int) -> Trial:
        """Return a trial. One that nobody has written to is empty, and reading it stores nothing."""
        return self._trials.get(number) or Trial(number)

    def trial_numbers(self) -> list[int]:
        return sorted(self._visitor_counts)

    def last_seq(self, trial: Trial, visit: Arrive | Depart) -> int:
        """Return the number of the last visit that has counted for this robot and run, or 0 if none has."""
        return self._last_seq.get((trial.number, visit["robot"], visit["run"]), 0)

    def count_departure(self, trial: Trial, depart: Depart) -> None:
        """Apply the departure and remember the visit, both or neither, unless it has counted already."""
        last_seq = self.last_seq(trial, depart)
        if depart["seq"] <= last_seq:
            return
        is_new_visitor = last_seq == 0
        if is_new_visitor:
            self._check_room_for(trial)
            if sum(self._visitor_counts.values()) >= MAX_VISITORS:
                reason = f"the node holds its cap of {MAX_VISITORS:,} robots' runs; {_REMEDY}"
                raise ProtocolError("full", reason)
        change = trial.plan(depart)
        self._save_visit(trial, depart, change)
        if is_new_visitor:
            self._visitor_counts[trial.number] = self._visitor_counts.get(trial.number, 0) + 1
        trial.apply(change)

    def begin(self, trial: Trial, goal: bool) -> None:
        """Make this trial the current one, and set whether the node is its goal."""
        if trial.number < self.current_trial:
            reason = f"trial {trial.number} is older than the current trial, {self.current_trial}"
            raise ProtocolError("old-trial", reason)
        self._check_room_for(trial)
        self._save_beginning(trial, goal)
        self._visitor_counts.setdefault(trial.number, 0)
        trial.goal = goal
        self.current_trial = trial.number

    def stop(self, numbers: Iterable[int]) -> None:
        """Stop these trials, all in one write."""
        running = [trial for trial in map(self.trial, numbers) if not trial.stopped]
        for trial in running:
            self._check_room_for(trial)
        if running:
            self._save_stopped(running)
        for trial in running:
            self._visitor_counts.setdefault(trial.number, 0)
            trial.stopped = True

    def revoke(self, key: str) -> None:
        if key in self.revoked:
            return
        if len(self.revoked) >= MAX_REVOKED:
            raise ProtocolError("full", f"the node holds its cap of {MAX_REVOKED:,} revoked keys")
        self._save_revoked(key)
        self.revoked.add(key)

    def forget(self, number: int) -> None:
        if number == self.current_trial:
            raise ProtocolError("old-trial", f"trial {number} is the current one; begin another first")
        self._delete_trial(number)
        self._visitor_counts.pop(number, None)

    def close(self) -> None:
        """Do nothing, since only a store holds a file open."""

    def _check_room_for(self, trial: Trial) -> None:
        if trial.number not in self._visitor_counts and len(self._visitor_counts) >= MAX_TRIALS:
            raise ProtocolError("full", f"the node holds its cap of {MAX_TRIALS:,} trials; {_REMEDY}")

    def _save_visit(self, trial: Trial, depart: Depart, change: TrialChange) -> None:
        self._last_seq[trial.number, depart["robot"], depart["run"]] = depart["seq"]
        self._trials[trial.number] = trial

    def _save_beginning(self, trial: Trial, goal: bool) -> None:
        self._trials[trial.number] = trial

    def _save_stopped(self, trials: list[Trial]) -> None:
        self._trials.update((trial.number, trial) for trial in trials)

    def _save_revoked(self, key: str) -> None:
        """Do nothing, since only a store keeps more than the set `revoked`."""

    def _delete_trial(self, number: int) -> None:
        self._trials.pop(number, None)
        self._last_seq = {visitor: seq for visitor, seq in self._last_seq.items() if visitor[0] != number}
