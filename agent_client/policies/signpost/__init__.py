"""`signpost`: each node keeps a sketch of its neighbourhood, which robots read and renew. docs/signpost.md explains it.

A robot adds the node's sketch to its own, heads for the nearest exit that nobody is known to have come back from, and
leaves the node the part of what it knows that lies nearest. It also keeps up `cairn`'s marks, and where the sketch
has no advice, `cairn` decides. Following a sketch costs credit like any advice, so only the check can end in NO_GOAL.
"""

from agent_client.policies.cairn.marks import prospect
from agent_client.policies.interface import Policy
from agent_client.policies.signpost.arriving import take_in
from agent_client.policies.signpost.choosing import choose
from agent_client.policies.signpost.leaving import commit
from agent_client.policies.signpost.marks import Carried, Exit, Node, Params

SIGNPOST = Policy(
    choose,
    take_in=take_in,
    commit=commit,
    exit=Exit,
    node=Node,
    carried=Carried,
    params=Params,
    stand_in=True,
    prospect=prospect,
)
