"""The built-in routing rules can be imported from here, to mix them or to build on them."""

from agent_client.policies.baselines import ACO, HYBRID, LRV, RANDOM, ROTOR, TREMAUX, WALK
from agent_client.policies.cairn import CAIRN
from agent_client.policies.paper import PAPER, PAPER_NO_UTURN
from agent_client.policies.signpost import SIGNPOST

__all__ = [
    "ACO",
    "CAIRN",
    "HYBRID",
    "LRV",
    "PAPER",
    "PAPER_NO_UTURN",
    "RANDOM",
    "ROTOR",
    "SIGNPOST",
    "TREMAUX",
    "WALK",
]
