"""The arena is a MuJoCo floor, where robots of a TurtleBot3 Burger's measures are put down, driven and lifted off.

MuJoCo's step takes time for every shape in its model, and a map has thousands of walls. So each robot has a few boards,
which are stood wherever it comes close to a wall.
"""

import cmath
import math
from collections.abc import Sequence

import mujoco

from agent_client.pilot.geometry import Pose, direction_of
from agent_client.pilot.robot_spec import BURGER_RADIUS_M
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.walls import WALL_M, cell_centre, wall_faces
from sim_harness.physics.lidar import FARTHEST_M, NearbyFaces, distances_to_faces

TICK_S = 0.1
STEP_S = 0.01
WHEEL_M, TRACK_M = 0.033, 0.160
LIDAR_AHEAD_M = -0.032
_HOUSING_M = 0.035  # the radius of the lidar's housing, the only part that is as high as the others' beams
_POSITIONS, _SPEEDS = 9, 8  # of one robot: a free joint and two wheels
_APART_S = 0.5  # a touch after a shorter time apart is the same one
_CLEAR_M = 0.65  # a careful person puts no robot down this near to another, unless a wall is between them
_BOARDS, _BOARD_M = 3, 0.3  # for each robot
_CLOSE_M = BURGER_RADIUS_M + 0.04  # a robot covers less than the difference in a tick
_NEARBY_M = 0.5

# Wheels touch only the floor, and hulls only walls and hulls.
_MODEL = f"""<mujoco>
<option timestep="{STEP_S}" integrator="implicitfast"/>
<default>
  <geom contype="0" conaffinity="0"/>
  <velocity kv="0.3" forcerange="-0.5 0.5"/>
</default>
<worldbody><geom type="plane" size="0 0 1" conaffinity="1" friction="0 0 0" condim="1"/>{{robots}}{{boards}}</worldbody>
<actuator>{{motors}}</actuator>
</mujoco>"""

_ROBOT = f"""<body><freejoint/>
  <inertial pos="-0.025 0 0.05" mass="0.9" diaginertia="0.003 0.003 0.003"/>
  <geom type="sphere" size="{BURGER_RADIUS_M}" pos="0 0 0.1" contype="2" conaffinity="2"/>
  <geom type="sphere" size="0.01" pos="-0.08 0 0.01" contype="1" condim="1"/>
  {{wheels}}
</body>"""

_WHEEL = f"""<body pos="0 {{left_m}} {WHEEL_M}"><joint name="{{name}}" axis="0 1 0" armature="0.001"/>
  <geom type="sphere" size="{{radius_m}}" mass="0.04" contype="1" friction="1 0 0"/>
</body>"""

_BOARD = f"""<body mocap="true" pos="0 0 -1">
  <geom type="box" size="{_BOARD_M / 2} {WALL_M / 4} 0.15" conaffinity="2"/>
</body>"""


class Arena:
    def __init__(self, maze: Grid, cell_m: float, wheels_m: Sequence[tuple[float, float]]) -> None:
        self.maze, self.cell_m = maze, cell_m
        self.faces = wall_faces(maze, cell_m)
        self.ticks = self.contacts = 0
        self.present: set[int] = set()
        self._model = mujoco.MjModel.from_xml_string(_model_xml(wheels_m))
        self._data = mujoco.MjData(self._model)
        self._positions = self._data.qpos.reshape(-1, _POSITIONS)
        self._touched_s: dict[tuple[int, int], float] = {}  # by the two bodies. All walls are the body 0
        self._poses: list[Pose | None] = [None] * len(wheels_m)
        self._nearby = [NearbyFaces(self.faces, _NEARBY_M) for _ in wheels_m]
        self._free_round = [(0j, 0.0)] * len(wheels_m)  # within this circle, a robot is close to no wall
        for slot in range(len(wheels_m)):
            self.lift(slot)

    def centre(self, cell: int) -> complex:
        return cell_centre(self.maze, cell, self.cell_m)

    def is_in_sight(self, one: complex, other: complex) -> bool:
        """Tell whether no wall stands between two points."""
        # The line of sight becomes the real axis.
        starts, ends = ((self.faces - one) * (other - one).conjugate()).T
        is_across = (starts.imag <= 0) & (ends.imag > 0)
        starts, ends = starts[is_across], ends[is_across]
        crossings = starts.real + (ends.real - starts.real) * starts.imag / (starts.imag - ends.imag)
        return not ((crossings > 0) & (crossings < abs(other - one) ** 2)).any()

    def is_clear(self, cell: int) -> bool:
        """Tell whether a careful person would put a robot down there now."""
        centre, positions = self.centre(cell), (self.pose(slot).position for slot in self.present)
        return not any(abs(each - centre) < _CLEAR_M and self.is_in_sight(centre, each) for each in positions)

    def put_down(self, slot: int, pose: Pose) -> None:
        self._place(slot, pose)
        self.present.add(slot)

    def lift(self, slot: int) -> None:
        """Take a robot off the floor, by parking it out of everybody's sight."""
        self._place(slot, Pose(complex(-2 * FARTHEST_M * (slot + 1), 0), 1))
        self.present.discard(slot)

    def _place(self, slot: int, pose: Pose) -> None:
        half = cmath.sqrt(pose.heading)  # a quaternion holds half the angle
        self._positions[slot, :7] = pose.position.real, pose.position.imag, 0, half.real, 0, 0, half.imag
        self._data.qvel[slot * _SPEEDS : (slot + 1) * _SPEEDS] = 0
        self._poses[slot] = pose
        self.drive(slot, 0, 0)

    def drive(self, slot: int, left_rad_s: float, right_rad_s: float) -> None:
        self._data.ctrl[2 * slot : 2 * slot + 2] = left_rad_s, right_rad_s

    def pose(self, slot: int) -> Pose:
        pose = self._poses[slot]
        if pose is None:
            x, y, _, real, _, _, turn = self._positions[slot, :7].tolist()
            pose = self._poses[slot] = Pose(complex(x, y), cmath.rect(1, 2 * math.atan2(turn, real)))
        return pose

    def lidar_of(self, slot: int) -> complex:
        position, heading = self.pose(slot)
        return position + LIDAR_AHEAD_M * heading

    def housings_near(self, slot: int) -> list[tuple[complex, float]]:
        """Return the centre and the radius of each other lidar that this robot's may see."""
        own, others = self.lidar_of(slot), map(self.lidar_of, self.present - {slot})
        return [(each, _HOUSING_M) for each in others if abs(each - own) < FARTHEST_M]

    def _stand_boards(self, slot: int) -> None:
        """Stand a robot's boards behind the faces that it is closest to, if it could touch one in the next tick."""
        position, (centre, radius_m) = self.pose(slot).position, self._free_round[slot]
        if abs(position - centre) < radius_m:
            return
        starts, ends = self._nearby[slot].toward(position)
        distances_m = distances_to_faces(starts, ends)
        self._free_round[slot] = position, distances_m.min(initial=_NEARBY_M) - _CLOSE_M
        for board, face in enumerate(distances_m.argsort()[:_BOARDS].tolist(), slot * _BOARDS):
            along = direction_of(ends[face] - starts[face])
            start, end = starts[face] / along, ends[face] / along
            first_m, last_m = (min(max(0, start.real), end.real) + side * _BOARD_M / 2 for side in (-1, 1))
            first_m, last_m = max(first_m, start.real), min(last_m, end.real)
            middle = position + along * complex((first_m + last_m) / 2, start.imag - WALL_M / 4)
            half = cmath.sqrt(along)
            self._data.mocap_pos[board] = middle.real, middle.imag, 0.15
            self._data.mocap_quat[board] = half.real, 0, 0, half.imag
            self._model.geom_size[board - _BOARDS * len(self._poses), 0] = (last_m - first_m) / 2

    def tick(self) -> None:
        """Advance the physics by one tick, and count the new contacts of robots with walls and with each other."""
        model, data = self._model, self._data
        for slot in self.present:
            self._stand_boards(slot)
        for _ in range(round(TICK_S / STEP_S)):
            mujoco.mj_step(model, data)
            if (pairs := data.contact.geom)[:, 0].any():  # geom 0 is the floor
                for one, other in model.body_weldid[model.geom_bodyid[pairs[pairs[:, 0] > 0]]].tolist():
                    bodies = min(one, other), max(one, other)
                    if data.time - self._touched_s.get(bodies, -math.inf) > _APART_S:
                        self.contacts += 1
                    self._touched_s[bodies] = data.time
        self._poses = [None] * len(self._poses)
        self.ticks += 1


def _model_xml(wheels_m: Sequence[tuple[float, float]]) -> str:
    """Return the model's XML. `wheels_m` has the radii of each robot's wheels, left and right."""
    robots, motors = [], []
    for number, radii in enumerate(wheels_m):
        names = f"left{number}", f"right{number}"
        wheels = (
            _WHEEL.format(name=name, left_m=side * TRACK_M / 2, radius_m=radius_m)
            for name, side, radius_m in zip(names, (1, -1), radii, strict=True)
        )
        robots.append(_ROBOT.format(wheels="".join(wheels)))
        motors += [f'<velocity joint="{name}"/>' for name in names]
    return _MODEL.format(
        boards=_BOARD * _BOARDS * len(robots), robots="".join(robots), motors="".join(motors)
    )
