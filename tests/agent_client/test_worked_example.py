"""Algorithms 1 and 2 at one node with exits 0, 90 and 180, worked out from the paper's equations.

With ε = 0 a robot takes a highest Q = γ/N, an untried exit counting 0. A draw of 0 picks the first of the
ties, and a draw of 0.99 the last.

    visit robot  r          γ + r       N before  Q                 draw  e          N after
    1     A      0  0  0     0  0  0    0 0 0      0     0     0    0     1 0 0      1 0 0
    2     B      0  0  0     0  0  0    1 0 0      0     0     0    0     1 0 0      2 0 0
    3     A     -1  0  0    -1  0  0    2 0 0     -1/2   0     0    0.99  0 0 1      2 0 1
    4     A      0  0 -1    -1  0 -1    2 0 1     -1/2   0    -1    0     0 1 0      2 1 1
    5     A      0 -1  0    -1 -1 -1    2 1 1     -1/2  -1    -1    0.99  1 0 0      3 1 1
    6     B     -1  0  0    -2 -1 -1    3 1 1     -2/3  -1    -1    0.99  1 0 0      4 1 1

In visit 5 exit 90 would still have Q = 0, and win, if the robot did not count its own r first.
"""

from agent_client.agent import Agent, Edge
from agent_client.drivers.interface import Sighting
from agent_client.policies.paper import PAPER
from node_daemon.memory import Memory
from node_daemon.node import Node
from node_daemon.protocol.codec import decode_reply, encode
from tests.frames import NODE, OTHER

VISITS = [
    ("A", 0.00, [0, 0, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]),
    ("B", 0.00, [0, 0, 0], [1, 0, 0], [2, 0, 0], [0, 0, 0]),
    ("A", 0.99, [-1, 0, 0], [0, 0, 1], [2, 0, 1], [-1, 0, 0]),
    ("A", 0.00, [0, 0, -1], [0, 1, 0], [2, 1, 1], [-1, 0, -1]),
    ("A", 0.99, [0, -1, 0], [1, 0, 0], [3, 1, 1], [-1, -1, -1]),
    ("B", 0.99, [-1, 0, 0], [1, 0, 0], [4, 1, 1], [-2, -1, -1]),
]


def test_six_visits():
    node, draws = Node(Memory(NODE)), []
    agents = {
        name: Agent(PAPER, robot=number, run=0, random=lambda: draws[-1], params={"epsilon": 0})
        for number, name in enumerate("AB")
    }

    def ask(request):
        ((_, reply),) = node.receive(b"", encode(0, request), 0)
        return decode_reply(reply)[1]

    for name, draw, r, e, n, gamma in VISITS:
        draws.append(draw)
        agent = agents[name]
        depart = agent.decide(Sighting(None, [180, 0, 90]), NODE, ask(agent.arrive(NODE))).depart
        assert (depart["exits"], depart["r"], depart["e"]) == ([0, 90, 180], r, e)
        reply = ask(depart)
        assert (reply["n"], reply["gamma"]) == (n, gamma)

    agents["A"].decide(Sighting(None, [270]), OTHER, None)
    assert agents["A"].edges == {NODE: Edge(0, to=OTHER), OTHER: Edge(270)}
