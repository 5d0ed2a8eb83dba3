"""The swarm can be trained as a PettingZoo environment, whose episode is a run on the memory engine.

The run is a coroutine, which the environment drives by hand. Before each robot's choice the swarm awaits
`before_choice`, which pauses the run. `step` stores the agent's action and resumes the run, in which the robot's policy
then carries out that action.
"""

import types
from collections.abc import Coroutine, Generator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Space
from pettingzoo import AECEnv

from agent_client.catalog import policy_name
from agent_client.policies.interface import Choice, Policy, Visit
from agent_client.policies.mixed import MixedPolicy
from agent_client.policies.state import State
from agent_client.policy_arrays import Action, CheckedAction, Fields, Observation
from agent_client.policy_runner import View
from node_daemon.protocol.errors import InputError, path_errors_as_input_errors
from sim_harness.engines.swarm import Swarm
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.load import is_generator
from sim_harness.mazes.squares import METADATA, check_render_mode, render_squares, square_of, squares_of
from sim_harness.runs.plan import Plan, load_named_maze, log_notes
from sim_harness.runs.policies import Baseline
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.python_arguments import MazeLike, maze_name, options_from
from sim_harness.runs.summary import Summary, Tally, summarise
from sim_harness.swarm_env import spaces
from sim_harness.world.body import Body
from sim_harness.world.memory_network import MemoryNetwork

_REFUSED_OPTIONS = ("policy", "engine", "processes", "prestart", "free_running", "step_time")


class _PendingChoice(NamedTuple):
    """The paused run yields this. It is no plain tuple, which the swarm's clock would take for a robot's wait."""

    robot: int
    body: Body
    view: View


class SwarmEnv(AECEnv):  # type: ignore[misc]
    """A robot's reward is minus the steps since its last visit, so that its sum is minus its arrival.

    A ferry's reward is instead 1 for each leg.
    """

    metadata = METADATA | {"name": "waycairn_swarm_v0", "is_parallelizable": False}

    @path_errors_as_input_errors()
    def __init__(
        self,
        maze: MazeLike,
        fields: Fields | None,
        like: str | Policy | None,
        render_mode: str | None,
        options: dict[str, Any],
    ) -> None:
        self._arguments = maze, fields, like, render_mode, options
        _check_arguments(fields, like, options)
        name, graph = maze_name(maze)
        # Without `like`, this rule is only planned with. It carries little, so it does not limit the swarm.
        rule = like or ("walk" if options.get("task") == "ferry" else "cairn")
        policy = policy_name(rule)
        self._like = Snapshot.take(rule)
        self._has_rule = bool(like)
        self._options = options_from(maze=name, policy=policy, engine="memory", **options)
        self._maze = None if is_generator(name) else load_named_maze(self._options, graph)
        self._plan = plan = Plan.of(self._options, self._maze, self._like)
        self.render_mode = check_render_mode(render_mode)
        self._next_seed = self._options.seed
        self.fields = self._fields_for(plan, fields)
        if not plan.is_worth_running:
            raise InputError(f"{name}: the goal cannot be reached; search_anyway=True sends the robots in")
        if render_mode and not isinstance(plan.maze, Grid):
            raise InputError("render_mode needs a maze of cells, and this one is a graph")
        log_notes(name, plan.notes)

        count = self._options.robots * self._options.waves
        self.possible_agents = [f"robot_{number}" for number in range(count)]
        self.agents: list[str] = []
        self._observation_space = spaces.observation_space(self.fields)
        self._action_spaces: dict[str, Space[Any]] = {}
        self._run: Coroutine[Any, Any, None] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy by making the environment again, since a paused run cannot be pickled."""
        if self.agents and self._decided:
            problem = "an environment cannot be copied or pickled within an episode"
            raise InputError(f"{problem}; call close() first")
        return SwarmEnv, self._arguments, (self._next_seed, bool(self.agents))

    def __setstate__(self, state: tuple[int, bool]) -> None:
        self._next_seed, has_begun = state
        if has_begun:
            self.reset(self._next_seed - 1)

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        self._check_reset()
        return super().agent_iter(max_iter)

    def last(self, observe: bool = True) -> Any:
        self._check_reset()
        return super().last(observe)

    def _check_reset(self) -> None:
        if not self._run:
            raise ResetNeeded("call reset() first")

    def _fields_for(self, plan: Plan, fields: Fields | None) -> Fields:
        """Return the fields of the `like` policy, or the user's, or bare ones, with room for every node's exits."""
        most = max(4, int(np.diff(plan.layout.first_exit).max()))
        like, tasks = plan.policy, (plan.options.task,)
        if isinstance(like, MixedPolicy):
            raise InputError("like: give one rule, and no mixed swarm")
        if fields and plan.options.task not in fields.tasks:
            raise InputError(f"these Fields are not for the task {tasks[0]}; give Fields(tasks={tasks!r})")
        if isinstance(like, Baseline):
            raise InputError(f"like: {plan.options.policy} sees more than a robot may")
        if fields and fields.max_exits < most:
            raise InputError(f"a node of this maze may have {most} exits; give Fields(max_exits={most})")
        if self._has_rule:
            states: dict[str, Any] = {"exit": like.exit, "node": like.node, "carried": like.carried}
            return Fields(**states, max_exits=most, stand_in=like.stand_in, sees_names=True, tasks=tasks)
        return fields or Fields(max_exits=most, tasks=tasks)

    def observation_space(self, agent: str) -> Space[Any]:
        return self._observation_space

    def action_space(self, agent: str) -> Space[Any]:
        """Return the agent's own space, so that each can be seeded apart."""
        if agent not in self._action_spaces:
            self._action_spaces[agent] = spaces.action_space(self.fields)
        return self._action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        """Begin an episode, which is the run with this seed. By default the seed is the one after the last."""
        seed = options_from(seed=self._next_seed if seed is None else seed).seed
        self.close()
        self._next_seed = seed + 1
        self._tally = Tally()
        plan = self._plan = Plan.of(self._options.model_copy(update={"seed": seed}), self._maze, self._like)
        prospect = plan.policy.prospect if self._has_rule else None
        # `id` only fills the place of a function, since `choose` is replaced.
        policy = replace(self.fields.policy(id), choose=self._choose, prospect=prospect)
        without_params = plan.options.model_copy(update={"params": {}})
        played = replace(plan, policy=policy, options=without_params)
        self._swarm = Swarm(played, MemoryNetwork(counts_bytes=False), self._tally, None, controller=self)
        self._run = self._swarm.run()

        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._observations: dict[str, Observation] = {}
        self._decided: CheckedAction | None = None  # the latest action, checked
        self._params: dict[int, State] = {}  # each robot has its own
        self._bodies: dict[str, Body] = {}
        self._charged_until: dict[int, float] = {}  # by robot, the step
        self._ended: list[tuple[int, float, str]] = []  # robot, step and ending, until they are reported
        self.agent_selection = self.agents[0]
        self._skip_agent_selection = None
        if not self._advance_to_choice():
            self._finish_step()

    def observe(self, agent: str) -> Observation:
        """Return what the agent saw at its latest visit, or a blank observation before its first."""
        self._check_reset()
        fields = self.fields
        return self._observations.get(agent) or fields.observe(Visit(), [], fields.node(), fields.carried())

    def step(self, action: Action) -> None:
        if not self.agents:
            raise ResetNeeded("call reset() before step(), and after an episode's end")
        if self._has_stopped(self.agent_selection):
            self._was_dead_step(action)
            return
        self._decided = self.fields.check(action, self._exit_count)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self.rewards = dict.fromkeys(self.rewards, 0.0)
        self._advance_to_choice()
        self._finish_step()

    def rule(self, observation: Observation) -> Action:
        """Return the action of the policy that was given as `like`."""
        if not self._has_rule:
            raise InputError("only an environment that was made with `like` has a rule")
        policy = self._plan.policy
        robot = int(observation["observation"]["visit"]["robot"])
        params = self._params.setdefault(robot, policy.params(**self._plan.options.params))
        return self.fields.action_of(policy, params, observation)

    @property
    def summary(self) -> Summary:
        """Return the summary of a finished episode. It is for the trainer, and tells more than a robot may know."""
        if self._run is None or not all(map(self._has_stopped, self.agents)):
            raise InputError("there is a summary only once every robot has stopped")
        return summarise(self._plan, self._tally) | {"policy": "agents", "params": {}}

    def render(self) -> Any:
        if not (self.render_mode and isinstance(maze := self._plan.maze, Grid)):
            return None
        robots = [self._plan.layout.cell[body.node] for body in self._bodies.values()] if self._run else []
        signs = {}
        for letter, cells in ("S", maze.starts), ("G", maze.goals), ("R", robots):
            signs[letter] = [square_of(cell, maze.width) for cell in cells]
        return render_squares(self.render_mode, squares_of(maze), signs)

    def close(self) -> None:
        if self._run:
            self._run.close()
        self.agents = []

    def _has_stopped(self, agent: str) -> bool:
        return self.terminations[agent] or self.truncations[agent]

    def _advance_to_choice(self) -> bool:
        """Resume the run until a robot has to choose, and select its agent. Return False if the run ends first."""
        assert self._run
        try:
            while (pending := self._run.send(None)) is None:
                pass
        except StopIteration:
            return False
        robot, body, view = pending
        agent = self.agent_selection = self.possible_agents[robot]
        self._observations[agent] = self.fields.observe(view.visit, view.exits, view.node, view.carried)
        self._bodies[agent] = body
        self._exit_count = len(view.exits)
        self._charge(robot, body.step)
        return True

    def _finish_step(self) -> None:
        """Report the robots that have stopped since the last step, and do PettingZoo's bookkeeping."""
        for robot, step, ending in self._ended:
            if ending == "gave up":  # that must be no cheaper than reaching the goal
                step = self._release_step(robot) + self._plan.max_steps
            self._charge(robot, step)
            agent = self.possible_agents[robot]
            self.terminations[agent] = ending != "limit"
            self.truncations[agent] = ending == "limit"
            self.infos[agent] = {"ending": ending}
        self._accumulate_rewards()
        if self._ended:
            self._ended.clear()
            self._deads_step_first()
        if self.render_mode == "human":
            self.render()

    def _release_step(self, robot: int) -> float:
        return self._tally.waves[robot // self._options.robots].released

    def _charge(self, robot: int, step: float) -> None:
        """Take from a robot's reward the steps since it was last charged, or since its wave was released."""
        since = self._charged_until.get(robot, self._release_step(robot))
        if self._options.task != "ferry":
            self.rewards[self.possible_agents[robot]] += since - step
        self._charged_until[robot] = step

    def _choose(self, visit: Any, exits: Any, node: Any, carried: Any, _: Any) -> Choice:
        """Carry out the agent's action. This is the `choose` of every robot's policy."""
        assert self._decided
        return self.fields.apply_action(self._decided, visit, exits, node, carried)

    @types.coroutine
    def before_choice(self, robot: int, body: Body, view: View) -> Generator[_PendingChoice, None, None]:
        yield _PendingChoice(robot, body, view)

    def after_leg(self, robot: int) -> None:
        self.rewards[self.possible_agents[robot]] += 1

    def after_ending(self, robot: int, body: Body, ending: str) -> None:
        if self._options.task == "cover" and ending == "arrived" and not self._swarm.is_covered_by(body.step):
            ending = "gave up"
        self._ended.append((robot, body.step, ending))


def _check_arguments(fields: Fields | None, like: str | Policy | None, options: dict[str, Any]) -> None:
    if unfit := [name for name in _REFUSED_OPTIONS if name in options]:
        reason = "its agents choose, on the memory engine"
        raise InputError(f"the environment has no option {unfit[0]!r}; {reason}")
    if fields is not None and (like or not isinstance(fields, Fields)):
        raise InputError("give `fields`, which is a waycairn.Fields, or else a policy as `like`")
    if options.get("params") and not like:
        raise InputError("params are those of the policy that is given as `like`")
