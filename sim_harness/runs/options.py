"""Everything that decides a run. A summary repeats these, so that the run can be repeated."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from agent_client.catalog import DEFAULT_POLICY
from node_daemon.protocol.errors import InputError, first_problem
from sim_harness.mazes.layout import NodePlacement
from sim_harness.mazes.readers.formats import Format

MAX_ROBOTS = 100_000
WALL_M = 0.02
_CELL_SIZES_M = {1: 0.5, 2: 0.75}  # by lanes
UNSWEPT = ("seed", "start", "goal", "format")
"""The options of which a study takes no list of values."""
FAULT_KINDS = (
    "drop",
    "duplicate",
    "delay",
    "restart",
    "wipe",
    "dead-nodes",
    "lost-robots",
    "misread",
    "wrong-turn",
    "blocked",
    "unread-tag",
    "wrong-tag",
    "no-tag",
    "unseen-goal",
)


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
    cell_size: Annotated[float, Field(gt=0, le=1.5)] | None = None
    imperfection: Annotated[float, Field(ge=0, le=8)] = 1
    engine: Literal["daemons", "memory", "compiled", "physics"] = "daemons"
    processes: Annotated[int, Field(ge=1)] | None = None
    prestart: bool = False
    free_running: bool = False
    step_time: Annotated[float, Field(gt=0, le=60)] = 0.005

    @property
    def is_physical(self) -> bool:
        """Whether robots must be moved cell by cell."""
        return any((self.bodies, self.speed_spread, self.turn_time, self.visit_time, self.odometry_error))

    @property
    def swarm_size(self) -> int:
        """As the robots are told it."""
        return self.robots if self.size_hint is None else self.size_hint

    @model_validator(mode="before")
    @classmethod
    def _fill_in_physics(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("engine") != "physics":
            return given
        lanes, size = given.get("bodies") or 1, given.get("cell_size")
        return given | {
            "bodies": lanes,
            "cell_size": _CELL_SIZES_M[2 if lanes == 2 else 1] if size is None else size,
        }

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.robots * self.waves > MAX_ROBOTS:
            raise ValueError(
                f"robots: {self.robots * self.waves:,} is past the limit of {MAX_ROBOTS:,} robots in a run"
            )
        if self.free_running and self.engine != "daemons":
            raise ValueError("free_running: needs --engine daemons")
        if unknown := set(self.faults) - set(FAULT_KINDS):
            raise ValueError(
                f"faults: there is no kind {min(unknown)!r}; choose from {', '.join(FAULT_KINDS)}"
            )
        if self.node_supply is not None and self.prestart:
            raise ValueError("node_supply: robots drop no nodes with --prestart")
        return self

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """Like the constructor, but None means the default, and a complaint names the command-line option."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            field, _, reason = first_problem(error).partition(": ")
            option = (
                field.partition(".")[0]
                .replace("_", "-")
                .replace("params", "param")
                .replace("faults", "fault")
            )
            raise InputError(f"--{option}: {reason}") from error
