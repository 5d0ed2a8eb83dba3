"""Boards, robots and the operator agree on more than messages: the service's name, keys and bundle files."""

import hashlib
import re
import stat
from collections.abc import Iterable
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from node_daemon.protocol.errors import InputError, first_problem
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import KEY_PATTERN, ExitLabel, Mouths
from node_daemon.protocol.tags import TagTable

SERVICE_TYPE = "_waycairn._tcp.local."
DEFAULT_PORT = 7464
DEFAULT_DIRECTIONS = (0, 90, 180, 270)
MAX_NODES = 20_000  # the limit on nodes that are daemons or boards
SECRET_FILE = "secret.key"

PublicKey = Annotated[str, Field(pattern=KEY_PATTERN)]
WrittenEUI64 = Annotated[str, AfterValidator(lambda text: str(EUI64.parse(text)))]


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class NodeBundle(FrozenModel):
    """A node's bundle gives its identity and the public keys that it admits, in the file `node.json`."""

    format: Literal[1] = 1
    name: str
    eui64: WrittenEUI64 | None
    """This is None for a board that derives its EUI-64 from its MAC address."""
    operators: list[PublicKey]
    robots: list[PublicKey]
    mouths: Mouths | None = Field(None, exclude_if=lambda mouths: not mouths)
    """A node that was planned on a map tells visitors these exits."""


class KnownNode(FrozenModel):
    eui64: WrittenEUI64
    tags: list[str] = []
    """A robot may read these in place of the EUI-64: a short name, a marker's number, a UID or a place X,Y."""
    key: PublicKey | None = None
    address: str | None = None


class Places(FrozenModel):
    """The places say where the nodes stand, and where robots are put down. They name no wall, passage or goal."""

    positions: dict[WrittenEUI64, tuple[FiniteFloat, FiniteFloat]]
    """A position is x and y, in cells on a grid and otherwise in metres."""
    starts: list[WrittenEUI64]
    facing_deg: FiniteFloat = 90
    """A robot is put down facing this way, anticlockwise from the x axis. That is up in the site's plan."""
    is_grid: bool = False
    cell_m: Annotated[FiniteFloat, Field(gt=0)] | None = None
    """This is the size of a grid's cells if it is known, or of a map's pixels, in which distances count."""


class RobotBundle(FrozenModel):
    """A robot's bundle is the file `robot.json`. It says nothing of walls, passages or the goal."""

    format: Literal[1] = 1
    name: str
    number: Annotated[int, Field(ge=0, lt=2**31)] = 0
    swarm_size: Annotated[int, Field(ge=0)] = 0
    directions: list[ExitLabel] = list(DEFAULT_DIRECTIONS)
    """This is empty where exits are numbers printed on the floor."""
    mdns: bool = True
    nodes: list[KnownNode]
    unlisted_key: PublicKey | None = None
    """This is the key of every node that is not in `nodes`."""
    places: Places | None = Field(None, exclude_if=lambda places: not places)

    def tag_table(self) -> TagTable:
        """Return a table that finds a node's EUI-64 by any of its other tags."""
        return TagTable((tag, node.eui64) for node in self.nodes for tag in node.tags)


_Model = TypeVar("_Model", bound=BaseModel)


def parse_settings(model: type[_Model], data: bytes, source: object) -> _Model:
    """Parse a JSON file's bytes into the model. `source` names the file in an error."""
    try:
        return model.model_validate_json(data.decode("utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise InputError(f"{source}: {first_problem(error)}") from None


def parse_secret(data: bytes, mode: int, source: object) -> bytes:
    """Return the key in a secret key file, given its bytes and permissions. No error message repeats any of it."""
    if mode & stat.S_IRWXO:
        raise InputError(f"{source} is open to other users; run: chmod 600 {source}")
    key = data.decode("utf-8-sig", errors="replace").strip()
    if not re.fullmatch(KEY_PATTERN, key):
        raise InputError(f"{source} does not hold a key: 40 characters of Z85 on one line")
    return key.encode()


def service_name(node: bytes, renaming: str = "") -> str:
    """Return a node's DNS-SD name. `renaming` is the suffix, such as "-2", that mDNS adds after a name conflict."""
    return f"{node.hex()}{renaming}.{SERVICE_TYPE}"


def fingerprint(keys: Iterable[str]) -> str:
    """Return a short digest that is equal for two sets of public keys only if they are the same."""
    return hashlib.sha256("".join(sorted(keys)).encode()).hexdigest()[:16]
