"""On seeded runs with faults, changes, tasks and bodies, every engine does just what `memory` does."""

from random import Random

import pytest

from sim_harness.engines.dispatch import run_engine
from sim_harness.runs.options import FAULT_KINDS, RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise
from sim_harness.soak import soak_options

WORLDS_FAULTS = ("wipe", "lost-robots", "blocked")
OF_THE_ENGINE = ("engine", "message_bytes", "stored_bytes")


def seeded_case(seed, policies):
    """Two cases in three have only such faults as the kernel has. The others may have any, and bodies."""
    random = Random(f"agreement {seed}")
    is_for_kernel = seed % 3 > 0
    options = soak_options(seed, WORLDS_FAULTS if is_for_kernel else FAULT_KINDS).model_dump()
    options["policy"] = random.choice(policies)
    if options["task"] == "ferry" and options["policy"] not in ("signpost", "walk"):
        options["task"] = "search"
    options["max_steps"] = random.choice([30, 150, 400])
    options["change_every"] = random.choice([0, 0, 0.7, 3])
    options["waves"] = random.choice([1, 1, 3]) if options["task"] == "search" else 1
    if "blocked" in options["faults"]:
        options["faults"]["blocked"] = random.choice([0.3, 1])
    if not is_for_kernel:
        options |= random.choice([{}, {"bodies": 1}, {"bodies": 2, "speed_spread": 0.3}, {"node_supply": 3}])
    return options


def outcome(options, engine, is_logged=True):
    plan, tally, events = Plan.of(RunOptions(**options | {"engine": engine})), Tally(), []
    nodes = run_engine(plan, tally, events.append if is_logged else None, None)
    summary = summarise(plan, tally)
    assert summary["engine"] == engine
    counts = {
        node: (
            each["revision"],
            [row for row in zip(each["exits"], each["n"], each["gamma"], strict=True) if row[1]],
        )
        for node, each in nodes.items()
    }
    return {key: value for key, value in summary.items() if key not in OF_THE_ENGINE}, counts, events


def check(options, engine):
    summary, counts, events = outcome(options, "memory")
    assert outcome(options, engine) == (summary, counts, events), options
    assert outcome(options, engine, is_logged=False) == (summary, counts, []), options


@pytest.mark.parametrize("seed", range(0, 60, 20))
def test_the_compiled_engine_agrees(seed):
    for each in range(seed, seed + 20):
        check(seeded_case(each, ["cairn", "lrv"]), "compiled")


@pytest.mark.system
@pytest.mark.parametrize("seed", range(0, 1000, 100))
def test_the_compiled_engine_agrees_on_a_thousand_cases(seed):
    for each in range(seed, seed + 100):
        check(seeded_case(each, ["signpost"] * 4 + ["cairn", "signpost+cairn", "walk"]), "compiled")


@pytest.mark.system
@pytest.mark.parametrize("seed", range(20))
def test_daemons_agree_when_their_robots_call_the_compiled_rule(seed, monkeypatch):
    monkeypatch.setattr("sim_harness.engines.compiler_choice.seconds_saved", lambda *_: 1e9)
    check(seeded_case(seed, ["signpost"]), "daemons")
