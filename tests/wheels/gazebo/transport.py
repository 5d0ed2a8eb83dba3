"""Gazebo's topics, through the C interface of its own transport library. Import this before rclpy."""

import ctypes
import os
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory

PREFIX = Path(os.environ["GAZEBO_PREFIX"])
_descriptions = descriptor_pb2.FileDescriptorSet.FromString(
    (PREFIX / "share/gz/protos/gz-msgs10.gz_desc").read_bytes()
)
MESSAGES = message_factory.GetMessages(_descriptions.file)

_library = ctypes.CDLL(PREFIX / "lib/libgz-transport13.so")
_library.gzTransportNodeCreate.restype = ctypes.c_void_p
_node = ctypes.c_void_p(_library.gzTransportNodeCreate(None))
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_void_p)
_callbacks = []


def subscribe(topic, kind, take):
    parse = MESSAGES[kind].FromString
    _callbacks.append(_Callback(lambda data, size, *_: take(parse(ctypes.string_at(data, size)))))
    assert _library.gzTransportSubscribe(_node, topic.encode(), _callbacks[-1], None) == 0


def twist_publisher(topic):
    """Return a function that publishes a speed and a rate of turning."""
    assert _library.gzTransportAdvertise(_node, topic.encode(), b"gz.msgs.Twist") == 0

    def publish(forward, turning):
        # The C interface ends a message at its first zero byte, so nudge the numbers until they have none.
        for attempt in range(50):
            twist, nudge = MESSAGES["gz.msgs.Twist"](), 1 - 1.37e-9 * attempt**4
            if abs(forward) > 1e-4:
                twist.linear.x = forward * nudge
            if abs(turning) > 1e-4:
                twist.angular.z = turning * nudge
            if b"\0" not in (data := twist.SerializeToString()):
                return _library.gzTransportPublish(_node, topic.encode(), data, b"gz.msgs.Twist")
        raise ValueError(f"cannot publish {forward}, {turning}")

    return publish
