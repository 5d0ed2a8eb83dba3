"""Through real rclpy and real daemons, in a network namespace that has only loopback."""

import json
import os
import re
import shutil
import signal
import sys
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import pytest
from PIL import Image

from agent_client.cli import main
from tests.fleet.label_camera import cut_out, print_pages
from tests.fleet.namespaces import Lan, await_line
from tests.programs import Outcome
from tests.test_docs import ROOT
from tests.wheels.slanted_mazes import write_slanted_maze

ROS = ROOT / ".venv/ros2/bin"
MAZE = ["kruskal:4x4", "--loops", 0.2]
ROBOT = [ROS / "waycairn-robot", "--driver", "ros2", "--corridor", 0.48]
R1 = [*ROBOT[:3], "--bundle", "rehearsal/r1"]
QUICKLY = ["--step-time", 0.8]
SIM_TIME = ["--ros-args", "-p", "use_sim_time:=true"]
BUTTON = """
import sys, rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from std_msgs.msg import Bool
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
quality = {"best_effort": qos_profile_sensor_data, "reliable": 10, "latched": latched}[sys.argv[1]]
rclpy.init()
button = rclpy.create_node("button").create_publisher(Bool, "emergency_stop", quality)
for line in sys.stdin:
    button.publish(Bool(data="stop" in line))
    print("sent", flush=True)
"""
RELAY = """
import rclpy
from rosgraph_msgs.msg import Clock
rclpy.init()
node = rclpy.create_node("relay")
relayed = node.create_publisher(Clock, "/relayed", 1)
node.create_subscription(Clock, "/clock", lambda clock: relayed.publish(clock), 1)
rclpy.spin(node)
"""
LISTEN = """
import rclpy
from geometry_msgs.msg import TwistStamped
rclpy.init()
node = rclpy.create_node("listener")
say = lambda message: print(f"velocity {message.twist.linear.x:g} {message.twist.angular.z:g}", flush=True)
node.create_subscription(TwistStamped, "cmd_vel", say, 1000)
def is_alone():
    if not node.count_publishers("cmd_vel"):
        print("alone", flush=True)
node.create_timer(0.5, is_alone)
rclpy.spin(node)
"""


@pytest.fixture
def lab():
    if not (ROOT / ".venv/with-ros2").exists() or os.geteuid() or not shutil.which("ip"):
        pytest.skip("needs root, iproute2 and the ROS 2 that `make system-test` installs")
    with closing(Lan()) as lan:
        lan.add("lab", online=False)
        # Shared memory would reach beyond the namespace.
        isolated = ["env", "FASTDDS_BUILTIN_TRANSPORTS=UDPv4", f"ROS_LOG_DIR={Path.cwd()}"]
        yield lambda *command, **options: lan.start("lab", *isolated, *command, merged=True, **options)


@pytest.fixture
def served(lab):
    await_line(lab("waycairn", "serve", *MAZE, "--robots", 2), "daemons are up")
    return lab


@pytest.mark.system
@pytest.mark.parametrize(
    ("floor", "kind"),
    [
        ([ROS / "waycairn"], "Twist"),
        ([ROS / "waycairn"], "TwistStamped"),
        ([ROS / "python", Path(__file__).with_name("awkward_floor.py")], "TwistStamped"),
    ],
    ids=["Twist", "TwistStamped", "awkward lidar"],
)
def test_two_robots_finish_a_maze(served, floor, kind):
    own = ["--bundle", "rehearsal/{robot}", "--ros-args", "-r", "__ns:=/{robot}", "-p", "use_sim_time:=true"]
    body = served(
        *floor,
        "body",
        *MAZE,
        "--protocol",
        "ros2",
        "--robots",
        2,
        "--cmd-vel",
        kind,
        *QUICKLY,
        "--",
        *ROBOT,
        *own,
    )
    said = body.stdout.read()
    assert (body.wait(), said.count("the robot reached the goal")) == (0, 2), said
    assert len(re.findall(r"r\d is at the goal after .*; 0 contacts", said)) == 2, said


@pytest.mark.system
def test_with_motion_capture_a_robot_may_be_put_down_facing_any_way(served):
    floor = [ROS / "python", Path(__file__).with_name("captured_floor.py")]
    body = served(*floor, "body", *MAZE, "--protocol", "ros2", "--no-labels", *QUICKLY, "--", *R1, *SIM_TIME)
    said = body.stdout.read()
    assert (body.wait(), "; 0 contacts" in said) == (0, True), said


@pytest.mark.system
def test_a_waiting_robot_runs_two_trials_on_a_site(lab, cli):
    cli("fleet", "init", "site", "--maze", "kruskal:3x3", "--robots", 1, "--hosted-at", "127.0.0.1")
    await_line(lab("waycairn", "fleet", "host", "site"), "hosting")
    robot = [*ROBOT, "--bundle", "site/bundles/r1", "--wait", "--ros-args", "-p", "use_sim_time:=true"]
    body = lab(ROS / "waycairn", "body", "site", "--protocol", "ros2", *QUICKLY, "--", *robot)
    await_line(body, "waiting at")
    for _ in range(2):
        assert lab("waycairn", "fleet", "start", "site").wait() == 0
        await_line(body, "r1 is at the goal")
        collecting = lab("waycairn", "fleet", "collect", "site", "journals")
        assert ("1 of 1 robots arrived" in collecting.stdout.read(), collecting.wait()) == (True, 0)


@pytest.mark.system
def test_a_robot_without_a_camera_runs_two_trials_on_the_site_of_a_slanted_map(lab, cli):
    maze, (start,), (goal,) = write_slanted_maze(".", 3, (4, 4)).values()
    ends = ["--start", start, "--goal", goal]
    cli("fleet", "init", "site", "--maze", maze, *ends, "--robots", 1, "--hosted-at", "127.0.0.1")
    await_line(lab("waycairn", "fleet", "host", "site"), "hosting")
    robot = [*ROBOT[:3], "--bundle", "site/bundles/r1", "--wait", "--ros-args", "-p", "use_sim_time:=true"]
    body = lab(
        ROS / "waycairn",
        "body",
        "site",
        "--protocol",
        "ros2",
        "--no-labels",
        "--step-time",
        0.03,
        "--",
        *robot,
    )
    await_line(body, "waiting at")
    for _ in range(2):
        assert lab("waycairn", "fleet", "start", "site").wait() == 0
        await_line(body, "r1 is at the goal")
        collecting = lab("waycairn", "fleet", "collect", "site", "journals")
        said = collecting.stdout.read()
        assert ("1 of 1 robots arrived" in said, collecting.wait()) == (True, 0), said
        assert "units a step" not in said  # the robot counts the map's pixels, so no scale is fitted


@pytest.mark.system
@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGTERM, "the senses stop"])
def test_however_it_ends_the_last_velocity_is_zero(served, end):
    body, listener = (
        served(ROS / "waycairn", "body", *MAZE, "--protocol", "ros2"),
        served(ROS / "python", "-c", LISTEN),
    )
    await_line(body, "are up"), await_line(listener, "alone")
    robot = served(*ROBOT, "--bundle", "rehearsal/r1", "--timeout", 3)
    await_line(listener, "velocity 0.2")
    body.kill() if isinstance(end, str) else robot.send_signal(end)
    assert robot.wait() == (1 if isinstance(end, str) else 130), robot.stdout.read()
    assert [*iter(listener.stdout.readline, "alone\n")][-1] == "velocity 0 0\n"


@pytest.mark.system
@pytest.mark.parametrize("skew_s", [-0.5, 0.5, 2])
def test_a_robot_allows_for_a_skew_between_its_clocks(served, skew_s):
    floor = ["env", f"SKEW_S={skew_s}", ROS / "python", Path(__file__).with_name("skewed_floor.py")]
    body = served(*floor, "body", *MAZE, "--protocol", "ros2", "--no-labels", *QUICKLY, "--", *R1, *SIM_TIME)
    said = body.stdout.read()
    assert (body.wait(), "; 0 contacts" in said) == (0, True), said
    # The floor stamps a scan with the end of its sweep, and its robots follow their wheels 50 ms late.
    assert float(re.search(r"stamps are about (\S+) s off", said)[1]) == pytest.approx(
        skew_s + 0.15, abs=0.11
    )


@pytest.mark.system
@pytest.mark.parametrize("kind", ["Twist", "TwistStamped"])
def test_a_robot_finishes_through_a_discovery_server(served, kind):
    # This build finds its libraries only when Python starts it.
    launch = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
    address = "--server-id", 0, "--udp-address", "127.0.0.1", "--udp-port", 11811
    await_line(served(ROS / "python", "-c", launch, ROS / "fast-discovery-server", *address), "is running")
    client = ["env", "-u", "ROS_SUPER_CLIENT", "ROS_DISCOVERY_SERVER=127.0.0.1:11811"]
    floor = [ROS / "waycairn", "body", *MAZE, "--protocol", "ros2", "--cmd-vel", kind, *QUICKLY]
    body = served(*client, *floor, "--", *R1, *SIM_TIME)
    said = body.stdout.read()
    assert (body.wait(), "the robot reached the goal" in said) == (0, True), said


@pytest.mark.system
@pytest.mark.parametrize("quality", ["best_effort", "reliable", "latched"])
def test_an_emergency_stop_holds_a_robot_until_it_is_cleared(served, quality):
    button = served(ROS / "python", "-c", BUTTON, quality, fed=True)
    if quality == "latched":  # before the robot's program exists
        print("stop", file=button.stdin, flush=True)
        await_line(button, "sent")
    body = served(ROS / "waycairn", "body", *MAZE, "--protocol", "ros2", *QUICKLY, "--", *R1, *SIM_TIME)
    if quality != "latched":
        listener = served(ROS / "python", "-c", LISTEN)
        await_line(listener, "velocity 0.2")
        print("stop", file=button.stdin, flush=True)
    said = "".join(takewhile(lambda line: "its emergency stop is set" not in line, body.stdout))
    assert "goal" not in said
    print("go", file=button.stdin, flush=True)
    said += body.stdout.read()
    assert (body.wait(), "; 0 contacts" in said, "incompatible" in said) == (0, True, False), said


@pytest.mark.system
def test_no_zero_is_sent_while_simulated_time_is_held_up(served):
    body = served(ROS / "waycairn", "body", *MAZE, "--protocol", "ros2")
    listener = served(ROS / "python", "-c", LISTEN)
    await_line(body, "are up"), await_line(listener, "alone")
    robot = served(*R1, *SIM_TIME)
    await_line(listener, "velocity 0.1")
    body.send_signal(signal.SIGSTOP)
    await_line(robot, "simulated time")
    robot.kill()
    assert "velocity 0 0\n" not in iter(listener.stdout.readline, "alone\n")


@pytest.mark.system
def test_a_base_that_goes_on_without_the_clock_is_stopped(served):
    relay, listener = served(ROS / "python", "-c", RELAY), served(ROS / "python", "-c", LISTEN)
    await_line(served(ROS / "waycairn", "body", *MAZE, "--protocol", "ros2"), "are up")
    robot = served(*R1, *SIM_TIME, "-r", "/clock:=/relayed")
    await_line(listener, "velocity 0.1")
    relay.kill()
    await_line(robot, "simulated time")
    assert await_line(listener, "velocity 0 0\n")


@pytest.mark.system
@pytest.mark.parametrize("has_places", [True, False], ids=["its body covers the start's", "by labels alone"])
def test_a_robot_reads_the_printed_labels_with_its_camera(lab, cli, blank_page, has_places):
    cli("fleet", "init", "site", "--maze", "kruskal:3x4", "--robots", 1, "--hosted-at", "127.0.0.1")
    bundle_file = Path("site/bundles/r1/robot.json")
    bundle = json.loads(bundle_file.read_text())
    Path("labels").mkdir()
    for node, label in zip(
        bundle["nodes"], cut_out(print_pages(blank_page, "site/labels.html")), strict=False
    ):
        Image.fromarray(label).save(f"labels/{node['tags'][1]}.png")
    if not has_places:
        del bundle["places"]
        bundle_file.write_text(json.dumps(bundle))
    await_line(lab("waycairn", "fleet", "host", "site"), "hosting")
    assert lab("waycairn", "fleet", "start", "site").wait() == 0
    floor = [ROS / "python", Path(__file__).with_name("camera_floor.py")]
    robot = [*ROBOT[:3], "--bundle", "site/bundles/r1", "--camera", "/camera/image_raw", *SIM_TIME]
    body = lab(*floor, "body", "site", "--protocol", "ros2", "--no-labels", *QUICKLY, "--", *robot)
    said = body.stdout.read()
    assert (body.wait(), "; 0 contacts" in said, "reached the goal" in said) == (0, True, True), said


@pytest.mark.system
def test_fleet_stop_halts_a_robot_between_two_nodes(lab, cli):
    Path("maze.txt").write_text(f"{'#' * 33}\n#S{' ' * 29}G#\n{'#' * 33}\n")
    cli("fleet", "init", "site", "--maze", "maze.txt", "--robots", 1, "--hosted-at", "127.0.0.1")
    await_line(lab("waycairn", "fleet", "host", "site"), "hosting")
    assert lab("waycairn", "fleet", "start", "site").wait() == 0
    listener = lab(ROS / "python", "-c", LISTEN)
    body = lab(
        ROS / "waycairn", "body", "site", "--protocol", "ros2", "--", *ROBOT, "--bundle", "site/bundles/r1"
    )
    await_line(listener, "velocity 0.2")
    assert lab("waycairn", "fleet", "stop", "site").wait() == 0
    said = body.stdout.read()
    assert ("the trial has been stopped" in said, "r1 is not at the goal" in said) == (True, True), said
    assert [*iter(listener.stdout.readline, "alone\n")][-1] == "velocity 0 0\n"


@pytest.mark.system
def test_missing_topics_and_wrong_types_are_named(served):
    await_line(served(ROS / "waycairn", "body", *MAZE, "--protocol", "ros2", "--robots", 2), "are up")
    lost = served(*ROBOT, "--bundle", "rehearsal/r1", "--timeout", 6)
    swaps = [
        "-r",
        "__ns:=/r2",
        "-r",
        "tag:=odom",
        "-r",
        "odom:=tag",
        "-r",
        "/clock:=/none",
        "-p",
        "use_sim_time:=true",
    ]
    mixed = served(*ROBOT, "--bundle", "rehearsal/r2", "--timeout", 6, "--ros-args", *swaps)
    assert (lost.wait(), mixed.wait()) == (1, 1)
    said = lost.stdout.read().splitlines()[-1]
    assert "nothing publishes /scan (there is /r1/scan, /r2/scan" in said
    assert "nothing subscribes to /cmd_vel" in said
    said = mixed.stdout.read().splitlines()[-1]
    assert "/r2/odom is a nav_msgs/msg/Odometry, and must be a std_msgs/msg/String" in said
    assert "no time has come" in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--driver ros2", "needs ROS 2"),
        ("--driver ros2 --start n01", "needs a site with places"),
        ("--driver ros2 --corridor 48", "0.36 to 3 m wide"),
        ("--driver ros2 --corridor 0.5 --lanes 2", "0.66 to 3 m wide"),
        ("--driver ros2 --corridor 0.5", "needs ROS 2"),
        ("--corridor 0.5", "need --driver ros2"),
    ],
)
def test_bad_options_are_refused(monkeypatch, capsys, arguments, words):
    Path("robot.json").write_text('{"name": "r1", "nodes": [], "mdns": false}')
    monkeypatch.setitem(sys.modules, "rclpy", None)
    monkeypatch.setattr("agent_client.cli._cancel_on_signals", lambda: None)
    monkeypatch.setattr(sys, "argv", ["waycairn-robot", "--bundle", ".", *arguments.split()])
    assert words in Outcome(main(), *capsys.readouterr()).complaint
