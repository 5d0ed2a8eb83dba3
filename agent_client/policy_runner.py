"""One robot's policy at work: a node's reply laid out as the policy's fields, and its edits turned into writes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import compress
from operator import ne
from typing import Any

import numpy as np

from agent_client.junction import Junction
from agent_client.policies.interface import NO_GOAL, NONE, REST, Choice, Exit, Policy, Visit
from agent_client.policies.state import (
    Field,
    State,
    defaults_of,
    fields_of,
    holding,
    note_from,
    numbers_from,
    sizes_of,
)
from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_MARK_VALUE, MarkWrites
from node_daemon.protocol.trial import WHOLE_NODE, add_visit

_Values = dict[str, Any]
_NONE_EDITED: dict[Any, Any] = {}
_WHOLE = (int, np.integer)


@dataclass(slots=True)
class View:
    """What the policy sees at one visit, and the values as they were before it could edit them."""

    visit: Visit
    exits: list[Exit]
    node: State
    carried: State
    exits_before: list[_Values]
    node_before: _Values
    note_before: bytes


class _Kind:
    """The fields of exits, or those of nodes."""

    def __init__(self, declared: type[State], marks: dict[str, Field]) -> None:
        self.blank, self.marks = defaults_of(declared), marks
        self.private = [name for name, field in fields_of(declared).items() if field.private]
        self.readers: dict[str, Callable[[Any], Any]] = {
            name: mark.value if issubclass(mark.kind, Enum) else mark.kind for name, mark in marks.items()
        }


class PolicyRunner:
    def __init__(self, policy: Policy, params: Mapping[str, float]) -> None:
        self._policy = policy
        self._params = policy.params(**policy.settle(params))
        self._carried = policy.carried()
        self._exit, self._node = _Kind(policy.exit, policy.exit_marks), _Kind(policy.node, policy.node_marks)
        self._private: dict[bytes | None, dict[int, _Values]] = {}  # by node and exit, once edited
        self._note, self._has_labels = next(iter(sizes_of(policy.node).items()), None), policy.has_labels

    def view(self, junction: Junction, visit: Visit, returned: int | None) -> View:
        """The robot counts its own r before it decides: equation 17."""
        routing, private = junction.routing, self._private.get(junction.node, _NONE_EDITED)
        node, blank, readers = (
            self._node.blank | private.get(WHOLE_NODE, _NONE_EDITED),
            self._exit.blank,
            self._exit.readers,
        )
        exits, exits_before = [], []
        for label in junction.labels:
            values = blank | private[label] if label in private else blank.copy()
            if routing and label in routing["exits"]:
                index = routing["exits"].index(label)
                values["n"], values["gamma"] = routing["n"][index], routing["gamma"][index]
                if label == returned:
                    values["n"], values["gamma"] = add_visit(values["n"], values["gamma"], -1, 0)
                for name, numbers in routing["marks"].items():
                    if numbers[index] is not None and name in readers:
                        values[name] = readers[name](numbers[index])
            if self._has_labels:
                values["label"] = label
            exits_before.append(values)
            exits.append(holding(self._policy.exit, values.copy()))
        if routing:
            for name, number in routing["node_marks"].items():
                if name in self._node.readers:
                    node[name] = self._node.readers[name](number)
        note = b""
        if self._note:
            name, size = self._note
            node[name] = numbers_from(routing.get("note", b"") if routing else b"", size)
            note = node[name].tobytes()
        return View(
            visit, exits, holding(self._policy.node, node.copy()), self._carried, exits_before, node, note
        )

    def choose(self, view: View) -> Choice:
        if not view.exits:
            return (REST, "at the goal") if view.visit.at_goal else (NO_GOAL, "walled in")
        arguments = view.visit, view.exits, view.node, self._carried, self._params
        try:
            if self._policy.take_in:
                self._policy.take_in(*arguments)
            choice = self._policy.choose(*arguments)
        except (TypeError, OverflowError) as error:
            self._explain(error)
            raise
        return checked_choice(choice, len(view.exits))

    def commit(self, view: View, row: int, gives_way: bool) -> None:
        if self._policy.commit:
            view.visit.gives_way = gives_way
            try:
                self._policy.commit(row, view.visit, view.exits, view.node, self._carried, self._params)
            except (TypeError, OverflowError) as error:
                self._explain(error)
                raise

    def _explain(self, error: Exception) -> None:
        """Python's own words, and its line, do not say that a row of numbers is the cause."""
        if self._note or sizes_of(self._policy.carried):
            error.add_note(
                "A Note or Numbers takes one whole number at a time, within ±2^63. For a float, write int(x)."
            )

    def take_edits(self, junction: Junction, view: View) -> tuple[MarkWrites, dict[str, float]]:
        """Keep the edited private fields, and return the edited marks of the exits and of the node."""
        marks: MarkWrites = {}
        for row, before in enumerate(view.exits_before):
            if (after := view.exits[row].__dict__) != before:
                for name, number in self._edits(
                    self._exit, junction.node, junction.labels[row], before, after
                ):
                    marks.setdefault(name, [None] * len(view.exits))[row] = number
        if (after := view.node.__dict__) == view.node_before:
            return marks, {}
        return marks, dict(self._edits(self._node, junction.node, WHOLE_NODE, view.node_before, after))

    def edited_note(self, view: View) -> bytes | None:
        if not self._note:
            return None
        name, size = self._note
        numbers = getattr(view.node, name)
        if len(numbers) != size:
            raise InputError(f"the policy changed the length of {name} from {size} to {len(numbers)}")
        return None if numbers.tobytes() == view.note_before else note_from(numbers.tobytes())

    def _edits(
        self, kind: _Kind, node: bytes | None, label: int, before: _Values, after: _Values
    ) -> Iterator[tuple[str, float]]:
        for name in compress(after, map(ne, after.values(), before.values())):
            value = after[name]
            if name in kind.marks:
                number = value if type(value) is float else kind.marks[name].number(value)
                if not -MAX_MARK_VALUE <= number <= MAX_MARK_VALUE:
                    raise InputError(
                        f"the policy set the mark {name} to {value}; a mark is a number within ±2^53"
                    )
                yield name, compact(number)
            elif node and name in kind.private:
                self._private.setdefault(node, {}).setdefault(label, {})[name] = value


def checked_choice(choice: Any, exits: int) -> Choice:
    row, reason = choice if type(choice) is tuple and len(choice) == 2 else (None, None)
    if isinstance(row, _WHOLE) and isinstance(reason, str) and NO_GOAL <= row < exits and row != NONE:
        return int(row), reason
    raise InputError(
        f"the policy returned {choice!r}, and not a pair: REST, NO_GOAL or a row below {exits}, "
        f"and the reason as text{'; -1 is NONE' if row == NONE else ''}"
    )
