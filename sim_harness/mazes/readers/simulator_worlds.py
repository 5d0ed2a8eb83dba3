"""Files that describe a robot's world but are no maze, and what to do with each instead."""

import re

from node_daemon.protocol.errors import InputError

_BY_MAPPING = (
    "let a robot map it there, as with slam_toolbox, save the map with map_saver_cli, and give its YAML"
)
_WORLDS = (  # what tells the format, its name, and how to get a maze from it
    (r"<sdf[\s>]", "a Gazebo world", _BY_MAPPING),
    (r"\A\s*#VRML_SIM", "a Webots world", _BY_MAPPING),
    (r'\bbitmap\s+"', "a Stage world", "give the picture that it names as its bitmap"),
    (
        r'"lifVersion"\s*:',
        "a LIF layout",
        "write its edges as a list, with the two nodes and the length on each line, or as GraphML",
    ),
)


def refuse_worlds(text: str) -> None:
    """Raise InputError if the text is one of these."""
    for sign, name, advice in _WORLDS:
        if re.search(sign, text[:20_000]):
            raise InputError(f"this is {name}, which Waycairn does not read; {advice}")
