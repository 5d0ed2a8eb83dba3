"""What passes between the operator and the robots through a node. No I/O, and nothing is stored."""

from typing import NamedTuple

from node_daemon.protocol.messages import MAX_WAITING, Quit, Release, Wait, Waiter

_HEARD_S = 5.0  # a waiting robot asks several times in this
_MOST_IN_FULL = 128
_MOST_QUITS = 8  # with the longest list of waiting robots, so many still fit into a message


class Released(NamedTuple):
    order: Release
    at_s: float


class _Heard(NamedTuple):
    battery: float | None
    first_s: float
    last_s: float


class Signals:
    __slots__ = ("_waiters", "halted", "quits", "released")

    def __init__(self) -> None:
        self.halted = False
        """Every trial reads as stopped, until the next one begins."""
        self.released: Released | None = None
        self.quits: tuple[Quit, ...] = ()
        self._waiters: dict[tuple[int, int | None], _Heard] = {}  # by robot and run

    def order_for(self, trial: int) -> Released | None:
        return self.released if self.released and self.released.order["trial"] == trial else None

    def hear(self, wait: Wait, now_s: float) -> None:
        waiter = wait["robot"], wait.get("run")
        first_s = now_s
        if (earlier := self._waiters.pop(waiter, None)) and now_s - earlier.last_s < _HEARD_S:
            first_s = earlier.first_s
        self._waiters[waiter] = _Heard(wait["battery"], first_s, now_s)
        if len(self._waiters) > MAX_WAITING:
            del self._waiters[next(iter(self._waiters))]

    def hear_quit(self, quit: Quit) -> None:
        if quit not in self.quits:
            self.quits = (*self.quits, quit)[-_MOST_QUITS:]

    def leave(self, robot: int, run: int) -> None:
        self._waiters.pop((robot, run), None)
        self._waiters.pop((robot, None), None)

    def waiters(self, now_s: float) -> list[Waiter]:
        """List the robots that have asked lately. So many that they would fill a message are listed in brief."""
        lately = {waiter: each for waiter, each in self._waiters.items() if now_s - each.last_s < _HEARD_S}
        waiters = []
        for (robot, run), heard in lately.items():
            waiter: Waiter = {"robot": robot, "battery": heard.battery, "age_s": now_s - heard.last_s}
            if run is not None and len(lately) <= _MOST_IN_FULL:
                waiter["run"] = run
                waiter["waited_s"] = heard.last_s - heard.first_s
            waiters.append(waiter)
        return sorted(waiters, key=lambda waiter: waiter["robot"])
