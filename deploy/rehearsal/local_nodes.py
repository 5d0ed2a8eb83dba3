"""Daemons on this machine in place of boards: for a whole maze, or for whatever an mms robot comes across."""

import random
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from agent_client.agent import Agent, Ending
from agent_client.discovery import Located
from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.mms import MmsDriver
from agent_client.policies.interface import Policy
from agent_client.robot import Robot
from node_daemon.protocol.errors import WaycairnError
from node_daemon.protocol.site import KnownNode, RobotBundle
from sim_harness.mazes.grid import Grid, centre, check_size
from sim_harness.mazes.layout import node_eui64
from sim_harness.mazes.load import with_ends
from sim_harness.runs.folder import new_folder
from sim_harness.runs.plan import Plan
from sim_harness.system.atomic_write import write_atomically
from sim_harness.world.daemon_network import count_processes, daemon_network
from sim_harness.world.network import Network


async def _name_goal(network: Network, node: int) -> None:
    if not await network.link.request(
        network.addresses[node], {"op": "begin", "node": node_eui64(node), "trial": 1, "goal": True}
    ):
        raise WaycairnError("the goal's daemon does not answer")


@asynccontextmanager
async def serve_maze(plan: Plan, out: Path) -> AsyncIterator[list[Path]]:
    """Keep a daemon up for each node. Gives a bundle per robot, which lasts as long as they do."""
    layout, robots = plan.layout, plan.options.robots
    processes = count_processes(len(layout), None)
    new_folder(out)
    async with daemon_network(out / "stores", processes, racing=True) as network:
        await network.start(range(len(layout)))
        for node in layout.goals:
            await _name_goal(network, node)
        nodes = [
            KnownNode(eui64=str(node_eui64(node)), tags=[plan.maze.place(layout.cell[node])], address=address)
            for node, address in network.addresses.items()
        ]
        folders = [out / f"r{number}" for number in range(1, robots + 1)]
        for number, folder in enumerate(folders, 1):
            bundle = RobotBundle(name=folder.name, number=number, swarm_size=robots, mdns=False, nodes=nodes)
            if not isinstance(plan.maze, Grid):
                bundle = bundle.model_copy(update={"directions": []})
            folder.mkdir()
            write_atomically(folder / "robot.json", bundle.model_dump_json(indent=1))
        yield folders


class _Junctions:
    """A directory that starts a daemon wherever the robot asks for one."""

    def __init__(self, network: Network, outline: Grid) -> None:
        self._network, self._outline = network, outline

    async def locate(self, tag: str | None) -> Located:
        cell = self._outline.cell_at(tag or "", "robot at")
        if cell not in self._network.addresses:
            await self._network.start([cell])
            if cell in self._outline.goals:
                await _name_goal(self._network, cell)
        return Located(node_eui64(cell), self._network.addresses[cell])


async def try_in_mms(
    lines: Lines, policy: Policy, goals: Sequence[str], robots: int
) -> AsyncIterator[Ending]:
    """mms has one robot, so the swarm runs one after another, each from the start and through the same nodes."""
    width, height = await MmsDriver(lines, bool).size()
    check_size(width, height)
    outline = with_ends(
        Grid("mms", width, height, bytes(width * height), (0,), centre(width, height)), (), goals
    )
    stops = set(map(outline.place, outline.goals))
    async with daemon_network(None, count_processes(min(outline.cells, 2500), None)) as network:
        for number in range(robots):
            agent = Agent(
                policy, robot=number, run=secrets.randbits(63), random=random.random, swarm_size=robots
            )
            yield await Robot(
                agent, MmsDriver(lines, stops.__contains__), _Junctions(network, outline), network.link
            ).run()
