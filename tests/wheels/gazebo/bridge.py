"""This stands in for `parameter_bridge` of ros_gz_bridge, which comes only with a full ROS 2, and takes its arguments.

It passes on every message as it comes, and changes no stamp or number.
"""

import re
import sys
from functools import partial

from tests.wheels.gazebo import transport

# isort: split
import rclpy
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan


def time_of(stamp):
    return Time(sec=stamp.sec, nanosec=stamp.nsec)


def clock_of(given):
    return Clock(clock=time_of(given.sim))


def scan_of(given):
    scan = LaserScan(range_min=given.range_min, range_max=given.range_max)
    scan.angle_min, scan.angle_max, scan.angle_increment = given.angle_min, given.angle_max, given.angle_step
    scan.ranges.extend(given.ranges)
    scan.header.stamp = time_of(given.header.stamp)
    return scan


def odometry_of(given):
    odometry = Odometry()
    odometry.header.stamp = time_of(given.header.stamp)
    pose = odometry.pose.pose
    pose.position.x, pose.position.y = given.pose.position.x, given.pose.position.y
    pose.orientation.z, pose.orientation.w = given.pose.orientation.z, given.pose.orientation.w
    return odometry


TO_ROS = {
    "rosgraph_msgs/msg/Clock[gz.msgs.Clock": (Clock, clock_of),
    "sensor_msgs/msg/LaserScan[gz.msgs.LaserScan": (LaserScan, scan_of),
    "nav_msgs/msg/Odometry[gz.msgs.Odometry": (Odometry, odometry_of),
}


def relay(publisher, convert, given):
    publisher.publish(convert(given))


def bridge(node, topic, kinds):
    if kinds == "geometry_msgs/msg/Twist]gz.msgs.Twist":
        publish = transport.twist_publisher(topic)
        node.create_subscription(Twist, topic, lambda twist: publish(twist.linear.x, twist.angular.z), 10)
        return
    kind, convert = TO_ROS[kinds]
    publisher = node.create_publisher(kind, topic, 10)
    transport.subscribe(topic, kinds.partition("[")[2], partial(relay, publisher, convert))


if __name__ == "__main__":
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # so a signal ends Gazebo's threads too
    node = rclpy.create_node("ros_gz_bridge")
    for argument in sys.argv[1:]:
        if found := re.fullmatch(r"(/[\w/]+)@(.+)", argument):
            bridge(node, *found.groups())
    rclpy.spin(node)
