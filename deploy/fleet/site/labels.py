"""A node's printed label shows its short name, a QR code of its EUI-64, and an arrow to point north."""

from html import escape

import segno

from deploy.fleet.site.inventory import Board, Inventory

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Waycairn labels</title>
<style>
@page { margin: 10mm }
body { margin: 0; font-family: sans-serif; color: #000; background: #fff }
figure { display: inline-block; box-sizing: border-box; width: 62mm; height: 62mm; margin: 0; padding: 3mm;
  border: 0.2mm dashed #888; text-align: center; break-inside: avoid; vertical-align: top; overflow: hidden }
header { display: flex; justify-content: space-between; font-size: 8mm; line-height: 9mm; font-weight: bold }
header span { white-space: nowrap; overflow: hidden }
header svg { height: 8mm; vertical-align: -1mm }
img { width: 38mm; height: 38mm; display: block; margin: auto }
figcaption { font: 3.2mm/4.2mm monospace }
</style>
<body>%s</body></html>
"""
_ARROW = '<svg viewBox="0 0 10 16"><path d="M5 0 10 8H6.3V16H3.7V8H0z"/></svg>'


def label_sheet(inventory: Inventory) -> str:
    """Return an HTML page with a label for each board that is in use."""
    return _PAGE % "".join(map(_label, inventory.in_use))


def _label(board: Board) -> str:
    code = segno.make_qr(board.eui64.upper(), error="q").svg_data_uri(scale=4)
    facts = {"marker": board.marker, "at": board.place}
    details = [f"{word} {value}" for word, value in facts.items() if value is not None]
    return (
        f'<figure><header><span>{escape(board.name)}</span><span>N{_ARROW}</span></header><img src="{code}" alt="">'
        f"<figcaption>{board.eui64}<br>{escape(', '.join(details))}</figcaption></figure>"
    )
