"""A robot that has been put down waits for the operator to start a trial."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace

from agent_client.drivers.interface import Driver, DriverError, GlancingDriver, GoneError, Sighting
from agent_client.link import NodeError, UnknownRequestError
from agent_client.network.site import SiteDirectory
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import StartSignal, Wait

_log = logging.getLogger(__name__)
_ASK_EVERY_S = 0.25


async def wait_for_start(site: SiteDirectory, driver: Driver, run: int) -> tuple[int, Sighting | None]:
    """Wait for a start. Return the trial, and what the robot senses as it sets off, unless it has only glanced.

    It goes only from a start, once in each trial, and only in one that was started while this program was running.
    """
    last_state = None
    while True:
        try:
            sighting = await (driver.glance() if isinstance(driver, GlancingDriver) else driver.sense())
            node, address = await site.locate(sighting.tag)
            state = f"waiting at {sighting.tag!r}"
            if sighting.tag is None and not address:
                state = "waiting to be put down at the start"
            elif not node:
                state += ", which names no node of the robot's bundle"
            elif not address:
                state += ", where no node answers"
        except GoneError:
            raise
        except DriverError as error:  # it may be in somebody's hands, or switched off
            node = address = None
            state = f"waiting, but {error}"
        if node and address and (signal := await _ask(site, node, address, sighting, run)):
            trial = signal["trial"]
            is_recent = signal["age_s"] <= time.monotonic() - site.opened_s
            if trial and is_recent and trial not in site.trials_taken:
                _log.warning("setting off in trial %d", trial)
                fresh = replace(sighting, entry=None, distance=0, blocked=False, restarted=False)
                return trial, None if isinstance(driver, GlancingDriver) else fresh
            if trial in site.trials_taken:
                state += f" for the next trial; to join trial {trial} again, restart its program"
        if state != last_state:
            _log.warning("%s", state)
            last_state = state
        await asyncio.sleep(_ASK_EVERY_S)


async def _ask(
    site: SiteDirectory, node: EUI64, address: str, sighting: Sighting, run: int
) -> StartSignal | None:
    """Tell the node that the robot is waiting, and return its signal, which names the trial once that has begun."""
    request: Wait = {"op": "wait", "node": node, "robot": site.bundle.number, "battery": sighting.battery}
    with suppress(UnknownRequestError):  # a node before release 0.7 takes no `run`
        return await site.link.request(address, {**request, "run": run})
    try:
        return await site.link.request(address, request)
    except UnknownRequestError:
        reason = f"the node at {sighting.tag!r} cannot release waiting robots; upgrade its board"
        raise NodeError(reason) from None
