"""What a daemon costs: per round trip, to start, and by the ten thousand."""

import asyncio
import random
import resource
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
import zmq

from agent_client.agent import Agent
from agent_client.discovery import StaticDirectory
from agent_client.drivers.interface import Sighting
from agent_client.link import Link
from agent_client.policies.paper import PAPER_NO_UTURN
from agent_client.robot import Robot
from agent_client.zmq_transport import ZmqTransport
from sim_harness.mazes.layout import node_eui64
from sim_harness.system.parallel import map_in_order
from sim_harness.world.daemon_network import count_processes, daemon_network
from tests.bench.figure import Figure
from tests.frames import NODE, arrive, depart
from tests.programs import NodeProcess

MIB = 2**20
ECHO = """
import zmq
socket = zmq.Context().socket(zmq.ROUTER)
socket.bind("tcp://127.0.0.1:*")
print(socket.last_endpoint.decode(), flush=True)
while True:
    socket.send_multipart(socket.recv_multipart())
"""


def new_robot(directory, link):
    return Robot(
        Agent(PAPER_NO_UTURN, robot=0, run=random.getrandbits(60), random=random.random),
        None,
        directory,
        link,
    )


def echoes_per_s(address, trips):
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(address)
        payload, began = depart(), perf_counter()
        for _ in range(trips):
            socket.send(payload)
            socket.recv()
        return trips / (perf_counter() - began)


async def robot_trips_per_s(address, trips):
    """Whole visits, of two round trips each, with discovery, the agent and the policy."""
    async with ZmqTransport() as transport:
        robot = new_robot(StaticDirectory({str(NODE): address}), Link(transport))
        sighting, began = Sighting(str(NODE), [0, 90, 180, 270], entry=0), perf_counter()
        for _ in range(trips // 2):
            assert (await robot.visit(sighting)).acknowledged
        return trips / (perf_counter() - began)


def round_trips():
    with (
        subprocess.Popen([sys.executable, "-c", ECHO], stdout=subprocess.PIPE, text=True) as echo,
        closing(NodeProcess("--no-store")) as node,
    ):
        try:
            address = echo.stdout.readline().strip()
            rounds = [
                (echoes_per_s(address, 4000), asyncio.run(robot_trips_per_s(node.address, 4000)))
                for _ in range(9)
            ]
        finally:
            echo.kill()
    yield Figure("bare pyzmq echo, round trips per second", median(bare for bare, _ in rounds))
    yield Figure("robot and node, round trips per second", median(ours for _, ours in rounds))
    yield Figure(
        "robot and node over bare echo",
        median(ours / bare for bare, ours in rounds),
        at_least=0.35,
        target=0.4,
    )


def start_up():
    seconds, sizes = [], []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as folder:
            began = perf_counter()
            with closing(NodeProcess("--store", f"{folder}/node.sqlite")) as node:
                node.ask(arrive())
                seconds.append(perf_counter() - began)
                for seq in range(1, 500):
                    node.ask(depart(seq=seq))
                sizes.append(psutil.Process(node.process.pid).memory_info().rss / MIB)
    yield Figure("daemon with a new store: seconds to its first answer", median(seconds), at_most=0.5)
    yield Figure("daemon after 500 visits: resident MiB", max(sizes), at_most=45)


async def visit_each(stores, count):
    began = perf_counter()
    async with daemon_network(stores, count_processes(count, None)) as network:
        await network.start(range(count))
        robot = new_robot(network, network.link)
        for node in range(count):
            assert (await robot.visit(Sighting(str(node_eui64(node)), [0, 90, 180]))).acknowledged
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return perf_counter() - began, sum(each.memory_info().rss for each in family) / MIB


def visit_ten_thousand(folder):
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    return asyncio.run(visit_each(Path(folder), 10_000))


def ten_thousand():
    """From a fresh process, since this one holds the libraries of all the other benchmarks."""
    with tempfile.TemporaryDirectory() as folder:
        ((seconds, size),) = map_in_order(visit_ten_thousand, [folder], workers=2)
        assert len(list(Path(folder).iterdir())) == 10_000
    yield Figure("10,000 daemons, a stored visit each: seconds", seconds, at_most=60)
    yield Figure("10,000 daemons: resident MiB of all processes", size, at_most=2048)


BENCHMARKS = [round_trips, start_up, ten_thousand]
