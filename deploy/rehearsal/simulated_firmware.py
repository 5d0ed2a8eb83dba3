"""A simulated body moves in a maze, and answers one of the two line protocols. Its caller carries the lines."""

import json
import logging
from collections.abc import Callable, Mapping
from typing import Any

from node_daemon.protocol.errors import InputError, printable
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.graph import round_length
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze, NodePlacement, place_nodes

_QUARTER_TURNS = {"wallFront": 0, "wallRight": 1, "wallBack": 2, "wallLeft": 3, "turnRight": 1, "turnLeft": 3}
_DRAWING_COMMANDS = ("set", "clear")  # so begin setWall, clearAllText and the like, which have no reply

_log = logging.getLogger(__name__)


class MmsBody:
    """This body answers as the mms simulator does. It gives no reply to a command that it does not know, but warns."""

    def __init__(self, maze: Maze) -> None:
        if not isinstance(maze, Grid) or maze.frame != CoordinateFrame() or maze.starts[0] != 0:
            raise InputError("an mms robot needs a micromouse maze, and starts at 0,0")
        self._maze = maze
        self._cell = maze.starts[0]
        self._heading = 0  # in quarter turns clockwise from north
        self.distance: float = 0
        self.reset_pressed = False
        self._last_unknown = ""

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
                return json.dumps(self._has_wall((self._heading + _QUARTER_TURNS[command]) % 4))
            case ["turnLeft" | "turnRight" as command]:
                self._heading = (self._heading + _QUARTER_TURNS[command]) % 4
                return "ack"
            case ["moveForward"]:
                return self._move(1)
            case ["moveForward", cells] if cells.isdecimal() and len(cells) < 10:
                return self._move(int(cells))
            case ["wasReset"]:
                return json.dumps(self.reset_pressed)
            case ["ackReset"]:
                self._cell, self._heading = self._maze.starts[0], 0
                self.reset_pressed = False
                return "ack"
            case [command, *_] if not command.startswith(_DRAWING_COMMANDS) and command != self._last_unknown:
                self._last_unknown = command
                advice = "; for JSON lines, give --protocol json" if command.startswith("{") else ""
                _log.warning(
                    "the mms body does not know `%s`, and gives no reply%s",
                    printable(line.strip()[:80]),
                    advice,
                )
        return None

    def _has_wall(self, direction: int) -> bool:
        return not self._maze.sides[self._cell] & (1 << direction)  # a cell has a bit for each open side

    def _move(self, cells: int) -> str:
        for _ in range(cells):
            if self._has_wall(self._heading):
                return "crash"
            self._cell += self._maze.offsets[self._heading]
            self.distance += 1
        return "ack" if cells else "crash"


class JsonBody:
    """This body answers JSON lines, and does not sense the goal. After `finish` it is carried back to the start."""

    def __init__(
        self,
        maze: Maze,
        placement: NodePlacement = "junctions",
        tags: Mapping[str, str] | None = None,
        scale: float = 1,
    ) -> None:
        """The `tags` are by place. Without them, a node's tag is its place."""
        self._maze, self._layout = maze, place_nodes(maze, placement)
        self._tags, self._scale = tags, scale
        self.on_finish: Callable[[], object] = lambda: None
        self._put_at_start()

    def _put_at_start(self) -> None:
        self._node = self._layout.starts[0]
        self._came_by: int | None = None
        self._has_finished = False
        self.distance: float = 0

    @property
    def at_goal(self) -> bool:
        return self._node in self._layout.goals

    def stop_short(self, steps: float) -> None:
        """Take back the last `steps` of the passage just followed, since `finish` came before they were driven."""
        assert self._came_by is not None
        self._node = self._layout.target[self._layout.back[self._came_by]]
        self.distance = round(self.distance - steps, 2)

    def answer(self, line: str) -> str | None:
        layout = self._layout
        request = request_in(line)
        reply: dict[str, object] = {"id": request.get("id")}
        match request:
            case {"op": "finish"}:
                if not self._has_finished and self._came_by is not None:
                    self.on_finish()
                self._has_finished = True
                return None
            case {"op": "sense"}:
                if self._has_finished:
                    self._put_at_start()
                place = self._maze.place(layout.cell[self._node])
                reply["tag"] = place if self._tags is None else self._tags.get(place)
                reply["exits"] = layout.labels(self._node)
                if self._came_by is not None:
                    reply["entry"] = layout.label[layout.back[self._came_by]]
                    reply["distance"] = round_length(layout.length[self._came_by] * self._scale)
            case {"op": "follow", "exit": label} if label in layout.labels(self._node):
                self._came_by = layout.exit_labelled(self._node, label)
                self._node = layout.target[self._came_by]
                self.distance += layout.length[self._came_by]
            case _:
                reply["error"] = "no such JSON request or exit; for mms, give --protocol mms"
        return json.dumps(reply)


def request_in(line: str) -> dict[str, Any]:
    """Return the JSON object that the line holds, or an empty one."""
    try:
        request = json.loads(line)
    except ValueError:
        return {}
    return request if isinstance(request, dict) else {}
