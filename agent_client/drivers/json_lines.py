"""The driver for any firmware that speaks the JSON-lines protocol of docs/firmware.md."""

import json
import logging
import secrets
from collections.abc import Sequence
from itertools import count
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agent_client.drivers.compass import snap, snap_all
from agent_client.drivers.interface import DriverError, Manner, Sighting
from agent_client.drivers.lines import Lines
from node_daemon.protocol.errors import first_problem, printable
from node_daemon.protocol.messages import MAX_EXITS

_log = logging.getLogger(__name__)


class _Senses(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: int
    exits: Annotated[list[float], Field(max_length=MAX_EXITS)]
    tag: str | int | None = None
    position: tuple[int, int] | None = None
    entry: float | None = None
    distance: Annotated[float, Field(ge=0, le=1e9)] = 0
    at_goal: bool = False
    blocked: bool = False
    restarted: bool = False


class JsonDriver:
    def __init__(self, lines: Lines, directions: Sequence[int]) -> None:
        self._lines = lines
        self._directions = directions
        self._ids = count(
            secrets.randbits(30)
        )  # a reply meant for an earlier run of this program will not match

    async def sense(self) -> Sighting:
        try:
            senses = _Senses.model_validate(await self._ask("sense"))
        except ValidationError as error:
            raise DriverError(f"the robot's answer to `sense` is wrong: {first_problem(error)}") from None
        tag = "{},{}".format(*senses.position) if senses.tag is None and senses.position else senses.tag
        exits = snap_all(senses.exits, self._directions)
        entry = None if senses.entry is None else snap(senses.entry, self._directions)
        if entry is not None and entry not in exits:
            exits.append(entry)  # it has just come through there
        flags = senses.at_goal, senses.blocked, senses.restarted
        return Sighting(None if tag is None else str(tag), exits, entry, senses.distance, *flags)

    async def follow(self, exit_label: int) -> None:
        await self._ask("follow", exit=exit_label)

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        await self._ask("follow", exit=exit_label, manner=manner._asdict())

    def finish(self, ending: str) -> None:
        self._lines.send(json.dumps({"id": next(self._ids), "op": "finish", "ending": ending}))

    async def _ask(self, op: str, **fields: object) -> dict[str, Any]:
        request_id = next(self._ids)
        self._lines.send(json.dumps({"id": request_id, "op": op, **fields}))
        deadline_s = self._lines.deadline()
        while True:
            line = await self._lines.receive(op, deadline_s)
            try:
                reply = json.loads(line)
            except (ValueError, RecursionError):
                reply = None
            if not isinstance(reply, dict) or reply.get("id") != request_id:
                _log.warning("robot: %s", printable(line[:200]))  # a boot message or a debugging print
            elif "error" in reply:
                raise DriverError(f"the robot could not {op}: {reply['error']}")
            elif reply.get("busy"):
                deadline_s = self._lines.deadline()
            else:
                return reply
