"""This module takes one robot through a trial on a deployed site, from its bundle to its journal."""

import asyncio
import logging
import random
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agent_client.agent import Agent
from agent_client.catalog import DEFAULT_POLICY, find_policy, policy_for_task, policy_name
from agent_client.drivers.interface import Driver, DriverError, GoneError, HaltingDriver
from agent_client.network.site import SiteDirectory
from agent_client.operator_report import Ending, Reporter
from agent_client.policies.interface import Policy
from agent_client.policies.mixed import params_of
from agent_client.robot import Robot
from agent_client.trial.journal import STOPPED, Journal
from agent_client.trial.spare_boards import TrialLink
from agent_client.trial.stop_listener import StopListener, StoppedError
from agent_client.trial.waiting_for_start import wait_for_start
from agent_client.visit_record import CompletedVisit
from node_daemon.protocol.errors import WaycairnError
from node_daemon.protocol.eui64 import EUI64

JOURNALS = Path("journals")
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
    journals: Path | str = JOURNALS,
    wait: bool = False,
    max_unanswered: int = MAX_UNANSWERED,
    task: str = "search",
) -> Ending:
    """Drive the robot through one trial, keep its journal, and return how it ended.

    However this ends, also by an error or by being cancelled, a driver that has `stand_still` is told to.
    Only such a driver is stopped between nodes. Any other could not halt there, and drives on to the next node.
    """
    ending: Ending = "stopped"
    journal = first_sighting = told_by = None
    try:
        swarm_policy = policy_for_task(find_policy(policy), policy_name(policy), task)
        rule = swarm_policy.for_robot(site.bundle.number)
        counts_cells = getattr(driver, "counts_cells", False)
        agent = Agent(
            rule,
            robot=site.bundle.number,
            run=secrets.randbits(63),
            random=random.random,
            params=params_of(rule, swarm_policy.resolve_params(params or {})),
            swarm_size=site.bundle.swarm_size,
            trial=trial,
            lanes=lanes,
            task=task,
        )
        if wait:
            agent.trial, first_sighting = await wait_for_start(site, driver, agent.run)
            site.trials_taken.add(agent.trial)
        journal = Journal(Path(journals), site.bundle.name, agent, policy_name(policy), counts_cells)
        with _recording_halt(journal):
            agent.reporter = Reporter(
                policy_name(policy), counts_cells, journal.serial, journal.history, task
            )
            link = StopListener(TrialLink(site.link, is_sure=agent.trial is not None), site.link)
            may_be_goal = {node.eui64 for node in site.bundle.nodes if task != "cover"}
            monitor = _VisitMonitor(journal, max_unanswered, may_be_goal)
            robot = Robot(agent, driver, site, link, monitor.observe)
            if isinstance(driver, HaltingDriver):
                robot.supervise = link.unless_stopped
            outcome = await robot.run(first_sighting)
            if outcome == "halted" and task == "ferry":
                raise OutOfTouchError(monitor.last_reason)
            if outcome == "halted":
                silent = ", ".join(map(site.name_of, agent.silent_nodes.never_answered))
                reason = f"it searched twice and had no answer from {silent}, which may be the goal"
                raise OutOfTouchError(reason)
            ending = outcome
        return ending
    except StoppedError as stop:
        told_by = EUI64(stop.node), stop.address
        return ending
    finally:
        try:
            if isinstance(driver, HaltingDriver):
                with suppress(DriverError, asyncio.TimeoutError):
                    told = "stopped" if ending == "done" else ending  # a firmware knows three endings
                    await asyncio.wait_for(driver.stand_still(told), _STAND_STILL_S)
        finally:
            if journal:
                journal.close()
        if journal and journal.halt_reason:
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(site.quit(agent.run, journal.halt_reason, told_by), _QUIT_S)


@contextmanager
def _recording_halt(journal: Journal) -> Iterator[None]:
    """Tell the journal why the robot halts, so that collection does not count it as lost."""
    try:
        yield
    except (GoneError, OSError):
        raise  # the line to the body is gone, so it may not have halted; or the journal's own disk has failed
    except StoppedError:
        journal.record_halt(STOPPED)
        raise
    except OutOfTouchError as error:
        journal.record_halt(error.reason)
        raise
    except Exception as error:
        journal.record_halt(str(error) or type(error).__name__)
        raise
    except (asyncio.CancelledError, KeyboardInterrupt):
        journal.record_halt("its program was ended")
        raise


@dataclass
class _VisitMonitor:
    """The monitor writes each visit to the journal, and halts the robot after too many unanswered ones in a row."""

    journal: Journal
    max_unanswered: int
    may_be_goal: set[str]
    """These nodes of the site have yet to say that they are not the goal. It is emptied once that is found."""
    unanswered: int = 0  # visits in a row
    unknown: int = 0  # visits in a row at which the robot could not name the node
    has_corrected: bool = False
    last_reason: str = ""

    def observe(self, visit: CompletedVisit) -> None:
        self.journal.record(visit)
        self.last_reason = visit.decision.reason
        self._watch_for_goal(visit)
        if visit.decision.correction and not self.has_corrected:
            self.has_corrected = True
            _log.warning(
                "the robot has corrected its bearings by %d degrees, to agree with the nodes; "
                "was it, or the first robot, put down facing the wrong way?",
                visit.decision.correction,
            )
        if not visit.acknowledged and visit.sighting.tag is None:
            _log.warning("no tag was read here; carrying on without it")
        elif not visit.acknowledged:
            trouble = "does not answer" if visit.decision.node else "is not known"
            _log.warning("the node at tag %r %s; carrying on without it", visit.sighting.tag, trouble)
        self.unanswered = 0 if visit.answered else self.unanswered + 1
        self.unknown = 0 if visit.decision.node else self.unknown + 1
        if self.max_unanswered > 0 and self.unanswered == self.max_unanswered and not visit.decision.ending:
            cause = "no node has answered; are the nodes running, and the robot on their network?"
            if self.unknown == self.unanswered:
                cause = "it has read no tag that its bundle knows; is the reader working, and the bundle this site's?"
            raise OutOfTouchError(f"for {self.unanswered} visits {cause}")

    def _watch_for_goal(self, visit: CompletedVisit) -> None:
        """Warn once every node has denied being the goal, since a search can take long to find that out."""
        if visit.sighting.at_goal or (visit.reply and visit.reply["goal"]):
            self.may_be_goal.clear()
        elif visit.reply and (node := visit.reply["node"].hex(":")) in self.may_be_goal:
            self.may_be_goal.remove(node)
            if not self.may_be_goal:
                _log.warning("no node of the site is the goal; has `waycairn fleet start` begun the trial?")
