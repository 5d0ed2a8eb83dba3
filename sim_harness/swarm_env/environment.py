"""The swarm as a PettingZoo environment. It is a run on the memory engine that pauses before each robot's choice."""

import types
from collections.abc import Coroutine, Generator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Space
from pettingzoo import AECEnv

from agent_client.catalog import DEFAULT_POLICY, name_of
from agent_client.fields import Action, Decided, Fields, Observation
from agent_client.policies.interface import Choice, Policy, Visit
from agent_client.policies.state import State
from agent_client.policy_runner import View
from node_daemon.protocol.errors import InputError, bad_paths
from sim_harness.engines.swarm import Swarm
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.load import is_generator
from sim_harness.mazes.squares import METADATA, checked_mode, rendered, square_of, squares_of
from sim_harness.runs.plan import Plan, load_named_maze, log_notes
from sim_harness.runs.policies import Yardstick
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.python_arguments import MazeLike, maze_name, options_from
from sim_harness.runs.summary import Summary, Tally, summarise
from sim_harness.swarm_env import spaces
from sim_harness.world.body import Body
from sim_harness.world.memory_network import MemoryNetwork

_OF_OTHER_ENGINES = ("policy", "engine", "processes", "prestart", "free_running", "step_time")


class _Question(NamedTuple):
    robot: int
    body: Body
    view: View


class SwarmEnv(AECEnv):  # type: ignore[misc]
    """A robot's reward is minus the steps since its last visit, so that its sum is minus its arrival."""

    metadata = METADATA | {"name": "waycairn_swarm_v0", "is_parallelizable": False}

    @bad_paths()
    def __init__(
        self,
        maze: MazeLike,
        fields: Fields | None,
        like: str | Policy | None,
        render_mode: str | None,
        options: dict[str, Any],
    ) -> None:
        self._arguments = maze, fields, like, render_mode, options
        if unfit := [name for name in _OF_OTHER_ENGINES if name in options]:
            raise InputError(
                f"the environment has no option {unfit[0]!r}; its agents choose, on the memory engine"
            )
        if fields is not None and (like or not isinstance(fields, Fields)):
            raise InputError("give `fields`, which is a waycairn.Fields, or else a policy as `like`")
        if options.get("params") and not like:
            raise InputError("params are those of the policy that is given as `like`")
        (name, graph), policy = maze_name(maze), name_of(like or DEFAULT_POLICY)
        self._like, self._has_rule = Snapshot.take(like or DEFAULT_POLICY), bool(like)
        self._options = options_from(maze=name, policy=policy, engine="memory", **options)
        self._maze = None if is_generator(name) else load_named_maze(self._options, graph)
        self._plan = plan = Plan.of(self._options, self._maze, self._like)
        self.render_mode, self._next_seed = checked_mode(render_mode), self._options.seed
        self.fields = self._fields_for(plan, fields)
        if not plan.is_worth_running:
            raise InputError(f"{name}: the goal cannot be reached; search_anyway=True sends the robots in")
        if render_mode and not isinstance(plan.maze, Grid):
            raise InputError("render_mode needs a maze of cells, and this one is a graph")
        log_notes(name, plan.notes)

        count = self._options.robots * self._options.waves
        self.possible_agents, self.agents = [f"robot_{number}" for number in range(count)], list[str]()
        self._observation_space = spaces.observation_space(self.fields)
        self._action_spaces: dict[str, Space[Any]] = {}
        self._run: Coroutine[Any, Any, None] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        if self.agents and self._decided:
            raise InputError(
                "an environment cannot be copied or pickled within an episode; call close() first"
            )
        return SwarmEnv, self._arguments, (self._next_seed, bool(self.agents))

    def __setstate__(self, state: tuple[int, bool]) -> None:
        self._next_seed, has_begun = state
        if has_begun:
            self.reset(self._next_seed - 1)

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        self._check_begun()
        return super().agent_iter(max_iter)

    def last(self, observe: bool = True) -> Any:
        self._check_begun()
        return super().last(observe)

    def _check_begun(self) -> None:
        if not self._run:
            raise ResetNeeded("call reset() first")

    def _fields_for(self, plan: Plan, fields: Fields | None) -> Fields:
        most, like = max(4, int(np.diff(plan.layout.first_exit).max())), plan.policy
        if isinstance(like, Yardstick):
            raise InputError(f"like: {plan.options.policy} sees more than a robot may")
        if fields and fields.max_exits < most:
            raise InputError(f"a node of this maze may have {most} exits; give Fields(max_exits={most})")
        if self._has_rule:
            return Fields(
                exit=like.exit,
                node=like.node,
                carried=like.carried,
                max_exits=most,
                stand_in=like.stand_in,
                sees_names=True,
            )
        return fields or Fields(max_exits=most)

    def observation_space(self, agent: str) -> Space[Any]:
        return self._observation_space

    def action_space(self, agent: str) -> Space[Any]:
        """Each agent has its own, to be seeded."""
        if agent not in self._action_spaces:
            self._action_spaces[agent] = spaces.action_space(self.fields)
        return self._action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        """The seed is that of a run. Without one, it is the one after the last."""
        seed = options_from(seed=self._next_seed if seed is None else seed).seed
        self.close()
        self._next_seed, self._tally = seed + 1, Tally()
        plan = self._plan = Plan.of(self._options.model_copy(update={"seed": seed}), self._maze, self._like)
        prospect = plan.policy.prospect if self._has_rule else None
        policy = replace(self.fields.policy(id), choose=self._choose, prospect=prospect)
        played = replace(plan, policy=policy, options=plan.options.model_copy(update={"params": {}}))
        self._run = Swarm(played, MemoryNetwork(), self._tally, None, umpire=self).run()

        self.agents = list(self.possible_agents)
        self.rewards, self._cumulative_rewards = (
            dict.fromkeys(self.agents, 0.0),
            dict.fromkeys(self.agents, 0.0),
        )
        self.terminations, self.truncations = (
            dict.fromkeys(self.agents, False),
            dict.fromkeys(self.agents, False),
        )
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._observations: dict[str, Observation] = {}
        self._decided: Decided | None = None
        self._params: dict[int, State] = {}  # each robot has its own
        self._bodies: dict[str, Body] = {}
        self._paid_until: dict[int, float] = {}
        self._ended: list[tuple[int, float, str]] = []
        self.agent_selection, self._skip_agent_selection = self.agents[0], None
        if not self._advance():
            self._settle()

    def observe(self, agent: str) -> Observation:
        """What it saw at its latest visit."""
        self._check_begun()
        fields = self.fields
        return self._observations.get(agent) or fields.observe(Visit(), [], fields.node(), fields.carried())

    def step(self, action: Action) -> None:
        if not self.agents:
            raise ResetNeeded("call reset() before step(), and after an episode's end")
        if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
            self._was_dead_step(action)
            return
        self._decided = self.fields.check(action, self._exits)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._clear_rewards()
        self._advance()
        self._settle()

    def rule(self, observation: Observation) -> Action:
        """The action of the policy that was given as `like`."""
        if not self._has_rule:
            raise InputError("only an environment that was made with `like` has a rule")
        policy, robot = self._plan.policy, int(observation["observation"]["visit"]["robot"])
        params = self._params.setdefault(robot, policy.params(**self._plan.options.params))
        return self.fields.action_of(policy, params, observation)

    @property
    def summary(self) -> Summary:
        """Of the episode, once it is over. It is for the trainer, and tells more than a robot may know."""
        if self._run is None or not all(
            self.terminations[each] or self.truncations[each] for each in self.agents
        ):
            raise InputError("there is a summary only once every robot has stopped")
        return summarise(self._plan, self._tally) | {"policy": "agents", "params": {}}

    def render(self) -> Any:
        if not (self.render_mode and isinstance(maze := self._plan.maze, Grid)):
            return None
        robots = [self._plan.layout.cell[body.node] for body in self._bodies.values()] if self._run else []
        cells = {"S": maze.starts, "G": maze.goals, "R": robots}
        signs = {letter: [square_of(cell, maze.width) for cell in own] for letter, own in cells.items()}
        return rendered(self.render_mode, squares_of(maze), signs)

    def close(self) -> None:
        if self._run:
            self._run.close()
        self.agents = []

    def _advance(self) -> bool:
        """To the next visit, if there is one."""
        assert self._run
        try:
            while (question := self._run.send(None)) is None:
                pass
        except StopIteration:
            return False
        robot, body, view = question
        agent = self.agent_selection = self.possible_agents[robot]
        self._observations[agent] = self.fields.observe(view.visit, view.exits, view.node, view.carried)
        self._bodies[agent], self._exits = body, len(view.exits)
        self._pay(robot, body.step)
        return True

    def _settle(self) -> None:
        for robot, step, ending in self._ended:
            agent, is_cut = self.possible_agents[robot], ending == "limit"
            # Giving up must be no quicker way out than the goal.
            self._pay(robot, self._released(robot) + self._plan.max_steps if ending == "gave up" else step)
            self.terminations[agent], self.truncations[agent], self.infos[agent] = (
                not is_cut,
                is_cut,
                {"ending": ending},
            )
        self._ended.clear()
        self._accumulate_rewards()
        self._deads_step_first()
        if self.render_mode == "human":
            self.render()

    def _released(self, robot: int) -> float:
        return self._tally.waves[robot // self._options.robots].released

    def _pay(self, robot: int, step: float) -> None:
        self.rewards[self.possible_agents[robot]] += self._paid_until.get(robot, self._released(robot)) - step
        self._paid_until[robot] = step

    def _choose(self, visit: Any, exits: Any, node: Any, carried: Any, _: Any) -> Choice:
        assert self._decided
        return self.fields.carry_out(self._decided, visit, exits, node, carried)

    @types.coroutine
    def before_choice(self, robot: int, body: Body, view: View) -> Generator[_Question, None, None]:
        yield _Question(robot, body, view)

    def after_ending(self, robot: int, body: Body, ending: str) -> None:
        self._ended.append((robot, body.step, ending))
