"""Short runs whose events are compared, by which a user's policy is tried before it is trusted."""

from dataclasses import replace
from itertools import zip_longest

from sim_harness.engines.run_plan import naming_the_run, run_engine
from sim_harness.runs.events import Event
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally


def beginning_of(plan: Plan, robots: int, passages: int) -> Plan:
    """Cut a run down to its first few robots, each of which has time for about so many passages."""
    lengths = plan.layout.length
    steps = min(plan.max_steps, passages * sum(lengths) / max(len(lengths), 1))
    few = {
        "robots": min(plan.options.robots, robots),
        "size_hint": plan.options.swarm_size,
        "waves": 1,
        "engine": "memory",
        "free_running": False,
        "prestart": False,
    }
    return replace(plan, options=plan.options.model_copy(update=few), max_steps=max(1, round(steps)))


def events_of(plan: Plan) -> list[Event]:
    events: list[Event] = []
    with naming_the_run(plan):
        run_engine(plan, Tally(), events.append, None)
    return events


def first_difference(expected: list[Event], found: list[Event], ignored: str = "") -> str | None:
    for ours, theirs in zip_longest(expected, found, fillvalue=dict[str, object]()):
        for key in (*ours, *theirs):
            if key != ignored and ours.get(key) != theirs.get(key):
                return f"at step {(ours or theirs)['step']}, `{key}` is {theirs.get(key)!r} and not {ours.get(key)!r}"
    return None
