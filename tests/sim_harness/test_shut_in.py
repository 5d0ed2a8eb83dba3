"""A robot whose exits are all closed waits for one to open, and never drives through a gate."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import waycairn
from tests.sim_harness.test_changes import RING, plan_of
from tests.sim_harness.test_compiled import outcome
from tests.system_cases import system_except

GATES = "1,0 2,0", "1,1 2,1"
STARTING_GATE = "0 close 1,0 2,0 | 0 close 1,1 2,1 | 20 open 1,0 2,0"


@pytest.fixture
def ring():
    Path("ring.txt").write_text(RING)
    return {"maze": "ring.txt", "robots": 1, "engine": "memory"}


@pytest.mark.parametrize(
    "options", [{}, {"policy": "radio"}, {"bodies": 1}, {"faults": {"turned": 1}}], ids=str
)
def test_a_search_begins_when_the_starting_gate_opens(ring, options):
    result = waycairn.run(changes=STARTING_GATE, **ring, **options)
    first, *_ = (each for each in result.folder.events() if each["event"] == "visit")
    assert (first["step"], first["leaves_at"], result.distance) == (0, 20, 3)
    assert result.last_arrival == pytest.approx(23, abs=0.5)


def test_ferrying_and_covering_begin_when_the_starting_gate_opens(ring):
    ferried = waycairn.run(changes=STARTING_GATE, task="ferry", max_steps=50, **ring)
    assert (ferried.legs_driven, ferried.ideal_legs) == (10, 10)
    assert waycairn.run(changes=STARTING_GATE, task="cover", **ring).cover_time == 23


@pytest.mark.parametrize("engine", ["memory", "daemons"])
def test_a_ferry_that_is_shut_in_at_the_goal_does_not_drive_back_through_the_gate(ring, engine):
    changes = "0 close 1,1 2,1 | 8 close 1,0 2,0 | 100 open 1,0 2,0"
    result = waycairn.run(changes=changes, task="ferry", max_steps=109, **ring | {"engine": engine})
    legs = [each["step"] for each in result.folder.events() if each["event"] == "leg"]
    assert (legs, result.efficiency) == ([3, 6, 9, 103, 106, 109], 1)


def test_a_robot_that_is_shut_in_for_good_gives_up(ring):
    changes = "8 close 1,1 2,1 | 8 close 1,0 2,0"
    result = waycairn.run(changes=changes, task="ferry", max_steps=100, **ring)
    assert result.gave_up == 1
    assert result.distance < 8 + 5


@pytest.mark.parametrize("policy", system_except(["walk", "signpost"], "walk"))
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(toggles=st.lists(st.tuples(st.integers(0, 70), st.sampled_from(GATES)), min_size=1, max_size=10))
def test_whatever_the_gates_do_no_ferry_passes_one_and_both_engines_agree(ring, policy, toggles):
    closed, lines = set(), []
    for step, gate in sorted(toggles):
        lines.append(f"{step + 1} {'open' if gate in closed else 'close'} {gate}")
        closed ^= {gate}
    options = {"changes": " | ".join(lines), "task": "ferry", "max_steps": 60, "policy": policy}
    assert (
        outcome("compiled", maze="ring.txt", **options)[:2]
        == outcome("memory", maze="ring.txt", **options)[:2]
    )

    plan, result = plan_of("ring.txt", **options), waycairn.run(**ring, **options)
    events = list(result.folder.events())
    places = {each["node"]: each["place"] for each in events if each["event"] == "node"}
    for visit in (each for each in events if each["event"] == "visit" and each["left"] is not None):
        node = 0 if places[visit["node"]] == "0,0" else min(plan.layout.goals)
        period = plan.timetable.at(visit.get("leaves_at", visit["step"]))
        assert plan.layout.exit_labelled(node, visit["left"]) not in period.closed
