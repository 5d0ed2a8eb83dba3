"""This MicroPython firmware speaks the JSON-lines protocol. Copy it to your board as main.py, with your own `Chassis`.

Try it on a laptop: waycairn firmware check --drive -- micropython firmware.py
"""

import json
import select
import sys
import time

NORTH = 0
EAST = 90
BUSY_INTERVAL_MS = 1000
WAIT_FOREVER = -1


class Chassis:
    """This stand-in for the hardware starts at n01, with a dead end to the north and n02 to the east."""

    def __init__(self):
        self._heading = NORTH
        self._ticks_left = 0
        self._arrive("n01", exits=[358.0, 91.5], entry=None, distance=0)

    def _arrive(self, tag, exits, entry, distance):
        self.tag = tag
        self.exits = exits
        self.entry = entry
        self.distance = distance

    def set_off(self, heading):
        self._heading = heading
        self._ticks_left = 20

    def steer(self):
        """Run the control loop once, briefly. Return whether the robot has reached the next node."""
        time.sleep(0.01)
        self._ticks_left -= 1
        if self._ticks_left > 0:
            return False
        if self._heading == NORTH:
            self._arrive(self.tag, self.exits, entry=2.0, distance=1.6)
        elif self._heading == EAST:
            self._arrive("n02", exits=[268.0], entry=268.0, distance=2.4)
        else:
            self._arrive("n01", exits=[358.0, 91.5], entry=91.5, distance=2.4)
        return True

    def brake(self):
        self._ticks_left = 0

    def battery(self):
        return 87


def send(reply):
    print(json.dumps(reply))


def sense_reply(request_id, chassis):
    return {
        "id": request_id,
        "tag": chassis.tag,
        "exits": chassis.exits,
        "entry": chassis.entry,
        "distance": chassis.distance,
        "battery": chassis.battery(),
    }


def serve(chassis):
    """Answer requests until the input ends. Keep reading while driving, so that `finish` stops the robot at once."""
    incoming = select.poll()
    incoming.register(sys.stdin, select.POLLIN)
    # This is the id of the `follow` request that is under way, or None while the robot stands.
    follow_id = None
    last_busy_ms = 0
    send({"ready": True})
    while True:
        if follow_id is not None:
            if chassis.steer():
                send({"id": follow_id})
                follow_id = None
            elif time.ticks_diff(time.ticks_ms(), last_busy_ms) > BUSY_INTERVAL_MS:
                send({"id": follow_id, "busy": True})
                last_busy_ms = time.ticks_ms()

        timeout_ms = WAIT_FOREVER if follow_id is None else 0
        if not incoming.poll(timeout_ms):
            continue
        line = sys.stdin.readline()
        if not line:
            chassis.brake()
            return
        try:
            request = json.loads(line)
            request_id = request["id"]
            op = request["op"]
        except (ValueError, KeyError, TypeError):
            # The line was cut short, or is no request.
            continue

        if op == "finish":
            chassis.brake()
            follow_id = None
        elif follow_id is not None:
            # A `sense` that comes while the robot drives is sent again, and is answered at the node.
            continue
        elif op == "follow":
            chassis.set_off(request["exit"])
            follow_id = request_id
            last_busy_ms = time.ticks_ms()
        elif op == "sense":
            send(sense_reply(request_id, chassis))


serve(Chassis())
