"""A study's plot has a swept value along the x axis, and for each policy a curve with its interval as a band."""

import math
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from node_daemon.protocol.errors import InputError, printable
from sim_harness.drawing.plots import COLOURS, MARKERS, new_figure
from sim_harness.study.captions import fixed_note, interval_note, yardstick_notes
from sim_harness.study.entries import Line
from sim_harness.study.grouping import ARRIVALS, format_value
from sim_harness.study.measures import MEASURES, default_measures, short_name
from sim_harness.study.sweep import FAULT_PREFIX, PARAM_PREFIX

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_SETS, _MAX_SERIES = 24, 60
_DASHES = ("-", "--", ":", "-.")
_TICK_LETTERS, _TITLE_LETTERS = 30, 34  # longer text is wrapped
# These are in inches.
_PANEL_WIDTH_IN, _PANEL_HEIGHT_IN = 3.6, 2.9
_LETTER_WIDTH_IN, _LEGEND_ROW_IN, _CAPTION_LINE_IN = 0.068, 0.19, 0.12


class _Series(NamedTuple):
    """A series is one curve: a policy, with the swept values that are not on the x axis."""

    policy: str
    other_values: str


_Style = dict[str, Any]  # keyword arguments of Matplotlib's Line2D
_Styles = dict[_Series, _Style]


def plot_study(lines: Sequence[Line], x: str | None = None, measures: Sequence[str] = ()) -> "Figure":
    """Draw a panel for each set and measure. By default `x` is the column with the most values, or else the set."""
    measures = measures or default_measures(lines)
    if not x:
        counts = {name: len({line.swept[name] for line in lines} - {None}) for name in lines[0].swept}
        x = max(counts, key=counts.__getitem__, default="set")
    labels = {line.set: line.set_label for line in lines}
    styles = _choose_styles([_series_of(line, x) for line in lines])
    sets = [None] if x == "set" else list(labels)  # None stands for all sets in one panel
    if len(sets) > _MAX_SETS or len(styles) > _MAX_SERIES:
        hint = "mazes in one folder are one set"
        raise InputError(f"a plot holds at most {_MAX_SETS} sets and {_MAX_SERIES} lines; {hint}")

    subjects = [(set_name, measure) for set_name in sets for measure in measures]
    columns = len(measures) if len(measures) > 1 else min(len(sets), 3)
    size = _PANEL_WIDTH_IN, _PANEL_HEIGHT_IN
    if x == "set":
        size = _panel_size_for(list(labels.values()))
    figure, panels = new_figure(math.ceil(len(subjects) / columns), columns, *size)
    for panel in panels[len(subjects) :]:
        panel.remove()
    for panel, (set_name, measure) in zip(panels, subjects, strict=False):
        _draw_panel(panel, [line for line in lines if set_name in (None, line.set)], x, measure, styles)
        _choose_y_scale(panel, lines, measure)
        title = labels[set_name] if set_name and len(sets) > 1 else ""
        panel.set_title(fill(_escape(title), _TITLE_LETTERS), fontsize="medium")
    _add_legend(figure, styles)
    notes = [fixed_note(lines), interval_note(lines), *yardstick_notes(lines)]
    if any(line.bounds.intersection(measures) for line in lines):
        notes.append("Hollow marks are lower bounds: some runs timed out.")
    caption = fill(" ".join(notes).strip(), int(15 * figure.get_figwidth()))
    figure.set_figheight(figure.get_figheight() + _CAPTION_LINE_IN * caption.count("\n"))
    figure.supxlabel("\n".join(map(_escape, caption.splitlines())), fontsize="x-small")
    return figure


def _panel_size_for(ticks: Sequence[str]) -> tuple[float, float]:
    """Return the width and height, in inches, of a panel with room for these labels along its x axis."""
    longest = max(map(len, ticks))
    tick_width = 0.3 + 0.2 * (longest // _TICK_LETTERS)  # each wrapped line widens a label
    tick_height = _LETTER_WIDTH_IN * 0.8 * min(longest, _TICK_LETTERS) if _are_crowded(ticks) else 0
    return max(_PANEL_WIDTH_IN, tick_width * len(ticks) + 1), _PANEL_HEIGHT_IN + tick_height


def _series_of(line: Line, x: str) -> _Series:
    others = {name: value for name, value in line.swept.items() if name != x and value is not None}
    words = (f"{short_name(name)} {format_value(value)}" for name, value in others.items())
    return _Series(line.policy_name, ", ".join(words))


def _choose_styles(all_series: Sequence[_Series]) -> _Styles:
    """Give each series a look. Where each policy has a few series they share its colour, and else each has its own."""
    policies = list(dict.fromkeys(series.policy for series in all_series))
    other_values = list(dict.fromkeys(series.other_values for series in all_series))
    styles = {}
    for index, series in enumerate(dict.fromkeys(all_series)):
        if len(policies) > 1 and 1 < len(other_values) <= len(_DASHES):
            colour = policies.index(series.policy)
            dash = marker = other_values.index(series.other_values)
        else:
            colour = marker = index
            dash = index // len(COLOURS)
        styles[series] = {
            "color": COLOURS[colour % len(COLOURS)],
            "linestyle": _DASHES[dash % len(_DASHES)],
            "marker": MARKERS[marker % len(MARKERS)],
            "markersize": 4.5,
            "linewidth": 1.3,
        }
    return styles


def _draw_panel(panel: "Axes", lines: Sequence[Line], x: str, measure: str, styles: _Styles) -> None:
    """Draw one measure against `x`: as curves if its values are numbers, and else as points side by side."""

    def x_of(line: Line) -> Any:
        return line.set_label if x == "set" else line.swept[x]

    values = list(dict.fromkeys(map(x_of, lines)))
    if x.startswith((PARAM_PREFIX, FAULT_PREFIX)) and None in values:  # it does not apply to some policy
        values.remove(None)
    is_numeric = bool(values) and all(type(value) in (int, float) for value in values)
    for index, (series, style) in enumerate(styles.items()):
        points = [line for line in lines if _series_of(line, x) == series and line.measure(measure)]
        if not is_numeric:
            offset = 0.6 * ((index + 0.5) / len(styles) - 0.5)
            for line in points:
                place = values.index(x_of(line)) if x_of(line) in values else 0
                _draw_curve(panel, [place + offset], [line], measure, style)
        elif points and x_of(points[0]) is None:  # such a policy is drawn level
            _draw_curve(panel, [min(values), max(values)], points * 2, measure, style)
        elif points:
            points.sort(key=x_of)
            _draw_curve(panel, list(map(x_of, points)), points, measure, style)
    _set_x_ticks(panel, values, is_numeric)
    if x != "set":
        panel.set_xlabel(_escape(short_name(x)) + (" rate" if x.startswith(FAULT_PREFIX) else ""))
    panel.set_ylabel(MEASURES[measure])
    panel.grid(axis="y", alpha=0.25)


def _draw_curve(panel: "Axes", xs: list[float], lines: list[Line], measure: str, style: _Style) -> None:
    """Draw a curve with a point for each line of the table. A point that is a lower bound is hollow."""
    means, lows, highs = np.array([line.measure(measure) for line in lines], np.float64).T
    panel.plot(xs, means, markevery=[], **style)
    panel.fill_between(xs, lows, highs, color=style["color"], alpha=0.16, linewidth=0)
    has_interval = np.pad(~np.isnan(lows), 1)  # a point's neighbours are then at index and index + 2
    for index, line in enumerate(lines):
        if not (has_interval[index] or has_interval[index + 2]):  # a band needs two points, so draw a bar
            panel.vlines(xs[index], lows[index], highs[index], style["color"])
        face = "white" if measure in line.bounds else style["color"]
        panel.plot(xs[index], means[index], **style, markerfacecolor=face, zorder=3)


def _choose_y_scale(panel: "Axes", lines: Sequence[Line], measure: str) -> None:
    """Make the axis logarithmic if arrivals lie far apart. Its minor ticks are then labelled at 2, 5, 20 and so on."""
    means = [result.value for line in lines if (result := line.measure(measure))]
    if measure in ARRIVALS and means and max(means) > 8 * min(means):
        panel.set_yscale("log")
        panel.yaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:g}"[0] in "25" else "")


def _are_crowded(ticks: Sequence[str]) -> bool:
    """Tell whether these labels must be slanted to fit along an x axis."""
    return len(ticks) * max(map(len, ticks), default=0) > _TITLE_LETTERS


def _set_x_ticks(panel: "Axes", values: list[Any], is_numeric: bool) -> None:
    """Put a tick at each value, except at numbers that lie too close together to be labelled."""
    ticks = [_escape(format_value(value) or "default") for value in values]
    if not is_numeric:
        rotation, alignment = (50, "right") if _are_crowded(ticks) else (0, "center")
        wrapped = [fill(tick, _TICK_LETTERS) for tick in ticks]
        panel.set_xticks(range(len(ticks)), wrapped, rotation=rotation, ha=alignment)
        panel.set_xlim(-0.5, max(len(ticks), 1) - 0.5)
        return
    places = np.sort(values)
    gaps = np.diff(places)
    if places[0] > 0 and len(gaps) > 1 and gaps[-1] >= 4 * gaps[0]:  # as in 1, 10, 100
        panel.set_xscale("log")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_xticks([], minor=True)
        places = np.log(places)
    label_width = np.ptp(places) * (1 + max(map(len, ticks))) / 40  # the axis holds about 40 letters
    if len(places) < 2 or np.diff(places).min() >= label_width:
        panel.set_xticks(values, ticks)


def _add_legend(figure: "Figure", styles: _Styles) -> None:
    """Put the legend above the panels if one row holds it, and else beside them. The figure grows by its size."""
    from matplotlib.lines import Line2D

    labels = [_escape(", ".join(filter(None, series))) for series in styles]
    width, height = figure.get_size_inches()
    entry_width = 0.6 + _LETTER_WIDTH_IN * max(map(len, labels))
    if entry_width * len(labels) <= width:
        place: Any = "outside upper center"
        columns = len(labels)
        figure.set_size_inches(width, height + 2 * _LEGEND_ROW_IN)
    else:
        place = "outside right upper"
        columns = math.ceil(len(labels) / int(height / _LEGEND_ROW_IN - 1))
        figure.set_size_inches(width + columns * entry_width, height)
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(
        handles, labels, loc=place, ncols=columns, frameon=False, fontsize="small", handlelength=2.8
    )


def _escape(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return printable(text).replace("$", r"\$")
