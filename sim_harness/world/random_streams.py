"""Each robot has a random stream of its own, so no robot's draws depend on the order of the others' visits.

The generator is SplitMix64: eight bytes of state per robot, and simple enough to repeat in compiled code.
"""

from hashlib import blake2b

_MASK = 2**64 - 1


def stream_seed(seed: int, purpose: str, number: int = 0) -> int:
    """Derive from a run's seed an independent 64-bit seed for one purpose, such as the choices of one robot."""
    return int.from_bytes(blake2b(f"{purpose} {seed} {number}".encode(), digest_size=8).digest(), "big")


class RandomStream:
    __slots__ = ("_state",)

    def __init__(self, state: int) -> None:
        self._state = state

    def random(self) -> float:
        """Return a number drawn uniformly from [0, 1)."""
        mixed = self._state = (self._state + 0x9E3779B97F4A7C15) & _MASK
        mixed = ((mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9) & _MASK
        mixed = ((mixed ^ mixed >> 27) * 0x94D049BB133111EB) & _MASK
        return ((mixed ^ mixed >> 31) >> 11) * 2.0**-53
