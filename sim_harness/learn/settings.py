"""The settings say how to train. Their defaults are the paper's."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError
from typing_extensions import Self

from node_daemon.protocol.errors import InputError, first_problem

Merge = Literal["max", "average", "weighted"]


class TrainingSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    method: Literal["q-learning", "sarsa", "multi-sarsa", "wall-follower"] = "q-learning"
    alpha: Annotated[float, Field(gt=0, le=1)] = 0.2
    discount: Annotated[float, Field(ge=0, le=1)] = 0.95
    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.2
    episodes: Annotated[int, Field(ge=1, le=1_000_000)] = 100
    max_steps: Annotated[int, Field(ge=1, le=100_000_000)] = 1_000_000  # Ctrl-C waits for the episode's end
    learners: Annotated[int, Field(ge=1, le=16)] = 4
    merge: Merge = "max"
    merge_every: Annotated[int, Field(ge=1)] = 10
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """Make settings from a command's options. None means the default, and an error names the option."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            name, _, problem = first_problem(error).partition(":")
            raise InputError(f"--{name.replace('_', '-')}:{problem}") from error
