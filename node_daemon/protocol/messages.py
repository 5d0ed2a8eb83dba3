"""Every message, as the plain dictionary that msgpack carries.

Lists called `n`, `gamma`, `r` and `e`, and each list in `marks`, run parallel to the message's `exits`.
Requests refuse unknown keys, so a node never ignores an instruction. Replies may gain keys.
"""

from typing import Annotated, Literal, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

PROTOCOL_VERSION = 1
MAX_MESSAGE_BYTES = 16 * 1024
MAX_EXITS = 64
MAX_EXIT_LABEL = 65_535
MAX_MARKS = 16
MAX_TRIALS = 1_000
MAX_VISITORS = 200_000
MAX_REVOKED = 10_000
MAX_REASON_LETTERS = 120
MAX_WAITING = 256
MAX_NOTICE_BYTES = 512
MAX_NOTE_BYTES = 1024
MAX_REPORT_BYTES = 1024
MAX_LISTED_VISITS = 256
MAX_HOLD_S = 60
MAX_MARK_VALUE = 2**53  # every integer up to here survives a robot's floating-point arrays
MAX_COUNT = 2**63 - 1  # SQLite's integers are signed
MARK_NAME_PATTERN = r"^[a-z][a-z0-9_]{0,23}$"
KEY_PATTERN = r"^[0-9a-zA-Z.:+=^!/*?&<>()\[\]{}@%$#-]{40}$"  # Z85

Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
Ordinal = Annotated[int, Field(ge=1, le=MAX_COUNT)]
NodeId = Annotated[bytes, Field(min_length=8, max_length=8)]
ExitLabel = Annotated[int, Field(ge=0, le=MAX_EXIT_LABEL)]
Exits = Annotated[list[ExitLabel], Field(max_length=MAX_EXITS)]
Notice = Annotated[bytes, Field(max_length=MAX_NOTICE_BYTES)]
Note = Annotated[bytes, Field(max_length=MAX_NOTE_BYTES)]
Battery = Annotated[float, Field(ge=0, le=100)]
MarkName = Annotated[str, Field(pattern=MARK_NAME_PATTERN)]
MarkValue = Annotated[float, Field(ge=-MAX_MARK_VALUE, le=MAX_MARK_VALUE, allow_inf_nan=False)]
MarkWrites = dict[str, list[float | None]]  # by name, a value or None for each exit
ExitMarks = Annotated[dict[MarkName, list[MarkValue | None]], Field(max_length=MAX_MARKS)]
NodeMarks = Annotated[dict[MarkName, MarkValue], Field(max_length=MAX_MARKS)]


@with_config(ConfigDict(strict=True, extra="forbid"))
class Arrive(TypedDict):
    """A robot asks for its turn and the routing data. Changes nothing."""

    op: Literal["arrive"]
    node: NodeId | None
    trial: Ordinal | None
    robot: Count
    run: Count
    seq: Ordinal


@with_config(ConfigDict(strict=True, extra="forbid"))
class Depart(TypedDict):
    """A robot reports r, e and the marks that it changed. None in `marks` leaves a value as it is."""

    op: Literal["depart"]
    node: NodeId
    trial: Ordinal
    robot: Count
    run: Count
    seq: Ordinal
    revision: Count
    exits: Exits
    r: list[Annotated[int, Field(ge=-1, le=0)]]
    e: list[Annotated[int, Field(ge=0, le=1)]]
    marks: ExitMarks
    node_marks: NodeMarks
    note: NotRequired[Note]
    """Takes the place of the node's note. Only for a node whose routing data has one."""
    report: NotRequired[Annotated[bytes, Field(max_length=MAX_REPORT_BYTES)]]
    """For the operator alone. Only for a node that is `listing`."""


class Receipt(TypedDict):
    """What the node held once it had counted the visit."""

    revision: int
    n: list[int]
    gamma: list[int]
    rejected: list[tuple[int, str]]
    """The exit and the name of each mark that it did not keep, because another robot had written there since."""
    note_kept: NotRequired[bool]
    """If the robot sent one."""
    instance: NotRequired[int]
    """Of a real node's daemon. It tells the visits that one board counted from those of its spare."""


@with_config(ConfigDict(strict=True, extra="forbid"))
class Read(TypedDict):
    """An operator reads a trial's routing data without taking a turn."""

    op: Literal["read"]
    node: NodeId | None
    trial: Ordinal | None


@with_config(ConfigDict(strict=True, extra="forbid"))
class Begin(TypedDict):
    """An operator makes a trial the current one, and says whether this node is its goal."""

    op: Literal["begin"]
    node: NodeId
    trial: Ordinal
    goal: bool


@with_config(ConfigDict(strict=True, extra="forbid"))
class Stop(TypedDict):
    """An operator stops a trial, so that robots halt when they next visit, or has the node forget it."""

    op: Literal["stop", "forget"]
    node: NodeId
    trial: Ordinal


@with_config(ConfigDict(strict=True, extra="forbid"))
class Halt(TypedDict):
    """An operator stops every trial. The one named need not be known to the node."""

    op: Literal["halt"]
    node: NodeId
    trial: Ordinal | None


@with_config(ConfigDict(strict=True, extra="forbid"))
class Release(TypedDict):
    """After `begin`, an operator gives the node the trial's notice, and says whether waiting robots go from here."""

    op: Literal["release"]
    node: NodeId
    trial: Ordinal
    start: bool
    notice: Notice


@with_config(ConfigDict(strict=True, extra="forbid"))
class Remind(TypedDict):
    """A robot shows the notice to a node that has missed the trial's beginning."""

    op: Literal["remind"]
    node: NodeId
    trial: Ordinal
    notice: Notice


@with_config(ConfigDict(strict=True, extra="forbid"))
class Wait(TypedDict):
    """A robot says that it is ready, and asks whether to go."""

    op: Literal["wait"]
    node: NodeId
    robot: Count
    battery: Battery | None
    run: NotRequired[Count]
    """The run in which it will set off. Two robots that were given one bundle differ only in this."""


@with_config(ConfigDict(strict=True, extra="forbid"))
class Quit(TypedDict):
    """A robot that has halted between visits tells the last node that it met why, for a watcher."""

    op: Literal["quit"]
    node: NodeId
    robot: Count
    run: Count
    reason: Annotated[str, Field(max_length=MAX_REASON_LETTERS)]


@with_config(ConfigDict(strict=True))
class Signal(TypedDict):
    op: Literal["signal"]
    node: NodeId
    trial: Ordinal | None
    """The trial that is under way, if this node is a start of it."""
    age_s: float
    """Since its release."""


@with_config(ConfigDict(strict=True))
class Waiter(TypedDict):
    robot: Count
    battery: Battery | None
    age_s: float
    """The seconds since it last asked."""
    run: NotRequired[Count]
    waited_s: NotRequired[float]
    """The seconds from its first asking to its last."""


@with_config(ConfigDict(strict=True, extra="forbid"))
class Revoke(TypedDict):
    """An operator shuts a robot's public key out for good."""

    op: Literal["revoke"]
    node: NodeId
    key: Annotated[str, Field(pattern=KEY_PATTERN)]


@with_config(ConfigDict(strict=True, extra="forbid"))
class Ping(TypedDict):
    """Asks who is there, and takes no turn."""

    op: Literal["ping"]
    node: NodeId | None


@with_config(ConfigDict(strict=True, extra="forbid"))
class Inspect(TypedDict):
    """An operator asks how the node stands."""

    op: Literal["inspect"]
    node: NodeId | None


@with_config(ConfigDict(strict=True, extra="forbid"))
class Watch(TypedDict):
    """An operator asks for the listed visits after the one with this number. It takes no turn, and writes nothing."""

    op: Literal["watch"]
    node: NodeId
    after: Count
    hold_s: NotRequired[Annotated[float, Field(ge=0, le=MAX_HOLD_S)]]
    """The node may keep its answer back for this long, until it has news. Only for a node that `can_hold`."""


class Listed(TypedDict):
    number: Ordinal
    """Counted from the daemon's start, over all trials."""
    age_s: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    goal: bool
    stopped: NotRequired[bool]
    depart: Depart
    receipt: Receipt


class Visits(TypedDict):
    op: Literal["visits"]
    node: NodeId
    instance: Count
    trial: Ordinal
    goal: bool
    stopped: bool
    revision: Count
    warning: str | None
    waiting: list[Waiter]
    latest: Count
    """The number of the last visit. More may be listed than fit into one reply."""
    visits: list[Listed]
    can_hold: NotRequired[bool]
    quits: NotRequired[list[Quit]]


@with_config(ConfigDict(strict=True))
class Pong(TypedDict):
    op: Literal["pong"]
    node: NodeId


@with_config(ConfigDict(strict=True))
class Status(TypedDict):
    op: Literal["status"]
    node: NodeId
    version: str
    instance: Count
    """New with each start of the daemon, which tells two boards with one EUI-64 from one with two addresses."""
    trial: Ordinal
    goal: bool
    stopped: bool
    visits: Count
    trials: list[Ordinal]
    """Those that the node holds."""
    warning: str | None
    robot_keys: str
    """The fingerprint of the robots' keys that are admitted."""
    waiting: NotRequired[list[Waiter]]
    note_bytes: NotRequired[Count]
    """The most that its note can hold."""


@with_config(ConfigDict(strict=True))
class Routing(TypedDict):
    """R_i(t) and the marks of one trial. None in `marks` is a value that nobody has set."""

    op: Literal["routing"]
    node: NodeId
    trial: Ordinal
    goal: bool
    stopped: bool
    revision: Count
    exits: Exits
    n: list[Count]
    gamma: list[Annotated[int, Field(ge=-MAX_COUNT, le=0)]]
    marks: ExitMarks
    node_marks: NodeMarks
    note: NotRequired[Note]
    """From every node that can hold one, even while it is empty."""
    current: NotRequired[Ordinal]
    """The node's current trial, if that is another."""
    notice: NotRequired[Notice]
    instance: NotRequired[Count]
    """As in its status, from a node with keys."""
    listing: NotRequired[bool]
    """It lists its latest visits for the operator."""


@with_config(ConfigDict(strict=True))
class Refused(TypedDict):
    """The request changed nothing."""

    op: Literal["refused"]
    code: str
    reason: str


Request = (
    Arrive
    | Depart
    | Read
    | Begin
    | Stop
    | Halt
    | Release
    | Remind
    | Wait
    | Quit
    | Revoke
    | Ping
    | Inspect
    | Watch
)
Answer = Routing | Pong | Status | Signal | Visits
Reply = Answer | Refused
