"""This module runs a robot's program against a simulated body, over pipes or a pseudo-terminal."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from agent_client.drivers.firmware_lines import MAX_LINE_BYTES
from deploy.fleet.site.inventory import Inventory
from deploy.rehearsal.simulated_firmware import JsonBody, MmsBody, request_in
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.saving import saved_maze_in

PORT = "{port}"
Body = JsonBody | MmsBody


def maze_options_of_site(site: Path, inventory: Inventory, given: dict[str, Any]) -> dict[str, Any]:
    """Add the site's maze to a run's options, and its start, goal and placement of nodes unless those are given."""
    if not (file := saved_maze_in(site)):
        raise InputError(f"the site {site} has no maze; give `waycairn fleet init` one with --maze")
    options = given | {"maze": str(file)}
    for role, names in (("start", inventory.start), ("goal", inventory.goal)):
        places = (inventory.place_of(inventory.find(name)) for name in given[role] or names)
        options[role] = [place for place in places if place]
    placed = {board.place for board in inventory.node} - {None}
    is_in_every_cell = len(placed) == load_maze(str(file), needs_ends=False).cells
    return options | {"nodes": given["nodes"] or ("cells" if is_in_every_cell else "junctions")}


def play_and_report(body: Body, command: Sequence[str], step_s: float, say: Callable[[str], object]) -> bool:
    """Play the body, and say where it is after each trial. Return whether the program did its task."""
    is_search = not any(word.startswith("--task") for word in command) or "search" in " ".join(command)

    def report() -> None:
        where = f"is {'at' if body.at_goal else 'not at'} the goal" if is_search else "stopped"
        say(f"the body {where} after {body.distance:.12g} steps")

    if "--wait" in command and isinstance(body, JsonBody):
        body.on_finish = report
    status = play(body, command, step_s)
    report()
    return status == 0 and (body.at_goal or not is_search)


def play(body: Body, command: Sequence[str], step_s: float = 0) -> int:
    """Answer a program until it ends, and return its exit status. `{port}` in the command becomes a serial port."""
    if any(PORT in word for word in command):
        return _play_serial(body, command, step_s)
    pipe = subprocess.PIPE
    with suppress(BrokenPipeError), subprocess.Popen(command, stdin=pipe, stdout=pipe) as program:
        assert program.stdout is not None
        assert program.stdin is not None
        _answer_lines(body, program.stdout, program.stdin, step_s)
    return program.wait()


def _play_serial(body: Body, command: Sequence[str], step_s: float) -> int:
    import tty  # absent on Windows

    firmware, port = os.openpty()
    tty.setraw(port)
    with os.fdopen(firmware, "rb") as lines, os.fdopen(os.dup(firmware), "wb", buffering=0) as replies:
        answering = threading.Thread(target=_answer_lines, args=(body, lines, replies, step_s), daemon=True)
        answering.start()
        try:
            return subprocess.call([word.replace(PORT, os.ttyname(port)) for word in command])
        finally:
            os.close(port)  # the last end to close, which ends the thread
            answering.join(5)


def _answer_lines(body: Body, lines: IO[bytes], replies: IO[bytes], step_s: float) -> None:
    """Answer each line until the stream closes. A reply comes `step_s` later for each step that the body drove."""
    incoming: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_read_lines, args=(lines, incoming), daemon=True).start()
    held: list[str] = []  # the lines that came during a drive
    with suppress(OSError):
        while line := _next_line(held, incoming):
            before = body.distance
            if not line.strip() or (reply := body.answer(line)) is None:
                continue
            left_s = _drive((body.distance - before) * step_s, incoming, held)
            if left_s and isinstance(body, JsonBody):
                body.stop_short(left_s / step_s)
            else:
                replies.write(reply.encode() + b"\n")
                replies.flush()


def _next_line(held: list[str], incoming: SimpleQueue[str]) -> str:
    return held.pop(0) if held else incoming.get()


def _drive(duration_s: float, incoming: SimpleQueue[str], held: list[str]) -> float:
    """Let the time of a drive pass, and hold the lines that come. After a `finish`, return the seconds still left."""
    arrival_s = time.monotonic() + duration_s
    with suppress(Empty):
        while (left_s := arrival_s - time.monotonic()) > 0:
            held.append(incoming.get(timeout=left_s))
            if request_in(held[-1]).get("op") == "finish":
                return max(arrival_s - time.monotonic(), 0)
    return 0


def _read_lines(lines: IO[bytes], incoming: SimpleQueue[str]) -> None:
    """Queue each line, and an empty text when the stream closes."""
    with suppress(OSError, ValueError):
        while line := lines.readline(MAX_LINE_BYTES):
            incoming.put(line.decode(errors="replace"))
    incoming.put("")
