import waycairn


def fewest_departures(visit, exits, node, carried, params):
    if visit.at_goal:
        return waycairn.REST, "at the goal"
    best = 0
    for row, exit in enumerate(exits):
        if exit.n < exits[best].n:
            best = row
    return best, "least taken"


Fewest = waycairn.Policy(fewest_departures)
print(waycairn.run("kruskal:6x6", policy=Fewest, engine="memory").last_arrival)


from enum import Enum, auto
from typing import Annotated

from waycairn import FAR, Between, Exit, Means, Private, Shown, State


class Mood(Enum):
    SEARCHING = auto()
    RETURNING = auto()


class MyExit(Exit):
    dead: Annotated[bool, Shown.SEALED] = False  # a mark: the node keeps it for all robots
    to_goal: Annotated[float, Shown.TRAIL, Means("The distance to the goal this way")] = FAR
    my_tries: Private[int] = 0  # each robot keeps its own


class MyCarried(State):
    mood: Mood = Mood.SEARCHING


class MyParams(State):
    patience: Annotated[float, Between(0, 10)] = 2


Mine = waycairn.Policy(fewest_departures, exit=MyExit, carried=MyCarried, params=MyParams)


from waycairn import LabelledExit, Note, Numbers, Size


class Guests(State):
    book: Note


class Recent(State):
    visits: int = 0
    nodes: Annotated[Numbers, Size(8)]


def sign(row, visit, exits, node, carried, params):
    node.book[visit.robot % 128] = exits[row].label + 1
    carried.nodes[carried.visits % 8] = visit.node
    carried.visits += 1


Signing = waycairn.Policy(fewest_departures, commit=sign, exit=LabelledExit, node=Guests, carried=Recent)
