"""This module defines every message, as the plain dictionary that msgpack carries.

Lists called `n`, `gamma`, `r` and `e`, and each list in `marks`, run parallel to the message's `exits`.
"""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, with_config
from typing_extensions import NotRequired, TypedDict

PROTOCOL_VERSION = 1
MAX_MESSAGE_BYTES = 16 * 1024
MAX_EXITS = 64
MAX_EXIT_LABEL = 65_535
MAX_MARKS = 16
MAX_TRIALS = 1_000
MAX_VISITORS = 200_000  # a visitor is one run of one robot in one trial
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
Mouths = Annotated[list[Annotated[list[int], Field(min_length=3, max_length=3)]], Field(max_length=MAX_EXITS)]
"""Each mouth is an exit's label, and the x and y of a point in that exit, in millimetres from the node."""
Notice = Annotated[bytes, Field(max_length=MAX_NOTICE_BYTES)]
Note = Annotated[bytes, Field(max_length=MAX_NOTE_BYTES)]
Battery = Annotated[float, Field(ge=0, le=100)]
MarkName = Annotated[str, Field(pattern=MARK_NAME_PATTERN)]
MarkValue = Annotated[float, Field(ge=-MAX_MARK_VALUE, le=MAX_MARK_VALUE, allow_inf_nan=False)]
MarkWrites = dict[str, list[float | None]]  # by name, a value or None for each exit
ExitMarks = Annotated[dict[MarkName, list[MarkValue | None]], Field(max_length=MAX_MARKS)]
NodeMarks = Annotated[dict[MarkName, MarkValue], Field(max_length=MAX_MARKS)]


@with_config(ConfigDict(strict=True, extra="forbid"))
class _StrictRequest(TypedDict):
    """A request converts no types and refuses unknown keys, so that a node never ignores an instruction."""


@with_config(ConfigDict(strict=True))
class _StrictReply(TypedDict):
    """A reply converts no types, but may gain keys in a later release."""


class Arrive(_StrictRequest):
    """A robot asks for its turn and the routing data. This changes nothing that the node stores."""

    op: Literal["arrive"]
    node: NodeId | None
    trial: Ordinal | None
    robot: Count
    run: Count
    seq: Ordinal


class Depart(_StrictRequest):
    """A robot reports the exit that it returned by (r), the one it takes (e), and the marks to set (None: keep)."""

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
    """This replaces the node's note. It may be sent only to a node whose routing data has a note."""
    report: NotRequired[Annotated[bytes, Field(max_length=MAX_REPORT_BYTES)]]
    """The report is for the operator alone. It may be sent only to a node that is `listing`."""


class Receipt(TypedDict):
    """A receipt tells what the node held once it had counted a visit."""

    revision: int
    n: list[int]
    gamma: list[int]
    rejected: list[tuple[int, str]]
    """These marks, by exit and name, were not kept, because another robot had written them in the meantime."""
    note_kept: NotRequired[bool]
    """This key is present if the robot sent a note."""
    instance: NotRequired[int]
    """The instance of a real node's daemon tells the visits that a board counted from those of its spare."""


class Read(_StrictRequest):
    """An operator reads a trial's routing data without taking a turn."""

    op: Literal["read"]
    node: NodeId | None
    trial: Ordinal | None


class Begin(_StrictRequest):
    """An operator makes a trial the current one, and says whether this node is its goal."""

    op: Literal["begin"]
    node: NodeId
    trial: Ordinal
    goal: bool


class Stop(_StrictRequest):
    """An operator stops a trial, so that its robots halt, or has the node forget it."""

    op: Literal["stop", "forget"]
    node: NodeId
    trial: Ordinal


class Halt(_StrictRequest):
    """An operator stops every trial. The trial that is named need not be known to the node."""

    op: Literal["halt"]
    node: NodeId
    trial: Ordinal | None


class Release(_StrictRequest):
    """After `begin`, an operator gives the node the trial's notice, and says whether waiting robots go from here."""

    op: Literal["release"]
    node: NodeId
    trial: Ordinal
    start: bool
    notice: Notice


class Remind(_StrictRequest):
    """A robot shows the notice to a node that has missed the trial's beginning."""

    op: Literal["remind"]
    node: NodeId
    trial: Ordinal
    notice: Notice


class Wait(_StrictRequest):
    """A robot says that it is ready, and asks whether to go."""

    op: Literal["wait"]
    node: NodeId
    robot: Count
    battery: Battery | None
    run: NotRequired[Count]
    """The robot will set off in this run. Two robots that were given one bundle differ only in their runs."""


class Quit(_StrictRequest):
    """A robot that has halted between visits tells the last node that it met why, for a watcher."""

    op: Literal["quit"]
    node: NodeId
    robot: Count
    run: Count
    reason: Annotated[str, Field(max_length=MAX_REASON_LETTERS)]


class StartSignal(_StrictReply):
    op: Literal["signal"]
    node: NodeId
    trial: Ordinal | None
    """Waiting robots may set off in this trial. It is None unless one is under way and this node is its start."""
    age_s: float
    """This many seconds have passed since the trial's release."""


class WaitingRobotEntry(_StrictReply):
    robot: Count
    battery: Battery | None
    age_s: float
    """This many seconds have passed since the waiting robot last asked."""
    run: NotRequired[Count]
    waited_s: NotRequired[float]
    """This many seconds lie between the robot's first `wait` and its last."""


class Revoke(_StrictRequest):
    """An operator shuts a robot's public key out for good."""

    op: Literal["revoke"]
    node: NodeId
    key: Annotated[str, Field(pattern=KEY_PATTERN)]


class Ping(_StrictRequest):
    """A client asks which node is there, without taking a turn."""

    op: Literal["ping"]
    node: NodeId | None


class Inspect(_StrictRequest):
    """An operator asks for the node's status."""

    op: Literal["inspect"]
    node: NodeId | None


class Watch(_StrictRequest):
    """An operator asks for the listed visits after the one with this number. It takes no turn, and writes nothing."""

    op: Literal["watch"]
    node: NodeId
    after: Count
    hold_s: NotRequired[Annotated[float, Field(ge=0, le=MAX_HOLD_S)]]
    """The node may hold back its answer this long, until it has news. Only a node that `can_hold` accepts this."""


class ListedDeparture(TypedDict):
    number: Ordinal
    """Visits are numbered from the daemon's start, over all trials."""
    age_s: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    goal: bool
    stopped: NotRequired[bool]
    depart: Depart
    receipt: Receipt


class VisitsReply(TypedDict):
    op: Literal["visits"]
    node: NodeId
    instance: Count
    trial: Ordinal
    goal: bool
    stopped: bool
    revision: Count
    warning: str | None
    waiting: list[WaitingRobotEntry]
    latest: Count
    """This is the number of the last visit. The node may hold more visits than fit into one reply."""
    visits: list[ListedDeparture]
    can_hold: NotRequired[bool]
    quits: NotRequired[list[Quit]]


class Pong(_StrictReply):
    op: Literal["pong"]
    node: NodeId


class Status(_StrictReply):
    op: Literal["status"]
    node: NodeId
    version: str
    instance: Count
    """Each start of the daemon draws a new one. It tells two boards with one EUI-64 from one with two addresses."""
    trial: Ordinal
    goal: bool
    stopped: bool
    visits: Count
    trials: list[Ordinal]
    """The node holds these trials."""
    warning: str | None
    robot_keys: str
    """This is the fingerprint of the robots' keys that are admitted."""
    waiting: NotRequired[list[WaitingRobotEntry]]
    note_bytes: NotRequired[Count]
    """The node's note can hold this many bytes."""


class Routing(_StrictReply):
    """A node gives R_i(t) and the marks of one trial. None in `marks` is a value that nobody has set."""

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
    """Every node that can hold a note sends it, even while it is empty."""
    current: NotRequired[Ordinal]
    """The node names its current trial here, if that is not `trial`."""
    notice: NotRequired[Notice]
    instance: NotRequired[Count]
    """A node with keys gives the same instance as in its status."""
    listing: NotRequired[bool]
    """This is true if the node lists its latest visits for the operator."""
    mouths: NotRequired[Mouths]
    """A node that was planned on a map tells its own exits."""


class Refused(_StrictReply):
    """A node refuses a request, which has then changed nothing."""

    op: Literal["refused"]
    code: str
    reason: str


TrialRequest = Arrive | Depart | Read | Begin | Stop | Halt | Release | Remind
Request = TrialRequest | Wait | Quit | Revoke | Ping | Inspect | Watch
Answer = Routing | Pong | Status | StartSignal | VisitsReply
Reply = Routing | Refused | Pong | Status | StartSignal | VisitsReply
