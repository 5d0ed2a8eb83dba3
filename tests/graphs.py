"""This runs real agents and nodes on any multigraph, with robots of any speed. It shares nothing with the engines."""

import random
from heapq import heapify, heappop, heappush

from hypothesis import strategies as st

from agent_client.agent import Agent
from agent_client.drivers.interface import Sighting
from node_daemon.memory import Memory
from node_daemon.node import Node
from node_daemon.protocol.codec import decode_reply, encode
from node_daemon.protocol.eui64 import EUI64


class Graph:
    def __init__(self, size, passages, dead_ends=()):
        """`passages` are (node, node, length); `dead_ends` are (node, length there and back)."""
        self.exits = [[] for _ in range(size)]  # far node, its exit, length
        for one, other, length in passages:
            out, back = len(self.exits[one]), len(self.exits[other]) + (one == other)
            self.exits[one].append((other, back, length))
            self.exits[other].append((one, out, length))
        for node, length in dead_ends:
            self.exits[node].append((node, len(self.exits[node]), length))
        self.nodes = [Node(Memory(EUI64(node.to_bytes(8, "big")))) for node in range(size)]

    def __repr__(self):
        return f"Graph({self.exits})"

    def ask(self, node, request):
        ((_, frame),) = self.nodes[node].receive(b"", encode(0, request), 0)
        return decode_reply(frame)[1]

    def send(self, policy, starts, goals, *, robots, seed, hint=None, gap=0, spread=0):
        """Send a swarm through the graph, and return each robot's ending and the distance that it travelled."""
        draw = random.Random(seed)
        agents = [
            Agent(policy, robot=n, run=seed, random=draw.random, swarm_size=hint) for n in range(robots)
        ]
        pace = [1 + spread * draw.random() for _ in agents]
        due = [(number * gap, number, starts[number % len(starts)], None, 0, 0) for number in range(robots)]
        heapify(due)
        endings, budget = [], 100 * robots * (sum(map(len, self.exits)) + 1)
        while due:
            assert (budget := budget - 1) > 0, "the robots do not stop"
            time, number, node, entry, distance, total = heappop(due)
            agent, eui64 = agents[number], self.nodes[node].memory.node
            sighting = Sighting(None, range(len(self.exits[node])), entry, distance, node in goals)
            decision = agent.decide(sighting, eui64, self.ask(node, agent.arrive(eui64)))
            assert self.ask(node, decision.depart)["op"] == "routing"
            if decision.exit is None:
                endings.append((decision.ending, total))
            else:
                far, back, length = self.exits[node][decision.exit]
                heappush(due, (time + length * pace[number], number, far, back, length, total + length))
        return endings


@st.composite
def graphs(draw, max_size=25):
    """Draw a connected graph, with loops, parallel passages, self-loops and dead ends."""
    size = draw(st.integers(1, max_size))
    node, length = st.integers(0, size - 1), st.integers(0, 9) | st.floats(0.01, 50)
    tree = [(draw(st.integers(max(0, new - 4), new - 1)), new, draw(length)) for new in range(1, size)]
    extra = draw(st.lists(st.tuples(node, node, length), max_size=min(25, 2 * size)))
    return Graph(size, tree + extra, draw(st.lists(st.tuples(node, length), max_size=5)))
