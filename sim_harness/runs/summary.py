"""What a run came to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from node_daemon.protocol.release import VERSION
from sim_harness.mazes.graph import rounded
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan

Outcome = Literal["arrived", "unreachable", "timeout"]
Summary = dict[str, Any]


@dataclass(frozen=True)
class Figures:
    """The chief keys of a summary, with their types. docs/simulating.md gives their meanings."""

    maze: str
    policy: str
    robots: int
    seed: int
    engine: str
    outcome: Outcome
    shortest: float | None
    arrived: int
    gave_up: int
    lost: int
    first_arrival: float | None
    mean_arrival: float | None
    last_arrival: float | None
    distance: float
    visits: int
    coverage: float | None
    """None in a row from before release 0.6."""
    summary: Summary = field(repr=False)

    @classmethod
    def of(cls, summary: Summary, **more: Any) -> Self:
        named: Summary = {
            each.name: summary.get(each.name) for each in fields(Figures) if each.name != "summary"
        }
        return cls(**named, summary=summary, **more)


@dataclass(slots=True)
class Wave:
    """One release of the swarm. Its arrivals count from `released`."""

    released: float = 0
    first_arrival: float | None = None
    rested: dict[int, float] = field(default_factory=dict)
    """By the robot's number within the wave."""
    lost: int = 0


@dataclass(slots=True)
class Tally:
    """What an engine counts while the robots move."""

    waves: list[Wave] = field(default_factory=list)
    gave_up: int = 0
    distance: float = 0
    visits: int = 0
    step: float = 0
    node_count: int = 0
    """The nodes that robots have stood at."""
    coverage: float = 0
    """The share of the passages within reach, by length, that a robot has followed to their end."""
    struck: dict[str, int] = field(default_factory=dict)
    message_bytes: int | None = None
    stored_bytes: int | None = None
    physics: dict[str, float] = field(default_factory=dict)
    """The keys that only that engine has."""

    @property
    def arrived(self) -> int:
        return sum(len(wave.rested) for wave in self.waves)


def written_step(step: float) -> str:
    """To four figures, since a graph's unit may be as long as its routes."""
    return f"{step:,.0f}" if step >= 1000 else f"{step:.4g}"


def _tidy(step: float | None) -> float | None:
    return None if step is None else rounded(step)


def summarise(plan: Plan, tally: Tally) -> Summary:
    return simulated_summary(plan.options.model_dump(mode="json"), tally, plan.shortest)


def simulated_summary(options: Mapping[str, Any], tally: Tally, shortest: float | None) -> Summary:
    summary = summary_of(options, tally, shortest, shortest is None)
    summary["coverage"] = round(float(rounded(tally.coverage)), 4)
    return summary


def arrivals_of(options: RunOptions, tally: Tally) -> list[float | None]:
    """Each robot's, by its number, from the release of its own wave."""
    waves = tally.waves or [Wave()] * options.waves
    return [_tidy(wave.rested.get(robot)) for wave in waves for robot in range(options.robots)]


def summary_of(
    options: Mapping[str, Any], tally: Tally, shortest: float | None, unreachable: bool
) -> Summary:
    """For a simulated run or a real trial. The latter has no step limit."""
    robots, limit, waves = options["robots"], options.get("max_steps"), tally.waves or [Wave()]
    lasts = [
        _tidy(max(wave.rested.values(), default=None)) if len(wave.rested) + wave.lost == robots else None
        for wave in waves
    ]
    outcome: Outcome = "arrived" if None not in lasts else "unreachable" if unreachable else "timeout"
    first, survivors = waves[0], robots - waves[0].lost
    late = survivors - len(first.rested)
    capped_mean = None
    if survivors and (limit or not late):
        capped_mean = (rounded(math.fsum(first.rested.values())) + late * (limit or 0)) / survivors
    return {
        **options,
        "version": VERSION,
        "outcome": outcome,
        "shortest": shortest,
        "arrived": tally.arrived,
        "gave_up": tally.gave_up,
        "lost": sum(wave.lost for wave in waves),
        "faults_struck": dict(tally.struck),
        "first_arrival": _tidy(first.first_arrival),
        "mean_arrival": None if lasts[0] is None else capped_mean,
        "last_arrival": lasts[0],
        "capped_mean_arrival": capped_mean,
        "wave_last_arrivals": lasts,
        "distance": rounded(tally.distance),
        "visits": tally.visits,
        "node_count": tally.node_count,
        "message_bytes": tally.message_bytes,
        "stored_bytes": tally.stored_bytes,
        **tally.physics,
    }
