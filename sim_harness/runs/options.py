"""The options hold everything that decides a run. A summary repeats them, so that the run can be repeated."""

import os
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from typing_extensions import Self

from agent_client.catalog import DEFAULT_POLICY
from agent_client.policies.interface import TaskName
from node_daemon.protocol.errors import InputError, first_problem
from sim_harness.mazes.layout import NodePlacement
from sim_harness.mazes.readers.formats import Format
from sim_harness.runs import changes_file

MAX_ROBOTS = 100_000
DEFAULT_LEGS = 20
_PHYSICS_ROBOTS = 100  # at most
UNSWEPT = ("seed", "start", "goal", "format")
"""A study takes no list of values for these options."""
_MESSAGE_FAULTS = ("drop", "duplicate", "delay")
_NODE_FAULTS = ("restart", "wipe", "dead-nodes")
_ROBOT_FAULTS = ("lost-robots", "misread", "wrong-turn", "blocked", "wrong-odometer", "turned")
_LABEL_FAULTS = ("unread-tag", "wrong-tag", "no-tag", "unseen-goal")
FAULT_KINDS = _MESSAGE_FAULTS + _NODE_FAULTS + _ROBOT_FAULTS + _LABEL_FAULTS


class RunOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    maze: str = "example:contest"
    loops: Annotated[float, Field(ge=0, le=1)] = 0
    start: tuple[str, ...] = ()
    goal: tuple[str, ...] = ()
    scenario: str | None = None
    format: Format | None = None
    nodes: NodePlacement | None = None
    robot_radius: Annotated[float, Field(ge=0)] | None = None
    policy: str = DEFAULT_POLICY
    params: dict[str, float] = {}
    robots: Annotated[int, Field(ge=1)] = 10
    size_hint: Annotated[int, Field(ge=0, le=10**9)] | None = None
    waves: Annotated[int, Field(ge=1)] = 1
    release_interval: Annotated[int, Field(ge=0, le=10**9)] = 0
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    max_steps: Annotated[int, Field(ge=1, lt=2**53)] | None = None
    search_anyway: bool = False
    faults: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}
    node_supply: Annotated[int, Field(ge=0)] | None = None
    bodies: Annotated[int, Field(ge=0, le=2)] = 0
    speed_spread: Annotated[float, Field(ge=0, le=0.9)] = 0
    turn_time: Annotated[float, Field(ge=0, le=1000)] = 0
    visit_time: Annotated[float, Field(ge=0, le=1000)] = 0
    odometry_error: Annotated[float, Field(ge=0, le=0.9)] = 0
    cell_size: Annotated[float, Field(gt=0, le=3.1)] | None = None
    imperfection: Annotated[float, Field(ge=0, le=8)] = 1
    labels: bool = False
    engine: Literal["daemons", "memory", "compiled", "physics"] = "daemons"
    processes: Annotated[int, Field(ge=1)] | None = None
    prestart: bool = False
    free_running: bool = False
    step_time: Annotated[float, Field(gt=0, le=60)] = 0.005
    task: TaskName = "search"
    legs: Annotated[float, Field(gt=0, le=100_000)] | None = None
    changes: str | None = None
    """This is given as a file's name, and then holds that file's changes."""
    change_every: Annotated[float, Field(ge=0)] = 0

    @field_validator("changes", mode="before")
    @classmethod
    def _read_changes(cls, given: Any) -> Any:
        return changes_file.as_text(os.fspath(given)) if isinstance(given, str | os.PathLike) else given

    @property
    def is_physical(self) -> bool:
        """Tell whether robots must be moved cell by cell."""
        return any((self.bodies, self.speed_spread, self.turn_time, self.visit_time, self.odometry_error))

    @property
    def is_plain_search(self) -> bool:
        """Tell whether the run is one search of a maze that never changes."""
        return self.task == "search" and not (self.changes or self.change_every)

    @property
    def swarm_size(self) -> int:
        """Return the size of the swarm as the robots are told it."""
        return self.robots if self.size_hint is None else self.size_hint

    @model_validator(mode="before")
    @classmethod
    def _fill_in_physics(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Give the physics engine one lane by default."""
        if given.get("engine") != "physics":
            return given
        return given | {"bodies": given.get("bodies") or 1}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        total = self.robots * self.waves
        if total > MAX_ROBOTS:
            raise ValueError(f"robots: {total:,} is past the limit of {MAX_ROBOTS:,} robots in a run")
        if self.free_running and self.engine != "daemons":
            raise ValueError("free_running: needs --engine daemons")
        if unknown := set(self.faults) - set(FAULT_KINDS):
            raise ValueError(
                f"faults: there is no kind {min(unknown)!r}; choose from {', '.join(FAULT_KINDS)}"
            )
        if self.legs and self.task != "ferry":
            raise ValueError("legs: needs --task ferry")
        if self.task != "search" and self.waves > 1:
            raise ValueError(f"waves: the task {self.task} has one wave")
        if self.node_supply is not None and self.prestart:
            raise ValueError("node_supply: robots drop no nodes with --prestart")
        return self

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """Build options from a command line. None means the default, and an error names the option as it is typed."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            field, _, reason = first_problem(error).partition(": ")
            name, _, key = field.partition(".")
            option = {"params": "param", "faults": "fault"}.get(name, name.replace("_", "-"))
            if name in ("params", "faults") and key:
                option += f" {key}"
            raise InputError(f"--{option}: {reason}") from error


def check_physics_options(options: RunOptions) -> None:
    """Refuse options that the physics engine does not have, and its own options on any other engine."""
    if options.engine != "physics":
        if options.cell_size is not None or options.imperfection != 1 or options.labels:
            raise InputError("--cell-size, --imperfection and --labels need --engine physics")
        return
    for name in ("speed_spread", "turn_time", "visit_time", "odometry_error", "node_supply"):
        if getattr(options, name) != RunOptions.model_fields[name].default:
            raise InputError(f"--{name.replace('_', '-')} does not apply to the physics engine")
    if others := options.faults.keys() - _MESSAGE_FAULTS:
        kinds = ", ".join(_MESSAGE_FAULTS)
        raise InputError(f"--fault: the physics engine has {kinds} and --imperfection, but no {min(others)}")
    if options.change_every or any(each.verb != "goal" for each in changes_file.parse(options.changes or "")):
        raise InputError("the physics engine can move the goal, but cannot close a passage")
    if options.robots > _PHYSICS_ROBOTS:
        raise InputError(
            f"--robots: {options.robots:,} is past the physics engine's limit of {_PHYSICS_ROBOTS}"
        )
