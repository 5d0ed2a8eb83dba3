"""These nodes need neither boards nor a site: they serve a whole maze, or whatever an mms robot comes across."""

import os
import random
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path

from agent_client.agent import Agent
from agent_client.discovery import Located
from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.mms import MmsDriver
from agent_client.operator_report import Ending
from agent_client.policies.interface import Policy
from agent_client.robot import Robot
from deploy.fleet.control.hosting import HostedNode, host_nodes, make_room_for
from deploy.fleet.site.places import places_and_mouths
from node_daemon.protocol.errors import InputError, WaycairnError
from node_daemon.protocol.messages import Mouths
from node_daemon.protocol.site import DEFAULT_DIRECTIONS, KnownNode, Places, RobotBundle
from sim_harness.mazes.grid import Grid, centre, check_size
from sim_harness.mazes.layout import node_eui64
from sim_harness.mazes.load import with_ends
from sim_harness.runs.folder import new_folder
from sim_harness.runs.options import RunOptions
from sim_harness.runs.physics_scale import cell_size_m
from sim_harness.runs.plan import Plan
from sim_harness.system.atomic_write import write_atomically
from sim_harness.world.daemon_network import count_processes, daemon_network
from sim_harness.world.network import Network

_MAX_TEMP_FOLDER_BYTES = 70  # a socket's whole path may have little more than 100


def serve_maze(plan: Plan, out: Path, say: Callable[[str], object]) -> None:
    """Host the maze's nodes on private sockets until SIGTERM or Ctrl-C, and write a bundle for each robot."""
    layout, goals, robots = plan.layout, plan.layout.goals, plan.options.robots
    make_room_for(len(layout), cure="raise `ulimit -Hn`")
    places, mouths = _rehearsal_places(plan)
    new_folder(out)
    parent = None if len(os.fsencode(tempfile.gettempdir())) <= _MAX_TEMP_FOLDER_BYTES else "/tmp"
    with tempfile.TemporaryDirectory(prefix="waycairn-", dir=parent) as sockets:
        nodes = []
        for node in range(len(layout)):
            address = f"ipc://{sockets}/{node}"
            eui64 = node_eui64(node)
            nodes.append(
                HostedNode(plan.place(node), eui64, address, None, node in goals, mouths.get(str(eui64)))
            )
        known = [KnownNode(eui64=str(node.eui64), tags=[node.name], address=node.address) for node in nodes]
        directions = list(DEFAULT_DIRECTIONS) if isinstance(plan.maze, Grid) else []
        shared = RobotBundle(
            name="", swarm_size=robots, directions=directions, mdns=False, nodes=known, places=places
        )
        folders = [out / f"r{number}" for number in range(1, robots + 1)]
        for number, folder in enumerate(folders, 1):
            bundle = shared.model_copy(update={"name": folder.name, "number": number})
            folder.mkdir()
            write_atomically(folder / "robot.json", bundle.model_dump_json(indent=1))
        message = f"{len(nodes)} daemons are up; the robots' bundles are {' '.join(map(str, folders))}"
        host_nodes(nodes, out / "stores", lambda: say(message), mdns=False, sync=False)


def _rehearsal_places(plan: Plan) -> tuple[Places | None, dict[str, Mouths]]:
    """Return the places and mouths of a maze. A picture has the scale that a rehearsal's bodies give it by default."""
    cells = {str(node_eui64(node)): cell for node, cell in enumerate(plan.layout.cell)}
    cell_m = None
    if isinstance(plan.maze, Grid) and plan.maze.thinned:
        with suppress(InputError):  # a maze that is too narrow for wheels may still be rehearsed
            cell_m = cell_size_m(plan.maze, RunOptions(engine="physics"))
    return places_and_mouths(plan.maze, cells, [str(node_eui64(node)) for node in plan.layout.starts], cell_m)


class _NodesOnDemand:
    """This directory of nodes starts a daemon wherever the robot asks for one."""

    def __init__(self, network: Network, outline: Grid) -> None:
        self._network, self._outline = network, outline

    async def locate(self, tag: str | None) -> Located:
        network, cell = self._network, self._outline.cell_at(tag or "", "robot at")
        node = node_eui64(cell)
        if cell not in network.addresses:
            await network.start([cell])
            if cell in self._outline.goals and not await network.link.request(
                network.addresses[cell], {"op": "begin", "node": node, "trial": 1, "goal": True}
            ):
                raise WaycairnError("the goal's daemon does not answer")
        return Located(node, network.addresses[cell])


async def run_in_mms(lines: Lines, policy: Policy, goals: list[str], robots: int) -> AsyncIterator[Ending]:
    """Run a swarm in mms, and yield each robot's ending. mms has one robot, so they take turns at the same nodes."""
    width, height = await MmsDriver(lines, bool).size()
    check_size(width, height)
    blank = Grid("mms", width, height, bytes(width * height), (0,), centre(width, height))
    outline = with_ends(blank, (), goals)
    goal_places = set(map(outline.place, outline.goals))
    async with daemon_network(None, count_processes(min(outline.cells, 2500), None)) as network:
        for number in range(robots):
            run = secrets.randbits(63)
            agent = Agent(policy, robot=number, run=run, random=random.random, swarm_size=robots)
            driver = MmsDriver(lines, lambda place: place in goal_places)
            yield await Robot(agent, driver, _NodesOnDemand(network, outline), network.link).run()
