"""The protocol side of a firmware, in MicroPython. Copy it to the board as main.py, with your own `Chassis`.

waycairn firmware check --drive -- micropython firmware.py
"""

import json
import select
import sys
import time


class Chassis:
    """Stands in for the hardware: at n01, between a dead end to the north and n02 to the east."""

    def __init__(self):
        self.tag, self.exits, self.entry, self.distance = "n01", [358.0, 91.5], None, 0
        self._heading = self._ticks = 0

    def set_off(self, heading):
        self._heading, self._ticks = heading, 20

    def steer(self):
        """One short turn of the control loop. Returns whether the robot has reached the next node."""
        time.sleep(0.01)
        self._ticks -= 1
        if self._ticks > 0:
            return False
        if self._heading == 0:
            self.entry, self.distance = 2.0, 1.6
        elif self._heading == 90:
            self.tag, self.exits, self.entry, self.distance = "n02", [268.0], 268.0, 2.4
        else:
            self.tag, self.exits, self.entry, self.distance = "n01", [358.0, 91.5], 91.5, 2.4
        return True

    def brake(self):
        self._ticks = 0

    def battery(self):
        return 87


def say(reply):
    print(json.dumps(reply))


def serve(chassis):
    incoming = select.poll()
    incoming.register(sys.stdin, select.POLLIN)
    following, said_ms = None, 0  # the id of the `follow` that is under way
    say({"ready": True})
    while True:
        if following is not None:
            if chassis.steer():
                say({"id": following})
                following = None
            elif time.ticks_diff(time.ticks_ms(), said_ms) > 1000:
                say({"id": following, "busy": True})
                said_ms = time.ticks_ms()
        # It listens while it drives, so that `finish` stops it at once.
        if not incoming.poll(-1 if following is None else 0):
            continue
        line = sys.stdin.readline()
        if not line:
            return chassis.brake()
        try:
            request = json.loads(line)
            number, op = request["id"], request["op"]
        except (ValueError, KeyError, TypeError):
            continue  # a line that was cut short
        if op == "finish":
            chassis.brake()
            following = None
        elif following is not None:
            continue  # a `sense` is repeated, and gets its answer at the node
        elif op == "follow":
            chassis.set_off(request["exit"])
            following, said_ms = number, time.ticks_ms()
        elif op == "sense":
            seen = {
                "tag": chassis.tag,
                "exits": chassis.exits,
                "entry": chassis.entry,
                "distance": chassis.distance,
            }
            say(dict(seen, id=number, battery=chassis.battery()))


serve(Chassis())
