"""Under `signpost`, robots renew a sketch of its neighbourhood at each node. See docs/reference/signpost.md.

A robot carries a larger sketch of its own (sketch.py). At each visit it:

1. merges the node's sketch into its own (note.py), and adds what it has seen for itself (sketching.py);
2. finds the shortest routes through its sketch;
3. heads for the goal if it knows a route there, or else for the nearest exit that nobody is known to have come back
   from. The first robot at the goal is the *herald*, and goes out again to tell the others (choosing.py);
4. leaves the node the nearest part of what it knows, with its *plan*, so that others head elsewhere (note.py).

It also keeps up `cairn`'s marks, and where the sketch has no advice, `cairn` decides. Following a sketch costs credit
like any advice, so only the check can end in NO_GOAL.
"""

from dataclasses import replace

from agent_client.policies.cairn import CAIRN
from agent_client.policies.signpost.choosing import choose
from agent_client.policies.signpost.fields import Carried, Exit, Node, Params
from agent_client.policies.signpost.sketching import commit, take_in

SIGNPOST = replace(
    CAIRN, choose=choose, take_in=take_in, commit=commit, exit=Exit, node=Node, carried=Carried, params=Params
)
