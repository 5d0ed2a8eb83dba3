"""A policy's fields as Gymnasium's spaces."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
from gymnasium import spaces

from agent_client.fields import Column, Fields
from node_daemon.protocol.messages import MAX_MARK_VALUE

_Bounds = Mapping[str, Mapping[str, tuple[float, float]]]  # by group and name


class Actions(spaces.Dict):
    def sample(self, mask: Any = None, probability: Any = None) -> dict[str, Any]:
        """An observation's `action_mask` is that of the exit."""
        if isinstance(mask, np.ndarray):
            mask = dict.fromkeys(self.spaces) | {"exit": mask}
        return super().sample(mask, probability)

    def contains(self, x: Any) -> bool:
        """The exit alone is an action too, and so is one that leaves fields out."""
        given = x if isinstance(x, Mapping) else {"exit": x}
        return "exit" in given and _holds_part(self, given)


class Members(spaces.Box):
    """The values of an enum, and the zeros that fill up the exits."""

    def __init__(self, kind: type[Enum], shape: tuple[int, ...]) -> None:
        self._values = [member.value for member in kind]
        super().__init__(min(0, *self._values), max(0, *self._values), shape, np.int64)

    def sample(self, mask: None = None, probability: None = None) -> Any:
        return np.asarray(self.np_random.choice(self._values, self.shape))


class WholeNumbers(spaces.Box):
    """Gymnasium's own sampling overflows at the ends of the range of 64 bits."""

    def sample(self, mask: None = None, probability: None = None) -> Any:
        low, high = self.low.astype(np.int64), self.high.astype(np.int64)
        return np.asarray(self.np_random.integers(low, high, self.shape, endpoint=True))


def observation_space(fields: Fields) -> spaces.Dict:
    rows, whole = (-1, fields.max_exits - 1), np.iinfo(np.int64)
    of_visit = dict.fromkeys(("entry", "last_exit"), rows) | dict.fromkeys(("random_1", "random_2"), (0, 1))
    of_visit |= dict.fromkeys(("swarm_size", "robot"), (0, whole.max))
    known: _Bounds = {
        "visit": {**of_visit, "distance": (0, np.inf)},
        "exits": {"n": (0, whole.max), "gamma": (whole.min, 0)},
    }
    mask = spaces.Box(0, 1, (fields.max_exits + 1,), np.int8)
    return spaces.Dict(observation=spaces.Dict(_groups(fields.observed, known)), action_mask=mask)


def action_space(fields: Fields) -> spaces.Space[Any]:
    exit = spaces.Discrete(fields.max_exits + 1)
    bounds = {
        group: {name: (-MAX_MARK_VALUE, MAX_MARK_VALUE) for name, column in columns.items() if column.field}
        for group, columns in fields.writable.items()
    }
    return Actions({"exit": exit, **_groups(fields.writable, bounds)}) if fields.writable else exit


def _groups(groups: Mapping[str, Mapping[str, Column]], bounds: _Bounds) -> dict[str, spaces.Space[Any]]:
    return {
        group: spaces.Dict(
            {name: _box(each, bounds.get(group, {}).get(name)) for name, each in columns.items()}
        )
        for group, columns in groups.items()
    }


def _box(column: Column, bounds: tuple[float, float] | None) -> spaces.Box:
    kind = column.field.kind if column.field else int
    if issubclass(kind, Enum):
        return Members(kind, column.shape)
    widest = (-np.inf, np.inf) if kind is float else (np.iinfo(np.int64).min, np.iinfo(np.int64).max)
    low, high = (0, 1) if kind is bool else bounds or widest
    return (WholeNumbers if kind is int else spaces.Box)(low, high, column.shape, column.dtype)


def _holds_part(space: spaces.Space[Any], given: Any) -> bool:
    if isinstance(space, spaces.Dict):
        return isinstance(given, Mapping) and all(
            key in space.spaces and _holds_part(space[key], given[key]) for key in given
        )
    return space.contains(np.asarray(given, space.dtype) if isinstance(space, spaces.Box) else given)
