"""A robot checks its odometer against the lengths in the sketches, so that one that counts in another unit fits in."""

from agent_client.policies.interface import Visit
from agent_client.policies.signpost.fields import Carried
from agent_client.policies.signpost.sketch import LONGEST, SPENT, kind_of, ticks

_MOST_ERROR = 4  # a factor. Slip and detours stay below it, and a wrong unit does not
_MOST_SCALE = 1e4


def calibrate(visit: Visit, carried: Carried, left_by: int, entry: int) -> None:
    """Correct `visit.distance`. Rescale the odometer if it is far off, unless it was right the time before."""
    visit.distance *= carried.odometer_scale
    known_ticks = _known_length(carried, left_by, entry)
    if known_ticks <= 0 or visit.distance <= 0:
        return
    factor = known_ticks / max(1, min(ticks(visit.distance), LONGEST))
    agrees = 1 / _MOST_ERROR < factor < _MOST_ERROR
    if not agrees:
        visit.distance *= factor
        if not carried.odometer_agreed:
            carried.odometer_scale = min(max(carried.odometer_scale * factor, 1 / _MOST_SCALE), _MOST_SCALE)
            carried.travelled *= factor
    carried.odometer_agreed = agrees


def _known_length(carried: Carried, left_by: int, entry: int) -> int:
    """Return the sketch's length for the way from one end to the other, or 0 if it has none."""
    if not left_by or not entry:
        return 0
    is_dead_end = left_by == entry and kind_of(carried, entry) == SPENT and not carried.twin[entry]
    return carried.length[entry] if is_dead_end or carried.twin[entry] == left_by else 0
