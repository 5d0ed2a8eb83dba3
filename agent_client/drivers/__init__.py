"""A driver lets a robot sense and move, through its firmware or ROS 2."""
