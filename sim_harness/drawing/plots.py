"""This module makes Matplotlib figures in one style, without pyplot's global state."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim_harness.system.atomic_write import write_atomically
from sim_harness.system.extras import needs_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_OKABE_ITO = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999"
COLOURS = (*_OKABE_ITO, "#882255", "#999933", "#332288", "#8c510a")
MARKERS = "os^DvPX*<>hp"
FORMATS = ("pdf", "svg", "png")
# Publishers refuse the Type 3 fonts of the default. Without a date or random names, the same figure is the same file.
_PRINT_SETTINGS: Any = {"pdf.fonttype": 42, "svg.hashsalt": "waycairn"}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def new_figure(
    rows: int = 1, columns: int = 1, width: float = 4.5, height: float = 3.4
) -> tuple["Figure", list["Axes"]]:
    """Make a figure with a grid of panels, each of which has this width and height in inches."""
    with needs_extra("a plot"):
        from matplotlib.figure import Figure

    figure = Figure(figsize=(width * columns, height * rows), dpi=110, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in panels:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def figure_bytes(figure: "Figure", kind: str, dpi: int | None = None) -> bytes:
    from matplotlib import rc_context

    with rc_context(_PRINT_SETTINGS):
        figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi or figure.dpi, metadata=_UNDATED.get(kind))
    return file.getvalue()


def save_figure(figure: "Figure", path: Path) -> None:
    write_atomically(path, figure_bytes(figure, "png"))
