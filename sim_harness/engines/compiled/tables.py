"""The kernel works on these tables. A `State` class declares the columns of one, which is a NumPy array of records."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent_client.policies.state import State
from sim_harness.engines.compiled.memory_layout import FieldRecord

Words = NDArray[np.int64]
NEVER = np.inf
LOST = -4  # an ending, beside the policy's own
WAITING, UNDER_WAY, OVER = range(3)  # the stages of a wave


class Node(State):
    first_exit: int = 0  # each run has one more record, which tells where its last node's exits end
    is_goal: bool = False
    visits: int = 0
    eui64: int = 0
    closed_exits: int = 0  # by gates


class Exit(State):
    target: int = 0
    entry: int = 0  # the row by which a robot comes in at the target
    n: int = 0
    gamma: int = 0
    label: int = 0
    is_closed: bool = False
    walked_at: float = 0  # the step at which it was first followed to its end, or infinity
    length: float = 0


# The next two tables run parallel to those of nodes and exits, and are empty without faults. That keeps those small.
class Wipe(State):
    step: float = 0  # NEVER if none is to come
    forgotten_visits: int = 0


class Obstacle(State):
    step: float = 0  # from then on the exit is a dead end. NEVER for most
    depth: float = 0  # of that dead end. At 0 it is a wall


class Change(State):
    """A change sets whether a node is a goal, or else whether one of its exits is closed."""

    step: float = 0
    node: int = 0
    exit: int = 0  # NONE for the goal
    is_set: bool = False


class RobotState(State):
    node: int = 0
    entry: int = 0
    ending: int = 0  # REST, NO_GOAL or LOST, once it has stopped
    random_state: int = 0
    last_leg: float = 0
    step: float = 0
    distance: float = 0
    arrival: float = 0  # negative until it has one
    lost_at: float = 0  # NEVER for most. Until its release, this counts from then
    # Of a ferry
    home: int = 0
    legs: int = 0
    leg_began: float = 0
    latest_leg: float = 0  # the steps that it took


class WaveState(State):
    first_node: int = 0  # this and the next two tell where its run lies in the tables of nodes and exits
    end_node: int = 0
    first_exit: int = 0
    first_robot: int = 0  # the number, within the run, of its first robot
    next_change: int = 0  # in the table of changes, where each run's end with one that never comes
    stage: int = 0
    max_steps: float = 0
    released: float = 0
    first_arrival: float = 0  # negative until there is one
    last_visit: float = 0  # the step of the latest


class KernelSettings(NamedTuple):
    swarm_size: int
    task: int  # the value of a `Task`
    release_interval: float
    visits_per_call: int
    is_logging: bool
    has_labels: bool
    has_faults: bool
    node_words: int  # these include the note
    note_words: int
    exit_words: int
    carried_words: int
    state_words: int  # a robot's `carried` and `params` together


class Batch(NamedTuple):
    """A batch holds many runs, one after another in each table. Their nodes and exits are each numbered from 0."""

    waves: Sequence[WaveState]
    nodes: Sequence[Node]
    exits: Sequence[Exit]
    wipes: Sequence[Wipe]
    obstacles: Sequence[Obstacle]
    changes: Sequence[Change]
    robots: Sequence[Sequence[RobotState]]  # by wave


class PolicyTables(NamedTuple):
    """These come from the policy's `BlockLayout`, and never change."""

    blank_block: Words
    blank_state: Words
    marks: Sequence[FieldRecord]
    private: Sequence[FieldRecord]
    watch: Words


class Scratch(NamedTuple):
    """These arrays are used by one wave after another."""

    memory: Words  # the blocks of the run's nodes
    before: Words  # a copy of the block that is being visited, for the log
    seen_rows: Words  # of the exits that the visitor sees
    visit: NDArray[Any]  # one record of a `Visit`
    due: NDArray[np.float64]  # by robot: the step of its next visit
    states: Words  # by robot: its `carried`, and then its `params`
    left_by: NDArray[np.uint8]  # by node and robot: 1 + the row that it last left by, and the bit HAS_PRIVATE


class World(NamedTuple):
    """A world is all that the robots of one wave meet. Its nodes and exits are numbered from 0."""

    settings: KernelSettings
    wave: WaveState
    nodes: Sequence[Node]
    exits: Sequence[Exit]
    wipes: Sequence[Wipe]
    obstacles: Sequence[Obstacle]
    changes: Sequence[Change]
    robots: Sequence[RobotState]
    policy: PolicyTables
    scratch: Scratch


SavedPrivate = dict[int, Words]
"""This holds, by node and robot, the private words of a robot that has edited any there."""
