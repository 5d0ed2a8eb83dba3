"""`signpost`: each node keeps a sketch of its neighbourhood, which robots read and renew. docs/signpost.md explains it.

A robot adds the node's sketch to its own, heads for the nearest exit that nobody is known to have come back from, and
leaves the node the part of what it knows that lies nearest. A sketch is only advice: following it costs credit, and
only the check can end in NO_GOAL.
"""

from agent_client.policies.interface import Policy
from agent_client.policies.signpost.arriving import take_in
from agent_client.policies.signpost.choosing import choose
from agent_client.policies.signpost.leaving import commit
from agent_client.policies.signpost.marks import Carried, Exit, Node, Params, prospect

SIGNPOST = Policy(
    choose,
    take_in=take_in,
    commit=commit,
    exit=Exit,
    node=Node,
    carried=Carried,
    params=Params,
    prospect=prospect,
)
