"""`waycairn serve`, `waycairn body` and `waycairn mms`."""

import asyncio
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from agent_client.catalog import DEFAULT_POLICY, find_policy
from agent_client.cli import ENDINGS
from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.ros2_topics import needs_ros2
from agent_client.pilot.build import BURGER_SPEED_M_S
from deploy.fleet.site.inventory import Inventory, InventoryFile
from deploy.rehearsal.local_nodes import serve_maze, try_in_mms
from deploy.rehearsal.robot_process import play
from deploy.rehearsal.simulated_firmware import JsonBody, LineBody, MmsBody
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.saving import saved_maze_in
from sim_harness.runs.options import WALL_M, RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.system.extras import needs
from waycairn.cli import options as shared


@shared.with_maze_options
def serve(
    maze: shared.Maze,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for stores and bundles.")] = Path(
        "rehearsal"
    ),
    robots: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="How many bundles to write.")] = 3,
    *,
    common: dict[str, Any],
) -> None:
    """Keep a maze of daemons up for outside robot programs, until Ctrl-C."""
    plan = Plan.of(RunOptions.checked(maze=maze, robots=robots, **common))

    async def run() -> None:
        async with serve_maze(plan, out) as bundles:
            typer.echo(
                f"{len(plan.layout)} daemons are up; the robots' bundles are {' '.join(map(str, bundles))}"
            )
            await asyncio.Event().wait()

    try:
        asyncio.run(run())
    except KeyboardInterrupt:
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
    protocol: Annotated[
        Literal["json", "mms", "ros2"], typer.Option(help="A line protocol, or ROS 2 topics.")
    ] = "json",
    step_time: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, max=60, help="To drive one cell. ros2: real time.")
    ] = 0,
    robots: Annotated[
        int | None, typer.Option(metavar="N", help="ros2: several are in /r1, /r2, ...")
    ] = None,
    bodies: Annotated[int | None, typer.Option(metavar="LANES", help="ros2: 1 or 2.")] = None,
    cell_size: shared.CellSize = None,
    imperfection: shared.Imperfection = 1,
    cmd_vel: Annotated[
        Literal["TwistStamped", "Twist"], typer.Option(help="ros2: that topic's type.")
    ] = "TwistStamped",
    *,
    common: dict[str, Any],
) -> None:
    """Play a robot's body for its program. The exit status is 1 unless that ends well, at the goal."""
    inventory = InventoryFile(Path(maze)).read() if Path(maze).is_dir() else None
    if inventory:
        maze, common = _floor_of(Path(maze), inventory, common)
    tags = {board.place or "": board.eui64.upper() for board in inventory.in_use} if inventory else None
    if protocol == "ros2":
        wheels = {"robots": 1 if robots is None else robots, "bodies": bodies, "cell_size": cell_size}
        plan = Plan.of(
            RunOptions.checked(maze=maze, engine="physics", imperfection=imperfection, **wheels, **common)
        )
        raise typer.Exit(0 if _offer_on_ros2(plan, tags, command or [], cmd_vel, step_time) else 1)
    if not command or {robots, bodies, cell_size} != {None} or imperfection != 1:
        raise InputError(
            f"--protocol {protocol} takes a -- COMMAND, and none of the options that are for ros2"
        )
    plan = Plan.of(RunOptions.checked(maze=maze, engine="memory", **common))
    played: LineBody
    played = json_body = JsonBody(plan.maze, plan.placement, tags, (inventory and inventory.scale) or 1)

    def report() -> None:
        typer.echo(
            f"the body is {'' if played.at_goal else 'not '}at the goal after {played.distance:.12g} steps"
        )

    if "--wait" in command:
        json_body.on_finish = report
    if protocol == "mms":
        if (
            not isinstance(plan.maze, Grid)
            or plan.maze.frame != CoordinateFrame()
            or plan.maze.starts[0] != 0
        ):
            raise InputError("an mms robot needs a micromouse maze, and starts at 0,0")
        played = MmsBody(plan.maze)
    status = play(played, command, step_time)
    report()
    raise typer.Exit(0 if played.at_goal and status == 0 else 1)


def _offer_on_ros2(
    plan: Plan, tags: dict[str, str] | None, command: list[str], cmd_vel: str, step_time: float
) -> bool:
    with needs("--protocol ros2", "physics"):
        import mujoco  # noqa: F401
    with needs_ros2("--protocol ros2"):
        from deploy.rehearsal.ros2_floor import ROBOT, offer

    robots, cell_m = plan.options.robots, plan.options.cell_size or 0
    if robots > 1 and command and not any(ROBOT in word for word in command):
        raise InputError(
            f"with several robots, the command needs {ROBOT}, as in --ros-args -r __ns:=/{ROBOT}"
        )
    places = {cell: plan.maze.place(cell) for cell in plan.layout.cell}
    labels = (
        places if tags is None else {cell: tags[place] for cell, place in places.items() if place in tags}
    )
    spaces = f" in /r1 to /r{robots}" if robots > 1 else ""
    typer.echo(
        f"scan, odom, tag and cmd_vel are up{spaces}, for --corridor {cell_m - WALL_M:g} --lanes {plan.options.bodies}"
    )
    speed_up = cell_m / BURGER_SPEED_M_S / step_time if step_time else 1
    return offer(plan, labels, command, cmd_vel == "TwistStamped", speed_up, typer.echo)


def _floor_of(site: Path, inventory: Inventory, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The site's maze, with the inventory's ends unless the options give others."""
    if not (saved := saved_maze_in(site)):
        raise InputError(f"the site {site} has no maze; give `waycairn fleet init` one with --maze")
    places = {board.eui64: board.place for board in inventory.node}
    for role, names in (("start", inventory.start), ("goal", inventory.goal)):
        named = (places.get(str(inventory.find(name))) for name in options[role] or names)
        options = options | {role: [place for place in named if place]}
    is_everywhere = len(set(places.values()) - {None}) == load_maze(str(saved), needs_ends=False).cells
    return str(saved), options | {"nodes": options["nodes"] or ("cells" if is_everywhere else "junctions")}


def mms(
    policy: Annotated[str, typer.Option(metavar="NAME")] = DEFAULT_POLICY,
    goal: Annotated[list[str] | None, typer.Option(metavar="X,Y", help="Default: the centre.")] = None,
    robots: Annotated[
        int, typer.Option(metavar="N", min=1, help="Robots to send in, one after another.")
    ] = 1,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.001, help="How long mms may pause.")
    ] = 600,
) -> None:
    """Be the mms simulator's run command, with local daemons in place of boards."""
    rule = find_policy(policy)

    async def run() -> bool:
        endings = []
        async for ending in try_in_mms(Lines.standard(timeout), rule, goal or (), robots):
            endings.append(ending)
            typer.echo(f"robot {len(endings)} {ENDINGS[ending]}", err=True)
        return set(endings) == {"arrived"}

    raise typer.Exit(0 if asyncio.run(run()) else 1)
