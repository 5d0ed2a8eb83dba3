"""The operator and the robots signal to each other through a node. This module does no I/O, and nothing is stored."""

from typing import NamedTuple

from node_daemon.protocol.messages import (
    MAX_REASON_LETTERS,
    MAX_WAITING,
    Quit,
    Release,
    Wait,
    WaitingRobotEntry,
)

_WAIT_EXPIRY_S = 5.0  # a waiting robot asks several times within this
_MAX_LISTED_IN_FULL = 128
_QUIT_BYTES = 62  # of a message, at most, beside the reason
# The longest list of waiting robots leaves this much of a message.
_ROOM_FOR_QUITS_BYTES = 8 * (_QUIT_BYTES + 4 * MAX_REASON_LETTERS)


class ReceivedRelease(NamedTuple):
    request: Release
    at_s: float


class _WaitRecord(NamedTuple):
    battery: float | None
    first_s: float
    last_s: float


class TrialSignals:
    __slots__ = ("_waits", "halted", "quits", "release")

    def __init__(self) -> None:
        self.halted = False
        """While this is set, every trial reads as stopped. The beginning of the next one clears it."""
        self.release: ReceivedRelease | None = None
        self.quits: tuple[Quit, ...] = ()
        self._waits: dict[tuple[int, int | None], _WaitRecord] = {}  # by robot and run, the latest last

    def release_of(self, trial: int) -> ReceivedRelease | None:
        return self.release if self.release and self.release.request["trial"] == trial else None

    def record_wait(self, wait: Wait, now_s: float) -> None:
        """Note that a robot waits for the start. Past the limit, forget the one that was heard longest ago."""
        waiter = wait["robot"], wait.get("run")
        earlier = self._waits.pop(waiter, None)
        first_s = earlier.first_s if earlier and now_s - earlier.last_s < _WAIT_EXPIRY_S else now_s
        self._waits[waiter] = _WaitRecord(wait["battery"], first_s, now_s)
        if len(self._waits) > MAX_WAITING:
            del self._waits[next(iter(self._waits))]

    def record_quit(self, quit: Quit) -> None:
        """Keep as many of the latest as fit into a message. A stop may bring many at once, with a short reason."""
        if quit not in self.quits:
            self.quits = (*self.quits, quit)
        while sum(_QUIT_BYTES + len(each["reason"].encode()) for each in self.quits) > _ROOM_FOR_QUITS_BYTES:
            self.quits = self.quits[1:]

    def forget_waiter(self, robot: int, run: int) -> None:
        self._waits.pop((robot, run), None)
        self._waits.pop((robot, None), None)  # it may have waited without naming its run

    def waiters(self, now_s: float) -> list[WaitingRobotEntry]:
        """List the robots that have asked lately. So many that they would fill a message are listed in brief."""
        recent = {key: wait for key, wait in self._waits.items() if now_s - wait.last_s < _WAIT_EXPIRY_S}
        waiters = []
        for (robot, run), wait in recent.items():
            waiter: WaitingRobotEntry = {
                "robot": robot,
                "battery": wait.battery,
                "age_s": now_s - wait.last_s,
            }
            if run is not None and len(recent) <= _MAX_LISTED_IN_FULL:
                waiter["run"] = run
                waiter["waited_s"] = wait.last_s - wait.first_s
            waiters.append(waiter)
        return sorted(waiters, key=lambda waiter: waiter["robot"])
