"""A policy's fields as Gymnasium's spaces."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
from gymnasium import spaces

from agent_client.fields import Column, Fields
from node_daemon.protocol.messages import MAX_MARK_VALUE


class Actions(spaces.Dict):
    def sample(self, mask: Any = None, probability: Any = None) -> dict[str, Any]:
        """An observation's `action_mask` is that of the exit."""
        if isinstance(mask, np.ndarray):
            mask = dict.fromkeys(self.spaces) | {"exit": mask}
        return super().sample(mask, probability)


def observation_space(fields: Fields) -> spaces.Dict:
    mask = spaces.Box(0, 1, (fields.max_exits + 1,), np.int8)
    return spaces.Dict(observation=spaces.Dict(_groups(fields.observed, is_action=False)), action_mask=mask)


def action_space(fields: Fields) -> spaces.Space[Any]:
    exit = spaces.Discrete(fields.max_exits + 1)
    return Actions({"exit": exit, **_groups(fields.writable, is_action=True)}) if fields.writable else exit


def _groups(groups: Mapping[str, Mapping[str, Column]], is_action: bool) -> dict[str, spaces.Space[Any]]:
    return {
        group: spaces.Dict({name: _box(column, is_action) for name, column in columns.items()})
        for group, columns in groups.items()
    }


def _box(column: Column, is_action: bool) -> spaces.Box:
    kind = column.field.kind if column.field else int
    low, high = (-np.inf, np.inf) if kind is float else (np.iinfo(np.int64).min, np.iinfo(np.int64).max)
    if kind is bool:
        low, high = 0, 1
    elif issubclass(kind, Enum):
        values = [0, *(member.value for member in kind)]  # with the zeros that fill up the exits
        low, high = min(values), max(values)
    elif is_action and column.field:
        low, high = -MAX_MARK_VALUE, MAX_MARK_VALUE
    return spaces.Box(low, high, column.shape, column.dtype)
