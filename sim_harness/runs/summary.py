"""An engine keeps a tally while the robots move, and the run's summary is worked out from that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from typing_extensions import Self

from node_daemon.protocol.release import VERSION
from sim_harness.mazes.graph import round_length
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan

Outcome = Literal["arrived", "unreachable", "timeout"]
Summary = dict[str, Any]


@dataclass(frozen=True)
class Figures:
    """These are the chief keys of a summary, with their types. docs/reference/run-options.md gives their meanings."""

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
    coverage: float | None  # None in a row from before release 0.6
    summary: Summary = field(repr=False)

    @classmethod
    def of(cls, summary: Summary, **more: Any) -> Self:
        values: Summary = {each.name: summary.get(each.name) for each in fields(Figures)}
        values["summary"] = summary
        return cls(**values, **more)


@dataclass(slots=True)
class Wave:
    """A wave is one release of the swarm. Its arrivals count from the step `released`."""

    released: float = 0
    first_arrival: float | None = None
    rested: dict[int, float] = field(default_factory=dict)
    """This gives the arrival of each robot that rests at the goal, by its number within the wave."""
    lost: int = 0


@dataclass(slots=True)
class Tally:
    waves: list[Wave] = field(default_factory=list)
    gave_up: int = 0
    distance: float = 0
    visits: int = 0
    step: float = 0
    node_count: int = 0
    """Robots have stood at so many nodes."""
    coverage: float = 0
    """Robots have followed this share of the passages within reach, by length, to their end."""
    struck: dict[str, int] = field(default_factory=dict)  # how often each kind of fault has struck
    message_bytes: int | None = None
    stored_bytes: int | None = None
    physics: dict[str, float] = field(default_factory=dict)  # the summary's keys that only that engine has

    @property
    def arrived(self) -> int:
        return sum(len(wave.rested) for wave in self.waves)


def format_step(step: float) -> str:
    """Format a step to four figures or more, since a graph's unit may be as long as its routes."""
    return f"{step:,.0f}" if step >= 1000 else f"{step:.4g}"


def _round_step(step: float | None) -> float | None:
    return None if step is None else round_length(step)


def summarise(plan: Plan, tally: Tally) -> Summary:
    return simulated_summary(plan.options.model_dump(mode="json"), tally, plan.shortest)


def simulated_summary(options: Mapping[str, Any], tally: Tally, shortest: float | None) -> Summary:
    coverage = round(float(round_length(tally.coverage)), 4)
    return summary_of(options, tally, shortest, unreachable=shortest is None) | {"coverage": coverage}


def arrivals_of(options: RunOptions, tally: Tally) -> list[float | None]:
    """Return each robot's arrival, in the order of their numbers, counted from the release of its own wave."""
    waves = tally.waves or [Wave()] * options.waves
    return [_round_step(wave.rested.get(robot)) for wave in waves for robot in range(options.robots)]


def _last_arrival(wave: Wave, robots: int) -> float | None:
    """Return the wave's last arrival, if every robot has arrived or been lost."""
    is_over = len(wave.rested) + wave.lost == robots
    return _round_step(max(wave.rested.values(), default=None)) if is_over else None


def _capped_mean_arrival(wave: Wave, robots: int, max_steps: int | None) -> float | None:
    """Return the survivors' mean arrival. Those that have not arrived count at the step limit, if there is one."""
    survivors = robots - wave.lost
    late = survivors - len(wave.rested)
    if not survivors or (late and not max_steps):
        return None
    return (round_length(math.fsum(wave.rested.values())) + late * (max_steps or 0)) / survivors


def summary_of(
    options: Mapping[str, Any], tally: Tally, shortest: float | None, unreachable: bool
) -> Summary:
    """Return the summary of a simulated run or of a real trial. The latter has no step limit."""
    waves = tally.waves or [Wave()]
    last_arrivals = [_last_arrival(wave, options["robots"]) for wave in waves]
    capped_mean = _capped_mean_arrival(waves[0], options["robots"], options.get("max_steps"))
    outcome: Outcome = "arrived"
    if None in last_arrivals:
        outcome = "unreachable" if unreachable else "timeout"
    return {
        **options,
        "version": VERSION,
        "outcome": outcome,
        "shortest": shortest,
        "arrived": tally.arrived,
        "gave_up": tally.gave_up,
        "lost": sum(wave.lost for wave in waves),
        "faults_struck": dict(tally.struck),
        "first_arrival": _round_step(waves[0].first_arrival),
        "mean_arrival": None if last_arrivals[0] is None else capped_mean,
        "last_arrival": last_arrivals[0],
        "capped_mean_arrival": capped_mean,
        "wave_last_arrivals": last_arrivals,
        "distance": round_length(tally.distance),
        "visits": tally.visits,
        "node_count": tally.node_count,
        "message_bytes": tally.message_bytes,
        "stored_bytes": tally.stored_bytes,
        **tally.physics,
    }
