#!/bin/bash
# Usage: bash burger.sh ROBOT [OPTION...]
# Puts a Burger down on the start of a maze in Gazebo, runs its program, and lifts it off when that ends.
robot=$1
shift
models=$(ros2 pkg prefix turtlebot3_gazebo)/share/turtlebot3_gazebo/models

ask_gazebo() {
    gz service -s "/world/maze/$1" --reqtype "$2" --reptype gz.msgs.Boolean --timeout 20000 --req "$3" >/dev/null
}

# Every copy of the makers' model has the same topics, so put the robot's name in front of them.
sed -E "s#<(odom_)?topic>#&$robot/#" "$models/turtlebot3_burger/model.sdf" >"$robot.sdf" || exit
ask_gazebo create gz.msgs.EntityFactory "name: '$robot', sdf_filename: '$PWD/$robot.sdf', pose: {position: {z: 0.01}}"

"$(ros2 pkg prefix ros_gz_bridge)/lib/ros_gz_bridge/parameter_bridge" \
    "/clock@rosgraph_msgs/msg/Clock[gz.msgs.Clock" \
    "/$robot/scan@sensor_msgs/msg/LaserScan[gz.msgs.LaserScan" \
    "/$robot/odom@nav_msgs/msg/Odometry[gz.msgs.Odometry" \
    "/$robot/cmd_vel@geometry_msgs/msg/Twist]gz.msgs.Twist" \
    --ros-args -r "/clock:=/$robot/clock" &
trap 'kill $!; ask_gazebo remove gz.msgs.Entity "name: \"$robot\", type: MODEL"' EXIT

waycairn-robot --bundle "site/bundles/$robot" --driver ros2 "$@" \
    --ros-args -r "__ns:=/$robot" -r "/clock:=/$robot/clock" -p use_sim_time:=true
