"""A journal records one run of a robot's program: a header line, then a line per visit, each synced to disk."""

import json
import os
import time
from collections.abc import Mapping
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from pydantic import Field
from typing_extensions import NotRequired, TypedDict

from agent_client.agent import Agent
from agent_client.policies.interface import Paint, TaskName
from agent_client.visit_record import CompletedVisit, VisitRecord
from node_daemon.protocol.errors import path_errors_as_input_errors
from node_daemon.protocol.release import VERSION

STOPPED = "stopped"
"""This is the reason for a halt between nodes that the operator has asked for."""
_END_OF_LINE = b"}\n"


class Header(TypedDict):
    journal: Literal[1]  # the format's version
    version: str
    name: str
    robot: int
    run: int
    policy: str
    params: dict[str, float]
    paints: Annotated[dict[str, Paint] | None, Field(default=None)]
    trial: Annotated[int | None, Field(default=None)]
    """The trial is given if the robot knew it before its first visit."""
    serial: Annotated[int | None, Field(default=None)]
    """The serial number puts one robot's journals in order, which no clock can be trusted to do."""
    history: Annotated[int | None, Field(default=None)]
    """This is the exclusive or of the runs whose journals lay in the folder. It shows which run came just before."""
    counts_cells: Annotated[bool, Field(default=False)]
    """If this is true, the robot's distances are in cells, whatever the site's unit."""
    task: Annotated[TaskName, Field(default="search")]
    halted: NotRequired[str]
    """The header says why the robot's program halted it, if that happened before its first visit."""


class JournalEntry(VisitRecord):
    trial: int | None
    time_s: Annotated[float, Field(allow_inf_nan=False)]
    restarted: bool
    tag: str | None
    forgotten: NotRequired[bool]
    """Collection sets this key where the node no longer holds the visit."""
    halted: NotRequired[str]
    """The last entry says why the robot's program halted it, if it did."""


class Journal:
    @path_errors_as_input_errors()
    def __init__(self, folder: Path, name: str, agent: Agent, policy_name: str, counts_cells: bool) -> None:
        """Create the file of the robot with this `name`, and write its header."""
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"robot-{agent.robot}-{agent.run:016x}.jsonl"
        self._agent = agent
        self._released_s: float | None = None
        self.halt_reason: str | None = None
        earlier = list(folder.glob(f"robot-{agent.robot}-{'[0-9a-f]' * 16}.jsonl"))
        self.serial = 1 + len(earlier)
        self.history = reduce(xor, (int(path.stem[-16:], 16) for path in earlier), 0)
        self._file = self.path.open("xb")
        header = Header(
            journal=1,
            version=VERSION,
            name=name,
            robot=agent.robot,
            run=agent.run,
            policy=policy_name,
            params=dict(agent.params or {}),
            paints=agent.policy.paints,
            trial=agent.trial,
            serial=self.serial,
            history=self.history,
            counts_cells=counts_cells,
            task=cast(TaskName, agent.task),
        )
        self._write_line(header)

    def record(self, visit: CompletedVisit) -> None:
        """Add a line for the visit. Its time counts from the robot's first node; nothing relies on the time of day."""
        now_s = time.monotonic()
        if self._released_s is None or visit.sighting.restarted:
            self._released_s = now_s
        entry = JournalEntry(
            trial=self._agent.trial,
            time_s=round(now_s - self._released_s, 3),
            restarted=visit.sighting.restarted,
            tag=visit.sighting.tag,
            **visit.record(),  # type: ignore[typeddict-item]
        )
        self._write_line(entry)

    def record_halt(self, reason: str) -> None:
        """Add the reason to the last line, so that every line after the header is still a visit.

        Only `close` syncs it, because the wheels may still be turning, and a memory card can take a second.
        """
        self.halt_reason = reason
        self._file.seek(-len(_END_OF_LINE), os.SEEK_END)
        self._file.write(b',"halted":' + json.dumps(reason).encode() + _END_OF_LINE)
        self._file.flush()

    def _write_line(self, fields: Mapping[str, Any]) -> None:
        self._file.write(json.dumps(fields, separators=(",", ":")).encode() + b"\n")
        self._sync()

    def _sync(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._sync()
