"""A learned function reads and writes a policy's fields as NumPy arrays. See docs/reference/swarm-environment.md.

Training and a real robot both go through this, so a function meets the same observations in each.
"""

import math
from array import array
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from agent_client.policies.interface import NO_GOAL, REST, Choice, Exit, LabelledExit, Policy, Task, Visit
from agent_client.policies.state import Field, State, fields_of, numbers_from, sizes_of, unchecked_state
from agent_client.policy_runner import checked_choice
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_EXITS, MAX_MARK_VALUE

Observation = dict[str, Any]
_Groups = dict[str, dict[str, "Column"]]  # by group and name
Action = Any
_MAX_INT64 = 2**63 - 1
_INTEGERS = (int, np.integer)
_DTYPES: dict[type, type] = {float: np.float64, bool: np.int8}  # any other field is int64


class Column(NamedTuple):
    """A column describes the array of one field. `field` is None for a field of Numbers."""

    field: Field | None
    shape: tuple[int, ...]
    dtype: type
    is_enum: bool = False


class CheckedAction(NamedTuple):
    """This is an action that has been checked. A `row` of None means to stop."""

    row: int | None
    writes: list[tuple[str, str, Any]]  # the group, the field, and its value or a list of them


@dataclass(frozen=True, kw_only=True)
class Fields:
    """Declare a learned rule's fields by the classes that a `Policy` takes. Exits are zero-padded to `max_exits`."""

    exit: type[Exit] = Exit
    node: type[State] = State
    carried: type[State] = State
    max_exits: int = 4
    stand_in: bool = False
    sees_names: bool = False
    """With this, `visit.node` is observed too. So large a number would drown the other inputs of a network."""
    tasks: Collection[str] = ("search",)
    """With any but `search`, the task and a ferry's direction are observed too."""

    def __post_init__(self) -> None:
        if type(self.max_exits) is not int or not 1 <= self.max_exits <= MAX_EXITS:
            raise InputError(f"max_exits must be a whole number from 1 to {MAX_EXITS}")
        self.policy(id)  # which checks the classes

    def policy(self, function: Callable[[Observation], Action]) -> Policy:
        """Return a policy that hands each visit's observation to the function, and carries out its action."""
        if not callable(function):
            raise InputError(f"give a function from an observation to an action, and not {function!r:.60}")
        rule = LearnedRule(self, function)
        states: dict[str, Any] = {"exit": self.exit, "node": self.node, "carried": self.carried}
        return Policy(rule, **states, stand_in=self.stand_in, tasks=self.tasks)

    @cached_property
    def observed(self) -> _Groups:
        """Return the columns of an observation."""
        unseen = ["gives_way"] if self.sees_names else ["gives_way", "node"]
        if set(self.tasks) == {"search"}:
            unseen += ["task", "at_home", "homeward"]
        groups = {
            "visit": {name: each for name, each in _columns(Visit).items() if name not in unseen},
            "exits": _columns(self.exit, self.max_exits),
            "node": _columns(self.node),
            "carried": _columns(self.carried),
        }
        return {group: columns for group, columns in groups.items() if columns}

    @cached_property
    def writable(self) -> _Groups:
        """Return the columns that an action may set."""
        given = fields_of(LabelledExit if issubclass(self.exit, LabelledExit) else Exit)
        groups = {group: columns for group, columns in self.observed.items() if group != "visit"}
        groups["exits"] = {name: each for name, each in groups["exits"].items() if name not in given}
        return {group: columns for group, columns in groups.items() if columns}

    def observe(self, visit: Visit, exits: Sequence[Exit], node: State, carried: State) -> Observation:
        """Return a visit as arrays, with a mask of the actions that make sense here."""
        count = len(exits)
        if count > self.max_exits:
            advice = f"train with Fields(max_exits={count}) or more"
            raise InputError(
                f"a node has {count} exits, but the policy has max_exits={self.max_exits}; {advice}"
            )
        may_stop = visit.task is Task.COVER or (visit.task is Task.SEARCH and visit.at_goal)
        mask = _mask_of(self.max_exits, count, may_stop or not exits).copy()
        states = {"visit": visit, "exits": exits, "node": node, "carried": carried}
        return {"observation": self._arrays(self.observed, states), "action_mask": mask}

    def _arrays(self, groups: _Groups, states: Mapping[str, Any]) -> dict[str, Any]:
        """Read these columns from the states, into an array for each group and name."""
        arrays: dict[str, Any] = {}
        for group, columns in groups.items():
            found = arrays.setdefault(group, {})
            if group == "exits":
                rows = [exit.__dict__ for exit in states[group]]
                padding = [0] * (self.max_exits - len(rows))
                for name, (_, _, dtype, is_enum) in columns.items():
                    values = [row[name].value if is_enum else row[name] for row in rows]
                    found[name] = np.array(values + padding, dtype)
            else:
                row = states[group].__dict__
                for name, (_, _, dtype, is_enum) in columns.items():
                    found[name] = np.array(row[name].value if is_enum else row[name], dtype)
        return arrays

    def check(self, action: Action, exits: int) -> CheckedAction:
        """Return the action as plain values, or raise InputError if it does not suit a node with so many exits."""
        if (
            isinstance(action, _INTEGERS) and not isinstance(action, bool) and 0 <= action < exits
        ):  # as most are
            return CheckedAction(int(action), [])
        groups = dict(action) if isinstance(action, Mapping) else {"exit": action}
        row = _as_array(groups.pop("exit", None))
        is_integer = not row.shape and row.dtype.kind in "iu"
        if not is_integer or not (0 <= row < exits or row == self.max_exits):
            raise InputError(
                f"an action's exit is a row below {exits} here, or {self.max_exits} to stop, "
                f"and not {row.tolist()!r:.60}"
            )
        writes = []
        for group, given in groups.items():
            if not isinstance(given, Mapping):
                raise InputError(f"an action's {group!r} must be a dictionary, with an array for each field")
            for name, value in given.items():
                writes.append((group, name, self._checked_value(group, name, _as_array(value), exits)))
        return CheckedAction(None if row == self.max_exits else int(row), writes)

    def _checked_value(self, group: str, name: str, value: Any, exits: int) -> Any:
        """Turn an action's array into a value of the field's type, or a list of them for the exits."""
        path = f"{group}.{name}"
        column = self.writable.get(group, {}).get(name)
        if not column:
            known = ", ".join(f"{group}.{name}" for group, names in self.writable.items() for name in names)
            raise InputError(f"an action cannot set {path}; its fields are {known or 'none'}")
        field, shape, dtype, _ = column
        allowed_kinds = "biuf" if field else "i"  # NumPy's codes for bool, signed, unsigned and float
        if value.shape != shape or value.dtype.kind not in allowed_kinds:
            raise InputError(f"an action's {path} must be {dtype.__name__} of the shape {shape}")
        if not field:
            return array("q", value.astype(np.int64).tobytes())
        numbers = value[:exits].tolist() if group == "exits" else [value.tolist()]
        most: float = MAX_MARK_VALUE
        if group == "carried" or field.private:  # the robot keeps it, and no node
            most = math.inf if field.kind is float else _MAX_INT64
        if not all(abs(each) <= most for each in numbers):
            raise InputError(f"an action set {path} to {value}, which is no number within ±{most:.2g}")
        try:
            values = list(map(field.kind, numbers))
        except ValueError as error:
            raise InputError(f"an action set {path}, but {error}") from None
        return values if group == "exits" else values[0]

    def apply_action(
        self, decided: CheckedAction, visit: Visit, exits: Sequence[Exit], node: State, carried: State
    ) -> Choice:
        """Write the action's values into the fields, and return its choice."""
        for group, name, value in decided.writes:
            state = node if group == "node" else carried
            if group == "exits":
                for exit, each in zip(exits, value, strict=True):
                    setattr(exit, name, each)
            elif isinstance(value, array):
                vars(state)[name][:] = value
            else:
                setattr(state, name, value)
        if decided.row is None:
            return (REST, "at the goal") if visit.at_goal else (NO_GOAL, "giving up")
        return decided.row, "as learned"

    def action_of(self, policy: Policy, params: State, observation: Observation) -> Action:
        """Return the action of a policy with these fields that is told nothing but the observation."""
        seen = observation["observation"]
        visit = _state_from(Visit, seen.get("visit", {}))
        node = _state_from(self.node, seen.get("node", {}))
        carried = _state_from(self.carried, seen.get("carried", {}))
        exits = []
        for row in range(observation["action_mask"][:-1].sum()):
            exits.append(_state_from(self.exit, {name: each[row] for name, each in seen["exits"].items()}))
        row = REST
        if exits:
            if policy.take_in:
                policy.take_in(visit, exits, node, carried, params)
            row, _ = checked_choice(policy.choose(visit, exits, node, carried, params), len(exits))
        if row < 0:
            row = self.max_exits
        elif policy.commit:
            policy.commit(row, visit, exits, node, carried, params)
        written = self._arrays(self.writable, {"exits": exits, "node": node, "carried": carried})
        return {"exit": row, **written} if written else row


class LearnedRule:
    """This callable serves as a policy's `choose`, and asks a learned function."""

    def __init__(self, fields: Fields, function: Callable[[Observation], Action]) -> None:
        self.fields = fields
        self.function = function
        self.__module__ = getattr(function, "__module__", "__main__")  # where the policy's name is looked for
        self.__name__ = getattr(function, "__name__", "policy")

    def __call__(self, visit: Visit, exits: Sequence[Exit], node: State, carried: State, _: State) -> Choice:
        action = self.function(self.fields.observe(visit, exits, node, carried))
        return self.fields.apply_action(self.fields.check(action, len(exits)), visit, exits, node, carried)


@cache
def _mask_of(max_exits: int, exits: int, may_stop: bool) -> Any:
    return np.array([row < exits for row in range(max_exits)] + [may_stop], np.int8)


def _columns(kind: type[State], *shape: int) -> dict[str, Column]:
    fields = fields_of(kind)
    columns = {
        name: Column(each, shape, _DTYPES.get(each.kind, np.int64), issubclass(each.kind, Enum))
        for name, each in fields.items()
    }
    return columns | {name: Column(None, (size,), np.int64) for name, size in sizes_of(kind).items()}


def _as_array(given: Any) -> Any:
    """Return an array of numbers if these are numbers or enums, and otherwise one that the checks will refuse."""
    try:
        values = np.asarray(given)
        if values.dtype == object:
            return np.reshape(list(map(_number, values.flat)), values.shape)
        return values
    except ValueError:  # it is ragged
        return np.array(None)


def _number(value: Any) -> Any:
    return value.value if isinstance(value, Enum) else value


def _state_from(kind: type[State], arrays: Mapping[str, Any]) -> Any:
    """Rebuild a state from its observed arrays. A field that is not observed gets its default."""
    values = {}
    for name, field in fields_of(kind).items():
        values[name] = field.value(arrays[name].item()) if name in arrays else field.default
    for name, size in sizes_of(kind).items():
        values[name] = numbers_from(arrays[name].tobytes(), size)
    return unchecked_state(kind, values)
