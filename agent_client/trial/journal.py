"""A robot's own record of one run of its program: a header line, then a line per visit, each synced to disk."""

import json
import os
import time
from collections.abc import Mapping
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, Self

from pydantic import Field
from typing_extensions import TypedDict

from agent_client.agent import Agent
from agent_client.policies.interface import Paint
from agent_client.visit_record import CompletedVisit, VisitRecord
from node_daemon.protocol.errors import bad_paths
from node_daemon.protocol.release import VERSION

_END_OF_LINE = b"}\n"


class Header(TypedDict):
    journal: Literal[1]
    """The format."""
    version: str
    name: str
    robot: int
    run: int
    policy: str
    params: dict[str, float]
    paints: Annotated[dict[str, Paint] | None, Field(default=None)]
    trial: Annotated[int | None, Field(default=None)]
    """If the robot knew it before its first visit."""
    serial: Annotated[int | None, Field(default=None)]
    """Puts one robot's journals in order, which no clock can be trusted to do."""
    history: Annotated[int | None, Field(default=None)]
    """This is the exclusive or of the runs whose journals lay in the folder. It shows which run came just before."""
    counts_cells: Annotated[bool, Field(default=False)]
    """Its distances are in cells, whatever the site's unit."""
    halted: NotRequired[str]
    """As in an entry, for a robot that made no visit."""


class Entry(VisitRecord):
    trial: int | None
    time_s: Annotated[float, Field(allow_inf_nan=False)]
    restarted: bool
    tag: str | None
    forgotten: NotRequired[bool]
    """Set by collection, where the node no longer holds the visit."""
    halted: NotRequired[str]
    """The last entry says why the robot's program halted it, if it did."""


class Journal:
    @bad_paths()
    def __init__(
        self,
        folder: Path,
        name: str,
        agent: Agent,
        policy: str,
        params: dict[str, float],
        paints: dict[str, Paint],
        counts_cells: bool = False,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"robot-{agent.robot}-{agent.run:016x}.jsonl"
        self._agent = agent
        self._released_s: float | None = None
        self.halt_reason: str | None = None
        earlier = list(folder.glob(f"robot-{agent.robot}-{'[0-9a-f]' * 16}.jsonl"))
        self.serial = 1 + len(earlier)
        self.history = reduce(xor, (int(path.stem[-16:], 16) for path in earlier), 0)
        self._file = self.path.open("xb")
        self._write(
            Header(
                journal=1,
                version=VERSION,
                name=name,
                robot=agent.robot,
                run=agent.run,
                policy=policy,
                params=params,
                paints=paints,
                trial=agent.trial,
                serial=self.serial,
                history=self.history,
                counts_cells=counts_cells,
            )
        )

    def record(self, visit: CompletedVisit) -> None:
        """The robot's own clock starts as it leaves its first node. Nothing relies on the time of day."""
        now_s = time.monotonic()
        if self._released_s is None or visit.sighting.restarted:
            self._released_s = now_s
        elapsed_s = round(now_s - self._released_s, 3)
        trial, sighting = self._agent.trial, visit.sighting
        self._write(
            Entry(
                trial=trial,
                time_s=elapsed_s,
                restarted=sighting.restarted,
                tag=sighting.tag,
                **visit.record(),  # type: ignore[typeddict-item]
            )
        )

    def record_halt(self, reason: str) -> None:
        """Add the reason to the last line, so that every line after the header is still a visit."""
        self.halt_reason = reason
        self._file.seek(-len(_END_OF_LINE), os.SEEK_END)
        self._sync(b',"halted":' + json.dumps(reason).encode() + _END_OF_LINE)

    def _write(self, fields: Mapping[str, Any]) -> None:
        self._sync(json.dumps(fields, separators=(",", ":")).encode() + b"\n")

    def _sync(self, text: bytes) -> None:
        self._file.write(text)
        self._file.flush()
        os.fsync(self._file.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
