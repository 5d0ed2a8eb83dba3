"""A *herald* is a robot that knows the way to the goal, and first takes that news to the robots that do not.

It cannot call to them. It writes the route on the nodes that it passes, so it goes where they will pass next: to the
open ends of their plans. The first herald is the *finder* of the goal. In a large maze, every robot that hears the news
becomes one in turn. A herald *claims* the robot that it goes for, so that the next one goes for another.
"""

from collections.abc import Sequence

from agent_client.policies.cairn import choosing as cairn
from agent_client.policies.interface import NONE, Visit
from agent_client.policies.signpost import routes
from agent_client.policies.signpost.fields import Carried, Exit, Node, Params
from agent_client.policies.signpost.sketch import BEYOND, OPEN, PLANS, kind_of, ticks

_LARGE_SKETCH_PLACES = 64
_PASSAGES_FOR_ALL_ROUNDS = 1200  # which the swarm shares out, in a large maze
_PASSAGES_PER_OPEN_END = 2.0
_LONG_SEARCH_PASSAGES = 40  # from here on, a round may take as long as the search did


def take_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    """Learn who has heard the news and who is claimed. Become a herald on first hearing the news."""
    carried.told |= node.told
    carried.claimed |= node.claimed & ~carried.own_claims
    carried.goal_found = max(carried.goal_found, node.goal_found)
    if visit.entry == NONE and visit.last_exit != NONE:
        carried.was_blocked = True
        carried.is_herald = False  # the robot that was in the way will read the news at this node
    if not carried.waypoint and cairn.trail_exit(exits) == NONE:
        return
    carried.has_news[carried.here] = visit.at_goal or not visit.nameless
    carried.told |= 1 << visit.robot % PLANS
    if not carried.has_heard:
        carried.has_heard = True
        carried.is_finder = visit.at_goal and carried.goal_found == 0
        # Where robots block each other, many heralds would only run against the stream.
        carried.is_herald = not carried.is_late and (carried.is_finder or not carried.was_blocked)
        if carried.is_finder:
            carried.goal_found = carried.time


def choose(exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> int:
    """Return the row by which to carry the news on, or NONE if it is time to go to the goal."""
    due_at_goal = carried.goal_found + _time_allowed(carried, params)
    time_to_spare = due_at_goal - carried.time - routes.distance_to_goal(exits, carried)
    if time_to_spare <= 0:
        return NONE
    plan = _nearest_plan(carried, ticks(time_to_spare))
    if plan != NONE:
        carried.own_claims |= 1 << plan
        carried.latest_claim = 1 << plan
        return routes.row_toward(carried, carried.plan_end[plan])
    # Most robots are off the sketch of a huge maze. They all came from the entrance, so their ways cross the way there.
    if routes.is_maze_huge(carried) and node.rank > 0 and _is_anyone_missing(node, carried):
        return cairn.exit_toward_entrance(exits)
    return NONE


def _time_allowed(carried: Carried, params: Params) -> float:
    """Return how long after the goal was found the herald should rest there.

    A round is worth as long as a robot that misses the news would go on searching. In a small maze that is not long,
    so only the finder, which has the most time to spare, goes out.
    """
    unit = routes.mean_passage(carried)
    passages = 0.0
    if carried.places >= _LARGE_SKETCH_PLACES:  # the more robots, the sooner the news spreads by itself
        passages = _PASSAGES_FOR_ALL_ROUNDS / max(carried.swarm_size, 1)
    if carried.is_finder or routes.is_maze_huge(carried):
        search = carried.goal_found / unit
        by_search = search * min(search / _LONG_SEARCH_PASSAGES, 1.0) ** 2
        passages = max(passages, by_search, _PASSAGES_PER_OPEN_END * _count_open_ends(carried))
    return params.herald * passages * unit


def _count_open_ends(carried: Carried) -> int:
    """Count the ends that are open or lead off the sketch."""
    count = 0
    for end in range(1, carried.ends + 1):
        if kind_of(carried, end) <= BEYOND:
            count += 1
    return count


def _is_wanted(carried: Carried, plan: int) -> bool:
    """Tell whether the robot of this plan is not known to have the news, nor to be claimed by another herald."""
    cared_for = carried.told | carried.claimed & ~carried.latest_claim
    return not cared_for >> plan & 1


def _nearest_plan(carried: Carried, reach_ticks: int) -> int:
    """Return the plan of a wanted robot whose end is still open and the nearest within reach, or NONE."""
    best, nearest = NONE, reach_ticks
    for plan in range(PLANS):
        end = carried.plan_end[plan]
        distance = carried.distance[carried.owner[end]]
        is_open = end > 0 and kind_of(carried, end) == OPEN and routes.is_usable(carried, end)
        if is_open and distance < nearest and _is_wanted(carried, plan):
            best, nearest = plan, distance
    return best


def _is_anyone_missing(node: Node, carried: Carried) -> bool:
    """Tell whether a robot is still wanted, and not all robots have come as far as this node."""
    for plan in range(min(carried.swarm_size, PLANS)):
        if _is_wanted(carried, plan):
            return node.passed < carried.swarm_size
    return False


def commit(node: Node, carried: Carried) -> None:
    """Pass on to the node what the robot knows of the others."""
    node.told = carried.told
    node.claimed = carried.claimed
    node.goal_found = carried.goal_found
    if carried.is_herald:
        node.claimed |= carried.latest_claim
