"""These checks name what is missing from ROS 2 or its graph. With a wrong name or type, ROS itself says nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from node_daemon.protocol.errors import InputError

_TWIST, _STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
_SENSES = {"scan": "sensor_msgs/msg/LaserScan", "odom": "nav_msgs/msg/Odometry", "tag": "std_msgs/msg/String"}


@contextmanager
def needs_ros2(purpose: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs ROS 2, Jazzy or later, and cannot import {error.name or error}. Source its setup.bash, "
            "and install Waycairn with the system's Python, in a venv made with --system-site-packages"
        ) from error


class Topics:
    def __init__(self, node: Any, needs_tags: bool) -> None:
        self._node, self._needs_tags = node, needs_tags
        self.heard = {"tag"}  # which is silent while no label is in sight

    def problems(self) -> Iterator[str]:
        """Yield a phrase for each thing that still keeps the robot from driving."""
        if not self._node.get_clock().now().nanoseconds:
            yield "use_sim_time is set, and no time has come on /clock"
        for topic, kind in _SENSES.items():
            name = self._node.resolve_topic_name(topic)
            kinds = {each.topic_type for each in self._node.get_publishers_info_by_topic(topic)}
            if not kinds and topic == "tag":
                if self._needs_tags:
                    yield f"nothing publishes {name}{self._remap_hint(topic, kind)}, which a site without places needs"
            elif not kinds:
                yield f"nothing publishes {name}{self._remap_hint(topic, kind)}"
            elif kind not in kinds:
                yield f"{name} is a {min(kinds)}, and must be a {kind}"
            elif topic not in self.heard:
                yield f"no message has come on {name}"
        name = self._node.resolve_topic_name("cmd_vel")
        kinds = self._command_kinds()
        if not kinds:
            yield f"nothing subscribes to {name}{self._remap_hint('cmd_vel', _TWIST, _STAMPED)}"
        elif not kinds & {_TWIST, _STAMPED}:
            yield f"{name} is a {min(kinds)}, and must be a {_TWIST} or a {_STAMPED}"

    def wants_stamps(self) -> bool:
        return _STAMPED in self._command_kinds()

    def _command_kinds(self) -> set[str]:
        return {each.topic_type for each in self._node.get_subscriptions_info_by_topic("cmd_vel")}

    def _remap_hint(self, topic: str, *wanted: str) -> str:
        """Return a remark that names other topics of a wanted type, or nothing if there are none."""
        own = self._node.resolve_topic_name(topic)
        topics = self._node.get_topic_names_and_types()
        others = sorted(name for name, kinds in topics if name != own and set(kinds) & set(wanted))
        if not others:
            return ""
        return f" (there is {', '.join(others[:4])}: give a namespace, or --ros-args -r {topic}:=TOPIC)"
