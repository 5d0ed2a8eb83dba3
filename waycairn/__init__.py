"""Waycairn from Python: simulate a swarm, write a routing rule, or drive a robot. docs/python.md explains each.

A name is imported when it is first used, so a robot never loads the simulator.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from node_daemon.protocol.release import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from agent_client.drivers.interface import Sighting
    from agent_client.fields import Fields
    from agent_client.network.site import open_site
    from agent_client.policies.interface import (
        FAR,
        NO_GOAL,
        NONE,
        REST,
        Exit,
        LabelledExit,
        Policy,
        Prospect,
        Visit,
    )
    from agent_client.policies.state import Between, Means, Note, Numbers, Private, Shown, Size, State
    from agent_client.trial.run import run_trial
    from node_daemon.protocol.errors import InputError, WaycairnError
    from sim_harness.simulate import Result
    from sim_harness.study.api import Study, read_study, study
    from waycairn.api import run, swarm_env

__all__ = [
    "FAR",
    "NONE",
    "NO_GOAL",
    "REST",
    "Between",
    "Exit",
    "Fields",
    "InputError",
    "LabelledExit",
    "Means",
    "Note",
    "Numbers",
    "Policy",
    "Private",
    "Prospect",
    "Result",
    "Shown",
    "Sighting",
    "Size",
    "State",
    "Study",
    "Visit",
    "WaycairnError",
    "open_site",
    "read_study",
    "run",
    "run_trial",
    "study",
    "swarm_env",
]

_HOMES = {
    "agent_client.drivers.interface": ("Sighting",),
    "agent_client.policies.interface": (
        "FAR",
        "NO_GOAL",
        "NONE",
        "REST",
        "Exit",
        "LabelledExit",
        "Policy",
        "Prospect",
        "Visit",
    ),
    "agent_client.policies.state": (
        "Between",
        "Means",
        "Note",
        "Numbers",
        "Private",
        "Shown",
        "Size",
        "State",
    ),
    "agent_client.network.site": ("open_site",),
    "agent_client.trial.run": ("run_trial",),
    "node_daemon.protocol.errors": ("InputError", "WaycairnError"),
    "waycairn.api": ("run", "swarm_env"),
    "agent_client.fields": ("Fields",),
    "sim_harness.simulate": ("Result",),
    "sim_harness.study.api": ("Study", "read_study", "study"),
}

if not TYPE_CHECKING:  # which would then allow any name

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(home), name)
                return globals()[name]
        raise AttributeError(f"module 'waycairn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
