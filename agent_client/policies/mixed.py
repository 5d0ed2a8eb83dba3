"""In a mixed swarm the robots run different rules, which share the nodes' marks wherever their names agree."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from agent_client.policies.interface import Meanings, Paint, Policy
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_MARKS


@dataclass(frozen=True, kw_only=True)
class MixedPolicy(Policy):
    """This policy deals its `members` to the robots in turn. No robot runs it as it is."""

    members: tuple[Policy, ...]

    @classmethod
    def of(cls, members: Sequence[Policy]) -> "MixedPolicy":
        exit_marks = {name for each in members for name in each.exit_marks}
        node_marks = {name for each in members for name in each.node_marks}
        if max(len(exit_marks) + 1, len(node_marks)) > MAX_MARKS:  # the traffic rule may need one
            raise InputError(f"together these rules have more marks than the {MAX_MARKS} that a node holds")
        return cls(members[0].choose, members=tuple(members))

    def for_task(self, task: str) -> Policy:
        members = []
        for number, member in enumerate(self.members, 1):
            try:
                members.append(member.for_task(task))
            except InputError as error:
                raise InputError(f"part {number} of the mix: {error}") from None
        return MixedPolicy.of(members)

    def for_robot(self, number: int) -> Policy:
        return self.members[number % len(self.members)]

    @property
    def param_names(self) -> Collection[str]:
        return dict.fromkeys(name for each in self.members for name in each.param_names)

    @property
    def paints(self) -> dict[str, Paint]:
        return {name: paint for each in self.members for name, paint in each.paints.items()}

    @property
    def meanings(self) -> Meanings:
        meanings: Meanings = {"exit": {}, "node": {}}
        for each in self.members:
            meanings["exit"] |= each.meanings["exit"]
            meanings["node"] |= each.meanings["node"]
        return meanings

    def resolve_params(self, given: Mapping[str, float]) -> dict[str, float]:
        """Check the given values against each rule that has them. The others are left to each rule's own default."""
        if unknown := given.keys() - set(self.param_names):
            raise InputError(f"none of these rules has a parameter {min(unknown)!r}")
        for each in self.members:
            each.resolve_params(params_of(each, given))
        return {name: float(value) for name, value in given.items()}


def params_of(member: Policy, given: Mapping[str, float]) -> dict[str, float]:
    """Pick those of a swarm's parameters that one of its rules has."""
    return {name: value for name, value in given.items() if name in member.param_names}


def members_of(policy: Policy) -> Sequence[Policy]:
    """Return the rules that a swarm of this policy runs."""
    return policy.members if isinstance(policy, MixedPolicy) else [policy]
