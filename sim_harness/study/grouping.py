"""Finding out from a study's rows what was swept, and sorting the runs by that."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import eq
from typing import Any

import numpy as np

from node_daemon.protocol.errors import InputError
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import FILLED_IN
from sim_harness.runs.policies import YARDSTICK
from sim_harness.runs.summary import Summary
from sim_harness.study.ledger import ARRIVALS, SETTINGS, Ledger, Name, Page, given_in
from sim_harness.study.variants import FAULT, PARAM, column_of


@dataclass
class Group:
    """The runs of one line, sorted by name, so that no interval depends on the order of the rows."""

    settings: Mapping[str, Any]
    swept: dict[str, Any]
    faults: str
    escapes_faults: bool
    names: list[Name]
    grounds: list[Hashable]
    figures: Any

    @property
    def set(self) -> str:
        return str(self.settings["set"])

    @property
    def policy(self) -> str:
        own = (name for name in sorted(self.swept) if name.startswith(PARAM) and self.swept[name] is not None)
        values = (f"{name.removeprefix(PARAM)}={written(self.swept[name])}" for name in own)
        return " ".join([self.settings["policy"], *values])

    @property
    def conditions(self) -> Hashable:
        """All but the policy."""
        rates = (value or 0.0 for name, value in self.swept.items() if name.startswith(FAULT))
        return *self._others, *rates

    @property
    def without_faults(self) -> Hashable:
        """These are the `conditions` with every rate at 0."""
        return *self._others, *(0.0 for name in self.swept if name.startswith(FAULT))

    @property
    def _others(self) -> tuple[Any, ...]:
        return self.set, *(value for name, value in self.swept.items() if not name.startswith((PARAM, FAULT)))


def written(value: Any) -> str:
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def grouped(ledger: Ledger) -> list[Group]:
    pages = list(ledger.pages.values())
    kinds = {column_of(FAULT, kind): kind for page in pages for kind in page.first_row["faults"]}
    settings = [_settings_of(page.first_row, kinds) for page in pages]
    has_faults = any(rate for page in pages for rate in page.first_row["faults"].values())
    swept, headings, alike = _swept(settings), {}, defaultdict(list)
    for each, page in zip(settings, pages, strict=True):
        own = {
            name: each.get(name) if each["policy"] in policies else None for name, policies in swept.items()
        }
        rates = (name for name in sorted(kinds) if own.get(name) is not None)
        faults = " ".join(f"{kinds[name]}={written(own[name])}" for name in rates)
        alike[key := (each["set"], each["policy"], *own.values())].append(page)
        headings[key] = each, own, faults, has_faults and each["policy"] == YARDSTICK
    return [Group(*headings[key], *_joined(own)) for key, own in alike.items()]


def _joined(pages: Sequence[Page]) -> tuple[list[Name], list[Hashable], Any]:
    """A run that is there twice counts once."""
    names, grounds = [*chain(*(page.names for page in pages))], [*chain(*(page.grounds for page in pages))]
    figures = np.concatenate([part for page in pages for part in page.figures])
    order = sorted(range(len(names)), key=names.__getitem__)
    ordered = [names[index] for index in order]
    repeats = np.flatnonzero(list(map(eq, ordered, ordered[1:])))
    for place in repeats:
        one, other = order[place : place + 2]
        if grounds[one] != grounds[other] or not all(
            math.isclose(figures[one][name], figures[other][name]) for name in ARRIVALS
        ):
            (maze, _), _, seed = names[one]
            raise InputError(
                f"two rows of {pages[0].first_row['policy']} on {maze} with the seed {seed} differ in their results, "
                "but in no option that a table shows. They may be of different versions of the maze or the policy"
            )
    kept = np.delete(order, repeats + 1).tolist()
    return [names[index] for index in kept], [grounds[index] for index in kept], figures[kept]


def _settings_of(row: Summary, fault_columns: Iterable[str]) -> dict[str, Any]:
    """None stands for a default that follows from the maze or from other options."""
    given = {name: " ".join(row[name]) if name in ("start", "goal") else row[name] for name in given_in(row)}
    usual_size = RunOptions(engine=row["engine"], bodies=row["bodies"]).cell_size
    return (
        dict.fromkeys(() if row["policy"] == YARDSTICK else fault_columns, 0.0)
        | {name: row[name] for name in SETTINGS}
        | dict.fromkeys(FILLED_IN)
        | given
        | {"cell_size": None if row["cell_size"] == usual_size else row["cell_size"]}
        | {"engine": "physics" if row["engine"] == "physics" else "other"}  # the others make the same moves
        | {column_of(FAULT, kind): rate for kind, rate in row["faults"].items()}
        | {column_of(PARAM, name): value for name, value in row["params"].items()}
    )


def _swept(settings: list[dict[str, Any]]) -> dict[str, set[str]]:
    """Each column with several values, and the policies that it applies to. Faults come first and `robots` last."""
    policies, values = {each["policy"] for each in settings}, defaultdict[Any, set[Any]](set)
    for each in settings:
        for name, value in each.items():
            values[name, each["policy"] if name.startswith(PARAM) else None].add(value)
    swept = defaultdict[str, set[str]](set)
    for (name, policy), found in values.items():
        if len(found) > 1 and name not in ("set", "policy"):
            swept[name] |= {policy} if policy else policies
    return dict(sorted(swept.items(), key=lambda each: (not each[0].startswith(FAULT), each[0] == "robots")))
