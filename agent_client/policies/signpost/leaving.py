"""`signpost` commits to the exit really taken: it pays for the move, and renews the node's sketch."""

from collections.abc import Sequence

from agent_client.policies.cairn import leaving as cairn
from agent_client.policies.interface import Visit
from agent_client.policies.signpost import note
from agent_client.policies.signpost.marks import NOTED_PLACES, Carried, Exit, Node, Params
from agent_client.policies.signpost.sketch import BEYOND, OPEN, PLANS, kind_of, ticks


def commit(
    row: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> None:
    cairn.commit(row, visit, exits, node, carried, params)
    if visit.nameless:
        return
    carried.behind, carried.left_by = carried.name[carried.here], carried.key[carried.end_at[row]]
    if kind_of(carried, carried.end_at[row]) == OPEN:
        carried.length[carried.end_at[row]] = exits[row].n + 1
    carried.was_goal = visit.at_goal
    if carried.target:
        carried.stale = carried.stale + 1 if kind_of(carried, carried.target) == BEYOND else 0

    plan, aim, now = visit.robot % PLANS, carried.owner[carried.target], ticks(carried.time)
    carried.plan_end[plan], carried.plan_due[plan] = carried.target, now + carried.distance[aim]
    carried.plan_count[plan] += 1
    note.write(carried, node.sketch, NOTED_PLACES, aim, now)
