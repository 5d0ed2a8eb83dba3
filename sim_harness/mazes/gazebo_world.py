"""This module writes a maze as a world for Gazebo, in its Simulation Description Format (SDF).

The first start lies at the world's origin, and north is along x. So a model that is spawned without a pose stands on
the start, facing the way that the pilot expects.
"""

import cmath
from collections.abc import Iterator

from sim_harness.mazes.grid import Grid
from sim_harness.mazes.walls import WALL_M, cell_centre, thin_walls, wall_faces

_HEIGHT_M = 0.3
_STRAY_M = 0.012  # Gazebo would take minutes to load a board for each step of a fine map's curved walls

_WORLD = """<?xml version="1.0"?>
<sdf version="1.8">
<world name="maze">
  <physics name="steps" type="ignored"><max_step_size>0.004</max_step_size></physics>
  <plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
  <plugin filename="gz-sim-user-commands-system" name="gz::sim::systems::UserCommands"/>
  <plugin filename="gz-sim-scene-broadcaster-system" name="gz::sim::systems::SceneBroadcaster"/>
  <plugin filename="gz-sim-imu-system" name="gz::sim::systems::Imu"/>
  <plugin filename="gz-sim-sensors-system" name="gz::sim::systems::Sensors">
    <render_engine>ogre2</render_engine>
  </plugin>
  <light name="sun" type="directional"><diffuse>1 1 1 1</diffuse><direction>0.3 0.2 -1</direction></light>
  <model name="floor"><static>true</static><link name="floor">
    <collision name="floor"><geometry><plane><size>{floor_m} {floor_m}</size></plane></geometry></collision>
    <visual name="floor"><geometry><plane><size>{floor_m} {floor_m}</size></plane></geometry>{white}</visual>
{marks}
  </link></model>
  <model name="walls"><static>true</static><link name="walls">
{walls}
  </link></model>
</world>
</sdf>
"""


def write_world(maze: Grid, cell_m: float) -> str:
    """Return a world with the maze's walls, and with a disc on the floor at each start and goal."""
    origin = cell_centre(maze, maze.starts[0], cell_m)

    def in_world(point: complex) -> complex:
        return (point - origin) / 1j

    walls = [
        _wall(f"wall{number}", in_world(start), in_world(end), thickness_m)
        for number, (start, end, thickness_m) in enumerate(_boards(maze, cell_m))
    ]
    marks = [
        _disc(f"{kind}{number}", in_world(cell_centre(maze, cell, cell_m)), colour)
        for kind, cells, colour in (
            ("start", maze.starts, "0.2 0.4 0.9"),
            ("goal", maze.goals, "0.1 0.7 0.3"),
        )
        for number, cell in enumerate(cells)
    ]
    floor_m = round(2 * max(maze.width, maze.height) * cell_m + 2)
    white = _material("0.9 0.9 0.9")
    return _WORLD.format(floor_m=floor_m, white=white, marks="\n".join(marks), walls="\n".join(walls))


def _boards(maze: Grid, cell_m: float) -> Iterator[tuple[complex, complex, float]]:
    """Yield both ends of each board's middle line, and its thickness. On a map, a board stands behind each face."""
    if not maze.thinned:
        for start, end in thin_walls(maze, cell_m):
            overhang = WALL_M / 2 * (end - start) / abs(end - start)
            yield start - overhang, end + overhang, WALL_M
        return
    thickness_m = min(WALL_M, cell_m / 2)  # or it would come out of the far side of a wall of one pixel
    for start, end in wall_faces(maze, cell_m, _STRAY_M).tolist():
        behind = -0.5j * thickness_m * (end - start) / abs(end - start)
        yield start + behind, end + behind, thickness_m


def _wall(name: str, start: complex, end: complex, thickness_m: float) -> str:
    middle, (length_m, yaw_rad) = (start + end) / 2, cmath.polar(end - start)
    shape = (
        f"<pose>{middle.real:.4f} {middle.imag:.4f} {_HEIGHT_M / 2} 0 0 {yaw_rad:.5f}</pose>"
        f"<geometry><box><size>{length_m:.4f} {thickness_m:.4f} {_HEIGHT_M}</size></box></geometry>"
    )
    return (
        f'    <collision name="{name}">{shape}</collision>\n'
        f'    <visual name="{name}">{shape}{_material("0.7 0.55 0.35")}</visual>'
    )


def _disc(name: str, centre: complex, colour: str) -> str:
    return (
        f'    <visual name="{name}"><pose>{centre.real:.4f} {centre.imag:.4f} 0 0 0 0</pose><geometry><cylinder>'
        f"<radius>0.15</radius><length>0.002</length></cylinder></geometry>{_material(colour)}</visual>"
    )


def _material(colour: str) -> str:
    return f"<material><ambient>{colour} 1</ambient><diffuse>{colour} 1</diffuse></material>"
