"""This module describes a policy's fields as Gymnasium's spaces of observations and actions."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
from gymnasium import spaces

from agent_client.policy_arrays import Column, Fields
from node_daemon.protocol.messages import MAX_MARK_VALUE

_Bounds = Mapping[str, Mapping[str, tuple[float, float]]]  # by group and name
_INT64 = np.iinfo(np.int64)


class _ActionSpace(spaces.Dict):
    def sample(self, mask: Any = None, probability: Any = None) -> dict[str, Any]:
        """Draw an action. A mask that is an array, such as an observation's `action_mask`, applies to the exit."""
        if isinstance(mask, np.ndarray):
            mask = dict.fromkeys(self.spaces) | {"exit": mask}
        return super().sample(mask, probability)

    def contains(self, x: Any) -> bool:
        """Accept the exit alone as an action too, and an action that leaves fields out."""
        given = x if isinstance(x, Mapping) else {"exit": x}
        return "exit" in given and _contains_partial(self, given)


class _EnumBox(spaces.Box):
    """This box holds the values of an enum, and the zeros that pad the exits. It samples only the former."""

    def __init__(self, kind: type[Enum], shape: tuple[int, ...]) -> None:
        self._values = [member.value for member in kind]
        super().__init__(min(0, *self._values), max(0, *self._values), shape, np.int64)

    def sample(self, mask: None = None, probability: None = None) -> Any:
        return np.asarray(self.np_random.choice(self._values, self.shape))


class _IntegerBox(spaces.Box):
    """This box samples integers itself, since Gymnasium overflows at the ends of the range of 64 bits."""

    def sample(self, mask: None = None, probability: None = None) -> Any:
        low, high = self.low.astype(np.int64), self.high.astype(np.int64)
        return np.asarray(self.np_random.integers(low, high, self.shape, endpoint=True))


def observation_space(fields: Fields) -> spaces.Dict:
    visit: dict[str, tuple[float, float]] = dict.fromkeys(("entry", "last_exit"), (-1, fields.max_exits - 1))
    visit |= dict.fromkeys(("random_1", "random_2"), (0, 1))
    visit |= {"swarm_size": (0, _INT64.max), "robot": (0, _INT64.max), "distance": (0, np.inf)}
    bounds: _Bounds = {"visit": visit, "exits": {"n": (0, _INT64.max), "gamma": (_INT64.min, 0)}}
    mask = spaces.Box(0, 1, (fields.max_exits + 1,), np.int8)
    return spaces.Dict(observation=spaces.Dict(_group_spaces(fields.observed, bounds)), action_mask=mask)


def action_space(fields: Fields) -> spaces.Space[Any]:
    """Return the choice of an exit or of none, together with any fields that an agent may write."""
    exit = spaces.Discrete(fields.max_exits + 1)
    bounds = {}
    for group, columns in fields.writable.items():
        bounds[group] = {name: (-MAX_MARK_VALUE, MAX_MARK_VALUE) for name in columns if columns[name].field}
    return _ActionSpace({"exit": exit, **_group_spaces(fields.writable, bounds)}) if fields.writable else exit


def _group_spaces(groups: Mapping[str, Mapping[str, Column]], bounds: _Bounds) -> dict[str, Any]:
    """Return a dictionary space for each group of columns, such as those of the visit or of the exits."""
    result = {}
    for group, columns in groups.items():
        boxes = {name: _box(column, bounds.get(group, {}).get(name)) for name, column in columns.items()}
        result[group] = spaces.Dict(boxes)
    return result


def _box(column: Column, bounds: tuple[float, float] | None) -> spaces.Space[Any]:
    """Return the space of one column. Without bounds, it is as wide as the column's type allows."""
    kind = column.field.kind if column.field else int
    if issubclass(kind, Enum):
        return _EnumBox(kind, column.shape)
    dtype: Any = column.dtype
    if kind is bool:
        return spaces.Box(0, 1, column.shape, dtype)
    if kind is float:
        low, high = bounds or (-np.inf, np.inf)
        return spaces.Box(low, high, column.shape, dtype)
    low, high = bounds or (_INT64.min, _INT64.max)
    return _IntegerBox(low, high, column.shape, dtype)


def _contains_partial(space: spaces.Space[Any], given: Any) -> bool:
    """Tell whether the space contains `given`, whose dictionaries may leave keys out."""
    if isinstance(space, spaces.Dict):
        return isinstance(given, Mapping) and all(
            key in space.spaces and _contains_partial(space[key], given[key]) for key in given
        )
    return space.contains(np.asarray(given, space.dtype) if isinstance(space, spaces.Box) else given)
