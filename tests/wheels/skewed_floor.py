"""`waycairn`, but the clock of each rehearsing robot's lidar is ahead of its odometry's by $SKEW_S seconds."""

import os
import sys

from deploy.rehearsal import ros2_floor
from waycairn.__main__ import main

plain = ros2_floor.scan_message


def skewed(scan, stamp):
    return plain(scan, ros2_floor._ros_time(stamp.sec + stamp.nanosec / 1e9 + float(os.environ["SKEW_S"])))


ros2_floor.scan_message = skewed
sys.exit(main())
