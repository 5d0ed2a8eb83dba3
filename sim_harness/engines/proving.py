"""Whether a user's policy means the same compiled. Numba has its own ways with `2 ** -1`, overflow and ties."""

from dataclasses import replace

from node_daemon.protocol.errors import InputError
from sim_harness.engines.short_runs import beginning_of, events_of, first_difference
from sim_harness.runs.plan import Plan

_ROBOTS, _PASSAGES = 10, 300


def objection_to_compiling(plan: Plan) -> str | None:
    """Makes the beginning of the run on both engines. A policy that fails in Python fails here."""
    if not plan.snapshot or plan.snapshot.is_built_in:
        return None
    brief = beginning_of(plan, _ROBOTS, _PASSAGES)
    expected = events_of(replace(brief, policy=plan.snapshot.policy(), snapshot=None))
    try:
        compiled = events_of(brief)
    except InputError as error:
        return str(error)
    if difference := first_difference(expected, compiled):
        return (
            f"the policy {plan.snapshot.name} does not mean the same compiled: {difference}. "
            "docs/policies.md lists the usual causes"
        )
    return None
