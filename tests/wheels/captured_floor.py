"""`waycairn`, but the one rehearsing robot is put down facing south-east, and motion capture publishes its pose."""

import cmath
import sys

from geometry_msgs.msg import PoseStamped

from agent_client.pilot.geometry import Pose
from deploy.rehearsal.ros2_floor import Base
from sim_harness.physics.arena import Arena
from waycairn.__main__ import main

plain_init, plain_publish, plain_put_down = Base.__init__, Base.publish, Arena.put_down
arenas, poses = [], []


def init(base, node, *arguments):
    plain_init(base, node, *arguments)
    base.capture = node.create_publisher(PoseStamped, "site_pose", 10)


def put_down(arena, slot, pose):
    arenas.append(arena)
    plain_put_down(arena, slot, Pose(pose.position, cmath.rect(1, -0.8)))


def publish(base, senses, stamp):
    plain_publish(base, senses, stamp)
    if arenas:
        poses.append(arenas[0].pose(0))
        position, heading = poses[-2:][0]  # as late as the other senses
        position, half = position - arenas[0].centre(0), cmath.sqrt(heading)
        message = PoseStamped()
        message.header.stamp = stamp
        message.pose.position.x, message.pose.position.y = position.real, position.imag
        message.pose.orientation.w, message.pose.orientation.z = half.real, half.imag
        base.capture.publish(message)


Base.__init__, Base.publish, Arena.put_down = init, publish, put_down
sys.exit(main())
