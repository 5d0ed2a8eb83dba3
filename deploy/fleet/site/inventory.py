"""`inventory.toml`: the one list of a site's boards and robots. People edit it, so changes keep their comments."""

import re
import secrets
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import tomlkit
from pydantic import Field, ValidationError, model_validator
from tomlkit.exceptions import TOMLKitError

from deploy.fleet.site.inventory_errors import complaint, perhaps
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import ExitLabel
from node_daemon.protocol.site import DEFAULT_DIRECTIONS, DEFAULT_PORT, MAX_NODES, Settings, WrittenEUI64
from sim_harness.system.atomic_write import write_atomically

OPERATOR, UNLISTED = "operator", "unlisted"
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,30}$")]  # also a file name and a host name

_NEW = f"""\
# The site's boards and robots. After an edit, run `waycairn fleet init` again and install the new bundles.
format = 1
# The directions that exits are snapped to. Leave it empty if exits are numbers printed on the floor.
directions = {list(DEFAULT_DIRECTIONS)}
# Where multicast is blocked, set this to false and give each node an address = "tcp://HOST:7464".
mdns = true
"""


class Placement(NamedTuple):
    """Where a board must stand."""

    place: str
    role: str
    number: int | None = None


def _name(number: int) -> str:
    return f"n{number:02}"


class Board(Settings):
    name: Name
    eui64: WrittenEUI64
    marker: Annotated[int, Field(ge=0)] | None = None
    place: str | None = None
    address: Annotated[str, Field(pattern=r"^(tcp://\S+:\d{1,5}|ipc://.+)$")] | None = None
    host: str | None = None
    idle: bool = False
    """It has no part in the maze as that is built now."""

    @property
    def tags(self) -> list[str]:
        return [str(tag) for tag in (self.name, self.marker, self.place) if tag is not None]


class Vehicle(Settings):
    name: Name
    number: Annotated[int, Field(ge=0, lt=2**31)]
    revoked: bool = False


class Inventory(Settings):
    format: Literal[1]
    directions: list[ExitLabel] = list(DEFAULT_DIRECTIONS)
    mdns: bool = True
    unit: str | None = None
    scale: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    start: list[str] = []
    goal: list[str] = []
    node: list[Board] = []
    robot: list[Vehicle] = []

    @model_validator(mode="after")
    def _check_unique(self) -> Self:
        names = [(OPERATOR, "Waycairn itself"), (UNLISTED, "Waycairn itself")]
        names += [(each.name, f"[[node]] number {number}") for number, each in enumerate(self.node, 1)]
        names += [(each.name, f"[[robot]] number {number}") for number, each in enumerate(self.robot, 1)]
        for what, values in (
            ("name", names),
            ("EUI-64", [(node.eui64, node.name) for node in self.node]),
            (
                "marker or place",
                [("".join(tag.lower().split()), node.name) for node in self.node for tag in node.tags],
            ),
            ("robot number", [(str(robot.number), robot.name) for robot in self.robot]),
        ):
            owners: dict[str, str] = {}
            for value, owner in values:
                if value in owners:
                    raise ValueError(f"the {what} {value} is used twice: by {owners[value]} and by {owner}")
                owners[value] = owner
        return self

    @property
    def in_use(self) -> list[Board]:
        return [board for board in self.node if not board.idle]

    def hosted_ports(self) -> dict[str, int]:
        """Give each node's port on a computer that hosts it, by the node's name."""
        return {board.name: port for port, board in enumerate(self.node, DEFAULT_PORT + 1)}

    @cached_property
    def _by_tag(self) -> dict[str, Board]:
        return {tag.lower(): board for board in self.node for tag in board.tags}

    @cached_property
    def _by_eui64(self) -> dict[str, Board]:
        return {board.eui64: board for board in self.node}

    def find(self, tag: str) -> EUI64:
        """Find the node with this name, marker, place or EUI-64. An EUI-64 need not be listed."""
        if board := self._by_tag.get(tag.lower()):
            return EUI64.parse(board.eui64)
        try:
            return EUI64.parse(tag)
        except InputError:
            hint = perhaps(tag, [node.name for node in self.node])
            raise InputError(f"the inventory has no node {tag!r}{hint}") from None

    def board(self, tag: str) -> Board:
        if board := self._by_eui64.get(str(self.find(tag))):
            return board
        raise InputError(f"the inventory has no node {tag!r}")

    def find_end(self, tag: str) -> EUI64:
        node = self.find(tag)
        if (board := self._by_eui64.get(str(node))) and board.idle:
            raise InputError(f"{board.name} is idle: it has no place in the maze as that is built now")
        return node

    def name_of(self, eui64: bytes | str) -> str:
        """Give a node's name, or its EUI-64 if it is not listed."""
        written = eui64 if isinstance(eui64, str) else eui64.hex(":")
        return self._by_eui64[written].name if written in self._by_eui64 else written


class InventoryFile:
    def __init__(self, site: Path, create: bool = False) -> None:
        self.path = site / "inventory.toml"
        if not (create or self.path.exists()):
            raise InputError(f"{site} holds no inventory.toml; `waycairn fleet init` makes one")
        try:
            text = self.path.read_text("utf-8-sig") if self.path.exists() else _NEW
            self.document: Any = tomlkit.parse(text)
        except (TOMLKitError, UnicodeDecodeError) as error:
            raise InputError(f"{self.path}: {error}") from error

    def read(self) -> Inventory:
        try:
            return Inventory.model_validate(self.document.unwrap())
        except ValidationError as error:
            raise InputError(f"{self.path}: {complaint(error, self.document.unwrap())}") from error

    def grow_boards(self, count: int, placements: Sequence[Placement]) -> None:
        """Until there are `count` boards and one at each place. A board without a place gets the next one."""
        if max(count, len(placements)) > MAX_NODES:
            raise InputError(f"{max(count, len(placements)):,} boards are past the limit of {MAX_NODES:,}")
        with_markers = not any(
            each.place.isdecimal() for each in placements
        )  # which would be mistaken for them
        self._place_by_number({each.place: each.number for each in placements if each.number}, with_markers)
        boards = self.read().node
        taken = {board.place for board in boards}
        wanted = [each.place for each in reversed(placements) if each.place not in taken]
        for table, board in zip(self.document.get("node", []), boards, strict=True):
            if board.place is None and wanted:
                table["place"] = wanted.pop()
            if "place" in table:
                table.pop("idle", None)
        names, number = (
            {board.name for board in boards},
            max((board.marker or 0 for board in boards), default=0),
        )
        for _ in range(max(count - len(boards), len(wanted))):
            number += 1
            while _name(number) in names:
                number += 1
            self._add_board(number, wanted.pop() if wanted else None, with_markers)

    def place_anew(self, placements: Sequence[Placement]) -> None:
        """For a rebuilt maze. Each board takes the place that has its number, and those left over are idle."""
        for table in self.document.get("node", []):
            table.pop("place", None)
        names = {board.name for board in self.read().node}
        numbers = [each.number or index for index, each in enumerate(placements, 1)]
        numbered = (
            each._replace(number=n if _name(n) in names else None)
            for each, n in zip(placements, numbers, strict=True)
        )
        self.grow_boards(0, list(numbered))
        for table in self.document["node"]:
            if "place" not in table:
                table["idle"] = True

    def host_at(self, host: str) -> None:
        inventory = self.read()
        ports = inventory.hosted_ports()
        self.document["mdns"] = False
        for table, board in zip(self.document.get("node", []), inventory.node, strict=True):
            table["address"] = f"tcp://{host}:{ports[board.name]}"

    def host_beside(self, earlier: Sequence[Board]) -> None:
        """If the `earlier` nodes share one computer, give each new one the next port there."""
        addresses = [(board.address or "").rpartition(":") for board in earlier]
        hosts = {host for host, _, _ in addresses}
        if len(earlier) > 1 and len(hosts) == 1 and (host := hosts.pop()).startswith("tcp://"):
            last_port = max(int(port) for _, _, port in addresses)
            new = [table for table in self.document["node"] if "address" not in table]
            for port, table in enumerate(new, last_port + 1):
                table["address"] = f"{host}:{port}"

    def _place_by_number(self, numbers: Mapping[str, int], with_markers: bool) -> None:
        boards = self.read().node
        tables = dict(zip((board.name for board in boards), self.document.get("node", []), strict=True))
        at, markers = {board.place: board for board in boards}, {board.marker for board in boards}
        for place, number in numbers.items():
            name, board = _name(number), at.get(place)
            if board and (board.name == name or not re.fullmatch(r"n\d+", board.name)):
                continue
            if board or tables.get(name, {}).get("place") is not None:
                held = f"{board.name} there" if board else f"{name} at {tables[name]['place']}"
                raise InputError(
                    f"the plan puts {name} at {place}, but {self.path} has {held}; change one of them, or remove the "
                    "plan's column `node` to keep the site's numbers. If the maze has been rebuilt, give --maze too"
                )
            if name in tables:
                tables[name]["place"] = place
            else:
                self._add_board(number, place, with_markers and number not in markers)

    def _add_board(self, number: int, place: str | None, with_marker: bool) -> None:
        eui64 = EUI64(b"\x02" + secrets.token_bytes(7))  # locally administered
        fields = {
            "name": _name(number),
            "eui64": str(eui64),
            "marker": number if with_marker else None,
            "place": place,
        }
        self._add("node", {key: value for key, value in fields.items() if value is not None})

    def grow_robots(self, count: int) -> None:
        robots = self.read().robot
        first = max((robot.number for robot in robots), default=0) + 1
        for number in range(first, first + count - sum(not robot.revoked for robot in robots)):
            self._add("robot", {"name": f"r{number}", "number": number})

    def revoke(self, name: str) -> None:
        tables = [table for table in self.document.get("robot", []) if table.get("name") == name]
        if not tables:
            raise InputError(f"the inventory has no robot {name!r}")
        tables[0]["revoked"] = True

    def save(self) -> None:
        self.read()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, tomlkit.dumps(self.document))

    def _add(self, kind: str, fields: dict[str, object]) -> None:
        if kind not in self.document:
            self.document[kind] = tomlkit.aot()
        self.document[kind].append(fields)
