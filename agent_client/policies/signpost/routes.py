"""The shortest routes through a sketch, from where the robot stands, are found here by Dijkstra's method."""

from heapq import heappop, heappush

from agent_client.policies.signpost.sketch import BEYOND, KIND_MASK, OPEN, PASSAGE, PLACES, ByPlace, Sketch

UNREACHED = 2**52


class RoutedSketch(Sketch):
    """A routed sketch also holds what `find_routes` last found."""

    reached: int = 0
    by_distance: ByPlace  # the places reached, nearest first
    distance: ByPlace  # UNREACHED for the others
    via: ByPlace  # the end by which the route there leaves the place before
    to_open_end: int = 0  # a lower bound on the distance to an open end


def find_routes(sketch: RoutedSketch, here: int, fewest: int, planned_end: int) -> None:
    """Search from `here` until `fewest` places, an open end, the waypoint and an open `planned_end` are reached."""
    distance, status, next_end = sketch.distance, sketch.status, sketch.next_end
    for place in range(sketch.places + 1):
        distance[place] = UNREACHED
    distance[here] = sketch.via[here] = reached = 0
    to_open_end, has_open_end = UNREACHED, False
    waypoint = sketch.waypoint  # this and the next become 0 once they are reached
    planned_place = sketch.owner[planned_end] if status[planned_end] & KIND_MASK == OPEN else 0
    heap = [here]  # each entry is a distance times PLACES, plus a place
    while len(heap) and (reached < fewest or not has_open_end or waypoint != 0 or planned_place != 0):
        so_far, place = divmod(heappop(heap), PLACES)
        if so_far > distance[place]:
            continue
        sketch.by_distance[reached] = place
        reached += 1
        if place == waypoint:
            waypoint = 0
        if place == planned_place:
            planned_place = 0
        end = sketch.first_end[place]
        while end:
            kind = status[end] & KIND_MASK
            if place == here and sketch.missed[end]:
                pass  # the robot cannot leave by an exit that it does not see
            elif kind == PASSAGE:
                far, onward = sketch.owner[sketch.twin[end]], so_far + sketch.length[end]
                if onward < distance[far]:
                    distance[far], sketch.via[far] = onward, end
                    heappush(heap, onward * PLACES + far)
            elif kind == OPEN:
                to_open_end, has_open_end = min(to_open_end, so_far), True
            elif kind == BEYOND:
                to_open_end = min(to_open_end, so_far + sketch.length[end])
            end = next_end[end]
    sketch.reached, sketch.to_open_end = reached, to_open_end


def reaches_waypoint(sketch: RoutedSketch) -> bool:
    return sketch.distance[sketch.waypoint] < UNREACHED


def first_step(sketch: RoutedSketch, end: int) -> int:
    """Return the end by which to leave the robot's place, in order to get to the given one."""
    while sketch.via[sketch.owner[end]]:
        end = sketch.via[sketch.owner[end]]
    return end
