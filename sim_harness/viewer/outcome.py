"""How a run ended, in words and figures, and what tells two runs apart."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, TypedDict

from sim_harness.runs.summary import written_step
from sim_harness.viewer.recording import Recording, robots_named

_NOT_IN_A_LABEL = ("maze", "policy", "params", "faults", "max_steps", "names", "scale", "unit", "processes")


class Outcome(TypedDict):
    words: str
    end: float
    size: int
    touch: float | None
    """When a robot first stood at the goal. This and the next three are of the first wave, and those who arrived."""
    first: float | None
    mean: float | None
    last: float | None
    is_whole: bool
    """Every robot of the first wave has arrived or is lost."""
    later_waves: list[float | None]
    lost: list[str]


def time_in_words(recording: Recording, step: float) -> str:
    return f"{written_step(step)} s" if recording.is_watched else f"step {written_step(step)}"


def robot_name(recording: Recording, robot: int) -> str:
    return str(recording.options.get("names", {}).get(str(robot), f"robot {robot}"))


def outcome_of(recording: Recording) -> Outcome:
    summary, happenings = recording.summary or {}, recording.tables["happenings"]
    first_wave = recording.size if recording.is_real else recording.options["robots"]
    arrivals = {each["robot"]: each["step"] for each in happenings if each["kind"] == "arrival"}
    rests = [step for robot, step in arrivals.items() if recording.is_real or robot < first_wave]
    lost = {each["robot"] for each in happenings if each["kind"] == "lost-robots"}
    if recording.is_real and summary.get("lost", 0) > len(lost):  # some were never heard of
        lost |= set(map(int, summary.get("names", ()))) - set(recording.columns["robot"])
        lost -= robots_named(summary, summary.get("halted", ()))
    touch = next((each["step"] for each in happenings if each["kind"] == "touch"), None)
    return {
        "words": _words(recording, [*arrivals.values()], len(lost)),
        "end": recording.last_step,
        "size": recording.size,
        "touch": touch if recording.is_watched else summary.get("first_arrival", touch),
        "first": min(rests, default=None),
        "mean": fmean(rests) if rests else None,
        "last": max(rests, default=None),
        "is_whole": len(rests) + sum(recording.is_real or robot < first_wave for robot in lost) >= first_wave,
        "later_waves": summary.get("wave_last_arrivals", [])[1:],
        "lost": [robot_name(recording, robot) for robot in sorted(lost)],
    }


def _words(recording: Recording, arrivals: list[float], lost: int) -> str:
    arrived = len(arrivals)
    summary, size, when = recording.summary, recording.size, time_in_words(recording, recording.last_step)
    if recording.cut_short:
        return f"Shown up to {when}"
    if not summary:
        if not recording.is_growing:
            return f"Interrupted at {when}"
        if recording.columns["step"]:
            return "Under way"
        if recording.present and recording.present["has_visits"]:
            return "The nodes no longer list the visits of this trial"
        return "No robot has set off yet"
    if summary["outcome"] == "arrived":
        who = f"All {size:,} robots" if size > 1 else "The robot"
        when = time_in_words(recording, max(arrivals, default=recording.last_step))
        return f"{f'{arrived:,} of {size:,} robots' if lost else who} arrived by {when}"
    if summary["outcome"] == "interrupted":
        return f"Watching ended at {when}, before the trial did"
    if summary["outcome"] == "unreachable":
        return "No way leads to the goal"
    if summary["outcome"] == "stopped":
        stops = [each["step"] for each in recording.tables["happenings"] if each["kind"] == "stop"]
        return "Stopped by the operator" + (f" at {time_in_words(recording, stops[0])}" if stops else "")
    if recording.is_real or arrived + lost + summary["gave_up"] >= size:
        return f"Ended at {when}, with {summary['gave_up']:,} given up and {lost:,} lost"
    return f"Time ran out at {when}"


def labels_of(recordings: Sequence[Recording]) -> list[str]:
    """The policy, and each option in which the runs differ. If there is none, the folder."""
    policies = [str(each.options["policy"]) for each in recordings]
    facts = [_facts(each, with_params=len(set(policies)) == 1) for each in recordings]
    if len({each.is_real for each in recordings}) > 1:
        facts = [{"on": "the floor"} if each.is_real else {"in": "simulation"} for each in recordings]
    differing = [name for name in facts[0] | facts[-1] if facts[0].get(name) != facts[-1].get(name)]
    labels = [
        ", ".join([policy, *(f"{name} {own[name]}" for name in differing if name in own)])
        for policy, own in zip(policies, facts, strict=True)
    ]
    if len(set(labels)) < len(labels):
        return [f"{label} ({each.folder.path})" for label, each in zip(labels, recordings, strict=True)]
    return labels


def _facts(recording: Recording, with_params: bool) -> dict[str, str]:
    options = recording.options
    facts = {name.replace("_", " "): value for name, value in options.items() if name not in _NOT_IN_A_LABEL}
    if (recording.folder.summary() or {}).get("outcome") == "timeout":
        facts["max steps"] = options.get("max_steps")
    facts["bodies"] = options.get("bodies") or None
    facts |= options.get("params", {}) if with_params else {}
    facts |= {f"fault {kind}": rate for kind, rate in (options.get("faults") or {}).items()}
    return {name: _written(value) for name, value in facts.items() if value is not None}


def _written(value: Any) -> str:
    if isinstance(value, list):
        return " and ".join(map(str, value if len(value) < 3 else [value[0], f"{len(value) - 1} more"]))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
