"""Policies by the names that users type."""

from agent_client.policies import ants, paper, walks
from agent_client.policies.interface import Policy
from node_daemon.protocol.errors import InputError

DEFAULT_POLICY = "paper-no-uturn"
BUILT_IN = {
    "paper": paper.PAPER,
    "paper-no-uturn": paper.PAPER_NO_UTURN,
    "random": walks.RANDOM,
    "walk": walks.WALK,
    "aco": ants.ACO,
    "hybrid": ants.HYBRID,
}


def find_policy(name: str) -> Policy:
    if name not in BUILT_IN:
        raise InputError(f"there is no policy {name!r}; choose from {', '.join(BUILT_IN)}")
    return BUILT_IN[name]
