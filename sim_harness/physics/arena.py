"""The arena is a MuJoCo floor, where robots of a TurtleBot3 Burger's measures are put down, driven and lifted off."""

import cmath
import math
from collections.abc import Iterator, Sequence

import mujoco
import numpy as np

from agent_client.pilot.build import BURGER_RADIUS_M
from agent_client.pilot.lattice import Pose
from agent_client.pilot.scans import Floats
from sim_harness.mazes.grid import EAST, NORTH, SOUTH, WEST, Grid
from sim_harness.runs.options import WALL_M

TICK_S = 0.1
BEAMS, FARTHEST_M = 360, 3.5
_FAN = np.exp(1j * np.arange(BEAMS) * math.tau / BEAMS)
_POSITIONS, _SPEEDS = 9, 8  # of one robot: a free joint and two wheels
_APART_S = 0.5  # a touch after a shorter time apart is the same one
STEP_S = 0.01
WHEEL_M, TRACK_M = 0.033, 0.160
LIDAR_AHEAD_M, LIDAR_HEIGHT_M = -0.032, 0.18
_HOUSING_M = 0.035  # the radius of the lidar's housing, the only part that is as high as the others' beams
SEEN_GROUP = 1

# Wheels touch only the floor, and hulls only walls and hulls.
_MODEL = f"""<mujoco>
<option timestep="{STEP_S}" integrator="implicitfast"/>
<default>
  <geom contype="0" conaffinity="0"/>
  <default class="wall"><geom type="box" conaffinity="2" group="{SEEN_GROUP}"/></default>
  <velocity kv="0.3" forcerange="-0.5 0.5"/>
</default>
<worldbody><geom type="plane" size="0 0 1" conaffinity="1" friction="0 0 0" condim="1"/>{{walls}}{{robots}}</worldbody>
<actuator>{{motors}}</actuator>
</mujoco>"""

_ROBOT = f"""<body name="robot{{number}}"><freejoint/>
  <inertial pos="-0.025 0 0.05" mass="0.9" diaginertia="0.003 0.003 0.003"/>
  <geom name="hull{{number}}" type="sphere" size="{BURGER_RADIUS_M}" pos="0 0 0.1" contype="2" conaffinity="2"/>
  <geom type="cylinder" size="{_HOUSING_M} 0.04" pos="{LIDAR_AHEAD_M} 0 {LIDAR_HEIGHT_M}" group="{SEEN_GROUP}"/>
  <geom type="sphere" size="0.01" pos="-0.08 0 0.01" contype="1" condim="1"/>
  {{wheels}}
</body>"""

_WHEEL = f"""<body pos="0 {{left_m}} {WHEEL_M}"><joint name="{{name}}" axis="0 1 0" armature="0.001"/>
  <geom type="sphere" size="{{radius_m}}" mass="0.04" contype="1" friction="1 0 0"/>
</body>"""


class Arena:
    def __init__(self, maze: Grid, cell_m: float, wheels_m: Sequence[tuple[float, float]]) -> None:
        self.maze, self.cell_m = maze, cell_m
        self.ticks = self.contacts = 0
        self.present: set[int] = set()
        self._model = mujoco.MjModel.from_xml_string(_model_xml(maze, cell_m, wheels_m))
        self._data = mujoco.MjData(self._model)
        self._positions = self._data.qpos.reshape(-1, _POSITIONS)
        self._bodies = [self._model.body(f"robot{slot}").id for slot in range(len(wheels_m))]
        self._touched_s: dict[tuple[int, int], float] = {}
        self._groups = np.uint8(np.arange(6) == SEEN_GROUP)
        self._rays, self._struck = np.zeros((BEAMS, 3)), np.zeros(BEAMS, np.int32)
        for slot in range(len(wheels_m)):
            self.lift(slot)

    def centre(self, cell: int) -> complex:
        return complex(cell % self.maze.width + 0.5, cell // self.maze.width + 0.5) * self.cell_m

    def cell_of(self, position: complex) -> int:
        return int(position.imag / self.cell_m) * self.maze.width + int(position.real / self.cell_m)

    def is_clear(self, cell: int) -> bool:
        """Return whether a careful person would put a robot down there now."""
        near = {cell, *self.maze.neighbours(cell)}
        positions = (self.pose(slot).position for slot in self.present)
        return not any(
            self.cell_of(each) in near and abs(each - self.centre(cell)) < 0.5 * self.cell_m + 0.4
            for each in positions
        )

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
        self.drive(slot, 0, 0)
        mujoco.mj_kinematics(self._model, self._data)

    def drive(self, slot: int, left_rad_s: float, right_rad_s: float) -> None:
        self._data.ctrl[2 * slot : 2 * slot + 2] = left_rad_s, right_rad_s

    def pose(self, slot: int) -> Pose:
        x, y, _, real, _, _, turn = self._positions[slot, :7].tolist()
        return Pose(complex(x, y), cmath.rect(1, 2 * math.atan2(turn, real)))

    def wheels_rad(self, slot: int) -> Floats:
        return np.array(self._positions[slot, 7:])

    def ranges(self, slot: int) -> Floats:
        """Return the lidar's true ranges, anticlockwise from the front, and infinite where nothing is in reach."""
        position, heading = self.pose(slot)
        lidar = position + LIDAR_AHEAD_M * heading
        ranges = np.empty(BEAMS)
        self._rays[:, :2] = (_FAN * heading).view(np.float64).reshape(-1, 2)
        origin = np.array([lidar.real, lidar.imag, LIDAR_HEIGHT_M])
        mujoco.mj_multiRay(
            self._model, self._data, origin, self._rays.ravel(), self._groups, True, self._bodies[slot],
            self._struck, ranges, None, BEAMS, FARTHEST_M,
        )  # fmt: skip
        ranges[(ranges < 0) | (ranges > FARTHEST_M)] = np.inf
        return ranges

    def tick(self) -> None:
        """Advance the physics by one tick, and count the new contacts of robots with walls and with each other."""
        model, data = self._model, self._data
        for _ in range(round(TICK_S / STEP_S)):
            mujoco.mj_step(model, data)
            if (pairs := data.contact.geom)[:, 0].any():  # geom 0 is the floor
                for one, other in pairs[pairs[:, 0] > 0].tolist():
                    if data.time - self._touched_s.get((one, other), -math.inf) > _APART_S:
                        self.contacts += 1
                    self._touched_s[one, other] = data.time
        self.ticks += 1


def _model_xml(maze: Grid, cell_m: float, wheels_m: Sequence[tuple[float, float]]) -> str:
    """Return the model's XML. `wheels_m` has the radii of each robot's wheels, left and right."""
    robots, motors = [], []
    for number, radii in enumerate(wheels_m):
        names = f"left{number}", f"right{number}"
        wheels = (
            _WHEEL.format(name=name, left_m=side * TRACK_M / 2, radius_m=radius_m)
            for name, side, radius_m in zip(names, (1, -1), radii, strict=True)
        )
        robots.append(_ROBOT.format(number=number, wheels="".join(wheels)))
        motors += [f'<velocity joint="{name}"/>' for name in names]
    walls = (
        f'<geom class="wall" pos="{x * cell_m} {y * cell_m} 0.15" '
        f'size="{(width * cell_m + WALL_M) / 2} {(height * cell_m + WALL_M) / 2} 0.15"/>'
        for x, y, width, height in _walls(maze)
    )
    return _MODEL.format(walls="".join(walls), robots="".join(robots), motors="".join(motors))


def _walls(maze: Grid) -> Iterator[tuple[float, float, int, int]]:
    """Yield the middle (x, y), the width and the height of each straight run of wall, in cells."""
    sides = np.frombuffer(maze.sides, np.uint8).reshape(maze.height, maze.width)
    for is_level, before, after in ((True, SOUTH, NORTH), (False, WEST, EAST)):
        rows, is_floor = (sides, maze.open_cells) if is_level else (sides.T, maze.open_cells.T)
        is_wall = np.pad((rows & before == 0) & is_floor, ((0, 1), (1, 1)))
        is_wall[1:, 1:-1] |= (rows & after == 0) & is_floor
        run_ends = np.argwhere(np.diff(is_wall, axis=1))  # in pairs: where a wall starts, and where it stops
        for (line, first), (_, end) in run_ends.reshape(-1, 2, 2).tolist():
            middle = (first + end) / 2
            yield (middle, line, end - first, 0) if is_level else (line, middle, 0, end - first)
