"""A robot's side of a visit: Algorithm 1 round a policy. No I/O; the caller supplies randomness.

The agent knows what the robot senses, what it remembers and the reply of the node where it stands.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from agent_client.drivers.interface import Manner, Sighting
from agent_client.junction import Junction, Obstacles, StandIns
from agent_client.operator_report import Ending as Ending
from agent_client.operator_report import Reporter
from agent_client.policies.interface import NO_GOAL, REST, Policy, Visit
from agent_client.policies.state import holding
from agent_client.policy_runner import PolicyRunner, View
from agent_client.silent_nodes import SilentNodes
from agent_client.traffic import Traffic
from node_daemon.protocol.messages import Arrive, Depart, MarkWrites, Routing


@dataclass(slots=True)
class Edge:
    """An entry of the paper's list L_m: how the robot last left a node, and where that led."""

    exit: int
    to: bytes | None = None


@dataclass(slots=True)
class Decision:
    node: bytes | None
    """The node's EUI-64, if the robot knows it."""
    returned: int | None
    """The exit at which r is -1."""
    exit: int | None
    """The exit at which e is 1. None if the robot stays."""
    reason: str
    at_goal: bool
    ending: Ending | None
    depart: Depart | None
    """None while the robot cannot name the node or the trial."""
    manner: Manner | None = None


class Outlook(NamedTuple):
    """A visit up to the policy's turn."""

    sighting: Sighting
    routing: Routing | None
    here: Junction
    returned: int | None
    view: View


@dataclass(slots=True)
class _Move:
    row: int
    reason: str
    manner: Manner | None
    marks: MarkWrites
    node_marks: dict[str, float]
    note: bytes | None = None


class Agent:
    def __init__(
        self,
        policy: Policy,
        *,
        robot: int,
        run: int,
        random: Callable[[], float],
        params: Mapping[str, float] | None = None,
        swarm_size: int | None = None,
        trial: int | None = None,
        lanes: int = 0,
        reporter: Reporter | None = None,
    ) -> None:
        """`run` must differ each time that this robot's program starts, or nodes drop its visits as repeats.

        `lanes` is how many robots fit side by side in a corridor, or 0 if they never meet.
        """
        self.robot = robot
        self.run = run
        self.trial = trial
        self.seq = 0
        self._policy, self._params, self._random, self._lanes = policy, params or {}, random, lanes
        self._swarm_size = swarm_size or 0
        self._reporter = reporter
        self.silent_nodes = SilentNodes()
        self._has_searched_again = False
        self._start_afresh()

    def arrive(self, node: bytes | None) -> Arrive:
        """Open the next visit. `node` is the identity that the robot expects here, if it has one."""
        self.seq += 1
        return {
            "op": "arrive",
            "node": node,
            "trial": self.trial,
            "robot": self.robot,
            "run": self.run,
            "seq": self.seq,
        }

    def decide(self, sighting: Sighting, node: bytes | None, routing: Routing | None) -> Decision:
        """Algorithm 1. A node that stayed silent (`routing` is None) reads as an empty one."""
        outcome: Decision | Outlook = self.look(sighting, node, routing)
        while isinstance(outcome, Outlook):
            outcome = self.act(outcome)
        return outcome

    def look(self, sighting: Sighting, node: bytes | None, routing: Routing | None) -> Outlook:
        here = self._junction(sighting, node, routing)

        # Step 1: r is -1 for the exit by which this robot last left this node. A blocked way was never travelled.
        edge = self.edges.get(here.node) if here.node else None
        last_exit = edge.exit if edge else None
        returned = None if here.sighting.blocked else last_exit
        view = self._runner.view(here, self._visit(here, last_exit), returned)
        return Outlook(sighting, routing, here, returned, view)

    def act(self, outlook: Outlook) -> Decision | Outlook:
        """Let the policy choose. If it gives up too soon, return a fresh outlook, on which it must choose again."""
        sighting, routing, here, returned, view = outlook

        # Step 2: choose the exit at which e is 1, and bring the edge list up to date.
        move = self._choose(here, view)
        if self._may_have_missed_goal(move, here) and not self._has_searched_again:
            return self._search_again(outlook)
        ending = ending_of(move.row, here.at_goal)
        if self._may_have_missed_goal(move, here):
            ending = "halted"
            move.reason = self.silent_nodes.reason_to_halt()
        chosen = here.labels[move.row] if move.row >= 0 else None
        self._remember(here.node, chosen)

        # Step 3: tell the node.
        depart = self._depart(here, returned, chosen, move, is_answered=routing is not None)
        report = self._reporter and self._reporter.report(sighting, here.at_goal, move.reason, ending)
        if report and depart and routing and routing.get("listing"):
            depart["report"] = report
        return Decision(here.node, returned, chosen, move.reason, here.at_goal, ending, depart, move.manner)

    def _may_have_missed_goal(self, move: _Move, here: Junction) -> bool:
        return move.row == NO_GOAL and not here.at_goal and bool(self.silent_nodes.never_answered)

    def _search_again(self, outlook: Outlook) -> Outlook:
        """Look as a robot that has just been put down here. A node can only be asked where it stands."""
        self._has_searched_again = True
        self._start_afresh()
        put_down = replace(outlook.sighting, entry=None, distance=0, blocked=False)
        anew = self.look(put_down, outlook.here.node, outlook.routing)
        # The node and the watcher must still learn how it came here.
        return anew._replace(sighting=outlook.sighting, returned=outlook.returned)

    def _start_afresh(self) -> None:
        """The numbering of visits goes on, so that each still counts once."""
        self.edges: dict[bytes, Edge] = {}
        self._last_edge: Edge | None = None
        self._runner = PolicyRunner(self._policy, self._params)
        self._traffic = Traffic(self._policy, self._lanes, self._random) if self._lanes else None
        self._obstacles, self._stand_ins = Obstacles(), StandIns()

    def _junction(self, sighting: Sighting, node: bytes | None, routing: Routing | None) -> Junction:
        if sighting.restarted:
            self._start_afresh()
        if routing:
            node, self.trial = routing["node"], routing["trial"]
        if node:
            self.silent_nodes.note(node, routing)
        if node and not routing and self._policy.stand_in:
            routing = self._stand_ins.routing(node)
        if sighting.blocked:  # it is back out of the exit that it tried, but brings no news from there
            sighting = replace(sighting, entry=None)
        sighting, labels = (
            (sighting, sorted(sighting.exits)) if self._traffic else self._obstacles.judge(sighting)
        )
        return Junction(node, sighting, labels, routing, sighting.at_goal or self.silent_nodes.is_goal(node))

    def _choose(self, here: Junction, view: View) -> _Move:
        """The policy chooses, traffic may overrule it, and the policy commits to the outcome."""
        if here.routing and here.routing["stopped"]:
            return _Move(REST, "the trial is stopped", None, {}, {})
        wanted, reason = self._runner.choose(view)
        row, manner, holds = self._traffic.steer(here, view, wanted) if self._traffic else (wanted, None, {})
        if row >= 0:
            self._runner.commit(view, row, gives_way=row != wanted)
        marks, node_marks = self._runner.take_edits(here, view)
        reason = reason if row == wanted else "giving way"
        return _Move(row, reason, manner, marks | holds, node_marks, self._runner.edited_note(view))

    def _visit(self, here: Junction, last_exit: int | None) -> Visit:
        return holding(
            Visit,
            {
                "entry": here.row(here.sighting.entry),
                "last_exit": here.row(last_exit),
                "distance": float(here.sighting.distance),
                "at_goal": here.at_goal,
                "random_1": self._random(),
                "random_2": self._random(),
                "swarm_size": self._swarm_size,
                "robot": self.robot,
                "node": int.from_bytes(here.node or b"", signed=True),
                "nameless": here.node is None,
                "gives_way": False,
            },
        )

    def _remember(self, node: bytes | None, chosen: int | None) -> None:
        if self._last_edge:
            self._last_edge.to = node
        self._last_edge, self._obstacles.tried = (
            (None, None) if chosen is None else (Edge(chosen), (node, chosen))
        )
        if node and self._last_edge:
            self.edges[node] = self._last_edge

    def _depart(
        self, here: Junction, returned: int | None, chosen: int | None, move: _Move, is_answered: bool
    ) -> Depart | None:
        if here.node is None:
            return None
        labels, marks = here.labels, move.marks
        if returned is not None and returned not in labels:  # overlooked on this visit, yet it earns r
            labels, marks = [*labels, returned], {name: [*values, None] for name, values in marks.items()}
        depart: Depart = {
            "op": "depart",
            "node": here.node,
            "trial": self.trial or 0,
            "robot": self.robot,
            "run": self.run,
            "seq": self.seq,
            "revision": here.routing["revision"] if here.routing else 0,
            "exits": labels,
            "r": [-1 if label == returned else 0 for label in labels],
            "e": [] if chosen is None else [1 if label == chosen else 0 for label in labels],
            "marks": marks,
            "node_marks": move.node_marks,
        }
        if move.note is not None and here.routing and "note" in here.routing:
            depart["note"] = move.note
        if self._policy.stand_in and not is_answered:
            depart = self._stand_ins.take(depart)
        return depart if self.trial else None


def ending_of(row: int, at_goal: bool) -> Ending | None:
    if row >= 0:
        return None
    if at_goal:
        return "arrived"
    return "no-goal" if row == NO_GOAL else "stopped"
