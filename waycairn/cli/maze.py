"""These are the commands `waycairn maze info`, `plan` and `convert`."""

import io
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from deploy.fleet.site.placement_plan import plan_picture, plan_table
from node_daemon.protocol.errors import InputError, printable
from sim_harness.drawing.image_files import write_png, write_svg
from sim_harness.drawing.panels import SheetLayout
from sim_harness.drawing.shapes import Picture
from sim_harness.mazes import saving
from sim_harness.mazes.gazebo_world import write_world
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze, place_nodes
from sim_harness.mazes.load import load_maze
from sim_harness.runs.options import RunOptions
from sim_harness.runs.physics_scale import cell_size_m, check_physics_maze
from sim_harness.runs.plan import BOARD_LIMIT, course_of, lay_out, load_named_maze
from sim_harness.system.atomic_write import write_atomically
from sim_harness.viewer.maze_picture import draw_parsed_maze
from waycairn.cli import options as shared

_PICTURE_HELP = "Draw what was read, as a new .png or .svg."
_CONVERTED_HELP = "A new .txt (micromouse drawing), .graphml, .png or .sdf (Gazebo world)."
_CELL_SIZE_HELP = "For .sdf: the size of a cell or pixel. Default: as on the physics engine."


@shared.with_maze_options
def info(
    mazes: Annotated[list[str], typer.Argument(metavar="MAZE...", help=shared.MAZE_HELP)],
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help=_PICTURE_HELP)] = None,
    as_json: shared.Json = False,
    *,
    common: dict[str, Any],
) -> None:
    """Print each maze's size and shortest route. A bad file does not stop the others."""
    options = RunOptions.checked(**common)
    if picture and len(mazes) > 1:
        raise InputError("--picture draws one maze")
    if picture:
        _check_picture_name(picture)
    failed = False
    for source in mazes:
        try:
            facts = _inspect_maze(options.model_copy(update={"maze": source}), picture)
        except InputError as error:
            typer.echo(f"waycairn: {printable(str(error))}", err=True)
            failed = True
            continue
        typer.echo(json.dumps(facts) if as_json else _describe(facts))
    if failed:
        raise typer.Exit(InputError.exit_status)


def _inspect_maze(options: RunOptions, picture: Path | None) -> dict[str, object]:
    """Load one maze, print its notes, draw the picture if one is asked for, and return what `info` prints."""
    try:
        maze = load_named_maze(options)
    except InputError as error:
        if not picture:
            raise
        # The picture is needed most when a place cannot be found.
        bare = load_maze(
            options.maze, seed=options.seed, loops=options.loops, kind=options.format, needs_ends=False
        )
        _draw_reading(bare, bare, picture)
        raise InputError(f"{error}. {picture} shows what was read") from error
    counts = ("format", "width", "height", "cells", "passages", "junctions", "reachable", "shortest")
    facts = {"maze": options.maze, **{name: getattr(maze, name) for name in counts}}
    facts |= {"start": list(map(maze.place, maze.starts)), "goal": list(map(maze.place, maze.goals))}
    course = maze
    if options.nodes or options.robot_radius:
        course, placement, radius = course_of(maze, options)
        node_count = len(place_nodes(course, placement))
        facts |= {"robot_radius": radius, "node_count": node_count, "route": course.shortest}
    shared.say_notes(options.maze, course.notes)
    if picture:
        _draw_reading(maze, course, picture)
        facts["picture"] = str(picture)
    return facts


def _draw_reading(maze: Maze, course: Maze, path: Path) -> None:
    """Draw the maze as it was read. `course` is what robots drive on: the maze itself, or its skeleton."""
    pixels = min(3000, max(1000, maze.width or 0, maze.height or 0))
    _write_new({path: _encode_picture(draw_parsed_maze(maze, course), pixels, path)})


def _check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in (".svg", ".png"):
        raise InputError(f"{path}: the name must end in .svg or .png")
    _refuse_existing(path)


def _refuse_existing(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise InputError(f"{path} already exists, and nothing is overwritten")


def _encode_picture(picture: Picture, pixels: int, path: Path) -> bytes:
    """Return the picture as an SVG or a PNG, whichever the path's suffix asks for."""
    write = write_svg if path.suffix.lower() == ".svg" else write_png
    write(SheetLayout([picture], pixels).sheet([picture]), content := io.BytesIO())
    return content.getvalue()


def _describe(facts: dict[str, object]) -> str:
    lines = [str(facts["maze"])]
    for name, value in list(facts.items())[1:]:
        if isinstance(value, list):
            value = " ".join(value)
        elif value is None and name in ("shortest", "route"):
            value = "unreachable"
        if value is not None:
            lines.append(f"  {name:<12} {value}")
    return "\n".join(map(printable, lines))


def _write_new(files: dict[Path, bytes]) -> None:
    """Write all of these new files, or none."""
    _refuse_existing(*files)
    try:
        for path, content in files.items():
            write_atomically(path, content)
    except BaseException:
        for path in files:
            path.unlink(missing_ok=True)
        raise


@shared.with_maze_options
def plan(
    maze: shared.Maze,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The picture, .svg or .png. The table goes beside it.")
    ] = Path("plan.svg"),
    as_json: shared.Json = False,
    *,
    common: dict[str, Any],
) -> None:
    """Show how many boards a maze needs, and where: a picture, and a table for `waycairn fleet init --plan`."""
    _check_picture_name(out)
    (course, placement, radius), layout = lay_out(RunOptions.checked(maze=maze, **common), None, BOARD_LIMIT)
    shared.say_notes(maze, course.notes)
    pixels = min(3000, max(900, round(90 * len(layout) ** 0.5)))
    picture = _encode_picture(plan_picture(course, layout, placement), pixels, out)
    table = out.with_suffix(".csv")
    _write_new({out: picture, table: plan_table(course, layout)})
    if as_json:
        facts = {"maze": maze, "nodes": placement, "node_count": len(layout), "shortest": course.shortest}
        typer.echo(json.dumps({**facts, "robot_radius": radius, "picture": str(out), "table": str(table)}))
    else:
        route = "The goal cannot be reached"
        if course.shortest is not None:
            route = f"The shortest route is {course.shortest:,.12g} steps"
        typer.echo(printable(f"{len(layout):,} boards, shown in {out} and listed in {table}. {route}."))


@shared.with_maze_options
def convert(
    maze: shared.Maze,
    out: Annotated[Path, typer.Argument(metavar="FILE", help=_CONVERTED_HELP)],
    cell_size: Annotated[float | None, typer.Option(metavar="METRES", help=_CELL_SIZE_HELP)] = None,
    *,
    common: dict[str, Any],
) -> None:
    """Write a maze in another format, with its start and goal."""
    if out.suffix.lower() == ".sdf":
        _write_gazebo_world(
            RunOptions.checked(maze=maze, engine="physics", cell_size=cell_size, **common), out
        )
        return
    if cell_size is not None:
        raise InputError("--cell-size applies only to a world for Gazebo, whose name ends in .sdf")
    loaded = load_named_maze(RunOptions.checked(maze=maze, **common))
    if common["nodes"] or (out.suffix.lower() == ".txt" and len(loaded.starts) > 1):
        raise InputError("a converted maze holds no nodes, and a drawing only one start")
    shared.say_notes(maze, loaded.notes)
    _write_new({out: saving.convert(loaded, out.suffix.lower())})


def _write_gazebo_world(options: RunOptions, out: Path) -> None:
    """Write the walls that the physics engine would build."""
    course = course_of(load_named_maze(options), options).maze
    check_physics_maze(course)
    assert isinstance(course, Grid)
    cell_m = cell_size_m(course, options)
    shared.say_notes(options.maze, course.notes)
    _write_new({out: write_world(course, cell_m).encode()})
    unit = "pixel" if course.thinned else "cell"
    typer.echo(
        printable(f"In {out} a {unit} is {cell_m:g} m. The start is at the origin, and north is along x.")
    )
