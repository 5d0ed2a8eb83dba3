"""An engine keeps a tally while the robots move, and the run's summary is worked out from that."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from typing_extensions import Self

from node_daemon.protocol.release import VERSION
from sim_harness.mazes.graph import round_length
from sim_harness.runs.changes import Timetable
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.task_figures import cover_time, ideal_legs

Outcome = Literal["arrived", "covered", "unreachable", "timeout"]
SUCCESSES = ("arrived", "covered")
Summary = dict[str, Any]
_NO_TASK_FIGURES = dict.fromkeys(
    ("legs_driven", "ideal_legs", "efficiency", "last_leg", "cover_time", "done_time")
)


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
    task: str | None  # and before release 0.12
    legs_driven: int | None
    ideal_legs: int | None
    efficiency: float | None
    last_leg: float | None
    cover_time: float | None
    done_time: float | None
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
    """This gives each robot's arrival, by its number within the wave.

    That is when it came to rest at the goal, first got there as a ferry, or knew that the maze was covered.
    """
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
    legs: int = 0
    ideal_legs: int = 0
    last_legs: dict[int, float] = field(default_factory=dict)  # the steps of each ferry's latest whole leg
    cover_time: float | None = None

    @property
    def arrived(self) -> int:
        return sum(len(wave.rested) for wave in self.waves)


def format_step(step: float) -> str:
    """Format a step to four figures or more, since a graph's unit may be as long as its routes."""
    return f"{step:,.0f}" if step >= 1000 else f"{step:.4g}"


def task_facts(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield a name and a text for each figure of ferrying or covering that the summary has."""
    if summary.get("legs_driven") is not None:
        yield "legs driven", f"{summary['legs_driven']:,}"
    if summary.get("efficiency") is not None:
        yield (
            "efficiency",
            f"{summary['efficiency']:.3f}, as the shortest routes would give {summary['ideal_legs']:,}",
        )
    if summary.get("last_leg") is not None:
        yield "last leg", f"{format_step(summary['last_leg'])} steps on average"
    for name, key in ("cover time", "cover_time"), ("all knew it", "done_time"):
        if summary.get(key) is not None:
            yield name, f"step {format_step(summary[key])}"


def _round_step(step: float | None) -> float | None:
    return None if step is None else round_length(step)


def measure_task(plan: Plan, tally: Tally, timetable: Timetable, walked_at: Mapping[int, float]) -> None:
    """Complete the tally of a run that is over. A robot that took the maze for covered too soon has given up."""
    options, starts = plan.options, plan.layout.starts
    if options.task == "ferry":
        robots = range(options.robots)
        releases = ((starts[robot % len(starts)], robot * options.release_interval) for robot in robots)
        tally.ideal_legs = ideal_legs(timetable, releases, plan.max_steps)
    elif options.task == "cover":
        tally.cover_time = covered_at = cover_time(timetable, walked_at)
        done = tally.waves[0].rested
        for robot in [robot for robot in done if covered_at is None or done[robot] < covered_at]:
            del done[robot]
            tally.gave_up += 1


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
    summary = {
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
        **_NO_TASK_FIGURES,
        **tally.physics,
    }
    if options["task"] == "ferry":
        summary |= _ferry_figures(tally)
    elif options["task"] == "cover":
        summary |= _cover_figures(tally, last_arrivals[0])
    return summary


def _ferry_figures(tally: Tally) -> Summary:
    last_legs = tally.last_legs.values()
    return {
        "legs_driven": tally.legs,
        "ideal_legs": tally.ideal_legs,
        "efficiency": round(tally.legs / tally.ideal_legs, 4) if tally.ideal_legs else None,
        "last_leg": round_length(math.fsum(last_legs) / len(last_legs)) if last_legs else None,
    }


def _cover_figures(tally: Tally, done_time: float | None) -> Summary:
    """Return the figures of covering, in which nobody arrives anywhere."""
    return {
        "outcome": "timeout" if tally.cover_time is None else "covered",
        **dict.fromkeys(("first_arrival", "mean_arrival", "last_arrival", "capped_mean_arrival")),
        "wave_last_arrivals": [None],
        "cover_time": _round_step(tally.cover_time),
        "done_time": done_time,
    }
