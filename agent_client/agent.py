"""The agent makes a robot's decision at each node: it runs Algorithm 1 of the swarm paper round a policy.

It knows only what the robot senses, what it remembers and the reply of the node where it stands. It does no I/O,
and the caller supplies randomness.
"""

from collections.abc import Callable, Generator, Mapping
from dataclasses import KW_ONLY, dataclass, replace

from agent_client.bearings import Calibration, rotate, rotate_sighting
from agent_client.drivers.interface import Manner, Sighting
from agent_client.junction import Junction, Obstacles
from agent_client.operator_report import Ending, Reporter
from agent_client.policies.interface import NO_GOAL, REST, TASKS, Policy, Visit
from agent_client.policies.state import unchecked_state
from agent_client.policy_runner import NewRunner, PolicyRunner, View
from agent_client.round_trips import RoundTrips
from agent_client.silent_nodes import SilentNodes, StandIns
from agent_client.traffic import Traffic
from node_daemon.protocol.messages import Arrive, Depart, MarkWrites, Routing

_HOMELESS = "it read no tag at its start, and so could not come back to it"


@dataclass(slots=True)
class Edge:
    """An edge is an entry of the paper's list L_m: the exit by which the robot last left a node, and where it led."""

    exit: int
    to: bytes | None = None


@dataclass(slots=True)
class Decision:
    node: bytes | None
    """This is the node's EUI-64, if the robot knows it."""
    returned: int | None
    """The paper's r is -1 at this exit."""
    exit: int | None
    """The paper's e is 1 at this exit, which is labelled as the driver saw it. It is None if the robot stays."""
    reason: str
    at_goal: bool
    ending: Ending | None
    manner: Manner | None = None
    depart: Depart | None = None
    """The request that tells the node is None while the robot cannot name the node or the trial."""
    correction: int = 0
    """The node's labels, as in `returned` and `depart`, are this many degrees more than the driver's."""
    homeward: bool | None = None
    """A ferry leaves this node on its way home, or else on its way to the goal. In other tasks this is None."""


@dataclass(slots=True)
class _Move:
    """A move is the outcome of the policy and the traffic rule: a row, REST or NO_GOAL, and what to write down."""

    row: int
    reason: str
    manner: Manner | None
    marks: MarkWrites
    node_marks: dict[str, float]
    note: bytes | None = None


@dataclass(eq=False)
class Agent:
    """An agent needs a new `run` number each time that its program starts, or nodes drop its visits as repeats."""

    policy: Policy
    _: KW_ONLY
    robot: int
    run: int
    random: Callable[[], float]
    params: Mapping[str, float] | None = None
    swarm_size: int | None = None
    trial: int | None = None
    lanes: int = 0
    """This many robots fit side by side in a corridor. With 0, they never meet."""
    reporter: Reporter | None = None
    corrects_bearings: bool = True
    task: str = "search"
    new_runner: NewRunner = PolicyRunner
    """A simulation may give a runner that calls the same policy compiled."""

    def __post_init__(self) -> None:
        self.policy = self.policy.for_task(self.task).for_robot(self.robot)
        self._trips = RoundTrips()
        self.seq = 0
        self.silent_nodes = SilentNodes()
        self._calibration = Calibration()
        self._has_searched_again = False
        self._forget_search()

    def _forget_search(self) -> None:
        """Forget what the robot knows of the maze. The numbering of visits goes on, so that each still counts once."""
        self.edges: dict[bytes, Edge] = {}
        self._last_edge: Edge | None = None
        self._runner = self.new_runner(self.policy, self.params or {})
        self._traffic = Traffic(self.policy, self.lanes, self.random) if self.lanes else None
        self._obstacles = Obstacles()
        self._stand_ins = StandIns()

    def arrive(self, node: bytes | None) -> Arrive:
        """Return the request that opens the next visit. `node` is the identity that the robot expects here, if any."""
        self.seq += 1
        return Arrive(op="arrive", node=node, trial=self.trial, robot=self.robot, run=self.run, seq=self.seq)

    def decide(self, sighting: Sighting, node: bytes | None, routing: Routing | None) -> Decision:
        """Run Algorithm 1 without pausing, and return its decision."""
        steps = self.algorithm_1(sighting, node, routing)
        try:
            while True:
                next(steps)
        except StopIteration as finished:
            decision: Decision = finished.value
            return decision

    def algorithm_1(
        self, sighting: Sighting, node: bytes | None, routing: Routing | None
    ) -> Generator[View, None, Decision]:
        """Decide one visit. A node that stayed silent (`routing` is None) reads as an empty one.

        Before each choice of the policy, this yields what the policy will see, so that a trainer can step in.
        """
        if sighting.restarted:
            self._calibration = Calibration()
        correction = self._calibration.correction(sighting.exits, routing) if self.corrects_bearings else 0
        sighting = rotate_sighting(sighting, correction)
        here = self._junction(sighting, node, routing)

        # Step 1: r is -1 for the exit by which this robot last left this node. A blocked exit was never travelled.
        edge = self.edges.get(here.node) if here.node else None
        last_exit = edge.exit if edge else None
        returned = None if here.sighting.blocked else last_exit

        # Step 2: choose the exit at which e is 1, and bring the edge list up to date.
        view = self._view(here, last_exit, returned)
        yield view
        move = self._choose(here, view)
        if self._may_have_missed_goal(move, here) and not self._has_searched_again:
            here = self._search_again(sighting, node, routing)
            view = self._view(here, last_exit=None, returned=None)
            yield view
            move = self._choose(here, view)
        decision = self._decision(here, returned, move)
        if self.task == "ferry":
            decision.homeward = self._trips.is_homeward
        self._update_edges(here.node, decision.exit)

        # Step 3: tell the node r and e.
        decision.depart = self._departure(here, returned, move, answered=routing is not None)
        if self.reporter:
            report = self.reporter.report(
                sighting, here.at_goal, decision.reason, decision.ending, decision.homeward
            )
            if decision.depart and routing and routing.get("listing"):  # the operator is watching this node
                decision.depart["report"] = report
        decision.correction = correction
        if correction and decision.exit is not None:
            decision.exit = rotate(decision.exit, -correction)
        return decision

    def _junction(self, sighting: Sighting, node: bytes | None, routing: Routing | None) -> Junction:
        """Combine the senses, the node's reply and the robot's memory of silent nodes and obstacles."""
        if sighting.restarted:
            self._forget_search()
            self._trips = RoundTrips()
        if routing:
            node = routing["node"]
            self.trial = routing["trial"]
        if node:
            self.silent_nodes.record(node, routing)
        if node and not routing and self.policy.stand_in:
            routing = self._stand_ins.routing(node)
        if sighting.blocked:  # it is back out of the exit that it tried, but brings no news from there
            sighting = replace(sighting, entry=None)
        if self._traffic:
            labels = sorted(sighting.exits)
        else:
            sighting, labels = self._obstacles.interpret(sighting)
        at_goal = self.task != "cover" and (sighting.at_goal or self.silent_nodes.is_goal(node))
        if self.task == "ferry":
            self._trips.arrive(node, at_goal)
        return Junction(node, sighting, labels, routing, at_goal)

    def _view(self, here: Junction, last_exit: int | None, returned: int | None) -> View:
        """Draw the visit's random numbers, and gather all that the policy sees."""
        visit = {
            "entry": here.row(here.sighting.entry),
            "last_exit": here.row(last_exit),
            "distance": float(here.sighting.distance),
            "at_goal": here.at_goal,
            "random_1": self.random(),
            "random_2": self.random(),
            "swarm_size": self.swarm_size or 0,
            "robot": self.robot,
            "node": int.from_bytes(here.node or b"", "big", signed=True),
            "nameless": here.node is None,
            "gives_way": False,
            "task": TASKS[self.task],
            "at_home": self._trips.is_at_home,
            "homeward": self._trips.is_homeward,
        }
        return self._runner.view(here, unchecked_state(Visit, visit), returned)

    def _choose(self, here: Junction, view: View) -> _Move:
        """Let the policy choose, let the traffic rule overrule it, and have the policy commit to the outcome."""
        if here.is_stopped:
            return _Move(REST, "the trial is stopped", None, {}, {})
        if self.task == "ferry" and not self._trips.home:
            return _Move(REST, _HOMELESS, None, {}, {})
        wanted, reason = self._runner.choose(view)
        row, manner, holds = self._traffic.steer(here, view, wanted) if self._traffic else (wanted, None, {})
        if row != wanted:
            reason = "giving way"
        if row >= 0:
            self._runner.commit(view, row, gives_way=row != wanted)
        marks, node_marks = self._runner.collect_edits(here, view)
        return _Move(row, reason, manner, marks | holds, node_marks, self._runner.edited_note(view))

    def _may_have_missed_goal(self, move: _Move, here: Junction) -> bool:
        """Tell whether the policy gives up although a node that has never answered may be the goal."""
        gives_up = self.task == "search" and move.row == NO_GOAL and not here.at_goal
        return gives_up and bool(self.silent_nodes.never_answered)

    def _search_again(self, sighting: Sighting, node: bytes | None, routing: Routing | None) -> Junction:
        """Start over as if just put down here. Only by going there can the robot ask a silent node again."""
        self._has_searched_again = True
        self._forget_search()
        return self._junction(replace(sighting, entry=None, distance=0, blocked=False), node, routing)

    def _decision(self, here: Junction, returned: int | None, move: _Move) -> Decision:
        """Turn a move into an exit or an ending. A robot that may have missed the goal ends as `halted`."""
        node, at_goal = here.node, here.at_goal
        if move.row >= 0:
            return Decision(node, returned, here.labels[move.row], move.reason, at_goal, None, move.manner)
        if self._may_have_missed_goal(move, here):
            return Decision(node, returned, None, self.silent_nodes.reason_to_halt(), at_goal, "halted")
        ending = ending_of(move.row, at_goal, self.task)
        if here.is_stopped and self.task != "search":
            ending = "stopped"
        return Decision(node, returned, None, move.reason, at_goal, ending)

    def _update_edges(self, node: bytes | None, chosen: int | None) -> None:
        """Note that the last edge led to this node, and begin a new edge at the chosen exit."""
        if self._last_edge:
            self._last_edge.to = node
        if chosen is None:
            self._last_edge = self._obstacles.last_try = None
            return
        self._last_edge = Edge(chosen)
        self._obstacles.last_try = node, chosen
        if node:
            self.edges[node] = self._last_edge

    def _departure(self, here: Junction, returned: int | None, move: _Move, answered: bool) -> Depart | None:
        """Return the request that tells the node r, e and the policy's writes, if node and trial are known."""
        if here.node is None:
            return None
        labels = here.labels
        marks = move.marks
        if returned is not None and returned not in labels:  # overlooked this time, it still earns r
            labels = [*labels, returned]
            marks = {name: [*values, None] for name, values in marks.items()}
        depart: Depart = {
            "op": "depart",
            "node": here.node,
            "trial": self.trial or 0,
            "robot": self.robot,
            "run": self.run,
            "seq": self.seq,
            "revision": here.routing["revision"] if here.routing else 0,
            "exits": labels,
            "r": [0] * len(labels),
            "e": [],
            "marks": marks,
            "node_marks": move.node_marks,
        }
        if returned is not None:
            depart["r"][labels.index(returned)] = -1
        if move.row >= 0:
            depart["e"] = [0] * len(labels)
            depart["e"][move.row] = 1
        if move.note is not None and here.routing and "note" in here.routing:
            depart["note"] = move.note
        if self.policy.stand_in and not answered:
            depart = self._stand_ins.absorb(depart)
        return depart if self.trial else None


def ending_of(row: int, at_goal: bool, task: str) -> Ending | None:
    """Return how a robot's run ends with this choice, or None if it leaves by an exit."""
    if row >= 0:
        return None
    if task == "cover":
        return "done"
    if task == "ferry":  # its work has no end
        return "halted"
    if at_goal:
        return "arrived"
    return "no-goal" if row == NO_GOAL else "stopped"
