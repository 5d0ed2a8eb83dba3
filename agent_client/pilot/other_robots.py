"""The pilot follows each blob from scan to scan, as another robot. One that never moves is in the end taken as a post.

A lidar may see another robot's whole body, or only the housing of its lidar. Either is taken for a robot's middle.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from agent_client.pilot.geometry import direction_of
from agent_client.pilot.robot_spec import RobotSpec
from agent_client.pilot.scans import Blob

_LEAST_RADIUS_M = 0.03  # of what is seen
_IN_SIGHT_S = 0.5  # since it was last seen, because beams go missing
_SAME_M = 0.16  # the most that one robot seems to move between two scans
_STILL_M = 0.06  # a post seems to move this much as the robot goes round it
_POST_ALONE_S, _POST_S = 1.0, 55.0  # no robot waits that long for another
_REMEMBERED_S = 300  # for one that has never moved


@dataclass(slots=True)
class Other:
    position: complex
    radius_m: float
    """This is the radius of what is seen of it."""
    seen_s: float
    resting_place: complex
    resting_since_s: float
    velocity: complex = 0j
    has_moved: bool = False
    is_post: bool = False

    def position_at(self, time_s: float) -> complex:
        return self.position + self.velocity * min(time_s - self.seen_s, 1.0)

    @property
    def rested_s(self) -> float:
        return self.seen_s - self.resting_since_s


class OtherRobots:
    def __init__(self, spec: RobotSpec) -> None:
        self._spec = spec
        self._known: list[Other] = []
        self.in_sight: list[Other] = []

    @property
    def robots(self) -> list[Other]:
        """The robots are those in sight that are not known to be posts."""
        return [each for each in self.in_sight if not each.is_post]

    def update(self, blobs: Iterable[Blob], lidar: complex, now_s: float) -> None:
        """Take the blobs of one scan, in the map's frame."""
        unseen, seen = self._known, []
        for middle, width_m in blobs:
            radius_m = min(max(width_m / 2, _LEAST_RADIUS_M), self._spec.radius_m)
            centre = middle + 0.8 * radius_m * direction_of(middle - lidar)
            other = _same_as(centre, unseen, now_s)
            if other:
                unseen.remove(other)
                self._move(other, centre, radius_m, now_s)
            seen.append(other or Other(centre, radius_m, now_s, centre, now_s))
        self._known = seen + [each for each in unseen if _is_remembered(each, now_s)]
        self.in_sight = [each for each in self._known if now_s - each.seen_s < _IN_SIGHT_S]

    def _move(self, other: Other, centre: complex, radius_m: float, now_s: float) -> None:
        other.velocity = (other.velocity + (centre - other.position) / max(now_s - other.seen_s, 0.1)) / 2
        other.position, other.radius_m, other.seen_s = centre, radius_m, now_s
        if abs(centre - other.resting_place) > _STILL_M:
            other.resting_place, other.resting_since_s = centre, now_s
            other.has_moved = True
        if self._spec.is_alone:
            other.is_post = other.rested_s > _POST_ALONE_S
        else:
            other.is_post = other.rested_s > _POST_S and not other.has_moved


def _same_as(centre: complex, known: list[Other], now_s: float) -> Other | None:
    """Return the known one that a blob with this centre is. One that was out of sight must be just where it was."""
    nearest = min(known, key=lambda each: abs(each.position - centre), default=None)
    if nearest is None:
        return None
    if now_s - nearest.seen_s < _IN_SIGHT_S:
        return nearest if abs(nearest.position_at(now_s) - centre) < _SAME_M else None
    return nearest if abs(nearest.resting_place - centre) < _STILL_M else None


def _is_remembered(other: Other, now_s: float) -> bool:
    may_be_post = not other.has_moved and other.rested_s > _POST_ALONE_S
    return now_s - other.seen_s < (_REMEMBERED_S if may_be_post else _IN_SIGHT_S)
