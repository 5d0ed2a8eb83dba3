"""A study's table as a figure: a swept value along the x axis, and a line with its band for each policy."""

import math
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from node_daemon.protocol.errors import InputError, printable
from sim_harness.drawing.plots import COLOURS, MARKERS, new_figure
from sim_harness.study.grouping import written
from sim_harness.study.ledger import ARRIVALS
from sim_harness.study.table import Line
from sim_harness.study.variants import FAULT, PARAM
from sim_harness.study.wording import (
    MEASURES,
    about_intervals,
    about_yardstick,
    measured,
    set_names,
    short_name,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_SETS, _MOST_SERIES = 24, 60
_DASHES = ("-", "--", ":", "-.")
_PANEL_IN = 3.6, 2.9
_TICK_LETTERS, _TITLE_LETTERS = 30, 34
_LETTER_IN, _LEGEND_ROW_IN = 0.068, 0.19


class _Series(NamedTuple):
    policy: str
    others: str
    """The swept values that are not on the x axis."""


def plot_study(lines: Sequence[Line], x: str | None = None, measures: Sequence[str] = ()) -> "Figure":
    """By default `x` is the column with the most values, or with none the set."""
    swept, measures = lines[0].swept, measures or ARRIVALS
    x = x or max(swept, key=lambda name: len({line.swept[name] for line in lines} - {None}), default="set")
    names, styles = set_names(lines), _styles([_series(line, x) for line in lines])
    sets = [None] if x == "set" else list(names)
    if len(sets) > _MOST_SETS or len(styles) > _MOST_SERIES:
        raise InputError(
            f"a plot holds at most {_MOST_SETS} sets and {_MOST_SERIES} lines; mazes in one folder are one set"
        )
    shown = [(name, measure) for name in sets for measure in measures]
    columns = len(measures) if len(measures) > 1 else min(len(sets), 3)
    width = (
        max(_PANEL_IN[0], (0.3 + 0.2 * (max(map(len, names.values())) // _TICK_LETTERS)) * len(names) + 1)
        if x == "set"
        else _PANEL_IN[0]
    )
    ticks = [*names.values()] if x == "set" else [""]
    height = _PANEL_IN[1] + _are_slanted(ticks) * _LETTER_IN * 0.8 * min(max(map(len, ticks)), _TICK_LETTERS)
    figure, panels = new_figure(math.ceil(len(shown) / columns), columns, width, height)
    for panel in panels[len(shown) :]:
        panel.remove()
    for panel, (name, measure) in zip(panels, shown, strict=False):
        own = [line for line in lines if name in (None, line.set)]
        _draw_panel(panel, own, x, measure, styles, names)
        _scale_y(panel, lines, measure)
        panel.set_title(
            fill(_plain(names[name]), _TITLE_LETTERS) if name and len(sets) > 1 else "", fontsize="medium"
        )
    _add_legend(figure, styles)
    notes = [about_intervals(lines), *about_yardstick(lines)]
    if any(line.bounds.intersection(measures) for line in lines):
        notes.append("Hollow marks are lower bounds: some runs timed out.")
    figure.supxlabel(fill(" ".join(notes), int(15 * figure.get_figwidth())), fontsize="x-small")
    return figure


def _series(line: Line, x: str) -> _Series:
    others = (
        f"{short_name(name)} {written(value)}"
        for name, value in line.swept.items()
        if name != x and value is not None
    )
    return _Series(line.policy_name, ", ".join(others))


def _styles(series: Sequence[_Series]) -> dict[_Series, dict[str, Any]]:
    """Where each policy has a few lines, they share its colour. Else each line has its own."""
    series = list(dict.fromkeys(series))
    policies, others = (list(dict.fromkeys(each)) for each in zip(*series, strict=True))
    is_grid = len(policies) > 1 and 1 < len(others) <= len(_DASHES)
    styles = {}
    for index, each in enumerate(series):
        colour, dash = (
            (policies.index(each.policy), others.index(each.others))
            if is_grid
            else (index, index // len(COLOURS))
        )
        styles[each] = {
            "color": COLOURS[colour % len(COLOURS)],
            "linestyle": _DASHES[dash % len(_DASHES)],
            "marker": MARKERS[(dash if is_grid else index) % len(MARKERS)],
            "markersize": 4.5,
            "linewidth": 1.3,
        }
    return styles


def _draw_panel(
    panel: "Axes",
    lines: Sequence[Line],
    x: str,
    measure: str,
    styles: dict[_Series, dict[str, Any]],
    names: dict[str, str],
) -> None:
    def value_of(line: Line) -> Any:
        return names[line.set] if x == "set" else line.swept[x]

    may_be_lacking = x.startswith((PARAM, FAULT))
    values = list(
        dict.fromkeys(value_of(line) for line in lines if value_of(line) is not None or not may_be_lacking)
    )
    is_scale = bool(values) and all(type(each) in (int, float) for each in values)
    for index, (series, style) in enumerate(styles.items()):
        own = [line for line in lines if _series(line, x) == series and measured(line, measure)]
        if is_scale and own and value_of(own[0]) is None:  # it does not apply to the policy, which is level
            _draw_line(panel, [min(values), max(values)], own * 2, measure, style)
        elif is_scale:
            own.sort(key=value_of)
            _draw_line(panel, list(map(value_of, own)), own, measure, style)
        else:
            aside = 0.6 * ((index + 0.5) / len(styles) - 0.5)
            for line in own:
                at = values.index(value_of(line)) if value_of(line) in values else 0
                _draw_line(panel, [at + aside], [line], measure, style)
    _mark_x(panel, values, is_scale)
    panel.set_xlabel("" if x == "set" else _plain(short_name(x)) + " rate" * x.startswith(FAULT))
    panel.set_ylabel(MEASURES[measure])
    panel.grid(axis="y", alpha=0.25)


def _draw_line(
    panel: "Axes", xs: list[float], lines: list[Line], measure: str, style: dict[str, Any]
) -> None:
    if not lines:
        return
    means, lows, highs = np.array([measured(line, measure) for line in lines], np.float64).T
    panel.plot(xs, means, markevery=[], **style)
    panel.fill_between(xs, lows, highs, color=style["color"], alpha=0.16, linewidth=0)
    has_band = np.pad(~np.isnan(lows), 1)
    for index, line in enumerate(lines):
        if not (has_band[index] or has_band[index + 2]):
            panel.vlines(xs[index], lows[index], highs[index], style["color"])
        panel.plot(
            xs[index],
            means[index],
            **style,
            markerfacecolor="white" if measure in line.bounds else style["color"],
            zorder=3,
        )


def _scale_y(panel: "Axes", lines: Sequence[Line], measure: str) -> None:
    means = [each.value for line in lines if (each := measured(line, measure))]
    if measure in ARRIVALS and means and max(means) > 8 * min(means):
        panel.set_yscale("log")
        panel.yaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:g}"[0] in "25" else "")


def _are_slanted(ticks: Sequence[str]) -> bool:
    return len(ticks) * max(map(len, ticks), default=0) > _TITLE_LETTERS


def _mark_x(panel: "Axes", values: list[Any], is_scale: bool) -> None:
    ticks = [_plain(written(each) or "default") for each in values]
    if not is_scale:
        is_crowded, ticks = _are_slanted(ticks), [fill(each, _TICK_LETTERS) for each in ticks]
        panel.set_xticks(
            range(len(ticks)), ticks, rotation=50 * is_crowded, ha="right" if is_crowded else "center"
        )
        panel.set_xlim(-0.5, max(len(ticks), 1) - 0.5)
        return
    places = np.sort(values)
    if (
        places[0] > 0 and len(places) > 2 and np.diff(places)[-1] >= 4 * np.diff(places)[0]
    ):  # as in 1, 10, 100
        panel.set_xscale("log")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_xticks([], minor=True)
        places = np.log(places)
    if len(places) < 2 or np.diff(places).min() >= np.ptp(places) * (1 + max(map(len, ticks))) / 40:
        panel.set_xticks(values, ticks)


def _add_legend(figure: "Figure", styles: dict[_Series, dict[str, Any]]) -> None:
    """Above the panels if one row holds it, and else beside them. The figure grows by its size."""
    from matplotlib.lines import Line2D

    labels = [_plain(", ".join(filter(None, each))) for each in styles]
    width, height = figure.get_size_inches()
    entry_in = 0.6 + _LETTER_IN * max(map(len, labels))
    if entry_in * len(labels) <= width:
        place, columns = "outside upper center", len(labels)
        figure.set_size_inches(width, height + 2 * _LEGEND_ROW_IN)
    else:
        place, columns = "outside right upper", math.ceil(len(labels) / int(height / _LEGEND_ROW_IN - 1))
        figure.set_size_inches(width + columns * entry_in, height)
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(
        handles, labels, loc=place, ncols=columns, frameon=False, fontsize="small", handlelength=2.8
    )  # type: ignore[call-overload]


def _plain(text: str) -> str:
    return printable(text).replace("$", r"\$")
