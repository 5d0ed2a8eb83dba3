"""This checker finds collisions in an event log from places alone. It imports nothing of the product."""

from itertools import combinations, groupby


def collisions(events, lanes):
    """Yield a line for two robots in one place, for two that swap, and for any that jumps."""
    where = {}
    moves = (event for event in events if event["event"] == "body" and event["state"] != "waits")
    for step, group in groupby(moves, key=lambda event: event["step"]):
        hops = []
        for event in group:
            robot, before = event["robot"], where.pop(event["robot"], None)
            if event["state"] == "leaves":
                continue
            place = (tuple(map(int, event["place"].split(","))), event["lane"] if lanes == 2 else None)
            for other, (cell, lane) in where.items():
                if cell == place[0] and (lane is None or place[1] is None or lane == place[1]):
                    yield f"step {step}: robots {robot} and {other} are both at {cell}"
            if before and sum(abs(a - b) for a, b in zip(before[0], place[0], strict=True)) > 1:
                yield f"step {step}: robot {robot} jumps from {before} to {place}"
            where[robot] = place
            hops.append((robot, before, place))
        for (one, left, reached), (other, *hop) in combinations(hops, 2):
            if one == other:
                if left:
                    yield f"step {step}: robot {one} moves twice"
            elif hop == [reached, left]:
                yield f"step {step}: robots {one} and {other} swap"
