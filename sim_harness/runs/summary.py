"""What a run came to."""

from dataclasses import dataclass, field
from typing import Any, Literal

from node_daemon.protocol.release import VERSION
from sim_harness.runs.plan import Plan

Outcome = Literal["arrived", "unreachable", "timeout"]


@dataclass
class Tally:
    """What an engine counts while the robots move."""

    first_arrival: int | None = None
    rested: dict[int, int] = field(default_factory=dict)
    """The step at which each robot came to rest at the goal."""
    gave_up: int = 0
    lost: int = 0
    distance: int = 0
    visits: int = 0
    step: int = 0
    reached: set[int] = field(default_factory=set)
    """The nodes that robots have stood at."""


def summarise(plan: Plan, tally: Tally) -> dict[str, Any]:
    arrivals = list(tally.rested.values())
    everyone = bool(arrivals) and len(arrivals) + tally.lost == plan.options.robots
    outcome: Outcome = "arrived" if everyone else "unreachable" if plan.maze.shortest is None else "timeout"
    return {
        **plan.options.model_dump(mode="json"),
        "version": VERSION,
        "outcome": outcome,
        "shortest": plan.maze.shortest,
        "arrived": len(arrivals),
        "gave_up": tally.gave_up,
        "lost": tally.lost,
        "first_arrival": tally.first_arrival,
        "mean_arrival": sum(arrivals) / len(arrivals) if everyone else None,
        "last_arrival": max(arrivals) if everyone else None,
        "distance": tally.distance,
        "visits": tally.visits,
        "node_count": len(tally.reached),
    }
