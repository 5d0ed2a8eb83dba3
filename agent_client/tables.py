"""A node's reply laid out as a policy's arrays, and the policy's edits turned back into writes."""

from collections.abc import Mapping

import numpy as np

from agent_client.policies.interface import FIRST_MARK, Array, Policy
from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_MARK_VALUE, Depart, Routing


class ExitTable:
    """The `exits` array of one visit: a row for each of `labels`."""

    __slots__ = ("_labels", "_notes", "_policy", "_rows", "array")

    def __init__(
        self,
        policy: Policy,
        labels: list[int],
        routing: Routing | None,
        returned: int | None,
        notes: dict[int, list[float]],
    ) -> None:
        self._policy, self._labels, self._notes = policy, labels, notes
        self._rows: list[list[float]] = []
        for label in labels:
            row: list[float]
            if routing and label in routing["exits"]:
                index = routing["exits"].index(label)
                n, gamma = routing["n"][index], routing["gamma"][index]
                row = [n, max(gamma - 1, -n) if label == returned else gamma]  # equation 17
                for name, default in policy.exit_marks.items():
                    values = routing["marks"].get(name)
                    value = values[index] if values else None
                    row.append(default if value is None else value)
            else:
                row = [0, 0, *policy.exit_marks.values()]
            if policy.exit_notes:
                row += notes.get(label) or policy.exit_notes.values()
            self._rows.append(row)
        self.array: Array = np.array(self._rows, dtype=np.float64)

    def take_edits(self) -> dict[str, list[float | None]]:
        """Keep the edited exit notes, and return the edited marks in the form of a departure."""
        policy = self._policy
        marks: dict[str, list[float | None]] = {}
        if not policy.exit_marks and not policy.exit_notes:
            return marks
        for index, (old, new) in enumerate(zip(self._rows, self.array.tolist(), strict=True)):
            if old == new:
                continue
            for column, name in enumerate(policy.exit_marks, FIRST_MARK):
                if old[column] != new[column]:
                    marks.setdefault(name, [None] * len(self._rows))[index] = _for_wire(name, new[column])
            if policy.exit_notes:
                self._notes[self._labels[index]] = new[FIRST_MARK + len(policy.exit_marks) :]
        return marks


def read_values(defaults: Mapping[str, float], routing: Routing | None) -> list[float]:
    stored = routing["node_marks"] if routing else {}
    return [stored.get(name, default) for name, default in defaults.items()]


def changed_values(names: Mapping[str, float], before: list[float], after: Array) -> dict[str, float]:
    if not names:
        return {}
    edits = zip(names, before, after.tolist(), strict=True)
    return {name: _for_wire(name, new) for name, old, new in edits if old != new}


def _for_wire(name: str, value: float) -> float:
    if not -MAX_MARK_VALUE <= value <= MAX_MARK_VALUE:
        raise InputError(f"the policy set the mark {name} to {value}; a mark is a number within ±2^53")
    return compact(value)


def stand_in_for(earlier: Routing | None, depart: Depart) -> Routing:
    """What a silent node would now say, had it heard of this robot's visits alone."""
    counts: dict[int, tuple[int, int]] = {}
    marks: dict[str, dict[int, float | None]] = {}
    if earlier:
        counts = dict(zip(earlier["exits"], zip(earlier["n"], earlier["gamma"], strict=True), strict=True))
        marks = {
            name: dict(zip(earlier["exits"], values, strict=True))
            for name, values in earlier["marks"].items()
        }
    for index, label in enumerate(depart["exits"]):
        n, gamma = counts.get(label, (0, 0))
        counts[label] = n + (depart["e"][index] if depart["e"] else 0), max(gamma + depart["r"][index], -n)
        for name, values in depart["marks"].items():
            if values[index] is not None:
                marks.setdefault(name, {})[label] = values[index]
    return {
        "op": "routing",
        "node": depart["node"],
        "trial": depart["trial"],
        "goal": False,
        "stopped": False,
        "revision": 0,
        "exits": list(counts),
        "n": [n for n, _ in counts.values()],
        "gamma": [gamma for _, gamma in counts.values()],
        "marks": {name: [values.get(label) for label in counts] for name, values in marks.items()},
        "node_marks": {**(earlier["node_marks"] if earlier else {}), **depart["node_marks"]},
    }
