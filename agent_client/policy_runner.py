"""The runner lays out a node's reply as a policy's fields, calls the policy, and turns its edits into writes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from agent_client.junction import Junction
from agent_client.policies import state
from agent_client.policies.interface import NO_GOAL, NONE, REST, Choice, Exit, Policy, Visit
from agent_client.policies.state import Field, State, unchecked_state
from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import InputError, add_note
from node_daemon.protocol.messages import MAX_MARK_VALUE, MarkWrites, Routing
from node_daemon.protocol.trial import WHOLE_NODE, add_visit

_Values = dict[str, Any]  # by the field's name
_Private = dict[int, _Values]  # a node's edited private fields, by exit or WHOLE_NODE
_INTEGERS = (int, np.integer)
_NUMBERS_HINT = "A Note or Numbers takes one whole number at a time, within ±2^63. For a float, write int(x)."


@dataclass(slots=True)
class View:
    """A view holds what the policy sees at one visit, and the values as they were before it could edit them."""

    visit: Visit
    exits: list[Exit]
    node: State
    carried: State
    exits_before: list[_Values]
    node_before: _Values
    note_before: bytes


class _Schema:
    """A schema describes the fields that a policy declares for an exit, or for a node."""

    def __init__(self, declared: type[State], marks: dict[str, Field]) -> None:
        self.defaults = state.defaults_of(declared)
        self.marks = marks
        self.private = [name for name, field in state.fields_of(declared).items() if field.private]
        # A decoder turns the number that a node stores into a value of the mark's type.
        self.decoders: dict[str, Callable[[Any], Any]] = {
            name: mark.value if issubclass(mark.kind, Enum) else mark.kind for name, mark in marks.items()
        }


class PolicyRunner:
    """A runner calls one robot's policy, and keeps its carried and private fields from visit to visit."""

    def __init__(self, policy: Policy, params: Mapping[str, float]) -> None:
        self._policy = policy
        self._params = policy.params(**policy.resolve_params(params))
        self._carried = self._new_carried()
        self._exit = _Schema(policy.exit, policy.exit_marks)
        self._node = _Schema(policy.node, policy.node_marks)
        self._private: dict[bytes | None, _Private] = {}
        self._note = next(iter(state.sizes_of(policy.node).items()), None)  # its name and size
        self._has_labels = policy.has_labels

    def _new_carried(self) -> State:
        return self._policy.carried()

    def view(self, junction: Junction, visit: Visit, returned: int | None) -> View:
        """Lay out the visit as the policy's fields. `returned` is the exit at which this robot's r is -1."""
        private = self._private.get(junction.node, {})
        exit_values = self._read_exits(junction, private, returned)
        node_values = self._read_node(junction.routing, private)
        note = node_values[self._note[0]].tobytes() if self._note else b""
        exits = [unchecked_state(self._policy.exit, values.copy()) for values in exit_values]
        node = unchecked_state(self._policy.node, node_values.copy())
        return View(visit, exits, node, self._carried, exit_values, node_values, note)

    def _read_exits(self, junction: Junction, private: _Private, returned: int | None) -> list[_Values]:
        """Return each exit's fields: the defaults, overlaid by the robot's private fields and the node's reply."""
        routing = junction.routing
        defaults, decoders = self._exit.defaults, self._exit.decoders
        exits = []
        for label in junction.labels:
            values = defaults | private[label] if label in private else defaults.copy()
            if routing and label in routing["exits"]:
                index = routing["exits"].index(label)
                values["n"], values["gamma"] = routing["n"][index], routing["gamma"][index]
                if label == returned:  # equation 17: the robot counts its own r before it decides
                    values["n"], values["gamma"] = add_visit(values["n"], values["gamma"], -1, 0)
                for name, numbers in routing["marks"].items():
                    if numbers[index] is not None and name in decoders:
                        values[name] = decoders[name](numbers[index])
            if self._has_labels:
                values["label"] = label
            exits.append(values)
        return exits

    def _read_node(self, routing: Routing | None, private: _Private) -> _Values:
        values = self._node.defaults | private.get(WHOLE_NODE, {})
        if routing:
            for name, number in routing["node_marks"].items():
                if name in self._node.decoders:
                    values[name] = self._node.decoders[name](number)
        if self._note:
            name, size = self._note
            values[name] = state.numbers_from(routing.get("note", b"") if routing else b"", size)
        return values

    def choose(self, view: View) -> Choice:
        if not view.exits:
            return (REST, "at the goal") if view.visit.at_goal else (NO_GOAL, "walled in")
        arguments = view.visit, view.exits, view.node, self._carried, self._params
        if self._policy.take_in:
            self._call(self._policy.take_in, arguments)
        return checked_choice(self._call(self._policy.choose, arguments), len(view.exits))

    def commit(self, view: View, row: int, gives_way: bool) -> None:
        if self._policy.commit:
            view.visit.gives_way = gives_way
            arguments = row, view.visit, view.exits, view.node, self._carried, self._params
            self._call(self._policy.commit, arguments)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """Call the policy. Add a hint to an error that a field of Numbers may cause, since Python gives none."""
        try:
            return function(*arguments)
        except (TypeError, OverflowError) as error:
            if self._note or state.sizes_of(self._policy.carried):
                add_note(error, _NUMBERS_HINT)
            raise

    def collect_edits(self, junction: Junction, view: View) -> tuple[MarkWrites, dict[str, float]]:
        """Keep the edited private fields, and return the edited marks of the exits and of the node."""
        node = junction.node
        marks: MarkWrites = {}
        for row, before in enumerate(view.exits_before):
            after = view.exits[row].__dict__
            if after != before:
                for name, number in self._edits(self._exit, node, junction.labels[row], before, after):
                    marks.setdefault(name, [None] * len(view.exits))[row] = number
        after = view.node.__dict__
        if after == view.node_before:
            return marks, {}
        return marks, dict(self._edits(self._node, node, WHOLE_NODE, view.node_before, after))

    def _edits(
        self, schema: _Schema, node: bytes | None, label: int, before: _Values, after: _Values
    ) -> Iterator[tuple[str, float]]:
        """Yield the edited marks of one exit, or of the WHOLE_NODE, and keep its edited private fields."""
        for name, value in after.items():
            if value == before[name]:
                continue
            if name in schema.marks:
                number = value if type(value) is float else schema.marks[name].number(value)
                if not -MAX_MARK_VALUE <= number <= MAX_MARK_VALUE:
                    raise InputError(
                        f"the policy set the mark {name} to {value}; a mark is a number within ±2^53"
                    )
                yield name, compact(number)
            elif node and name in schema.private:
                self._private.setdefault(node, {}).setdefault(label, {})[name] = value

    def edited_note(self, view: View) -> bytes | None:
        """Return the node's note as it is sent, or None if the policy has not changed it."""
        if not self._note:
            return None
        note = self._note_after(view)
        return None if note == view.note_before else state.note_from(note)

    def _note_after(self, view: View) -> bytes:
        assert self._note
        name, size = self._note
        numbers: state.Numbers = getattr(view.node, name)
        if len(numbers) != size:
            raise InputError(f"the policy changed the length of {name} from {size} to {len(numbers)}")
        return numbers.tobytes()


NewRunner = Callable[[Policy, Mapping[str, float]], PolicyRunner]


def checked_choice(choice: Any, exit_count: int) -> Choice:
    """Return what a policy's `choose` gave, or raise InputError unless that is a valid row and a reason."""
    row, reason = choice if type(choice) is tuple and len(choice) == 2 else (None, None)
    if isinstance(row, _INTEGERS) and isinstance(reason, str) and NO_GOAL <= row < exit_count and row != NONE:
        return int(row), reason
    raise InputError(
        f"the policy returned {choice!r}, and not a pair: REST, NO_GOAL or a row below {exit_count}, "
        f"and the reason as text{'; -1 is NONE' if row == NONE else ''}"
    )
