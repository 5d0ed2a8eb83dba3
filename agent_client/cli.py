"""The command `waycairn-robot` takes one robot through one trial."""

import asyncio
import logging
import math
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from agent_client.catalog import DEFAULT_POLICY, find_policy, parse_values, policy_for_task
from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.interface import Driver, DriverError, GoneError
from agent_client.drivers.json_lines import JsonDriver
from agent_client.drivers.mms import MmsDriver
from agent_client.drivers.ros2_topics import needs_ros2, open_camera
from agent_client.network.site import SiteDirectory, open_site
from agent_client.network.site_places import check_corridor, places_for_pilot
from agent_client.operator_report import Ending
from agent_client.pilot.pilot import Pilot
from agent_client.pilot.robot_spec import BURGER_RADIUS_M, BURGER_SPEED_M_S, RobotSpec
from agent_client.policies.interface import TaskName
from agent_client.policies.mixed import members_of
from agent_client.trial.run import JOURNALS, MAX_UNANSWERED, OutOfTouchError, run_trial
from node_daemon.protocol.errors import InputError, WaycairnError, message_and_status, printable
from node_daemon.protocol.messages import MAX_COUNT
from node_daemon.protocol.release import VERSION
from node_daemon.protocol.typer_command import Command, option

ENDINGS: dict[Ending, str] = {
    "arrived": "reached the goal",
    "no-goal": "searched the whole maze and found no goal; was the trial started?",
    "stopped": "halted, because the trial has been stopped",
    "halted": "halted, because a node that may be the goal has never answered",
    "done": "knows that every passage has been walked",
}
_GOOD_ENDINGS = {"search": "arrived", "ferry": "stopped", "cover": "done"}

DriverName = Literal["json", "mms", "ros2"]
_firmware = partial(option, "The firmware")
_ros2 = partial(option, "With --driver ros2")
_trial = partial(option, "The trial")

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command(cls=Command)
def drive(
    context: typer.Context,
    bundle: Annotated[
        Path | None, Option(metavar="DIR", help="From `waycairn fleet init` or `serve`.")
    ] = None,
    driver: Annotated[DriverName, Option(help="The firmware's line protocol, or ROS 2 topics.")] = "json",
    serial: Annotated[
        str | None, _firmware("PORT", "Or socket://HOST:PORT. Default: the standard streams.")
    ] = None,
    baud: Annotated[int, _firmware("N", "The port's speed.", min=1)] = 115_200,
    timeout: Annotated[float, Option(metavar="SECONDS", help="How long the driver may stay silent.")] = 30,
    policy: Annotated[str, Option(metavar="NAME", help="The routing rule.")] = DEFAULT_POLICY,
    task: Annotated[TaskName, Option(help="Find the goal, drive there and back, or walk all.")] = "search",
    params: Annotated[list[str] | None, Option("--param", metavar="NAME=VALUE")] = None,
    trial: Annotated[
        int | None, _trial("N", "Default: that of the first node.", min=1, max=MAX_COUNT)
    ] = None,
    short_range: Annotated[
        bool, Option("--short-range", help="Without a tag, take the only node that answers.")
    ] = False,
    lanes: Annotated[
        int | None,
        Option(metavar="N", min=0, max=2, help="Give way, in corridors this wide. ros2: default 1."),
    ] = None,
    start: Annotated[
        str | None, _ros2("NODE", "Where the robot is put down, if the site has several starts.")
    ] = None,
    corridor: Annotated[
        float | None, _ros2("METRES", "On a grid: the corridors' width. Default: measured.")
    ] = None,
    radius: Annotated[
        float | None, _ros2("METRES", "The robot's radius as it turns. Default: 0.105.")
    ] = None,
    speed: Annotated[float | None, _ros2("M/S", "A wheel's top speed. Default: 0.209.")] = None,
    lidar_yaw: Annotated[
        float | None, _ros2("DEGREES", "The lidar's zero, left of ahead. Default: tried out.")
    ] = None,
    camera: Annotated[str | None, _ros2("TOPIC", "Read the labels in these images, with OpenCV.")] = None,
    journal: Annotated[Path, _trial("DIR", "Where to add this run's journal.")] = JOURNALS,
    wait: Annotated[
        bool, _trial(None, "Go when the operator starts a trial, and then wait for the next.", "--wait")
    ] = False,
    max_unanswered: Annotated[
        int, _trial("VISITS", "Halt after so many in a row without a node. 0: never.", min=0)
    ] = MAX_UNANSWERED,
    version: Annotated[bool, Option("--version", help="Print the version and exit.")] = False,
) -> None:
    """Take a robot to the goal. The exit status is 1 unless it does its task. Put --ros-args last."""
    if version:
        typer.echo(f"waycairn {VERSION}")
        return
    if bundle is None:
        raise InputError("give --bundle DIR: this robot's folder from `waycairn fleet init`")
    if not timeout > 0:
        raise InputError("--timeout must be above 0")
    if lanes and driver == "mms":
        raise InputError("--lanes needs --driver json: mms cannot sense another robot")
    if wait and trial:
        raise InputError("give --wait or --trial, not both: a waiting robot is told its trial")
    values = parse_values("--param", params)
    ros_args = context.obj or []
    if driver != "ros2" and (ros_args or {start, corridor, radius, speed, lidar_yaw, camera} != {None}):
        raise InputError(
            "--start, --corridor, --radius, --speed, --lidar-yaw, --camera and --ros-args need --driver ros2"
        )
    if driver == "ros2" and (serial or short_range):
        raise InputError("--serial and --short-range do not go with --driver ros2")
    rule = policy_for_task(find_policy(policy), policy, task)
    if lanes is None:
        lanes = 1 if driver == "ros2" and all(each.can_give_way for each in members_of(rule)) else 0

    async def open_driver(site: SiteDirectory, stack: AsyncExitStack) -> Driver:
        if driver == "ros2":
            spec = RobotSpec(
                BURGER_RADIUS_M if radius is None else radius,
                BURGER_SPEED_M_S if speed is None else speed,
                None if lidar_yaw is None else math.radians(lidar_yaw),
                is_alone=site.bundle.swarm_size == 1,
            )
            check_corridor(corridor, spec.radius_m, lanes)
            pilot = Pilot(spec, places_for_pilot(site, start, corridor), timeout)
            with needs_ros2("--driver ros2"):
                from agent_client.drivers.ros2 import open_ros2
            labels = open_camera(camera, site.bundle) if camera else None
            return await stack.enter_async_context(
                open_ros2(pilot, site.usual_tag, labels, ros_args, timeout)
            )
        lines = Lines.serial(serial, baud, timeout) if serial else Lines.standard(timeout)
        stack.callback(lines.close)
        if driver == "mms":
            return MmsDriver(lines, site.has_tag)
        return JsonDriver(lines, site.bundle.directions)

    async def run() -> Ending:
        _cancel_on_signals()
        async with open_site(bundle, short_range=short_range) as site, AsyncExitStack() as stack:
            body = await open_driver(site, stack)
            one_trial = partial(run_trial, site, body, policy=policy, params=values, trial=trial, lanes=lanes)
            one_trial = partial(
                one_trial, journals=journal, wait=wait, max_unanswered=max_unanswered, task=task
            )
            return await (_repeat_trials(one_trial) if wait else one_trial())

    logging.basicConfig(format="%(message)s")
    try:
        ending = asyncio.run(run())
    except asyncio.CancelledError:
        typer.echo("the robot halted, because its program was ended", err=True)
        raise typer.Exit(130) from None
    typer.echo(f"the robot {ENDINGS[ending]}", err=True)
    raise typer.Exit(0 if ending == _GOOD_ENDINGS[task] else 1)


def _cancel_on_signals() -> None:
    """Cancel this task on a signal, so that the firmware is told to stop. Even Ctrl-Z must stop the wheels."""
    task = asyncio.current_task()
    assert task
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"):
        number = getattr(signal, name, None)
        if number and not (name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN):  # as under nohup
            signal.signal(number, lambda *_: task.get_loop().call_soon_threadsafe(task.cancel))


async def _repeat_trials(one_trial: Callable[[], Awaitable[Ending]]) -> Ending:
    """Run one trial after another, and say how each has ended, until the line to the body is gone."""
    while True:
        try:
            typer.echo(f"the robot {ENDINGS[await one_trial()]}", err=True)
        except GoneError:
            raise
        except (DriverError, OutOfTouchError) as error:
            typer.echo(printable(str(error)), err=True)


def main() -> int:
    own_args = list(takewhile(lambda argument: argument != "--ros-args", sys.argv[1:]))
    ros_args = sys.argv[1 + len(own_args) :]
    try:
        return int(app(own_args, "waycairn-robot", standalone_mode=False, obj=ros_args) or 0)
    except typer.TyperException as error:
        reason, status = printable(error.format_message()), error.exit_code
    except (WaycairnError, OSError) as error:
        reason, status = message_and_status(error)
    typer.echo(f"waycairn-robot: {reason}", err=True)
    return status
