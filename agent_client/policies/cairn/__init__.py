"""`cairn` searches in parallel, seals what is exhausted, and lays a trail from the goal. See docs/reference/cairn.md.

A node's rank is fixed by its first visitor and is higher than that of the node it came from. An exit leads *up*
if the rank at its far end is lower. An exit is *open* unless it leads up or is sealed, and a passage is sealed
only when the node below has no open exit. So open exits always lead from an entrance to the goal.

Robots go down open exits, and come back up when none is left. Nodes cannot talk to each other, so a robot carries
*news* of the node that it leaves, and writes that on the exit by which it enters the next. The first robot at the goal,
the *finder*, walks back toward the entrance, and its news of the goal marks the *trail* that the others follow.

Marks are only advice, though. A robot that runs out of open exits or of credit checks the maze for itself, by
what it remembers, and only that check can end in NO_GOAL.
"""

from agent_client.policies.cairn.choosing import choose
from agent_client.policies.cairn.fields import Carried, Exit, Node, Params, prospect
from agent_client.policies.cairn.marking import commit, take_in
from agent_client.policies.interface import Policy

CAIRN = Policy(
    choose,
    take_in=take_in,
    commit=commit,
    exit=Exit,
    node=Node,
    carried=Carried,
    params=Params,
    stand_in=True,
    prospect=prospect,
    tasks=("search", "cover"),
)
