"""A run is shown in the terminal: its progress, then the maze with the learned route, and the summary."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from node_daemon.protocol.errors import printable
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.readers.text_drawings import write_drawing
from sim_harness.runs.learned_route import learned_route, route_cells
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, format_step, task_facts
from sim_harness.simulate import Result
from sim_harness.viewer.page import PAGE_NAME

_MAX_DRAWN_SIDE = 64
_ON_WHEELS = "{time_s:,.1f} s, {contacts} contacts, {wrong_nodes} visits to wrong nodes, {wrong_exits} with wrong exits"
_TRAFFIC = "{visits:,} visits to {node_count:,} nodes, {distance:,.12g} steps in all"


@contextmanager
def progress(plan: Plan, tally: Tally, quiet: bool) -> Iterator[None]:
    """Keep a line of counts up to date on a terminal while the block runs."""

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
    route = learned_route(plan, result.nodes) if result.arrived and plan.options.is_plain_search else None
    maze = replace(plan.maze, goals=()) if plan.options.task == "cover" else plan.maze
    console.print(_drawing(maze, route_cells(plan, route or []), console))
    console.print(_headline(result.summary), style="bold")
    route_steps = None if route is None else sum(plan.layout.length[exit] for _, exit in route)
    for name, value in _facts(plan, result, route_steps):
        console.print(f"  {name:<15} {printable(value)}")


def _drawing(maze: Maze, route: Iterable[int], console: Console) -> Text | str:
    """Draw the maze with stars on the route's cells, or say why it is not drawn."""
    if not isinstance(maze, Grid) or maze.solid or max(maze.width, maze.height) > _MAX_DRAWN_SIDE:
        return "(The viewer draws this maze; it does not suit a terminal.)"
    columns = 4 * maze.width + 1
    if console.is_terminal and columns > console.width:
        return f"(The maze is drawn in a terminal of {columns} columns or more.)"
    drawing = Text(write_drawing(maze, dict.fromkeys(route, "*") | dict.fromkeys(maze.starts, "S")))
    drawing.highlight_regex(r"[-+|]+", "dim")
    drawing.highlight_regex(r"[*SG]", "bold cyan")
    return drawing


def _headline(summary: dict[str, Any]) -> str:
    robots = summary["robots"] * summary["waves"]
    arrived, gave_up, lost = summary["arrived"], summary["gave_up"], summary["lost"]
    reached = f"{arrived:,} of {robots:,} robots reached the goal"
    if summary["outcome"] == "covered":
        return f"The maze was covered, and {arrived:,} of {robots:,} robots found that out."
    if summary["task"] == "cover":
        return f"Only {summary['coverage']:.0%} of the maze was covered; {gave_up:,} robots gave up."
    if summary["task"] == "ferry" and summary["legs_driven"]:
        ferried = f"{arrived:,} of {robots:,} robots ferried for {format_step(summary['max_steps'])} steps"
        others = {"stopped early": gave_up, "were lost": lost}
        others["never delivered"] = robots - arrived - gave_up - lost
        return "; ".join([ferried, *(f"{count:,} {what}" for what, count in others.items() if count)]) + "."
    if summary["outcome"] == "arrived":
        return f"{reached}; {lost:,} were lost." if lost else f"{reached}."
    if summary["outcome"] == "timeout":
        if arrived + gave_up + lost < robots:
            reached += f" within {summary['max_steps']:,} steps"
        others = {"gave up": gave_up, "were lost": lost}
        return (
            "; ".join([f"Only {reached}", *(f"{count:,} {what}" for what, count in others.items() if count)])
            + "."
        )
    if summary["search_anyway"]:
        return f"The goal cannot be reached; {gave_up:,} of {robots:,} robots found that out."
    return "The goal cannot be reached from the start. --search-anyway sends the robots in regardless."


def _facts(plan: Plan, result: Result, route_steps: float | None) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each line under the headline. What does not apply is left out."""
    summary = result.summary
    yield "maze", f"{result.maze}, {plan.maze.cells:,} cells"
    if summary["robot_radius"]:
        yield "robot radius", f"{summary['robot_radius']:g}"
    yield "policy", f"{result.policy}, seed {result.seed}, {result.engine} engine"
    for name, steps in ("shortest route", plan.shortest), ("learned route", route_steps):
        if steps is not None and summary["task"] != "cover":
            yield name, f"{steps:,.12g} steps"
    if changes := Counter(each.verb for each in plan.timetable.changes):
        yield "changes listed", ", ".join(f"{verb} {count:,}" for verb, count in changes.items())
    yield from task_facts(summary)
    arrivals = {f"{which} arrival": summary[f"{which}_arrival"] for which in ("first", "mean", "last")}
    for wave, step in enumerate(summary["wave_last_arrivals"][1:], start=2):
        arrivals[f"last of wave {wave}"] = step
    for name, step in arrivals.items():
        if step is not None:
            ratio = f", {step / plan.shortest:.2f} times the shortest route" if plan.shortest else ""
            yield name, f"step {format_step(step)}{ratio}"
    if "time_s" in summary:
        yield "on wheels", _ON_WHEELS.format_map(summary)
    if summary["faults_struck"]:
        yield "faults struck", ", ".join(f"{kind} {n:,}" for kind, n in summary["faults_struck"].items())
    yield "traffic", _TRAFFIC.format_map(summary)
    yield "run folder", str(result.folder.path)
    page = result.folder.path / PAGE_NAME
    if page.exists():
        yield "to watch it", f"open {page} in a browser"
