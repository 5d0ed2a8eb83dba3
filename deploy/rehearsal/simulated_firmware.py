"""A robot's body in a maze, answering either line protocol. No I/O: a line in, a line or nothing out."""

import json
from collections.abc import Callable, Mapping
from typing import Protocol

from sim_harness.mazes.graph import rounded
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze, NodePlacement, place_nodes


class LineBody(Protocol):
    distance: float

    @property
    def at_goal(self) -> bool: ...

    def answer(self, line: str) -> str | None: ...


class MmsBody:
    """Like mms, it says nothing to a command that it does not know."""

    def __init__(self, maze: Grid) -> None:
        self._maze = maze
        self._cell, self._heading = maze.starts[0], 0
        self.distance: float = 0
        self.reset_pressed = False

    @property
    def at_goal(self) -> bool:
        return self._cell in self._maze.goals

    def answer(self, line: str) -> str | None:
        match line.split():
            case ["mazeWidth"]:
                return str(self._maze.width)
            case ["mazeHeight"]:
                return str(self._maze.height)
            case ["wallFront" | "wallRight" | "wallBack" | "wallLeft" as command]:
                return json.dumps(
                    self._walled(["wallFront", "wallRight", "wallBack", "wallLeft"].index(command))
                )
            case ["turnLeft" | "turnRight" as command]:
                self._heading = (self._heading + (1 if command == "turnRight" else 3)) % 4
                return "ack"
            case ["moveForward"]:
                return self._move(1)
            case ["moveForward", cells] if cells.isdecimal() and len(cells) < 10:
                return self._move(int(cells))
            case ["wasReset"]:
                return json.dumps(self.reset_pressed)
            case ["ackReset"]:
                self._cell, self._heading, self.reset_pressed = self._maze.starts[0], 0, False
                return "ack"
        return None

    def _walled(self, turn: int) -> bool:
        return not self._maze.sides[self._cell] >> (self._heading + turn) % 4 & 1

    def _move(self, cells: int) -> str:
        for _ in range(cells):
            if self._walled(0):
                return "crash"
            self._cell += self._maze.offsets[self._heading]
            self.distance += 1
        return "ack" if cells else "crash"


class JsonBody:
    """It leaves it to the node to say where the goal is. After `finish`, somebody carries it back to the start."""

    def __init__(
        self,
        maze: Maze,
        placement: NodePlacement = "junctions",
        tags: Mapping[str, str] | None = None,
        scale: float = 1,
    ) -> None:
        """`tags` are by place. Without them, a node's tag is its place."""
        self._maze, self._layout = maze, place_nodes(maze, placement)
        self._tags, self._scale = tags, scale
        self._node = self._layout.starts[0]
        self._came_by: int | None = None
        self._has_finished = False
        self.distance: float = 0
        self.on_finish: Callable[[], object] = lambda: None

    @property
    def at_goal(self) -> bool:
        return self._node in self._layout.goals

    def answer(self, line: str) -> str | None:
        layout = self._layout
        try:
            request = json.loads(line)
        except ValueError:
            request = None
        reply: dict[str, object]
        match request:
            case {"op": "finish"}:
                if not self._has_finished and self.distance:
                    self.on_finish()
                self._has_finished = True
                return None
            case {"op": "sense"}:
                if self._has_finished:
                    self._node, self._came_by, self.distance, self._has_finished = (
                        layout.starts[0],
                        None,
                        0,
                        False,
                    )
                place, came_by = self._maze.place(layout.cell[self._node]), self._came_by
                reply = {
                    "tag": place if self._tags is None else self._tags.get(place),
                    "exits": layout.labels(self._node),
                }
                if came_by is not None:
                    reply |= {
                        "entry": layout.label[layout.back[came_by]],
                        "distance": rounded(layout.length[came_by] * self._scale),
                    }
            case {"op": "follow", "exit": label} if label in layout.labels(self._node):
                self._came_by = taken = layout.exit_labelled(self._node, label)
                self._node = layout.target[taken]
                self.distance += layout.length[taken]
                reply = {}
            case _:
                reply = {"error": "no such JSON request or exit; for mms, give --protocol mms"}
        return json.dumps({"id": request.get("id") if isinstance(request, dict) else None, **reply})
