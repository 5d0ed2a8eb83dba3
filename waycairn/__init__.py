"""Waycairn simulates a swarm, takes your routing rule, or drives a robot. See docs/reference/python-api.md.

A name is imported when it is first used, so a robot never loads the simulator.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from node_daemon.protocol.release import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from agent_client.catalog import mix
    from agent_client.drivers.interface import Sighting
    from agent_client.flat_policy import model_policy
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
        Task,
        Visit,
    )
    from agent_client.policies.state import Between, Means, Note, Numbers, Private, Shown, Size, State
    from agent_client.policy_arrays import Fields
    from agent_client.trial.run import run_trial
    from node_daemon.protocol.errors import InputError, WaycairnError
    from sim_harness.simulate import Result
    from sim_harness.study.run import Study
    from waycairn.api import flat_swarm_env, read_study, run, study, swarm_env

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
    "Task",
    "Visit",
    "WaycairnError",
    "flat_swarm_env",
    "mix",
    "model_policy",
    "open_site",
    "read_study",
    "run",
    "run_trial",
    "study",
    "swarm_env",
]

_NAMES_BY_MODULE = {
    "agent_client.catalog": "mix",
    "agent_client.drivers.interface": "Sighting",
    "agent_client.flat_policy": "model_policy",
    "agent_client.policy_arrays": "Fields",
    "agent_client.network.site": "open_site",
    "agent_client.policies.interface": "FAR NO_GOAL NONE REST Exit LabelledExit Policy Prospect Task Visit",
    "agent_client.policies.state": "Between Means Note Numbers Private Shown Size State",
    "agent_client.trial.run": "run_trial",
    "node_daemon.protocol.errors": "InputError WaycairnError",
    "sim_harness.simulate": "Result",
    "sim_harness.study.run": "Study",
    "waycairn.api": "flat_swarm_env read_study run study swarm_env",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

if not TYPE_CHECKING:  # a type checker that saw __getattr__ would allow any name

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'waycairn' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_MODULE_OF[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
