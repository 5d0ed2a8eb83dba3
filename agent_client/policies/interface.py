"""A routing rule is up to three plain functions, which Numba can compile as they are. docs/own-rule.md has more.

    take_in(visit, exits, node, carried, params)        optional: write down what the arrival has shown
    choose(visit, exits, node, carried, params)         return the row to leave by, REST or NO_GOAL, and a reason
    commit(row, visit, exits, node, carried, params)    optional: the robot really leaves by this row

Traffic may put another row in place of the chosen one. So only `commit` may write down where the robot goes.
"""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Any, Literal

from typing_extensions import TypedDict

from agent_client.policies.state import NUMBER_BYTES, Field, State, fields_of, sizes_of
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MARK_NAME_PATTERN, MAX_MARK_VALUE, MAX_MARKS, MAX_NOTE_BYTES

NONE = -1  # no row
REST = -2  # stay here for good
NO_GOAL = -3  # give up: the maze has no goal. In the task `cover`, this says that all has been walked
FAR = 2.0**50  # infinity for a mark: the distance to something that nobody knows a route to

Choice = tuple[int, str]


class Task(Enum):
    """A task is what the swarm is there for. Users type its name in lower case."""

    SEARCH = 0  # find the goal, and rest there
    FERRY = 1  # drive to the goal and back to the start, again and again
    COVER = 2  # have every passage walked. There is no goal


TaskName = Literal["search", "ferry", "cover"]
TASKS: dict[str, Task] = {task.name.lower(): task for task in Task}


class Visit(State):
    """A visit holds what the robot senses and draws at this node."""

    entry: int = NONE  # the row that it came in by
    last_exit: int = NONE  # the row by which it last left this node
    distance: float = 0  # travelled since the previous node
    at_goal: bool = False
    random_1: float = 0  # uniform in [0, 1)
    random_2: float = 0
    swarm_size: int = 0  # 0 if unknown
    robot: int = 0  # its own number
    node: int = 0  # its EUI-64 as a signed number
    nameless: bool = False  # no tag was read, so `exits` and `node` are blank and not kept
    gives_way: bool = False  # for `commit`: the row is traffic's, and not the one chosen
    task: Task = Task.SEARCH
    at_home: bool = False  # a ferry is at the node where it was put down
    homeward: bool = False  # a ferry has been at the goal since it was last at home


class Exit(State):
    """An exit is one column of the swarm paper's R_i(t). Only the node changes these two fields."""

    n: int = 0  # departures by this exit
    gamma: int = 0  # minus the returns from it, this robot's own included

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if any(cls._fields[name] != field for name, field in Exit._fields.items()):
            raise InputError(f"{cls.__name__} may not declare n or gamma again")
        cls._fields = Exit._fields | cls._fields  # they come first, whatever else the class extends


class LabelledExit(Exit):
    """A label lets a policy tell others of an exit. A row will not do, since rows shift if a robot overlooks one."""

    label: int = 0

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls._fields["label"] != LabelledExit._fields["label"]:
            raise InputError(f"{cls.__name__} may not declare label again")
        cls._fields = LabelledExit._fields | cls._fields


class Prospect(Enum):
    """A prospect tells the traffic rule what lies beyond an exit."""

    OPEN = auto()  # there may be something to find
    OUT = auto()  # it leads back toward an entrance. No two ends of a passage are both this
    SPENT = auto()  # there is nothing to find
    TRAIL = auto()  # it is on the known route to the goal


class Paint(TypedDict):
    """A paint is a mark's `Shown`, as run folders and journals hold it. It applies unless the mark is `unless`."""

    shown: str
    unless: float


class Meanings(TypedDict):
    """The meanings are the words of each mark's `Means`, by the mark's name."""

    exit: dict[str, str]
    node: dict[str, str]


def check_task_names(names: Collection[str]) -> None:
    if isinstance(names, str) or not names:
        raise InputError(f'give tasks as a list, such as ("search", "ferry"), and not {names!r}')
    for name in names:
        if name not in TASKS:
            raise InputError(
                f"there is no task {name!r}; give one of the names {', '.join(map(repr, TASKS))}"
            )


@dataclass(frozen=True)
class Policy:
    """A policy is a rule's functions, with the classes of all that it stores."""

    choose: Callable[..., Choice]
    _: KW_ONLY
    take_in: Callable[..., None] | None = None
    commit: Callable[..., None] | None = None
    exit: type[Exit] = Exit
    node: type[State] = State
    carried: type[State] = State
    params: type[State] = State
    stand_in: bool = False
    """A silent node reads as an empty one. With this, it then also shows what this robot itself wrote there."""
    can_give_way: bool = True
    """This is False for a rule that is right only if the robot goes where it chose."""
    prospect: Callable[[Any, Any], Prospect] | None = None
    """This judges an exit, given that and the node. Without it, traffic goes by N, γ and where the robot came from."""
    tasks: Collection[str] = ("search",)
    """The rule knows these tasks, and is refused for the others."""
    ferry: "Policy | None" = None
    """This policy, which has the same parameters, takes the place of this one for the task `ferry`."""

    def __post_init__(self) -> None:
        """Refuse a policy whose classes, functions or marks have the wrong shape."""
        check_task_names(self.tasks)
        object.__setattr__(self, "tasks", tuple(self.tasks))  # a policy must be hashable
        for role, base in (("exit", Exit), ("node", State), ("carried", State), ("params", State)):
            declared = getattr(self, role)
            if not (isinstance(declared, type) and issubclass(declared, base)):
                raise InputError(f"a policy's {role} must be a class that extends {base.__name__}")
        for name, count in (("take_in", 5), ("choose", 5), ("commit", 6), ("prospect", 2)):
            function = getattr(self, name)
            try:
                if function or name == "choose":
                    inspect.signature(function).bind(*range(count))
            except TypeError:
                raise InputError(
                    f"a policy's {name} must be a function of {count} arguments; see docs/own-rule.md"
                ) from None
        notes = [size * NUMBER_BYTES for size in sizes_of(self.node).values()]
        if sizes_of(self.exit) or sizes_of(self.params) or len(notes) > 1 or sum(notes) > MAX_NOTE_BYTES:
            raise InputError(
                "only `carried` may have fields of Numbers, and a node one `Note`, of 128 at most"
            )
        for marks in (self.exit_marks, self.node_marks):
            if len(marks) > MAX_MARKS:
                raise InputError(f"a policy has at most {MAX_MARKS} marks per exit and {MAX_MARKS} per node")
            for name, mark in marks.items():
                if not re.fullmatch(MARK_NAME_PATTERN, name):
                    raise InputError(f"the mark name {name!r} must be a-z, then up to 23 of a-z, 0-9 and _")
                if not abs(mark.number(mark.default)) <= MAX_MARK_VALUE:
                    raise InputError(f"the mark {name} must start within ±2^53; FAR stands for infinity")

    def for_task(self, task: str) -> "Policy":
        """Return the policy that carries out this task, or raise InputError if the rule does not know it."""
        check_task_names([task])
        if task not in self.tasks:
            known = " and ".join(self.tasks)
            raise InputError(
                f"the rule knows only the task{'s' * (len(self.tasks) > 1)} {known}, and not {task}"
            )
        return self.ferry if self.ferry and task == "ferry" else self

    def for_robot(self, number: int) -> "Policy":
        """Return the policy that the robot of this number runs, which differs only in a mixed swarm."""
        return self

    @property
    def param_names(self) -> Collection[str]:
        return fields_of(self.params).keys()

    @property
    def exit_marks(self) -> dict[str, Field]:
        """The marks of an exit are its fields that are neither private nor built in, as N, γ and the label are."""
        built_in = fields_of(LabelledExit if self.has_labels else Exit)
        own = {name: field for name, field in fields_of(self.exit).items() if name not in built_in}
        return {name: field for name, field in own.items() if not field.private}

    @property
    def has_labels(self) -> bool:
        return issubclass(self.exit, LabelledExit)

    @property
    def node_marks(self) -> dict[str, Field]:
        return {name: field for name, field in fields_of(self.node).items() if not field.private}

    @property
    def paints(self) -> dict[str, Paint]:
        return {
            name: {"shown": mark.shown.value, "unless": mark.number(mark.default)}
            for name, mark in self.exit_marks.items()
            if mark.shown
        }

    @property
    def meanings(self) -> Meanings:
        of_exit = {name: str(mark.means.words) for name, mark in self.exit_marks.items() if mark.means}
        of_node = {name: str(mark.means.words) for name, mark in self.node_marks.items() if mark.means}
        return {"exit": of_exit, "node": of_node}

    def resolve_params(self, given: Mapping[str, float]) -> dict[str, float]:
        """Return the value of every parameter: the given one, checked, or else the default."""
        params = fields_of(self.params)
        for name, value in given.items():
            if not (param := params.get(name)):
                known = ", ".join(params) or "none"
                raise InputError(f"the policy has no parameter {name!r}; it has {known}")
            if param.limits and not param.limits.low <= value <= param.limits.high:
                low, high = param.limits
                raise InputError(f"the parameter {name} must be from {low:g} to {high:g}, not {value:g}")
            if not abs(value) <= MAX_MARK_VALUE or param.number(param.value(value)) != value:
                kind = param.kind.__name__
                raise InputError(f"the parameter {name}, whose type is {kind}, cannot be {value:g}")
        return {name: param.number(given.get(name, param.default)) for name, param in params.items()}
