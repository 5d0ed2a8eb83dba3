"""These checks name what is missing from ROS 2 or its graph. With a wrong name or type, ROS itself says nothing."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.site import RobotBundle

_TWIST, _STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
_SENSES = {"scan": "sensor_msgs/msg/LaserScan", "odom": "nav_msgs/msg/Odometry", "tag": "std_msgs/msg/String"}


@contextmanager
def needs_ros2(purpose: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs ROS 2, Humble or later, and cannot import {error.name or error}. Source its setup.bash, "
            "and install Waycairn with the system's Python, in a venv made with --system-site-packages"
        ) from error


class Camera(NamedTuple):
    topic: str
    is_compressed: bool
    read: Callable[[Any], str | None]
    """This returns the tag of the label that a message shows, if any."""


def open_camera(topic: str, bundle: RobotBundle) -> Camera:
    try:
        from agent_client.drivers.camera import LabelReader
    except ImportError as error:
        raise InputError(
            f"--camera needs OpenCV, as from `sudo apt install python3-opencv`: {error}"
        ) from error
    reader = LabelReader(bundle)
    if topic.endswith("/compressed"):
        return Camera(topic, True, lambda message: reader.read_compressed(message.data))
    return Camera(topic, False, reader.read)


class Topics:
    def __init__(self, node: Any, needs_labels: bool, camera: Camera | None) -> None:
        self._node, self._needs_tags = node, needs_labels and not camera
        self._senses = dict(_SENSES)
        if camera:
            self._senses[camera.topic] = (
                f"sensor_msgs/msg/{'Compressed' if camera.is_compressed else ''}Image"
            )

    def problems(self, heard: Collection[str]) -> Iterator[str]:
        """Yield a phrase for each thing that still keeps the robot from driving, given the topics it has heard."""
        if not self._node.get_clock().now().nanoseconds:
            yield "use_sim_time is set, and no time has come on /clock (is the simulation paused?)"
        for topic, kind in self._senses.items():
            name = self._node.resolve_topic_name(topic)
            kinds = {each.topic_type for each in self._node.get_publishers_info_by_topic(topic)}
            if not kinds and topic == "tag":
                if self._needs_tags:
                    hint = self._remap_hint(topic, kind)
                    yield f"nothing publishes {name}{hint}, and a site without places needs that or --camera"
            elif not kinds:
                yield f"nothing publishes {name}{self._remap_hint(topic, kind)}"
            elif kind not in kinds:
                yield f"{name} is a {min(kinds)}, and must be a {kind}"
            elif topic not in heard and topic != "tag":  # which is silent while no label is in sight
                yield f"no message has come on {name}"
        name = self._node.resolve_topic_name("cmd_vel")
        kinds = self.command_kinds()
        if not kinds:
            yield f"nothing subscribes to {name}{self._remap_hint('cmd_vel', _TWIST, _STAMPED)}"
        elif not kinds & {_TWIST, _STAMPED}:
            yield f"{name} is a {min(kinds)}, and must be a {_TWIST} or a {_STAMPED}"

    def wants_stamps(self) -> bool:
        return _STAMPED in self.command_kinds()

    def command_kinds(self) -> set[str]:
        return {each.topic_type for each in self._node.get_subscriptions_info_by_topic("cmd_vel")}

    def _remap_hint(self, topic: str, *wanted: str) -> str:
        """Return a remark that names other topics of a wanted type, or nothing if there are none."""
        own = self._node.resolve_topic_name(topic)
        topics = self._node.get_topic_names_and_types()
        others = sorted(name for name, kinds in topics if name != own and set(kinds) & set(wanted))
        if not others:
            return ""
        return f" (there is {', '.join(others[:4])}: give a namespace, or --ros-args -r {topic}:=TOPIC)"
