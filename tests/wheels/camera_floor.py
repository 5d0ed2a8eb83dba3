"""`waycairn`, but the one rehearsing robot has a camera that looks down from ahead of its body, and no `tag` topic.

The labels are the files labels/N.png, each of which is as printed for the node with the marker N in the folder `site`.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from sensor_msgs.msg import Image

from agent_client.pilot.geometry import Pose
from deploy.rehearsal.ros2_floor import Base
from sim_harness.physics.arena import Arena
from waycairn.__main__ import main

WIDTH, HEIGHT, AHEAD_M, BODY_M = 320, 240, 0.11, 0.038
PIXELS_PER_M = WIDTH / 0.24  # as for a Pi camera v2 that is 20 cm up
PRINTED_PER_M, MARKER_MIDDLE = 3000, 141 + 141j
NODES = json.loads(Path("site/bundles/r1/robot.json").read_text())
rows, columns = np.indices((HEIGHT, WIDTH))
SEEN = AHEAD_M + (HEIGHT / 2 - rows + 1j * (WIDTH / 2 - columns)) / PIXELS_PER_M  # ahead, and to the left

plain_init, plain_publish, plain_put_down = Base.__init__, Base.publish, Arena.put_down
arenas, labels = [], {}


def init(base, node, *arguments):
    plain_init(base, node, *arguments)
    base.camera = node.create_publisher(Image, "camera/image_raw", 1)


def put_down(arena, slot, pose):
    """On a site without places, the robot is put down so that its camera sees the start's label."""
    arenas.append(arena)
    for node in NODES["nodes"]:
        _, marker, place = node["tags"]
        x, y = map(int, place.split(","))
        labels[arena.centre(y * arena.maze.width + x)] = cv2.imread(
            f"labels/{marker}.png", cv2.IMREAD_GRAYSCALE
        )
    if "places" not in NODES:
        pose = Pose(arena.centre(arena.maze.starts[0]) - AHEAD_M * pose.heading, pose.heading)
    plain_put_down(arena, slot, pose)


def publish(base, senses, stamp):
    plain_publish(base, senses, stamp)
    grey = np.full((HEIGHT, WIDTH), 110, np.uint8)
    if arenas:
        position, heading = arenas[0].pose(0)
        centre = min(labels, key=lambda each: abs(each - position))
        printed = MARKER_MIDDLE + PRINTED_PER_M * (position + heading * SEEN - centre).conj()
        maps = printed.real.astype("f4"), printed.imag.astype("f4")
        grey = cv2.remap(labels[centre], *maps, cv2.INTER_LINEAR, borderValue=110)
    grey[SEEN.real < BODY_M] = 20
    nv21 = grey.tobytes() + b"\x80" * (grey.size // 2)
    base.camera.publish(Image(width=WIDTH, height=HEIGHT, step=WIDTH, encoding="nv21", data=nv21))


Base.__init__, Base.publish, Arena.put_down = init, publish, put_down
sys.exit(main())
