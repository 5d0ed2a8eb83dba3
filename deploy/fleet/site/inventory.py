"""`inventory.toml` is the one list of a site's boards and robots. People edit it, so changes keep their comments."""

import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import tomlkit
from pydantic import Field, ValidationError, field_validator, model_validator
from tomlkit.exceptions import TOMLKitError
from typing_extensions import Self

from deploy.fleet.site.inventory_errors import explain_invalid, spelling_hint
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import ExitLabel
from node_daemon.protocol.site import DEFAULT_DIRECTIONS, DEFAULT_PORT, MAX_NODES, FrozenModel, WrittenEUI64
from node_daemon.protocol.tags import TagTable, written_uid
from sim_harness.system.atomic_write import write_atomically

# These name the bundles of the operator and of any board that the inventory does not list.
OPERATOR, UNLISTED = "operator", "unlisted"
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,30}$")]  # also a file name and a host name
ARUCO_CODES = 1000  # in the dictionary of the labels' markers

_TEMPLATE = f"""\
# The site's boards and robots. After an edit, run `waycairn fleet init` again and install the new bundles.
format = 1
# The directions that exits are snapped to. Leave it empty if exits are numbers printed on the floor.
directions = {list(DEFAULT_DIRECTIONS)}
# Where multicast is blocked, set this to false and give each node an address = "tcp://HOST:7464".
mdns = true
"""


class Placement(NamedTuple):
    """A plan wants a board at this place. Its role is "start", "goal", both or empty, and its number is optional."""

    place: str
    role: str
    number: int | None = None


class Board(FrozenModel):
    """A board is one `[[node]]` table. An `idle` board has no place in the maze as that is built now."""

    name: Name
    eui64: WrittenEUI64
    marker: int | str | None = None
    """This is a fiducial marker's number, or an RFID tag's UID."""
    aruco: Annotated[int, Field(ge=0, lt=ARUCO_CODES)] | None = None
    """The label shows the ArUco marker with this number, where `marker` cannot be that."""
    place: str | None = None
    address: Annotated[str, Field(pattern=r"^(tcp://\S+:\d{1,5}|ipc://.+)$")] | None = None
    host: str | None = None
    idle: bool = False

    @field_validator("marker")
    @classmethod
    def _check_marker(cls, marker: int | str | None) -> int | str | None:
        if isinstance(marker, str):
            marker = written_uid(marker) or int(marker)
        if isinstance(marker, int) and marker < 0:
            raise ValueError("a marker's number cannot be negative")
        return marker

    @property
    def aruco_number(self) -> int | None:
        """Return the number of the ArUco marker on this board's label, if it has one."""
        if self.aruco is None and isinstance(self.marker, int) and self.marker < ARUCO_CODES:
            return self.marker
        return self.aruco

    @property
    def tags(self) -> list[str]:
        """List the texts, other than its EUI-64, by which a robot or the operator may name this board."""
        return [str(tag) for tag in (self.name, self.marker, self.aruco, self.place) if tag is not None]


class RobotEntry(FrozenModel):
    name: Name
    number: Annotated[int, Field(ge=0, lt=2**31)]
    revoked: bool = False


class Inventory(FrozenModel):
    """The inventory's checked content is read-only. `InventoryFile` makes the changes."""

    format: Literal[1]
    directions: list[ExitLabel] = list(DEFAULT_DIRECTIONS)
    mdns: bool = True
    unit: str | None = None
    scale: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    start: list[str] = []
    goal: list[str] = []
    node: list[Board] = []
    robot: list[RobotEntry] = []

    @model_validator(mode="after")
    def _check_unique(self) -> Self:
        names = [(OPERATOR, "Waycairn itself"), (UNLISTED, "Waycairn itself")]
        names += [(board.name, f"[[node]] number {number}") for number, board in enumerate(self.node, 1)]
        names += [(robot.name, f"[[robot]] number {number}") for number, robot in enumerate(self.robot, 1)]
        _refuse_duplicates("name", names)
        _refuse_duplicates("EUI-64", [(board.eui64, board.name) for board in self.node])
        for board in self.node:  # the table itself refuses tags that a robot could confuse
            if (owner := self.tag_table.find(board.eui64)) not in (None, board.name):
                raise ValueError(
                    f"the EUI-64 of {board.name} could be taken for the marker or place of {owner}"
                )
        _refuse_duplicates("robot number", [(str(robot.number), robot.name) for robot in self.robot])
        return self

    @property
    def in_use(self) -> list[Board]:
        return [board for board in self.node if not board.idle]

    @property
    def active_robots(self) -> list[RobotEntry]:
        return [robot for robot in self.robot if not robot.revoked]

    def hosted_ports(self) -> dict[str, int]:
        """Return each node's port on a computer that hosts it, by the node's name."""
        return {board.name: port for port, board in enumerate(self.node, DEFAULT_PORT + 1)}

    @cached_property
    def robot_names(self) -> dict[int, str]:
        return {robot.number: robot.name for robot in self.robot}

    @cached_property
    def tag_table(self) -> TagTable:
        """Return a table that finds a board's name by any of its tags."""
        return TagTable((tag, board.name) for board in self.node for tag in board.tags)

    @cached_property
    def _by_name(self) -> dict[str, Board]:
        return {board.name: board for board in self.node}

    @cached_property
    def _by_eui64(self) -> dict[str, Board]:
        return {board.eui64: board for board in self.node}

    def find(self, tag: str) -> EUI64:
        """Find the node with this name, marker, place or EUI-64. An EUI-64 need not be listed."""
        if name := self.tag_table.find(tag):
            return EUI64.parse(self._by_name[name].eui64)
        try:
            return EUI64.parse(tag)
        except InputError:
            hint = spelling_hint(tag, [node.name for node in self.node])
            raise InputError(f"the inventory has no node {tag!r}{hint}") from None

    def find_board(self, tag: str) -> Board:
        if board := self._by_eui64.get(str(self.find(tag))):
            return board
        raise InputError(f"the inventory has no node {tag!r}")

    def find_end(self, tag: str) -> EUI64:
        """Find a node that is to be a start or a goal, which an idle board cannot be."""
        node = self.find(tag)
        board = self._by_eui64.get(str(node))
        if board and board.idle:
            raise InputError(f"{board.name} is idle: it has no place in the maze as that is built now")
        return node

    def place_of(self, node: EUI64) -> str | None:
        board = self._by_eui64.get(str(node))
        return board.place if board else None

    def name_of(self, eui64: bytes | str) -> str:
        """Return a node's name, or its EUI-64 if it is not listed."""
        written = eui64 if isinstance(eui64, str) else eui64.hex(":")
        return self._by_eui64[written].name if written in self._by_eui64 else written

    def names_of(self, nodes: Iterable[bytes | str]) -> str:
        return ", ".join(map(self.name_of, nodes))

    def robot_name(self, number: int) -> str:
        return self.robot_names.get(number, f"robot {number}")


class InventoryFile:
    """This edits a site's inventory as a TOML `document`. Nothing is written until `save`."""

    def __init__(self, site: Path, create: bool = False) -> None:
        self.path = site / "inventory.toml"
        if not (create or self.path.exists()):
            raise InputError(f"{site} holds no inventory.toml; `waycairn fleet init` makes one")
        try:
            text = self.path.read_text("utf-8-sig") if self.path.exists() else _TEMPLATE
            self.document: Any = tomlkit.parse(text)
        except (TOMLKitError, UnicodeDecodeError) as error:
            raise InputError(f"{self.path}: {error}") from error

    def read(self) -> Inventory:
        """Check and return the document as it stands, with the changes that are not yet saved."""
        try:
            return Inventory.model_validate(self.document.unwrap())
        except ValidationError as error:
            raise InputError(f"{self.path}: {explain_invalid(error, self.document.unwrap())}") from error

    def grow_boards(self, count: int, placements: Sequence[Placement]) -> None:
        """Add boards until there are `count`, and one at each place. Boards without a place get theirs first."""
        if (needed := max(count, len(placements))) > MAX_NODES:
            raise InputError(f"{needed:,} boards are past the limit of {MAX_NODES:,}")
        # A place that is a number would be mistaken for a marker.
        with_markers = not any(each.place.isdecimal() for each in placements)
        self._place_by_number({each.place: each.number for each in placements if each.number}, with_markers)
        boards = self.read().node
        taken = {board.place for board in boards}
        vacant = [each.place for each in reversed(placements) if each.place not in taken]
        for table in self._node_tables:
            if "place" not in table and vacant:
                table["place"] = vacant.pop()
            if "place" in table:
                table.pop("idle", None)
        names = {board.name for board in boards}
        aruco_numbers = {board.aruco for board in boards}
        number = max((board.marker for board in boards if isinstance(board.marker, int)), default=0)
        for _ in range(max(count - len(boards), len(vacant))):
            number += 1
            while _board_name(number) in names:
                number += 1
            with_marker = with_markers and number not in aruco_numbers
            self._add_board(number, vacant.pop() if vacant else None, with_marker)

    def number_labels(self) -> None:
        """Give an `aruco` number to each board in use whose `marker` cannot be one, while there are any left.

        A number is free if it is no node's tag. They are given from the top, far from those of markers and places.
        """
        inventory = self.read()
        free = [number for number in range(ARUCO_CODES) if not inventory.tag_table.find(str(number))]
        by_name = {_board_name(number): number for number in free}
        if any(board.place and board.place.isdecimal() for board in inventory.node):
            by_name = {}  # a rebuilt maze may need the low numbers for its places
        for board, table in zip(inventory.node, self._node_tables, strict=True):
            if free and board.aruco_number is None and not board.idle:
                # If a UID has replaced `marker = 3`, the label of n03 stays as it was printed.
                number = by_name[board.name] if by_name.get(board.name) in free else free[-1]
                free.remove(number)
                table["aruco"] = number

    def reassign_places(self, placements: Sequence[Placement]) -> None:
        """Give each board the place that has its number in a rebuilt maze. The boards left over become idle."""
        for table in self._node_tables:
            table.pop("place", None)
        names = {board.name for board in self.read().node}
        numbered = []
        for index, placement in enumerate(placements, 1):
            number = placement.number or index
            numbered.append(placement._replace(number=number if _board_name(number) in names else None))
        self.grow_boards(0, numbered)
        for table in self._node_tables:
            if "place" not in table:
                table["idle"] = True

    def host_at(self, host: str) -> None:
        """Turn mDNS off, and give every node a port of its own on this host."""
        ports = self.read().hosted_ports()
        self.document["mdns"] = False
        for table in self._node_tables:
            table["address"] = f"tcp://{host}:{ports[table['name']]}"

    def host_beside(self, earlier: Sequence[Board]) -> None:
        """Give each new node the next port on the computer that hosts all the `earlier` nodes, if one does."""
        addresses = [(board.address or "").rpartition(":") for board in earlier]
        hosts = {host for host, _, _ in addresses}
        if len(earlier) > 1 and len(hosts) == 1 and (host := hosts.pop()).startswith("tcp://"):
            last_port = max(int(port) for _, _, port in addresses)
            new_tables = [table for table in self._node_tables if "address" not in table]
            for port, table in enumerate(new_tables, last_port + 1):
                table["address"] = f"{host}:{port}"

    def grow_robots(self, count: int) -> None:
        """Add robots until `count` of them are not revoked."""
        inventory = self.read()
        first = max(inventory.robot_names, default=0) + 1
        for number in range(first, first + count - len(inventory.active_robots)):
            self._add_table("robot", {"name": f"r{number}", "number": number})

    def revoke(self, name: str) -> None:
        tables = [table for table in self.document.get("robot", []) if table.get("name") == name]
        if not tables:
            raise InputError(f"the inventory has no robot {name!r}")
        tables[0]["revoked"] = True

    def save(self) -> None:
        self.read()  # refuses an invalid document
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, tomlkit.dumps(self.document))

    @property
    def _node_tables(self) -> Any:
        return self.document.get("node", [])

    def _place_by_number(self, numbers: Mapping[str, int], with_markers: bool) -> None:
        """Put at each place the board with that place's number. A board that somebody has renamed stays put."""
        boards = self.read().node
        tables = {table["name"]: table for table in self._node_tables}
        by_place = {board.place: board for board in boards}
        markers = {board.marker for board in boards} | {board.aruco for board in boards}
        for place, number in numbers.items():
            name = _board_name(number)
            occupant = by_place.get(place)
            if occupant and (occupant.name == name or not re.fullmatch(r"n\d+", occupant.name)):
                continue
            if occupant or "place" in tables.get(name, {}):
                clash = f"{occupant.name} there" if occupant else f"{name} at {tables[name]['place']}"
                raise InputError(
                    f"the plan puts {name} at {place}, but {self.path} has {clash}; change one of them, or remove the "
                    "plan's column `node` to keep the site's numbers. If the maze has been rebuilt, give --maze too"
                )
            if name in tables:
                tables[name]["place"] = place
            else:
                self._add_board(number, place, with_markers and number not in markers)

    def _add_board(self, number: int, place: str | None, with_marker: bool) -> None:
        eui64 = EUI64(b"\x02" + secrets.token_bytes(7))  # locally administered
        marker = number if with_marker else None
        fields = {"name": _board_name(number), "eui64": str(eui64), "marker": marker, "place": place}
        self._add_table("node", {key: value for key, value in fields.items() if value is not None})

    def _add_table(self, kind: str, fields: dict[str, object]) -> None:
        if kind not in self.document:
            self.document[kind] = tomlkit.aot()
        self.document[kind].append(fields)


def _board_name(number: int) -> str:
    return f"n{number:02}"


def _refuse_duplicates(what: str, values_and_owners: Iterable[tuple[str, str]]) -> None:
    owners: dict[str, str] = {}
    for value, owner in values_and_owners:
        if value in owners:
            raise ValueError(f"the {what} {value} is used twice: by {owners[value]} and by {owner}")
        owners[value] = owner
