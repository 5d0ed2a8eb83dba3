"""This program prints the time and each robot's true pose in Gazebo, as a line of JSON, about 60 times a second."""

import json
import math
import re
import signal

from tests.wheels.gazebo import transport


def say(message):
    poses = {
        each.name: (each.position.x, each.position.y, 2 * math.atan2(each.orientation.z, each.orientation.w))
        for each in message.pose
        if re.fullmatch(r"r\d+", each.name)
    }
    print(json.dumps([message.header.stamp.sec + message.header.stamp.nsec / 1e9, poses]), flush=True)


if __name__ == "__main__":
    transport.subscribe("/world/maze/dynamic_pose/info", "gz.msgs.Pose_V", say)
    signal.pause()
