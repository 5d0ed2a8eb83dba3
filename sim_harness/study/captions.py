"""This module names a study's sets and policies as a paper should show them, and words the notes under its table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath

from node_daemon.protocol.errors import InputError
from sim_harness.runs.options import RunOptions
from sim_harness.runs.policies import is_built_in, resolve_policy
from sim_harness.study.entries import Line
from sim_harness.study.grouping import Group, format_value
from sim_harness.study.intervals import FEWEST_MAZES
from sim_harness.study.measures import TASK_MEASURES, short_name
from sim_harness.study.sweep import FAULT_PREFIX, PARAM_PREFIX, column_name

_NOT_STATED = ("set", "policy", "robots", "processes", "prestart")
_DEFAULTS = {name: field.default for name, field in RunOptions.model_fields.items()} | {"engine": "other"}
_ARRIVAL_UNIT = "Arrivals are means over the mean shortest route."
_UNITS = {
    "search": [_ARRIVAL_UNIT],
    "ferry": [_ARRIVAL_UNIT, "A ferry arrives with its first delivery."],
    "cover": ["The times of covering are in steps."],
}


def parse_names(pairs: Sequence[str]) -> dict[str, str]:
    """Parse the values of --name, which are written OLD=NEW."""
    if unfit := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--name {unfit[0]}: write OLD=NEW, as in lrv='Least visited'")
    return {old.strip(): new.strip() for old, _, new in (pair.partition("=") for pair in pairs)}


def shown_names(names: Mapping[str, str], sets: Collection[str], policies: Collection[str]) -> dict[str, str]:
    """Check the names that a user gave, and return them by what the rows say. A path may go by its last part."""
    shown = {}
    for old, new in names.items():
        known = [*policies, *sets]
        found = [old] if old in known else [each for each in sets if _ends_with(each, old)]
        if len(found) != 1:
            raise InputError(
                f"--name: {old} is not one policy or set of this study; choose from {', '.join(known)}"
            )
        if not (isinstance(new, str) and new.strip()):
            raise InputError(f"--name: give {old} a name, as text")
        shown[found[0]] = new
    for kind in (sets, policies):
        labels = [shown.get(each, each) for each in kind]
        if repeated := [label for label in labels if labels.count(label) > 1]:
            raise InputError(f"--name: two would be called {repeated[0]}")
    return shown


def _ends_with(path: str, end: str) -> bool:
    parts = PurePath(end).parts
    return PurePath(path).parts[-len(parts) :] == parts


def path_labels(paths: Collection[str]) -> dict[str, str]:
    """Label each path by as few of its last parts as tell it from the others."""
    labels = {}
    for path in paths:
        parts = PurePath(path).parts
        ends = (str(PurePath(*parts[-count:])) for count in range(1, len(parts) + 1))
        unique = (end for end in ends if sum(_ends_with(other, end) for other in paths) == 1)
        labels[path] = next(unique, path)
    return labels


def fixed_options(group: Group) -> Iterator[str]:
    """Yield the words for each option that the group has neither swept nor left at its default."""
    defaults = _DEFAULTS | _default_params(group.first_row["policy"])
    for column, value in group.settings.items():
        is_swept = column in group.swept and (
            group.swept[column] is not None or not column.startswith(PARAM_PREFIX)
        )
        default = 0 if column.startswith(FAULT_PREFIX) else defaults.get(column)
        if column in _NOT_STATED or is_swept or value in (None, default):
            continue
        name = short_name(column)
        if column.startswith(PARAM_PREFIX):
            name = f"{group.settings['policy']}'s {name}"
        if column == "changes":
            yield "the listed changes"
        else:
            yield name if value is True else f"{name} {format_value(value)}"


def _default_params(policy: str) -> dict[str, float]:
    """Return a built-in policy's defaults by column. The rows do not tell those of a user's own."""
    with suppress(InputError):
        if is_built_in(policy):
            params = resolve_policy(policy).resolve_params({})
            return {column_name(PARAM_PREFIX, name): value for name, value in params.items()}
    return {}


def fixed_note(lines: Sequence[Line]) -> str:
    """State what all lines have in common. What it does not name is swept, or has its default."""
    words = []
    if len({line.set for line in lines}) == 1:
        words.append(lines[0].set_label)
    if "robots" not in lines[0].swept:
        words.append(f"{lines[0].robots:,} robot{'s' * (lines[0].robots > 1)}")
    words += dict.fromkeys(option for line in lines for option in line.fixed)
    return f"Held fixed: {', '.join(words)}." if words else ""


def interval_note(lines: Sequence[Line]) -> str:
    chief = ((line.over, line.measure(TASK_MEASURES[line.task][0])) for line in lines)
    units = dict.fromkeys(unit for unit, result in chief if result and result.low is not None)
    if not units:
        return f"Intervals need {FEWEST_MAZES} mazes, or on one maze {FEWEST_MAZES} pairs or seeds."
    return f"Intervals are 95%, over {' or '.join(units)}."


def yardstick_notes(lines: Sequence[Line]) -> list[str]:
    names = dict.fromkeys(line.policy_name for line in lines if line.escapes_faults)
    return [f"The yardstick {name} runs without faults." for name in names]


def footnotes(lines: Sequence[Line]) -> list[str]:
    units = dict.fromkeys(note for line in lines for note in _UNITS[line.task])
    notes = [fixed_note(lines), " ".join([*units, interval_note(lines)])]
    if routeless := sum(line.routeless for line in lines):
        reason = "the goal is out of reach or at the start, or every robot was lost"
        notes.append(f"In {routeless:,} of the runs {reason}, so they have no arrivals.")
    if any(line.bounds for line in lines):
        notes.append("Runs that timed out count at their limit, and > marks such a lower bound.")
    notes += yardstick_notes(lines)
    if mishaps := [line.mishaps for line in lines if line.mishaps]:
        contacts, wrong = map(sum, zip(*mishaps, strict=True))
        visits = f"{sum(line.wrong_nodes for line in lines):,} visits to wrong nodes and {wrong:,} with wrong exits"
        notes.append(f"In all runs there were {contacts:,} contacts, {visits}.")
    return list(filter(None, notes))
