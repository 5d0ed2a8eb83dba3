"""For each trial a node holds R_i(t) = [N, γ], the marks and the note. Departures change them, without any I/O.

A departure is first turned into a `TrialChange` without touching anything, so a refusal or a failed write leaves
the trial as it was. N counts the departures by an exit and -γ the returns, so 0 <= -γ <= N always holds.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple

from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.messages import MAX_EXITS, MAX_MARKS, Depart, Routing

WHOLE_NODE = -1  # stands in for the exit of a mark that belongs to the node


class TrialChange(NamedTuple):
    """A change lists the values that one departure sets."""

    revision: int
    counts: list[tuple[int, int, int]]  # exit, N, γ
    marks: list[tuple[int, str, float]]  # exit, name, value
    note: bytes | None = None


def add_visit(n: int, gamma: int, r: int, e: int) -> tuple[int, int]:
    """Return one exit's N and γ after a visit, by Algorithm 2 (equations 18 and 19).

    A return answers an earlier departure. If the node has forgotten that departure, it drops the return too.
    """
    return n + e, max(gamma + r, -n)


@dataclass(slots=True)
class Trial:
    """This is the state of one trial at one node. The lists run parallel to `exits`, which is sorted."""

    number: int
    goal: bool = False
    stopped: bool = False
    revision: int = 0  # departures applied so far
    exits: list[int] = field(default_factory=list)
    n: list[int] = field(default_factory=list)
    gamma: list[int] = field(default_factory=list)
    marks: dict[str, list[float | None]] = field(default_factory=dict)
    node_marks: dict[str, float] = field(default_factory=dict)
    written_at: dict[tuple[int, str], int] = field(default_factory=dict)  # the revision that set each mark
    note: bytes = b""
    note_written_at: int = 0

    def routing(self, node: bytes) -> Routing:
        """Return the trial as a `routing` reply, which shares this trial's lists and does not copy them."""
        return {
            "op": "routing",
            "node": node,
            "trial": self.number,
            "goal": self.goal,
            "stopped": self.stopped,
            "revision": self.revision,
            "exits": self.exits,
            "n": self.n,
            "gamma": self.gamma,
            "marks": self.marks,
            "node_marks": self.node_marks,
            "note": self.note,
        }

    def plan(self, depart: Depart) -> TrialChange:
        """Work out what a departure would change, without changing anything. Raise ProtocolError at a limit."""
        labels, exit_marks, node_marks = depart["exits"], depart["marks"], depart["node_marks"]
        knows_names = exit_marks.keys() <= self.marks.keys() and node_marks.keys() <= self.node_marks.keys()
        if labels != self.exits or not knows_names:
            self._check_limits(depart)
        counts = []
        for label, r, e in zip(labels, depart["r"], depart["e"] or [0] * len(labels), strict=True):
            if label not in self.exits:
                counts.append((label, *add_visit(0, 0, r, e)))
            elif r or e:
                row = self.exits.index(label)
                counts.append((label, *add_visit(self.n[row], self.gamma[row], r, e)))

        marks = [(WHOLE_NODE, name, value) for name, value in node_marks.items()]
        for name, values in exit_marks.items():
            for row, value in enumerate(values):
                if value is not None:
                    marks.append((labels[row], name, value))
        seen = depart["revision"]
        if seen < self.revision:  # the robot lost its turn, so whoever has written a mark since knew more
            marks = [mark for mark in marks if self.written_at.get(mark[:2], 0) <= seen]
        note = depart.get("note") if self.note_written_at <= seen else None
        return TrialChange(self.revision + 1, counts, marks, note)

    def apply(self, change: TrialChange) -> None:
        self.revision = change.revision
        for label, n, gamma in change.counts:
            row = self._find_or_add_exit(label)
            self.n[row], self.gamma[row] = n, gamma
        for label, name, value in change.marks:
            self.set_mark(label, name, value, change.revision)
        if change.note is not None:
            self.note, self.note_written_at = change.note, change.revision

    def set_mark(self, label: int, name: str, value: float, revision: int) -> None:
        """Set a mark of a known exit, or of WHOLE_NODE, and note the revision that wrote it."""
        self.written_at[label, name] = revision
        if label == WHOLE_NODE:
            self.node_marks[name] = compact(value)
        else:
            if name not in self.marks:
                self.marks[name] = [None] * len(self.exits)
            self.marks[name][self.exits.index(label)] = compact(value)

    def _find_or_add_exit(self, label: int) -> int:
        """Return the exit's index in the parallel lists. A new exit is inserted in order, with no counts or marks."""
        row = bisect_left(self.exits, label)
        if row == len(self.exits) or self.exits[row] != label:
            self.exits.insert(row, label)
            self.n.insert(row, 0)
            self.gamma.insert(row, 0)
            for values in self.marks.values():
                values.insert(row, None)
        return row

    def _check_limits(self, depart: Depart) -> None:
        if len({*self.exits, *depart["exits"]}) > MAX_EXITS:
            raise ProtocolError("limit", f"the node would pass the limit of {MAX_EXITS} exits")
        if len({*self.marks, *depart["marks"]}) > MAX_MARKS:
            raise ProtocolError("limit", f"the node would pass the limit of {MAX_MARKS} marks per exit")
        if len({*self.node_marks, *depart["node_marks"]}) > MAX_MARKS:
            raise ProtocolError("limit", f"the node would pass the limit of {MAX_MARKS} marks per node")
