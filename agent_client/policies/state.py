"""A policy declares what it stores as classes, with a name, a type and a starting value for each field.

A field keeps its type, just as in compiled code: an `int` that is given 2.5 holds 2.
"""

from array import array
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, TypeVar, get_args, get_type_hints

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_NOTE_BYTES

_Value = TypeVar("_Value")
_State = TypeVar("_State", bound="State")

Private = Annotated[_Value, "private"]
"""Each robot keeps a private field of an exit or a node for itself. The other fields are marks, kept by the node."""


if TYPE_CHECKING:
    Numbers = array[int]
else:
    Numbers = array
"""A field of Numbers is an array of whole numbers of 64 bits, all 0 at first. Its annotation gives the `Size`."""

NUMBER_BYTES, MOST_NUMBERS = 8, 2**20


class Size(NamedTuple):
    numbers: int


Note = Annotated[Numbers, Size(MAX_NOTE_BYTES // NUMBER_BYTES)]
"""A node's field of this type is its note."""


class Between(NamedTuple):
    """This annotation limits the values that a parameter may be given, both ends included."""

    low: float
    high: float


class Means(NamedTuple):
    """This annotation says what a mark means, for the viewer to show."""

    words: str


class Shown(Enum):
    """This annotation has the viewer paint a passage while the mark of its exit is not at its starting value."""

    SEALED = "sealed"
    TRAIL = "trail"


class Field(NamedTuple):
    """A field describes one declared value of a `State`."""

    name: str
    kind: type  # float, int, bool, or an enum of whole numbers
    default: Any
    private: bool
    limits: Between | None
    shown: Shown | None
    means: Means | None

    def number(self, value: Any) -> float:
        """Convert a value of this field to the number that a node stores."""
        return float(value.value if isinstance(value, Enum) else value)

    def value(self, number: float) -> Any:
        """Convert a stored number back. One that the enum lacks is another policy's, and reads as the default."""
        try:
            return self.kind(number)
        except ValueError:
            return self.default


class State:
    """Extend this class to declare fields. An instance refuses other names, and converts values to their type."""

    _fields: ClassVar[dict[str, Field]] = {}
    _kinds: ClassVar[dict[str, type]] = {}
    _sizes: ClassVar[dict[str, int]] = {}

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        for name, value in vars(cls).items():
            if isinstance(value, int | float | Enum) and name not in hints and not name.startswith("_"):
                raise InputError(f"{cls.__name__}.{name} needs a type, as in `{name}: float = 0`")
        hints = {name: hint for name, hint in hints.items() if not name.startswith("_")}
        cls._sizes, cls._fields = {}, {}
        for name, hint in hints.items():
            kind, *extras = get_args(hint) if hasattr(hint, "__metadata__") else (hint,)
            if kind is Numbers or _annotation(Size, extras) is not None:
                cls._sizes[name] = _parse_size(cls, name, kind, extras)
            else:
                cls._fields[name] = _parse_field(cls, name, kind, extras)
        cls._kinds = {name: field.kind for name, field in cls._fields.items()}

    def __init__(self, **values: Any) -> None:
        vars(self).update(defaults_of(type(self)))
        vars(self).update({name: numbers_from(b"", size) for name, size in self._sizes.items()})
        for name, value in values.items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({values})"

    if not TYPE_CHECKING:  # a type checker that saw this method would allow any name

        def __setattr__(self, name: str, value: Any) -> None:
            if type(value) is not self._kinds.get(name):
                value = _convert(self, name, value)
            self.__dict__[name] = value


def _convert(state: State, name: str, value: Any) -> Any:
    """Convert a value to the type of its field, or explain why the policy may not set it."""
    if name in state._sizes:
        raise InputError(f"the policy set {name} as a whole; set its numbers, as in {name}[0] = 1")
    if not (kind := state._kinds.get(name)):
        raise InputError(f"the policy set {name}, which {type(state).__name__} does not declare")
    try:
        return kind(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"the policy set {name}, whose type is {kind.__name__}, to {value!r}") from None


_new, _set_values = object.__new__, vars(State)["__dict__"].__set__


def unchecked_state(kind: type[_State], values: dict[str, Any]) -> _State:
    """Make a state that adopts this dictionary, unchecked and so quickly. It must be complete and rightly typed."""
    state = _new(kind)
    _set_values(state, values)
    return state


def fields_of(kind: type[State]) -> dict[str, Field]:
    """Return the class's fields of one value each, which leaves out those of `Numbers`."""
    return kind._fields


def sizes_of(kind: type[State]) -> dict[str, int]:
    """Return the size of each of the class's fields of `Numbers`."""
    return kind._sizes


def numbers_from(note: bytes, size: int) -> Numbers:
    """Read a note as `size` numbers, padded with zeros or cut as needed."""
    return array("q", note.ljust(size * NUMBER_BYTES, b"\0")[: size * NUMBER_BYTES])


def note_from(numbers: bytes) -> bytes:
    """Return the note as it is sent, without the zeros at its end."""
    return numbers.rstrip(b"\0")


def defaults_of(kind: type[State]) -> dict[str, Any]:
    return {name: field.default for name, field in kind._fields.items()}


def _annotation(wanted: type[_Value], extras: list[Any]) -> _Value | None:
    """Return the first of a field's annotations that has the wanted type."""
    return next((each for each in extras if isinstance(each, wanted)), None)


def _parse_size(owner: type, name: str, kind: Any, extras: list[Any]) -> int:
    """Check the declaration of a field of `Numbers`, and return its size."""
    size = extras[0].numbers if len(extras) == 1 and isinstance(extras[0], Size) else None
    if kind is not Numbers or type(size) is not int or not 1 <= size <= MOST_NUMBERS or hasattr(owner, name):
        raise InputError(
            f"write {owner.__name__}.{name} as a `Note`, or as `Annotated[Numbers, Size(n)]` with n from 1 to "
            f"{MOST_NUMBERS:,}; it takes no starting value, and cannot be private"
        )
    return size


def _parse_field(owner: type, name: str, kind: Any, extras: list[Any]) -> Field:
    """Check the type and the starting value of a field, and describe it."""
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
    limits, shown = _annotation(Between, extras), _annotation(Shown, extras)
    return Field(name, kind, default, "private" in extras, limits, shown, _annotation(Means, extras))
