"""`signpost` commits to the exit really taken: it pays for the move, and renews the node's sketch."""

from collections.abc import Sequence

from agent_client.policies import check
from agent_client.policies.interface import Visit
from agent_client.policies.signpost import note
from agent_client.policies.signpost.choosing import next_to_check
from agent_client.policies.signpost.marks import NOTED_PLACES, Carried, Errand, Exit, Node, Params
from agent_client.policies.signpost.sketch import PLANS, ticks


def commit(
    row: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> None:
    if visit.nameless:
        return
    check.pay(visit, exits, node, carried, carried.errand is Errand.CHECK)
    if carried.is_checking:
        check.take(row, next_to_check(visit, exits), visit, exits)
    carried.behind, carried.left_by = carried.name[carried.here], carried.key[carried.end_at[row]]
    carried.was_goal = visit.at_goal

    plan, aim, now = visit.robot % PLANS, carried.owner[carried.target], ticks(carried.time)
    carried.plan_end[plan], carried.plan_due[plan] = carried.target, now + carried.distance[aim]
    carried.plan_count[plan] += 1
    note.write(carried, node.sketch, NOTED_PLACES, aim, now)
