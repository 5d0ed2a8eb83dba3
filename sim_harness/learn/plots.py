"""The learning curve and the route."""

from textwrap import fill

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sim_harness.drawing.plots import COLOURS, new_figure
from sim_harness.learn.grid_world import World
from sim_harness.learn.routes import Route
from sim_harness.learn.training import Training


def curve_figure(world: World, training: Training, title: str) -> Figure:
    figure, (steps, totals) = new_figure(columns=2)
    episodes = np.arange(1, len(training.steps) + 1)
    marker = "o" if len(episodes) == 1 else ""
    steps.plot(episodes, training.steps, linewidth=1, marker=marker)
    if world.shortest:
        steps.axhline(world.shortest, color="black", linestyle=":", label=f"shortest route: {world.shortest}")
        steps.legend(frameon=False)
    steps.set(ylabel="steps in the episode", yscale="log")
    totals.plot(episodes, training.rewards.cumsum(axis=0), marker=marker)
    totals.set(ylabel="running total of reward")
    for panel in (steps, totals):
        panel.set(xlabel="episode")
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.suptitle(title)
    return figure


def route_figure(world: World, route: Route, title: str) -> Figure:
    side = min(max(6, max(world.open.shape) / 35), 24)  # large mazes keep two pixels or more to a square
    rows, columns = world.open.shape
    figure, (panel,) = new_figure(width=side, height=side * min(rows / columns, 1) + 1)
    panel.imshow(world.open, cmap="gray", vmin=-0.4, vmax=1, origin="lower", interpolation="nearest")
    xs, ys = np.array([world.place(state) for state in route.states]).T
    goal_ys, goal_xs = np.divmod(world.maze.goals, world.maze.width)
    panel.plot(xs, ys, color=COLOURS[0], linewidth=min(3, 45 * side / max(rows, columns)))
    panel.plot(xs[0], ys[0], "o", color=COLOURS[2], markersize=10, label="start")
    panel.plot(2 * goal_xs + 1, 2 * goal_ys + 1, "*", color=COLOURS[1], markersize=14, label="goal")
    back = np.flatnonzero((xs[:-2] == xs[2:]) & (ys[:-2] == ys[2:])) + 1
    if back.size:  # a dodge retraces the line, and would not show
        panel.plot(xs[back], ys[back], "o", color=COLOURS[0], markersize=6, label="turns back")
    if not route.arrived:
        label = "hit" if route.ending == "hit" else "repeats from here"
        panel.plot(xs[-1], ys[-1], "X", color=COLOURS[3], markersize=8, label=label)
    if world.projectile != "none":
        panel.axvline(world.column, color=COLOURS[4], linestyle="--", label="projectile")
    panel.set_axis_off()
    figure.suptitle(fill(title, 72), fontsize="medium")
    figure.legend(loc="outside lower center", ncols=5, fontsize="small", frameon=False)
    return figure
