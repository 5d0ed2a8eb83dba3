"""The pilot drives a robot that has a 2D lidar and two wheels from node to node, through a maze of any shape.

It works in four layers, none of which does I/O. Only `driver` waits for anything.

1. **Where am I among the walls?** Each scan is split into walls and small objects (scans.py). The walls are matched to
   a map of the last few metres (wall_map.py), which corrects and calibrates the wheels (scan_matching.py). The small
   objects are followed as other robots (other_robots.py).
2. **Where are the nodes?** The site says where its nodes are, and nothing else (site_places.py). The pilot fits those
   places to its own map, by the junctions that it meets (alignment.py). surroundings.py holds these two layers.
3. **Where does the passage go?** It goes along the middle line of the free space (middle_line.py), from an exit of one
   node (exits.py) to the next (stops.py), or into a dead end and back (wayfinder.py).
4. **How fast, and who goes first?** See steering.py and right_of_way.py for one tick, and passage.py for one passage.

pilot.py is the way in. It runs one task at a time (tasks.py), of which the first is to set off (setting_off.py).

Lengths are in metres. A point or a direction is a complex number. Unless a name says otherwise, it is in the frame of
the pilot's own map, in which the robot was put down at 0, facing 1j.
"""
