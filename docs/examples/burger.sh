#!/bin/bash
# Usage, in the folder that holds `site`: bash burger.sh ROBOT [OPTION...]
# Puts a Burger down on the start of a maze in Gazebo, runs its program, and lifts it off when that ends.
robot=$1
shift
if [ ! -f "site/bundles/$robot/robot.json" ]; then
    echo "name a robot of site/bundles, as in: bash burger.sh r1" >&2
    exit 2
fi

ask_gazebo() {
    gz service -s "/world/maze/$1" --reqtype "$2" --reptype gz.msgs.Boolean --timeout 20000 --req "$3" >/dev/null
}

# The start is at the origin. Gazebo leaves out whatever is zero.
is_start_clear() {
    gz topic --echo --num 1 --json-output --topic /world/maze/dynamic_pose/info | python3 -c '
import json, math, os, sys
poses = json.loads(input()).get("pose", [])
robots = [each.get("position", {}) for each in poses if each["name"] in os.listdir("site/bundles")]
sys.exit(any(math.hypot(each.get("x", 0), each.get("y", 0)) < 0.7 for each in robots))'
}

# Every copy of the makers' model has the same topics, so put the robot's name in front of them.
model=$(mktemp --suffix .sdf)
sed -E "s#<(odom_)?topic>#&$robot/#" \
    "$(ros2 pkg prefix turtlebot3_gazebo)/share/turtlebot3_gazebo/models/turtlebot3_burger/model.sdf" >"$model" || exit

echo "$robot waits for Gazebo, and for the start to be clear"
{
    flock 9 # one robot at a time
    until is_start_clear; do sleep 1; done
    ask_gazebo create gz.msgs.EntityFactory "name: '$robot', sdf_filename: '$model', pose: {position: {z: 0.01}}"
    for _ in {1..20}; do is_start_clear && sleep 1 || break; done # until Gazebo lists it
} 9<site

"$(ros2 pkg prefix ros_gz_bridge)/lib/ros_gz_bridge/parameter_bridge" \
    "/clock@rosgraph_msgs/msg/Clock[gz.msgs.Clock" \
    "/$robot/scan@sensor_msgs/msg/LaserScan[gz.msgs.LaserScan" \
    "/$robot/odom@nav_msgs/msg/Odometry[gz.msgs.Odometry" \
    "/$robot/cmd_vel@geometry_msgs/msg/Twist]gz.msgs.Twist" \
    --ros-args -r "/clock:=/$robot/clock" &
trap 'kill $!; rm "$model"; ask_gazebo remove gz.msgs.Entity "name: \"$robot\", type: MODEL"' EXIT

waycairn-robot --bundle "site/bundles/$robot" --driver ros2 "$@" \
    --ros-args -r "__ns:=/$robot" -r "/clock:=/$robot/clock" -p use_sim_time:=true
