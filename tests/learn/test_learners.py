import numpy as np
import pytest

from node_daemon.protocol.errors import InputError
from sim_harness.learn.grid_world import GOAL, HIT, UNDER_WAY, WALL, World
from sim_harness.learn.routes import follow_wall, greedy_route
from sim_harness.learn.settings import TrainingSettings
from sim_harness.learn.training import merge_tables, run_episode, train
from sim_harness.mazes.grid import EAST, WEST, Grid
from sim_harness.mazes.load import load_maze

TO_EAST, TO_WEST = 1, 3


def corridor_episode(sarsa, epsilon, seed, max_steps=2):
    """Three squares in a row, the goal on the last. The walls' entries are bait."""
    world = World(load_maze("dfs:2x1"))
    table = np.full((3, 4), 99.0)
    table[0, TO_EAST], table[1, TO_EAST], table[1, TO_WEST] = 0.1, 0.5, -0.3
    rule, random = (sarsa, 0.2, 0.95, epsilon), np.random.default_rng(seed)
    result = run_episode(table, world.next_state, world.ending, 1, world.start, rule, max_steps, random)
    return result, (table[0, TO_EAST], table[1, TO_EAST], table[1, TO_WEST])


@pytest.mark.parametrize(
    ("sarsa", "turned_back"),
    [
        # 0.1 + 0.2(−0.01 + 0.95×0.5 − 0.1) = 0.173, then −0.3 + 0.2(−0.01 + 0.95×0.173 + 0.3) = −0.20913
        (False, (0.173, 0.5, -0.20913)),
        # 0.1 + 0.2(−0.01 − 0.95×0.3 − 0.1) = 0.021, then −0.3 + 0.2(−0.01 + 0.95×0.021 + 0.3) = −0.23801
        (True, (0.021, 0.5, -0.23801)),
    ],
)
def test_updates_match_the_arithmetic(sarsa, turned_back):
    went_on = (0.173, 0.6, -0.3)  # 0.5 + 0.2(1 − 0.5) = 0.6
    expected = {GOAL: (0.99, went_on), UNDER_WAY: (-0.02, turned_back)}
    endings = set()
    for seed in range(12):
        (steps, reward, ending), values = corridor_episode(sarsa, 1.0, seed)
        assert (steps, reward, *values) == pytest.approx((2, expected[ending][0], *expected[ending][1]))
        endings.add(ending)
    assert endings == {GOAL, UNDER_WAY}


def test_epsilon_is_the_chance_of_a_random_move():
    turned = [corridor_episode(False, 0.2, seed)[0][2] != GOAL for seed in range(2000)]
    assert np.mean(turned) == pytest.approx(0.1, abs=0.02)


def test_q_learning_converges_on_the_discounted_return():
    world = World(load_maze("dfs:3x3", seed=2))
    table = train(world, TrainingSettings(episodes=1000, epsilon=0.5)).table
    before_last = world.shortest - 1
    exact = 0.95**before_last - 0.01 * sum(0.95**step for step in range(before_last))
    assert table[world.start].max() == pytest.approx(exact)


@pytest.mark.parametrize(
    ("how", "returns", "expected"),
    [
        ("max", [-5, -4, -2], [8, 4]),
        ("average", [-5, -4, -2], [4, 1]),
        ("weighted", [-5, -4, -2], [1 + 6, 1 - 0.75]),  # weights 0, 1/4 and 3/4
        ("weighted", [3, 3, 3], [4, 1]),
    ],
)
def test_merges(how, returns, expected):
    tables = np.array([[[0.0, 0]], [[4, 4]], [[8, -1]]])
    assert merge_tables(tables, np.array(returns, float), how)[0] == pytest.approx(expected)


def test_merging_begins_at_the_interval_and_follows_the_seed():
    world = World(load_maze("dfs:5x5"))

    def steps(**changes):
        return train(world, TrainingSettings(method="multi-sarsa", episodes=6, **changes)).steps

    never, merging = steps(merge_every=100), steps(merge_every=3)
    assert (never[:3] == merging[:3]).all()
    assert (never[3] != merging[3]).any()
    assert (merging == steps(merge_every=3)).all()
    assert (merging != steps(merge_every=3, seed=1)).any()


def test_the_projectile_bounces_along_the_middle_column():
    world = World(load_maze("dfs:3x3", loops=1), "seen")
    hits = {int(state) % 12: world.place(state) for state in np.flatnonzero(world.ending == HIT)}
    assert hits == {
        phase: (3, row) for phase, row in enumerate([0, 1, 2, 3, 4, 5, 6, 5, 4, 3, 2, 1]) if row % 6
    }
    for state, onward in enumerate(world.next_state):
        assert set(onward[onward != WALL] % 12) == {(state + 1) % 12}


def test_the_wall_follower_keeps_left():
    world = World(load_maze("dfs:2x2", loops=1, goals=["1,0"]))
    squares = [world.place(state) for state in follow_wall(world).states]
    assert squares == [(1, 1), (1, 2), (1, 3), (2, 3), (3, 3), (3, 2), (3, 1)]


@pytest.mark.parametrize("seed", range(5))
def test_the_wall_follower_solves_perfect_mazes(seed):
    world = World(load_maze("kruskal:7x4", seed=seed))
    route = follow_wall(world)
    assert route.arrived
    assert world.shortest <= route.steps <= 4 * world.maze.passages


def test_an_untrained_route_stops_at_its_circle():
    world = World(load_maze("dfs:1x3", starts=["0,1"], goals=["0,0"]))
    route = greedy_route(world, np.zeros((world.observations, 4)))
    assert (route.ending, route.steps) == ("circle", 3)


@pytest.mark.parametrize("start", [0, 2])
def test_a_goal_beyond_a_closed_cell(start):
    world = World(Grid("test", 4, 1, bytes([EAST, WEST, 0, 0]), (start,), (3,)))
    assert follow_wall(world).ending == "circle"
    with pytest.raises(InputError, match="no route"):
        train(world, TrainingSettings())


def test_only_grids_within_the_limit():
    with pytest.raises(InputError, match="square cells"):
        World(object())
    with pytest.raises(InputError, match="limit of 250,000 cells"):
        World(Grid("test", 501, 500, bytes(501 * 500), (0,), (1,)))
