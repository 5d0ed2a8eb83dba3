"""A node's printed label shows its ArUco marker, its short name, a QR code of its EUI-64, and an arrow to point north.

The marker's cells are 10 mm wide, since a camera on a driving robot smears each edge over about 7 mm.
Four labels fit within the margins of both A4 and Letter paper, so that a browser has no cause to shrink them.
"""

from functools import cache
from html import escape
from pathlib import Path

import segno

from deploy.fleet.site.inventory import Board, Inventory

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Waycairn labels</title>
<style>
@page { margin: 10mm }
@media print { p { display: none } }
body { margin: 0; font-family: sans-serif; color: #000; background: #fff }
figure { display: inline-grid; grid-template: 90mm 38mm / 38mm 52mm; width: 94mm; height: 128mm; margin: 0;
  outline: 0.2mm dashed #888; outline-offset: -0.3mm; break-inside: avoid; vertical-align: top; overflow: hidden }
figure > svg:not(.qr) { grid-area: 1 / 1 / 2 / 3; width: 70mm; height: 70mm; margin: 12mm 0 0 12mm }
.qr { grid-area: 2 / 1; width: 38mm; height: 38mm }
figcaption { grid-area: 2 / 2; padding-top: 4mm; font: 3.2mm/3.8mm monospace; overflow-wrap: anywhere }
header { display: flex; justify-content: space-between; font: bold 8mm/9mm sans-serif; margin-bottom: 2mm }
header.long { font-size: 4.5mm; line-height: 4.5mm }
header svg { flex: none; height: 9mm }
</style>
<body><p>Print at 100%%, so that each black square is 70 mm wide.
Cut along the dashes, since a camera needs the white margin.</p>
%s</body></html>
"""
_NORTH = '<svg viewBox="0 0 24 16"><text y="14" font-size="15">N</text><path d="M19 0 24 8H20.3V16H17.7V8H14z"/></svg>'
_LONGEST_LARGE_NAME = 6
_CODE_CELLS = 5  # along a side, within a black border of one cell


def label_sheet(inventory: Inventory) -> str:
    """Return an HTML page with a label for each board that is in use."""
    return _PAGE % "".join(map(_label, inventory.in_use))


def _label(board: Board) -> str:
    qr_code = segno.make_qr(board.eui64.upper(), error="q").svg_inline(omitsize=True, svgclass="qr")
    facts = {"at": board.place, "ArUco": board.aruco, "marker": board.marker}
    details = [escape(f"{word} {value}") for word, value in facts.items() if value is not None]
    header = '<header class="long">' if len(board.name) > _LONGEST_LARGE_NAME else "<header>"
    return (
        f"<figure>{aruco_marker(board.aruco_number)}{qr_code}<figcaption>"
        f"{header}{escape(board.name)}{_NORTH}</header>{'<br>'.join([board.eui64, *details])}</figcaption></figure>"
    )


def aruco_marker(number: int | None) -> str:
    """Draw a black square, with a hole for each white cell. As one path, it has no seams between its cells."""
    if number is None:
        return ""
    path = "M0 0h7v7H0z"
    for index, bit in enumerate(f"{_aruco_codes()[number]:025b}"):
        row, column = divmod(index, _CODE_CELLS)
        if bit == "1":
            path += f"M{column + 1} {row + 1}v1h1v-1z"
    return f'<svg viewBox="0 0 7 7"><path d="{path}"/></svg>'


@cache
def _aruco_codes() -> list[int]:
    lines = Path(__file__).with_name("aruco_codes.txt").read_text("ascii").splitlines()
    return [int(code, 16) for line in lines if not line.startswith("#") for code in line.split()]
