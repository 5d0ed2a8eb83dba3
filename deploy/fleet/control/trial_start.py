"""Starting a trial: every board begins it and gets its notice, and only then do the waiting robots go."""

import secrets
from collections import Counter
from collections.abc import Collection

from deploy.fleet.control.operator import Operator
from deploy.fleet.site.inventory import UNLISTED
from deploy.fleet.site.trial_records import Started
from node_daemon.protocol.errors import WaycairnError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.notices import goal_token, notice_of


async def start_trial(
    operator: Operator, trial: int, starts: set[EUI64], goals: set[EUI64]
) -> Collection[EUI64]:
    """The boards that have begun it. Raises unless the starts and goals are among them."""
    inventory, keys = operator.inventory, operator.keys
    if absent := sorted((goals | starts) - set(operator.statuses)):
        raise WaycairnError(
            f"NO TRIAL WAS STARTED: the start or goal is missing ({operator.excuses(absent)})"
        )
    earlier = operator.trials.read(trial)
    robots = Counter(each.robot for each in operator.waiting if each.node in starts)
    robots |= Counter(earlier.robots if earlier else ())
    behind = set(
        operator.with_other_robot_keys
    )  # they were off at the time, or have an old bundle and a new store
    for key in keys.revoked(inventory):
        await operator.ask_all(lambda node, key=key: {"op": "revoke", "node": node, "key": key}, behind)
    record = Started(trial=trial, start=sorted(map(str, starts)), goal=sorted(map(str, goals)))
    begun = await operator.ask_all(
        lambda node: {"op": "begin", "node": node, "trial": trial, "goal": node in goals}
    )
    if absent := sorted((goals | starts) - set(begun)):
        raise WaycairnError(f"TRIAL {trial} IS NOT READY: {operator.excuses(absent)}")
    if stopped := [node for node, routing in begun.items() if routing["stopped"]]:
        raise WaycairnError(
            f"TRIAL {trial} IS NOT READY: it is stopped on {operator.names(stopped)}; run `waycairn fleet start` again"
        )
    operator.trials.keep(record.model_copy(update={"robots": sorted(robots.elements())}))

    names = {EUI64.parse(board.eui64): board.name for board in inventory.node}
    tokens = (goal_token(keys.secret(names.get(goal, UNLISTED)), goal, trial) for goal in sorted(goals))
    notice = notice_of(tokens, secrets.token_bytes)
    for nodes in (set(begun) - starts, starts):
        released = await operator.ask_all(
            lambda node: {
                "op": "release",
                "node": node,
                "trial": trial,
                "start": node in starts,
                "notice": notice,
            },
            nodes,
        )
    if robots and (absent := sorted(starts - set(released))):
        raise WaycairnError(f"trial {trial} has begun, but the robots still wait: {operator.excuses(absent)}")
    return begun
