"""The shortest ways through a sketch from where the robot stands, by Dijkstra's method."""

from heapq import heappop, heappush

from agent_client.policies.signpost.sketch import BEYOND, OPEN, PASSAGE, PLACES, ByPlace, Sketch

NOWHERE = 2**52


class Survey(Sketch):
    reached: int = 0
    by_distance: ByPlace  # the places reached, nearest first
    distance: ByPlace  # NOWHERE for the others
    via: ByPlace  # the end of the place before, on the way there
    to_work: int = 0  # the least that the way to an open end can be


def survey(sketch: Survey, here: int, fewest: int, planned: int) -> None:
    """It stops at `fewest` places, once those have an open end, the sign, and the end `planned` if that is open."""
    distance, status, next_end = sketch.distance, sketch.status, sketch.next_end
    for place in range(sketch.places + 1):
        distance[place] = NOWHERE
    distance[here] = sketch.via[here] = reached = 0
    heap, to_work, has_open, has_sign = [here], NOWHERE, False, sketch.sign == 0
    aim = sketch.owner[planned] if status[planned] & 3 == OPEN else 0
    while len(heap) and not (reached >= fewest and has_open and has_sign and not aim):
        way, place = divmod(heappop(heap), PLACES)
        if way > distance[place]:
            continue
        sketch.by_distance[reached] = place
        reached, has_sign = reached + 1, has_sign or place == sketch.sign
        aim = 0 if place == aim else aim
        end = sketch.first_end[place]
        while end:
            kind = status[end] & 3
            if place == here and sketch.missed[end]:
                pass
            elif kind == PASSAGE:
                far, onward = sketch.owner[sketch.twin[end]], way + sketch.length[end]
                if onward < distance[far]:
                    distance[far], sketch.via[far] = onward, end
                    heappush(heap, onward * PLACES + far)
            elif kind == OPEN:
                to_work, has_open = min(to_work, way), True
            elif kind == BEYOND:
                to_work = min(to_work, way + sketch.length[end])
            end = next_end[end]
    sketch.reached, sketch.to_work = reached, to_work


def knows_way_to_sign(sketch: Survey) -> bool:
    return sketch.distance[sketch.sign] < NOWHERE


def first_step(sketch: Survey, end: int) -> int:
    """The end to leave by now, in order to get to this one."""
    while sketch.via[sketch.owner[end]]:
        end = sketch.via[sketch.owner[end]]
    return end
