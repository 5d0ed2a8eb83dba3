"""This MicroPython firmware speaks the JSON-lines protocol. Copy it to your board as main.py, with your own `Chassis`.

It listens on its USB port, or with WIFI set on the network. Try both on a laptop:

    waycairn firmware check --drive -- micropython firmware.py
    micropython firmware.py 7000 &
    waycairn firmware check --drive --serial socket://127.0.0.1:7000
"""

import json
import select
import sys
import time

WIFI = None  # or ("the network's name", "its password")
TCP_PORT = 7000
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
        self.tag = None  # between nodes there is none to read

    def steer(self):
        """Run the control loop once, briefly. Return whether the robot has reached the next node."""
        time.sleep(0.01)
        self._ticks_left -= 1
        if self._ticks_left > 0:
            return False
        if self._heading == NORTH:
            self._arrive("n01", self.exits, entry=2.0, distance=1.6)
        elif self._heading == EAST:
            self._arrive("n02", exits=[268.0], entry=268.0, distance=2.4)
        else:
            self._arrive("n01", exits=[358.0, 91.5], entry=91.5, distance=2.4)
        return True

    def brake(self):
        self._ticks_left = 0

    def battery(self):
        return 87


class UsbLink:
    def __init__(self):
        self._poll = select.poll()
        self._poll.register(sys.stdin, select.POLLIN)

    def receive(self, timeout_ms):
        """Return the next line, or an empty one if none has come. Return None if none ever will."""
        if not self._poll.poll(timeout_ms):
            return ""
        return sys.stdin.readline() or None

    def send(self, reply):
        print(json.dumps(reply))


class TcpLink:
    """The newest connection replaces the one before, since a link may drop without either end being told."""

    def __init__(self, address, port):
        import socket  # a board without a network has no such module

        self._server = socket.socket()
        self._server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._server.bind(socket.getaddrinfo(address, port)[0][-1])
        self._server.listen(1)
        self._poll = select.poll()
        self._poll.register(self._server, select.POLLIN)
        self._client = None
        self._unread = b""
        print("listening on", address, port)

    def receive(self, timeout_ms):
        """Return the next line, or an empty one if none has come. Half a line must not hold up the steering."""
        if b"\n" not in self._unread:
            for ready, _ in self._poll.poll(timeout_ms):
                self._read(ready)
        if b"\n" not in self._unread:
            return ""
        line, self._unread = self._unread.split(b"\n", 1)
        return line

    def send(self, reply):
        try:
            if self._client:
                self._client.write(json.dumps(reply) + "\n")
        except OSError:
            self._hang_up()

    def _read(self, ready):
        try:
            if ready is self._server:
                self._hang_up()
                self._client, _ = self._server.accept()
                self._client.setblocking(False)
                self._poll.register(self._client, select.POLLIN)
            elif ready is self._client:
                data = self._client.recv(256)
                self._unread += data
                if not data:
                    self._hang_up()
        except OSError:
            self._hang_up()

    def _hang_up(self):
        if self._client:
            self._poll.unregister(self._client)
            self._client.close()
        self._client = None
        self._unread = b""


def open_link():
    if WIFI:
        import network

        wifi = network.WLAN(network.STA_IF)
        wifi.active(True)
        wifi.connect(*WIFI)
        while not wifi.isconnected():
            time.sleep(0.1)
        return TcpLink(wifi.ifconfig()[0], TCP_PORT)
    if len(sys.argv) > 1:
        return TcpLink("127.0.0.1", int(sys.argv[1]))
    return UsbLink()


def sense_reply(request_id, chassis, followed):
    return {
        "id": request_id,
        "tag": chassis.tag,
        "exits": chassis.exits,
        "entry": chassis.entry,
        "distance": chassis.distance,
        "battery": chassis.battery(),
        "followed": followed,
    }


def serve(chassis, link):
    """Answer requests until the input ends. Keep reading while driving, so that `finish` stops the robot at once."""
    # This is the id of the last `follow`. It tells the program whether one was lost while the link was down.
    followed = 0
    is_driving = False
    last_busy_ms = 0
    link.send({"ready": True})
    while True:
        if is_driving and chassis.steer():
            link.send({"id": followed})
            is_driving = False
        elif is_driving and time.ticks_diff(time.ticks_ms(), last_busy_ms) > BUSY_INTERVAL_MS:
            link.send({"id": followed, "busy": True})
            last_busy_ms = time.ticks_ms()

        line = link.receive(0 if is_driving else WAIT_FOREVER)
        if line is None:
            chassis.brake()
            return
        try:
            request = json.loads(line)
            request_id = request["id"]
            op = request["op"]
        except (ValueError, KeyError, TypeError):
            # No line has come, or it was cut short, or is no request.
            continue

        if op == "finish":
            chassis.brake()
            is_driving = False
        elif is_driving:
            # A `sense` that comes while the robot drives is sent again, and is answered at the node.
            continue
        elif op == "follow":
            chassis.set_off(request["exit"])
            followed = request_id
            is_driving = True
            last_busy_ms = time.ticks_ms()
        elif op == "sense":
            link.send(sense_reply(request_id, chassis, followed))


if __name__ == "__main__":
    serve(Chassis(), open_link())
