"""A run as a person sees it in the terminal: progress, then the maze with the learned route and the summary."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from node_daemon.protocol.errors import printable
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.readers.text_drawings import write_drawing
from sim_harness.runs.learned_route import learned_route, route_cells
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, written_step
from sim_harness.simulate import Result
from sim_harness.viewer.page import PAGE_NAME

_MAX_DRAWN_SIDE = 64


@contextmanager
def progress(plan: Plan, tally: Tally, quiet: bool) -> Iterator[None]:
    def line() -> Text:
        return Text(
            f"step {tally.step:,.0f}   {tally.arrived:,} of {plan.options.robots * plan.options.waves:,} robots in   "
            f"{tally.node_count:,} nodes   {tally.visits:,} visits"
        )

    console = Console(stderr=True)
    if quiet or not console.is_terminal:
        yield
    else:
        with Live(console=console, get_renderable=line, transient=True, redirect_stdout=False):
            yield


def print_result(plan: Plan, result: Result) -> None:
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    summary, maze = result.summary, plan.maze
    route = learned_route(plan, result.nodes) if summary["arrived"] else None
    cells = route_cells(plan, route or [])
    if not isinstance(maze, Grid) or maze.solid or max(maze.width, maze.height) > _MAX_DRAWN_SIDE:
        console.print("(The viewer draws this maze; it does not suit a terminal.)")
    elif console.is_terminal and 4 * maze.width + 1 > console.width:
        console.print(f"(The maze is drawn in a terminal of {4 * maze.width + 1} columns or more.)")
    else:
        drawing = Text(write_drawing(maze, {**dict.fromkeys(cells, "*"), **dict.fromkeys(maze.starts, "S")}))
        drawing.highlight_regex(r"[-+|]+", "dim")
        drawing.highlight_regex(r"[*SG]", "bold cyan")
        console.print(drawing)

    console.print(_headline(summary), style="bold")
    rows = {
        "maze": f"{summary['maze']}, {maze.cells:,} cells",
        "robot radius": f"{summary['robot_radius']:g}" if summary["robot_radius"] else None,
        "policy": f"{summary['policy']}, seed {summary['seed']}, {summary['engine']} engine",
        "shortest route": None if plan.shortest is None else f"{plan.shortest:,.12g} steps",
        "learned route": None
        if route is None
        else f"{sum(plan.layout.length[each] for _, each in route):,.12g} steps",
        **{
            f"{which} arrival": _arrival(summary[f"{which}_arrival"], plan.shortest)
            for which in ("first", "mean", "last")
        },
        **{
            f"last of wave {number}": _arrival(step, plan.shortest)
            for number, step in enumerate(summary["wave_last_arrivals"][1:], 2)
        },
        "on wheels": "{time_s:,.1f} s, {contacts} contacts, {wrong_exits} visits with wrong exits".format_map(
            summary
        )
        if "time_s" in summary
        else None,
        "faults struck": ", ".join(f"{kind} {n:,}" for kind, n in summary["faults_struck"].items()) or None,
        "traffic": f"{summary['visits']:,} visits to {summary['node_count']:,} nodes, "
        f"{summary['distance']:,.12g} steps in all",
        "run folder": str(result.folder.path),
        "to watch it": f"open {page} in a browser"
        if (page := result.folder.path / PAGE_NAME).exists()
        else None,
    }
    for name, value in rows.items():
        if value is not None:
            console.print(f"  {name:<15} {printable(value)}")


def _headline(summary: dict[str, Any]) -> str:
    robots, arrived = summary["robots"] * summary["waves"], summary["arrived"]
    if summary["outcome"] == "arrived":
        return f"{arrived:,} of {robots:,} robots reached the goal" + (
            f"; {summary['lost']:,} were lost." if summary["lost"] else "."
        )
    if summary["outcome"] == "timeout":
        in_time = arrived + summary["gave_up"] + summary["lost"] >= robots
        return (
            f"Only {arrived:,} of {robots:,} robots reached the goal"
            + ("" if in_time else f" within {summary['max_steps']:,} steps")
            + (f"; {summary['gave_up']:,} gave up." if summary["gave_up"] else ".")
        )
    if summary["search_anyway"]:
        return f"The goal cannot be reached; {summary['gave_up']:,} of {robots:,} robots found that out."
    return "The goal cannot be reached from the start. --search-anyway sends the robots in regardless."


def _arrival(step: float | None, shortest: float | None) -> str | None:
    if step is None:
        return None
    return f"step {written_step(step)}" + (
        f", {step / shortest:.2f} times the shortest route" if shortest else ""
    )
