"""An exit's label is its bearing, on a site with directions. There is no I/O here."""

from dataclasses import replace

from agent_client.drivers.interface import Sighting


def rotate(label: int, degrees: int) -> int:
    """Turn a bearing clockwise. A number outside 0 to 359 is no bearing, and stays as it is."""
    return (label + degrees) % 360 if 0 <= label < 360 else label


def rotate_sighting(sighting: Sighting, degrees: int) -> Sighting:
    if not degrees:
        return sighting
    exits = sorted(rotate(label, degrees) for label in sighting.exits)
    entry = None if sighting.entry is None else rotate(sighting.entry, degrees)
    return replace(sighting, exits=exits, entry=entry)
