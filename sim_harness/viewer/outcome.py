"""This module tells how a run ended, in words and figures, and labels two runs by how they differ."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from sim_harness.runs.summary import format_step
from sim_harness.viewer.recording import Recording, robots_named

_NOT_IN_A_LABEL = ("maze", "policy", "params", "faults", "max_steps", "names", "scale", "unit", "processes")
_TASK_FIGURES = ("legs_driven", "ideal_legs", "efficiency", "last_leg", "cover_time", "done_time")


def time_in_words(recording: Recording, step: float) -> str:
    return f"{format_step(step)} s" if recording.is_watched else f"step {format_step(step)}"


def outcome_of(recording: Recording) -> dict[str, Any]:
    """Return the run's verdict in `words`, and its figures, which are the summary's.

    A watched trial counts in seconds and a run under way has no summary, so theirs are worked out in the same way from
    the events: the mean and the last arrival are withheld until every robot of the first wave has arrived or is lost.
    """
    summary, events = recording.summary or {}, recording.tables["timeline"]
    arrivals = {each["robot"]: each["step"] for each in events if each["kind"] in ("arrival", "done")}
    lost = {each["robot"] for each in events if each["kind"] == "lost-robots"}
    if recording.is_real and summary.get("lost", 0) > len(lost):  # some were never heard of
        lost |= set(map(int, summary.get("names", ()))) - set(recording.columns["robot"])
        lost -= robots_named(summary, summary.get("halted", ()))
    wave_size = recording.robot_count if recording.is_real else recording.options["robots"]
    finished = [robot for robot in [*arrivals, *lost] if recording.is_real or robot < wave_size]
    steps = [step for robot, step in arrivals.items() if recording.is_real or robot < wave_size]
    is_whole = len(finished) >= wave_size and bool(steps)
    figures = {
        "arrived": len(arrivals),
        "first_arrival": next((each["step"] for each in events if each["kind"] == "touch"), None),
        "mean_arrival": fmean(steps) if is_whole else None,
        "last_arrival": max(steps) if is_whole else None,
    }
    if not recording.is_watched:
        figures |= {name: summary[name] for name in figures if name in summary}
    names = recording.options.get("names", {})
    return {
        "words": _verdict(recording, list(arrivals.values()), len(lost)),
        "end": recording.last_step,
        "has_ended": bool(summary),
        "was_cut_off": summary.get("outcome") == "timeout"
        and recording.last_step >= (summary.get("max_steps") or math.inf),
        "robot_count": recording.robot_count,
        **figures,
        **{name: summary.get(name) for name in _TASK_FIGURES},
        "later_waves": summary.get("wave_last_arrivals", [])[1:],
        "lost": [str(names.get(str(robot), f"robot {robot}")) for robot in sorted(lost)],
    }


def _verdict(recording: Recording, arrivals: list[float], lost: int) -> str:
    """Say in one sentence how the run ended, or how it stands."""
    summary, robots = recording.summary, recording.robot_count
    when = time_in_words(recording, recording.last_step)
    if recording.is_cut_short:
        return f"Shown up to {when}"
    if not summary:
        if not recording.is_growing:
            return f"Interrupted at {when}"
        if recording.columns["step"]:
            return "Under way"
        if recording.present and recording.present["has_visits"]:
            return "The nodes no longer list the visits of this trial"
        return "No robot has set off yet"
    if summary["outcome"] == "covered":
        covered = summary["cover_time"]
        return "The maze was covered" + (
            "" if recording.is_watched else f" by {time_in_words(recording, covered)}"
        )
    if recording.task == "ferry" and summary["outcome"] not in ("interrupted", "unreachable"):
        return f"The robots drove {summary['legs_driven']:,} legs by {when}"
    if summary["outcome"] == "arrived":
        everyone = f"All {robots:,} robots" if robots > 1 else "The robot"
        who = f"{len(arrivals):,} of {robots:,} robots" if lost else everyone
        return f"{who} arrived by {time_in_words(recording, max(arrivals, default=recording.last_step))}"
    if summary["outcome"] == "interrupted":
        return f"Watching ended at {when}, before the trial did"
    if summary["outcome"] == "unreachable":
        return "No way leads to the goal"
    if summary["outcome"] == "stopped":
        stops = [each["step"] for each in recording.tables["timeline"] if each["kind"] == "stop"]
        return "Stopped by the operator" + (f" at {time_in_words(recording, stops[0])}" if stops else "")
    if recording.is_real or len(arrivals) + lost + summary["gave_up"] >= robots:
        return f"Ended at {when}, with {summary['gave_up']:,} given up and {lost:,} lost"
    return f"Time ran out at {when}"


def labels_of(recordings: Sequence[Recording]) -> list[str]:
    """Label each run by its policy and the options in which the runs differ, or by its folder if they do not."""
    policies = [str(each.options["policy"]) for each in recordings]
    options = [_comparable_options(each, with_params=len(set(policies)) == 1) for each in recordings]
    if len({each.is_real for each in recordings}) > 1:
        options = [{"on": "the floor"} if each.is_real else {"in": "simulation"} for each in recordings]
    differing = [name for name in options[0] | options[-1] if options[0].get(name) != options[-1].get(name)]
    if len({each.options.get("max_steps") for each in recordings}) == 1:
        differing = [name for name in differing if name != "max steps"]
    labels = [
        ", ".join([policy, *(f"{name} {own[name]}" for name in differing if name in own)])
        for policy, own in zip(policies, options, strict=True)
    ]
    if len(set(labels)) < len(labels):
        return [f"{label} ({each.folder.path})" for label, each in zip(labels, recordings, strict=True)]
    return labels


def _comparable_options(recording: Recording, with_params: bool) -> dict[str, str]:
    """Return the options that a label may show, as text."""
    options = recording.options
    shown = {name.replace("_", " "): value for name, value in options.items() if name not in _NOT_IN_A_LABEL}
    if (recording.folder.summary() or {}).get("outcome") == "timeout":
        shown["max steps"] = options.get("max_steps")
    shown["bodies"] = options.get("bodies") or None
    if with_params:
        shown |= options.get("params", {})
    shown |= {f"fault {kind}": rate for kind, rate in (options.get("faults") or {}).items()}
    return {name: _format_option(value) for name, value in shown.items() if value is not None}


def _format_option(value: Any) -> str:
    if isinstance(value, list):
        return " and ".join(map(str, value)) if len(value) < 3 else f"{value[0]} and {len(value) - 1} more"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
