"""Under `signpost`, each node holds a *sketch*: a small map of its surroundings. See docs/reference/signpost.md.

A robot carries a larger sketch of its own (sketch.py). At each visit it:

1. merges the node's sketch into its own (note.py), and adds what it has seen for itself (sketch_updates.py);
2. finds the shortest routes through its sketch;
3. heads for the goal if it knows a route there, or else for the nearest exit that nobody is known to have come back
   from (choosing.py). A robot that has just learnt the route first carries it to the others (heralds.py);
4. writes the nearest part of what it knows to the node, with where it is heading, so others go elsewhere (note.py).

Two files deal with poor senses: untagged.py with junctions that have no name, and odometer.py with wrong lengths.

It also keeps up the marks of the simpler rule `cairn`, which decides where the sketch does not help. Sketches and marks
may be wrong, so a robot follows them only for a limited number of moves, its *credit*. It then searches for itself
(no_goal_check.py), and only that search may conclude that there is no goal.

To cover a maze is to search it until no exit is open. Round trips take a rule of their own, in the folder `ferry`.
"""

from dataclasses import replace

from agent_client.policies.cairn import CAIRN
from agent_client.policies.signpost.choosing import choose
from agent_client.policies.signpost.ferry import FERRY
from agent_client.policies.signpost.fields import Carried, Exit, Node, Params
from agent_client.policies.signpost.sketch_updates import commit, take_in

SIGNPOST = replace(
    CAIRN,
    choose=choose,
    take_in=take_in,
    commit=commit,
    exit=Exit,
    node=Node,
    carried=Carried,
    params=Params,
    tasks=("search", "ferry", "cover"),
    ferry=FERRY,
)
