import asyncio
import random

from agent_client.agent import Agent
from agent_client.discovery import StaticDirectory
from agent_client.drivers.interface import Sighting
from agent_client.link import Link
from agent_client.catalog import find_policy
from agent_client.robot import Robot
from agent_client.zmq_transport import ZmqTransport

FORK = "02:00:00:00:00:00:00:01"


class ForkDriver:
    """A dead end lies to the north, and the goal to the east."""

    sighting = Sighting(tag=FORK, exits=[0, 90])

    async def sense(self):
        return self.sighting

    async def follow(self, exit_label):
        if exit_label == 0:
            self.sighting = Sighting(tag=FORK, exits=[0, 90], entry=0, distance=4)
        else:
            self.sighting = Sighting(tag=None, exits=[270], entry=270, distance=3, at_goal=True)


async def main():
    agent = Agent(find_policy("cairn"), robot=0, run=random.getrandbits(63), random=random.random)
    directory = StaticDirectory({FORK: "tcp://127.0.0.1:7464"})
    async with ZmqTransport() as transport:
        print(await Robot(agent, ForkDriver(), directory, Link(transport)).run())


asyncio.run(main())
