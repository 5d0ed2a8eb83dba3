"""The combinations of policy, parameters, fault rates and other options that a study runs on each maze."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from agent_client.policies.state import fields_of
from node_daemon.protocol.errors import InputError
from sim_harness.runs.options import RunOptions
from sim_harness.runs.policies import YARDSTICK
from sim_harness.runs.policy_snapshot import Snapshot

FAULT, PARAM = "fault_", "param_"
Lists = Mapping[str, Sequence[Any]]


def column_of(prefix: str, name: str) -> str:
    """The plain column of a fault or a parameter."""
    return prefix + name.replace("-", "_")


@dataclass(frozen=True)
class Swept:
    """For each name, its values."""

    options: Lists = field(default_factory=dict)
    params: Lists = field(default_factory=dict)
    faults: Lists = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, Sequence[Any]]:
        """The values, by the column of a row that holds them."""
        faults = {column_of(FAULT, kind): rates for kind, rates in self.faults.items()}
        return (
            faults | {column_of(PARAM, name): each for name, each in self.params.items()} | {**self.options}
        )

    def plain_values(self, options: RunOptions) -> dict[str, float | None]:
        faults = {column_of(FAULT, kind): options.faults.get(kind) for kind in self.faults}
        return faults | {column_of(PARAM, name): options.params.get(name) for name in self.params}

    def variants(self, base: RunOptions, policies: Mapping[str, Snapshot], most: int) -> list[RunOptions]:
        """The swarm's size varies fastest, and the policy slowest."""
        if math.prod(map(len, self.columns.values())) > most:
            raise InputError(f"the study is past the limit of {most:,} combinations of values")
        lists = dict(sorted(self.options.items(), key=lambda each: each[0] == "robots"))
        variants = (
            RunOptions.checked(
                **{**dict(base), **chosen, "policy": policy, "params": values, "faults": rates}
            )
            for policy, values in self._policy_variants(policies)
            for rates in self._fault_variants(base, policy, policies)
            for chosen in _combinations(lists)
        )
        return list({each.model_dump_json(): each for each in variants}.values())

    def _fault_variants(
        self, base: RunOptions, policy: str, policies: Collection[str]
    ) -> list[dict[str, float]]:
        """The yardstick knows no faults, so beside other policies it runs once, without them."""
        if policy == YARDSTICK and len(policies) > 1:
            return [{}]
        return [base.faults | rates for rates in _combinations(self.faults)]

    def _policy_variants(self, policies: Mapping[str, Snapshot]) -> Iterator[tuple[str, dict[str, float]]]:
        """A parameter is swept for those policies that have it."""
        declared = {name: fields_of(snapshot.declared().params) for name, snapshot in policies.items()}
        for param in self.params:
            if not any(param in each for each in declared.values()):
                raise InputError(f"none of these policies has a parameter {param!r}")
        for name, snapshot in policies.items():
            own = {param: values for param, values in self.params.items() if param in declared[name]}
            for given in _combinations(own):
                yield name, snapshot.declared().settle(given)


def _combinations(lists: Lists) -> Iterator[dict[str, Any]]:
    for values in product(*lists.values()):
        yield dict(zip(lists, values, strict=True))
