"""This is `signpost` for round trips in a maze that may change. See docs/reference/tasks.md.

A ferry keeps the same sketch as a searching robot, and explores by it in the same way while it knows no route. It
differs in this:

- It needs the way to two *termini*, the goal and its home. Where its sketch does not reach one, a node's note points to
  the place at which the way leaves that node's sketch (ways.py).
- A passage that closes stays in the sketch. The closure has a date, and is tried again after a while (closures.py).
- On some legs it *scouts*: it takes open exits near its route, which may be short cuts (choosing.py).
- If the goal has moved, or the robot gets nowhere for long, it begins a new *search*. All sketches of earlier searches
  are void, so no mistake lasts for ever (updates.py).

It never seals a branch, since the next goal may lie there, and it never gives up.
"""

from agent_client.policies.interface import Policy
from agent_client.policies.signpost.ferry.choosing import choose
from agent_client.policies.signpost.ferry.fields import Carried, Node
from agent_client.policies.signpost.ferry.updates import commit, take_in
from agent_client.policies.signpost.fields import Exit, Params

FERRY = Policy(
    choose,
    take_in=take_in,
    commit=commit,
    exit=Exit,
    node=Node,
    carried=Carried,
    params=Params,
    stand_in=True,
    tasks=("ferry",),
)
