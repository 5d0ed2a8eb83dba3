"""Declaring what a policy stores: a class with a name, a type and a starting value for each field.

A field keeps its type, just as in compiled code: an `int` that is given 2.5 holds 2.
"""

from array import array
from enum import Enum
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    TypeVar,
    get_args,
    get_type_hints,
)

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_NOTE_BYTES

_Value = TypeVar("_Value")
_State = TypeVar("_State", bound="State")

Private = Annotated[_Value, "private"]
"""A field of an exit or a node that each robot keeps for itself. Their other fields are marks, kept by the node."""


if TYPE_CHECKING:
    Numbers = array[int]
else:
    Numbers = array
"""A row of whole numbers of 64 bits, all 0 at first. Its field gives the `Size`."""

NUMBER_BYTES, MOST_NUMBERS = 8, 2**20


class Size(NamedTuple):
    numbers: int


Note = Annotated[Numbers, Size(MAX_NOTE_BYTES // NUMBER_BYTES)]
"""The field of a node that is its note."""


class Between(NamedTuple):
    """The values that a parameter may be given, both ends included."""

    low: float
    high: float


class Means(NamedTuple):
    """What a mark means, for the viewer to say."""

    words: str


class Shown(Enum):
    """How the viewer paints a passage, while this mark of its exit is not at its starting value."""

    SEALED = "sealed"
    TRAIL = "trail"


class Field(NamedTuple):
    name: str
    kind: type
    """float, int, bool, or an enum of whole numbers."""
    default: Any
    private: bool
    limits: Between | None
    shown: Shown | None
    means: Means | None

    def number(self, value: Any) -> float:
        """The value as a node stores it."""
        return float(value.value if isinstance(value, Enum) else value)

    def value(self, number: float) -> Any:
        """The other way round. A number that is no member of the enum was not written by this policy."""
        try:
            return self.kind(number)
        except ValueError:
            return self.default


class State:
    _fields: ClassVar[dict[str, Field]] = {}
    _kinds: ClassVar[dict[str, type]] = {}
    _sizes: ClassVar[dict[str, int]] = {}

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        for name, value in vars(cls).items():
            if isinstance(value, int | float | Enum) and name not in hints and not name.startswith("_"):
                raise InputError(f"{cls.__name__}.{name} needs a type, as in `{name}: float = 0`")
        hints = {name: hint for name, hint in hints.items() if not name.startswith("_")}
        cls._sizes = {name: size for name, hint in hints.items() if (size := _size(cls, name, hint))}
        cls._fields = {
            name: _field(cls, name, hint) for name, hint in hints.items() if name not in cls._sizes
        }
        cls._kinds = {name: field.kind for name, field in cls._fields.items()}

    def __init__(self, **values: Any) -> None:
        vars(self).update(defaults_of(type(self)))
        vars(self).update({name: numbers_from(b"", size) for name, size in self._sizes.items()})
        for name, value in values.items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
        )

    if not TYPE_CHECKING:  # which would then allow any name

        def __setattr__(self, name: str, value: Any) -> None:
            self.__dict__[name] = (
                value if type(value) is self._kinds.get(name) else _converted(self, name, value)
            )


def _converted(state: State, name: str, value: Any) -> Any:
    if name in state._sizes:
        raise InputError(f"the policy set {name} as a whole; set its numbers, as in {name}[0] = 1")
    if not (kind := state._kinds.get(name)):
        raise InputError(f"the policy set {name}, which {type(state).__name__} does not declare")
    try:
        return kind(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"the policy set {name}, whose type is {kind.__name__}, to {value!r}") from None


_new, _set_values = object.__new__, vars(State)["__dict__"].__set__


def holding(kind: type[_State], values: dict[str, Any]) -> _State:
    """Quicker than the constructor, for values that are complete and of the right types. It keeps the dictionary."""
    state = _new(kind)
    _set_values(state, values)
    return state


def fields_of(kind: type[State]) -> dict[str, Field]:
    """Those of one value each."""
    return kind._fields


def sizes_of(kind: type[State]) -> dict[str, int]:
    """Of its fields of `Numbers`."""
    return kind._sizes


def numbers_from(note: bytes, size: int) -> Numbers:
    return array("q", note.ljust(size * NUMBER_BYTES, b"\0")[: size * NUMBER_BYTES])


def note_from(numbers: bytes) -> bytes:
    """A note is sent without the zeros at its end."""
    return numbers.rstrip(b"\0")


def defaults_of(kind: type[State]) -> dict[str, Any]:
    return {name: field.default for name, field in kind._fields.items()}


def _size(owner: type, name: str, hint: Any) -> int | None:
    kind, *extras = get_args(hint) if hasattr(hint, "__metadata__") else (hint,)
    if kind is not Numbers and not any(isinstance(each, Size) for each in extras):
        return None
    size = extras[0].numbers if len(extras) == 1 and isinstance(extras[0], Size) else None
    if kind is not Numbers or type(size) is not int or not 1 <= size <= MOST_NUMBERS or hasattr(owner, name):
        raise InputError(
            f"write {owner.__name__}.{name} as a `Note`, or as `Annotated[Numbers, Size(n)]` with n from 1 to "
            f"{MOST_NUMBERS:,}; it takes no starting value, and cannot be private"
        )
    return size


def _field(owner: type, name: str, hint: Any) -> Field:
    kind, *extras = get_args(hint) if hasattr(hint, "__metadata__") else (hint,)
    is_enum = isinstance(kind, type) and issubclass(kind, Enum)
    if kind not in (float, int, bool) and not (is_enum and all(type(each.value) is int for each in kind)):
        raise InputError(
            f"{owner.__name__}.{name} must be a float, an int, a bool or an enum of whole numbers"
        )
    try:
        default = kind(getattr(owner, name))
    except (AttributeError, TypeError, ValueError, OverflowError):
        default = None
    if default is None or default != getattr(owner, name):
        raise InputError(f"{owner.__name__}.{name} needs a starting value of its type, {kind.__name__}")
    limits, shown, means = (
        next((each for each in extras if isinstance(each, of)), None) for of in (Between, Shown, Means)
    )
    return Field(name, kind, default, "private" in extras, limits, shown, means)  # type: ignore[arg-type]
