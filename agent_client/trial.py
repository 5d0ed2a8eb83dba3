"""One robot's part in a trial on a deployed site, from its bundle to its journal."""

import asyncio
import logging
import random
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agent_client.agent import Agent, Ending
from agent_client.catalog import DEFAULT_POLICY, find_policy, name_of
from agent_client.drivers.interface import Driver, DriverError, HaltingDriver
from agent_client.journal import Journal
from agent_client.policies.interface import Policy
from agent_client.record import Visit
from agent_client.report import Reporter
from agent_client.robot import Robot
from agent_client.site import SiteDirectory
from agent_client.spares import TrialLink
from agent_client.waiting import wait_for_start
from node_daemon.protocol.errors import WaycairnError

MAX_UNANSWERED = 12
_STAND_STILL_S = 5

_log = logging.getLogger(__name__)


class OutOfTouchError(WaycairnError):
    """A robot that hears from no node could not be told to stop, so it stops by itself."""


async def run_trial(
    site: SiteDirectory,
    driver: Driver,
    *,
    policy: str | Policy = DEFAULT_POLICY,
    params: Mapping[str, float] | None = None,
    trial: int | None = None,
    lanes: int = 0,
    journals: Path | str = Path("journals"),
    wait: bool = False,
    max_unanswered: int = MAX_UNANSWERED,
) -> Ending:
    """However this ends, also by an error or by being cancelled, a driver that has `stand_still` is told to."""
    ending: Ending = "stopped"
    try:
        rule, bundle, first = find_policy(policy), site.bundle, None
        values, counts_cells = rule.settle(params or {}), getattr(driver, "counts_cells", False)
        agent = Agent(
            rule,
            robot=bundle.number,
            run=secrets.randbits(63),
            random=random.random,
            params=values,
            swarm_size=bundle.swarm_size,
            trial=trial,
            lanes=lanes,
            reporter=Reporter(name_of(policy), counts_cells),
        )
        if wait:
            agent.trial, first = await wait_for_start(site, driver)
            site.trials_taken.add(agent.trial)
        about = bundle.name, agent, name_of(policy), values, rule.paints
        with Journal(Path(journals), *about, counts_cells=counts_cells) as journal:
            link = TrialLink(site.link, is_sure=agent.trial is not None)
            robot = Robot(agent, driver, site, link, _Watch(journal, max_unanswered).observe)
            ending = await robot.run(first)
        return ending
    finally:
        if isinstance(driver, HaltingDriver):
            with suppress(DriverError, TimeoutError):
                await asyncio.wait_for(driver.stand_still(ending), _STAND_STILL_S)


class _Watch:
    def __init__(self, journal: Journal, max_unanswered: int) -> None:
        self._journal, self._max_unanswered = journal, max_unanswered
        self._unanswered = self._unknown = 0  # visits running

    def observe(self, visit: Visit) -> None:
        self._journal.record(visit)
        if not visit.acknowledged:
            tag, cause = visit.sighting.tag, "does not answer" if visit.decision.node else "is not known"
            trouble = "no tag was read here" if tag is None else f"the node at tag {tag!r} {cause}"
            _log.warning("%s; carrying on without it", trouble)
        self._unanswered = 0 if visit.answered else self._unanswered + 1
        self._unknown = 0 if visit.decision.node else self._unknown + 1
        if self._unanswered == self._max_unanswered > 0 and visit.decision.ending is None:
            cause = (
                "it has read no tag that its bundle knows; is the reader working, and the bundle this site's?"
                if self._unknown == self._unanswered
                else "no node has answered; is the robot on the network?"
            )
            raise OutOfTouchError(f"the robot has halted, because for {self._unanswered} visits {cause}")
