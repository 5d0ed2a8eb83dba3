"""A trial in real Gazebo, run as the TurtleBot guide says, in a network namespace that has only loopback.

The guide's script finds the makers' model and the bridge through `ros2 pkg prefix`, so a stand-in answers that.
"""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.fleet.namespaces import ENVIRONMENT, Lan, await_line
from tests.test_docs import ROOT
from tests.wheels.gazebo.referee import Referee

GAZEBO = Path(os.environ.get("GAZEBO_PREFIX", "/usr"))
MODELS = ROOT.parent / "shared/gazebo"
ROS = ROOT / ".venv/ros2/bin"


class Outcome(NamedTuple):
    referee: Referee
    said: dict[str, str]
    """This is what each robot's program said."""
    collected: str


def install_packages(prefix):
    """Lay out what the script needs of ROS 2. The model lacks the meshes of its base and tyres, which are only seen."""
    models = prefix / "share/turtlebot3_gazebo/models"
    shutil.copytree(MODELS, models, copy_function=shutil.copyfile)
    model = models / "turtlebot3_burger/model.sdf"
    lacking = r'<visual name="(base|wheel_left|wheel_right)_visual">.*?</visual>'
    model.write_text(re.sub(lacking, "", model.read_text(), flags=re.DOTALL))
    programs = {
        "bin/ros2": f"echo {prefix}",
        "bin/gz": f'PATH={GAZEBO}/bin:$PATH exec {GAZEBO}/bin/gz "$@"',
        "lib/ros_gz_bridge/parameter_bridge": f'exec {ROS}/python -m tests.wheels.gazebo.bridge "$@"',
    }
    for name, command in programs.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(f"#!/bin/sh\n{command}\n")
        (prefix / name).chmod(0o755)
    return {
        "PATH": f"{prefix}/bin:{ROS}:{ENVIRONMENT['PATH']}",
        "PYTHONPATH": ROOT,
        "HOME": prefix,
        "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",  # shared memory would reach beyond the namespace
        "GZ_IP": "127.0.0.1",
        "GZ_SIM_RESOURCE_PATH": models,
        "OGRE2_RESOURCE_PATH": GAZEBO / "lib/OGRE-Next",
        "__EGL_VENDOR_LIBRARY_DIRS": "/usr/share/glvnd/egl_vendor.d",
    }


def run_trial(maze, robots, most_s=900):
    """Run a trial in the working folder. `maze` is a list of arguments, and `most_s` counts simulated seconds."""
    settings = [f"{name}={value}" for name, value in install_packages(Path("ros").absolute()).items()]
    with ThreadPoolExecutor(robots) as readers, closing(Lan()) as lan:
        lan.add("lab", online=False)

        def start(*command):
            return lan.start("lab", "env", *settings, *command, merged=True)

        def finish(*command):
            said = (program := start(*command)).stdout.read()
            assert program.wait() == 0, said

        finish("waycairn", "maze", "convert", maze[0], "world.sdf", *maze[1:])
        hosted = "--robots", robots, "--hosted-at", "127.0.0.1"
        finish("waycairn", "fleet", "init", "site", "--maze", *maze, *hosted)
        await_line(start("waycairn", "fleet", "host", "site"), "hosting")
        start("sh", "-c", "exec gz sim -r -s --headless-rendering world.sdf >gazebo.log 2>&1")
        finish("waycairn", "fleet", "start", "site")

        referee, script = Referee("world.sdf"), ROOT / "docs/examples/burger.sh"
        names = [f"r{number + 1}" for number in range(robots)]
        said = {robot: readers.submit(start("bash", script, robot).stdout.read) for robot in names}
        for line in start("python", "-m", "tests.wheels.gazebo.poses").stdout:
            now_s, poses = json.loads(line)
            referee.watch(now_s, poses)
            if now_s > most_s or all(each.done() for each in said.values()):
                break
        collected = start("waycairn", "fleet", "collect", "site", "journals").stdout.read()
    return Outcome(referee, {robot: each.result() for robot, each in said.items()}, collected)
