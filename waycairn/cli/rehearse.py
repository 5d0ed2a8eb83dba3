"""These are `waycairn serve`, `body` and `mms`. `body` starts sooner without the nodes' code, so that loads late."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from agent_client.catalog import DEFAULT_POLICY, find_policy
from agent_client.cli import ENDINGS
from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.ros2_topics import needs_ros2
from deploy.fleet.site.inventory import InventoryFile
from deploy.fleet.site.places import scale_in_metres
from deploy.rehearsal.robot_process import maze_options_of_site, play_and_report
from deploy.rehearsal.simulated_firmware import JsonBody, MmsBody
from node_daemon.protocol.errors import InputError
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.system.extras import needs_extra
from sim_harness.system.interrupts import run_interruptibly
from waycairn.cli import options as shared

_ServeFolder = Annotated[Path, Option(metavar="DIR", help="A new folder for stores and bundles.")]


@shared.with_maze_options
def serve(
    maze: shared.Maze,
    out: _ServeFolder = Path("rehearsal"),
    robots: Annotated[int, Option(metavar="N", min=1, max=1000, help="How many bundles to write.")] = 3,
    *,
    common: dict[str, Any],
) -> None:
    """Keep a maze of daemons up for outside robot programs, until Ctrl-C."""
    from deploy.rehearsal.local_nodes import serve_maze

    plan = Plan.of(RunOptions.checked(maze=maze, robots=robots, **common))
    with suppress(KeyboardInterrupt):
        serve_maze(plan, out, typer.echo)
    typer.echo("stopped")


@shared.with_maze_options
def body(
    maze: Annotated[
        str, typer.Argument(metavar="MAZE_OR_SITE", help="A maze, or the folder of a site that has one.")
    ],
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="-- COMMAND...",
            help="The robot's program. {port} becomes a serial port, and {robot} r1, r2, ...",
        ),
    ] = None,
    protocol: Annotated[Literal["json", "mms", "ros2"], Option(help="A line protocol, or ROS 2.")] = "json",
    step_time: Annotated[
        float, Option(metavar="SECONDS", min=0, max=60, help="The time to drive one cell. ros2: real time.")
    ] = 0,
    robots: Annotated[int | None, Option(metavar="N", help="ros2: several are in /r1, /r2, ...")] = None,
    bodies: Annotated[int | None, Option(metavar="LANES", help="ros2: 1 or 2.")] = None,
    cell_size: shared.CellSize = None,
    imperfection: shared.Imperfection = 1,
    labels: Annotated[bool, Option(help="ros2: lay a label at each node, and publish `tag`.")] = True,
    cmd_vel: Annotated[Literal["TwistStamped", "Twist"], Option(help="ros2: its type.")] = "TwistStamped",
    *,
    common: dict[str, Any],
) -> None:
    """Play a robot's body for its program. The exit status is 1 unless that ends well, at the goal."""
    options = common | {"maze": maze}
    tags, scale = None, 1.0
    if Path(maze).is_dir():
        inventory = InventoryFile(Path(maze)).read()
        options = maze_options_of_site(Path(maze), inventory, common)
        tags = {board.place or "": board.eui64.upper() for board in inventory.in_use}
        scale = inventory.scale or 1
        if protocol == "ros2":
            cell_size = cell_size or scale_in_metres(inventory.scale, inventory.unit)
    if protocol == "ros2":
        options |= {"robots": 1 if robots is None else robots, "bodies": bodies, "cell_size": cell_size}
        plan = Plan.of(
            RunOptions.checked(engine="physics", imperfection=imperfection, labels=labels, **options)
        )
        with needs_extra("--protocol ros2", "physics"):
            import mujoco  # noqa: F401
        with needs_ros2("--protocol ros2"):
            from deploy.rehearsal.ros2_floor import Ros2Floor
        ended_well = Ros2Floor(plan, tags, typer.echo).run(
            command or [], cmd_vel == "TwistStamped", step_time
        )
    elif command and {robots, bodies, cell_size} == {None} and imperfection == 1 and labels:
        plan = Plan.of(RunOptions.checked(engine="memory", **options))
        played = MmsBody(plan.maze) if protocol == "mms" else JsonBody(plan.maze, plan.placement, tags, scale)
        ended_well = play_and_report(played, command, step_time, typer.echo)
    else:
        raise InputError(
            f"--protocol {protocol} takes a -- COMMAND, and none of the options that are for ros2"
        )
    raise typer.Exit(0 if ended_well else 1)


def mms(
    policy: Annotated[str, Option(metavar="NAME")] = DEFAULT_POLICY,
    goal: Annotated[list[str] | None, Option(metavar="X,Y", help="Default: the centre.")] = None,
    robots: Annotated[int, Option(metavar="N", min=1, help="Robots to send in, one after another.")] = 1,
    timeout: Annotated[float, Option(metavar="SECONDS", min=0.001, help="How long mms may pause.")] = 600,
) -> None:
    """Be the mms simulator's run command, with local daemons in place of boards."""
    from deploy.rehearsal.local_nodes import run_in_mms

    rule = find_policy(policy)
    if sys.stdin.isatty():
        raise InputError(
            "no simulator answers in a terminal; enter this command in mms, as a mouse's run command"
        )

    async def run() -> bool:
        endings = []
        async for ending in run_in_mms(Lines.standard(timeout), rule, goal or [], robots):
            endings.append(ending)
            typer.echo(f"robot {len(endings)} {ENDINGS[ending]}", err=True)
        return set(endings) == {"arrived"}

    raise typer.Exit(0 if run_interruptibly(run()) else 1)
