"""One robot's part in a trial on a deployed site, from its bundle to its journal."""

import asyncio
import logging
import random
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_client.agent import Agent, Ending
from agent_client.catalog import DEFAULT_POLICY, find_policy, name_of
from agent_client.drivers.interface import Driver, DriverError, GoneError, HaltingDriver
from agent_client.network.site import SiteDirectory
from agent_client.operator_report import Reporter
from agent_client.policies.interface import Policy
from agent_client.robot import Robot
from agent_client.trial.journal import Journal
from agent_client.trial.spare_boards import TrialLink
from agent_client.trial.waiting_for_start import wait_for_start
from agent_client.visit_record import CompletedVisit
from node_daemon.protocol.errors import WaycairnError

MAX_UNANSWERED = 12
_STAND_STILL_S = 5
_QUIT_S = 1.5  # time for a second try

_log = logging.getLogger(__name__)


class OutOfTouchError(WaycairnError):
    """The robot has halted by itself, because no node answers it, or one that may be the goal never has."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"the robot has halted, because {reason}")
        self.reason = reason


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
    journal = None
    try:
        rule, bundle, first = find_policy(policy), site.bundle, None
        values, counts_cells = rule.settle(params or {}), getattr(driver, "counts_cells", False)
        reporter = Reporter(name_of(policy), counts_cells)
        agent = Agent(
            rule,
            robot=bundle.number,
            run=secrets.randbits(63),
            random=random.random,
            params=values,
            swarm_size=bundle.swarm_size,
            trial=trial,
            lanes=lanes,
            reporter=reporter,
        )
        if wait:
            agent.trial, first = await wait_for_start(site, driver, agent.run)
            site.trials_taken.add(agent.trial)
        about = bundle.name, agent, name_of(policy), values, rule.paints
        with Journal(Path(journals), *about, counts_cells=counts_cells) as journal, _noting_halt(journal):
            reporter.name_journal(journal.serial, journal.history)
            link = TrialLink(site.link, is_sure=agent.trial is not None)
            robot = Robot(agent, driver, site, link, _Watch(journal, max_unanswered).observe)
            outcome = await robot.run(first)
            if outcome == "halted":
                silent = ", ".join(map(site.name_of, agent.silent_nodes.never_answered))
                raise OutOfTouchError(
                    f"it searched twice and had no answer from {silent}, which may be the goal"
                )
            ending = outcome
        return ending
    finally:
        if isinstance(driver, HaltingDriver):
            with suppress(DriverError, TimeoutError):
                await asyncio.wait_for(driver.stand_still(ending), _STAND_STILL_S)
        if journal and journal.halt_reason:
            with suppress(TimeoutError):
                await asyncio.wait_for(site.quit(agent.run, journal.halt_reason), _QUIT_S)


@contextmanager
def _noting_halt(journal: Journal) -> Iterator[None]:
    """Tell the journal why the robot halts, so that collection does not count it as lost."""
    try:
        yield
    except (GoneError, OSError):
        raise  # the line to the body is gone, so it may not have halted; or the journal's own disk has failed
    except OutOfTouchError as error:
        journal.record_halt(error.reason)
        raise
    except Exception as error:
        journal.record_halt(str(error) or type(error).__name__)
        raise
    except (asyncio.CancelledError, KeyboardInterrupt):
        journal.record_halt("its program was ended")
        raise


class _Watch:
    def __init__(self, journal: Journal, max_unanswered: int) -> None:
        self._journal, self._max_unanswered = journal, max_unanswered
        self._unanswered = self._unknown = 0  # visits running

    def observe(self, visit: CompletedVisit) -> None:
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
            raise OutOfTouchError(f"for {self._unanswered} visits {cause}")
