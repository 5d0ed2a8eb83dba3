"""What a policy sees and writes, as NumPy arrays for a learned function. docs/training.md lists them.

Training and a real robot both go through this, so a function meets the same observations in each.
"""

import math
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from agent_client.policies.interface import NO_GOAL, REST, Choice, Exit, LabelledExit, Policy, Visit
from agent_client.policies.state import Field, State, fields_of, holding, numbers_from, sizes_of
from agent_client.policy_runner import checked_choice
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_EXITS, MAX_MARK_VALUE

Observation = dict[str, Any]
Action = Any
_GIVEN = ("n", "gamma", "label")
_MOST_KEPT = 2**63 - 1, math.inf  # by a robot, as a whole and as a real number


class Column(NamedTuple):
    """One array. `field` is None for a row of Numbers."""

    field: Field | None
    shape: tuple[int, ...]
    dtype: type


class Decided(NamedTuple):
    """An action that has been checked."""

    row: int | None
    """None to stop."""
    values: list[tuple[str, str, Any]]
    """The group, the field, and its value or a list of them."""


@dataclass(frozen=True, kw_only=True)
class Fields:
    """The classes are those that a `Policy` takes. Arrays for exits are filled up with zeros to `max_exits`."""

    exit: type[Exit] = Exit
    node: type[State] = State
    carried: type[State] = State
    max_exits: int = 4
    stand_in: bool = False
    sees_names: bool = False
    """Whether `visit.node` is observed. So large a number would drown the other inputs of a network."""

    def __post_init__(self) -> None:
        if type(self.max_exits) is not int or not 1 <= self.max_exits <= MAX_EXITS:
            raise InputError(f"max_exits must be a whole number from 1 to {MAX_EXITS}")
        self.policy(id)  # which checks the classes

    def policy(self, function: Callable[[Observation], Action]) -> Policy:
        """One that hands each visit's observation to the function, and carries out its action."""
        if not callable(function):
            raise InputError(f"give a function from an observation to an action, and not {function!r:.60}")
        rule = LearnedRule(self, function)
        return Policy(rule, exit=self.exit, node=self.node, carried=self.carried, stand_in=self.stand_in)

    @cached_property
    def observed(self) -> dict[str, dict[str, Column]]:
        """By group and name."""
        unseen = ("gives_way",) if self.sees_names else ("gives_way", "node")
        groups = {
            "visit": {name: each for name, each in _columns(Visit).items() if name not in unseen},
            "exits": _columns(self.exit, self.max_exits),
            "node": _columns(self.node),
            "carried": _columns(self.carried),
        }
        return {group: columns for group, columns in groups.items() if columns}

    @cached_property
    def writable(self) -> dict[str, dict[str, Column]]:
        given = _GIVEN if issubclass(self.exit, LabelledExit) else _GIVEN[:2]
        groups = {group: columns for group, columns in self.observed.items() if group != "visit"}
        groups["exits"] = {name: each for name, each in groups["exits"].items() if name not in given}
        return {group: columns for group, columns in groups.items() if columns}

    def observe(self, visit: Visit, exits: Sequence[Exit], node: State, carried: State) -> Observation:
        if len(exits) > self.max_exits:
            raise InputError(
                f"a node has {len(exits)} exits, but these Fields have max_exits={self.max_exits}"
            )
        mask = np.zeros(self.max_exits + 1, np.int8)
        mask[: len(exits)], mask[-1] = 1, visit.at_goal or not exits
        states = {"visit": visit, "exits": exits, "node": node, "carried": carried}
        return {"observation": self._arrays(self.observed, states), "action_mask": mask}

    def _arrays(
        self, groups: Mapping[str, Mapping[str, Column]], states: Mapping[str, Any]
    ) -> dict[str, Any]:
        def column_of(group: str, name: str, column: Column) -> Any:
            if group != "exits":
                return np.array(_plain(vars(states[group])[name]), column.dtype)
            values = [_plain(vars(exit)[name]) for exit in states[group]]
            return np.array(values + [0] * (self.max_exits - len(values)), column.dtype)

        return {
            group: {name: column_of(group, name, each) for name, each in own.items()}
            for group, own in groups.items()
        }

    def check(self, action: Action, exits: int) -> Decided:
        groups = dict(action) if isinstance(action, Mapping) else {"exit": action}
        row = _array(groups.pop("exit", None))
        if row.shape or row.dtype.kind not in "iu" or not (0 <= row < exits or row == self.max_exits):
            raise InputError(
                f"an action's exit is a row below {exits} here, or {self.max_exits} to stop, "
                f"and not {row.tolist()!r:.60}"
            )
        values = []
        for group, given in groups.items():
            if not isinstance(given, Mapping):
                raise InputError(f"an action's {group!r} must be a dictionary, with an array for each field")
            for name, value in given.items():
                if not (column := self.writable.get(group, {}).get(name)):
                    known = [f"{group}.{name}" for group, own in self.writable.items() for name in own]
                    raise InputError(
                        f"an action cannot set {group}.{name}; its fields are {', '.join(known) or 'none'}"
                    )
                values.append((group, name, self._checked(group, name, column, _array(value), exits)))
        return Decided(None if row == self.max_exits else int(row), values)

    def _checked(self, group: str, name: str, column: Column, value: Any, exits: int) -> Any:
        if value.shape != column.shape or value.dtype.kind not in ("biuf" if column.field else "i"):
            raise InputError(
                f"an action's {group}.{name} must be {column.dtype.__name__} of the shape {column.shape}"
            )
        if not (field := column.field):
            return value.tolist()
        numbers = value[:exits].tolist() if group == "exits" else [value.tolist()]
        most = MAX_MARK_VALUE if group != "carried" and not field.private else _MOST_KEPT[field.kind is float]
        if not all(abs(each) <= most for each in numbers):
            raise InputError(
                f"an action set {group}.{name} to {value}, which is no number within ±{most:.2g}"
            )
        try:
            values = list(map(field.kind, numbers))
        except ValueError as error:
            raise InputError(f"an action set {group}.{name}, but {error}") from None
        return values if group == "exits" else values[0]

    def carry_out(
        self, decided: Decided, visit: Visit, exits: Sequence[Exit], node: State, carried: State
    ) -> Choice:
        for group, name, value in decided.values:
            state = node if group == "node" else carried
            if group == "exits":
                for exit, each in zip(exits, value, strict=True):
                    setattr(exit, name, each)
            elif isinstance(value, list):
                vars(state)[name][:] = array("q", value)
            else:
                setattr(state, name, value)
        if decided.row is None:
            return (REST, "at the goal") if visit.at_goal else (NO_GOAL, "giving up")
        return decided.row, "as learned"

    def action_of(self, policy: Policy, params: State, observation: Observation) -> Action:
        """What a policy with these fields does, if it is told nothing but the observation."""
        seen = observation["observation"]
        visit, node, carried = (
            _state(kind, seen.get(group, {}))
            for group, kind in (("visit", Visit), ("node", self.node), ("carried", self.carried))
        )
        rows = range(observation["action_mask"][:-1].sum())
        exits = [_state(self.exit, {name: each[row] for name, each in seen["exits"].items()}) for row in rows]
        arguments, row = (visit, exits, node, carried, params), REST
        if exits:
            if policy.take_in:
                policy.take_in(*arguments)
            row, _ = checked_choice(policy.choose(*arguments), len(exits))
            if row >= 0 and policy.commit:
                policy.commit(row, *arguments)
        row = row if row >= 0 else self.max_exits
        written = self._arrays(self.writable, {"exits": exits, "node": node, "carried": carried})
        return {"exit": row, **written} if written else row


class LearnedRule:
    """A policy's `choose`."""

    def __init__(self, fields: Fields, function: Callable[[Observation], Action]) -> None:
        self.fields, self.function = fields, function
        self.__module__ = getattr(function, "__module__", "__main__")  # where the policy's name is looked for
        self.__name__ = getattr(function, "__name__", "policy")

    def __call__(self, visit: Visit, exits: Sequence[Exit], node: State, carried: State, _: State) -> Choice:
        action = self.function(self.fields.observe(visit, exits, node, carried))
        return self.fields.carry_out(self.fields.check(action, len(exits)), visit, exits, node, carried)


def _columns(kind: type[State], *shape: int) -> dict[str, Column]:
    dtypes: dict[type, type] = {float: np.float64, bool: np.int8}
    columns = {
        name: Column(each, shape, dtypes.get(each.kind, np.int64)) for name, each in fields_of(kind).items()
    }
    return columns | {name: Column(None, (size,), np.int64) for name, size in sizes_of(kind).items()}


def _array(given: Any) -> Any:
    """Of objects, unless it is of numbers or enums."""
    try:
        values = np.asarray(given)
        return np.reshape(list(map(_plain, values.flat)), values.shape) if values.dtype == object else values
    except ValueError:  # it is ragged
        return np.array(None)


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, Enum) else value


def _state(kind: type[State], arrays: Mapping[str, Any]) -> Any:
    values = {
        name: each.value(arrays[name].item()) if name in arrays else each.default
        for name, each in fields_of(kind).items()
    }
    return holding(
        kind,
        values | {name: numbers_from(arrays[name].tobytes(), size) for name, size in sizes_of(kind).items()},
    )
