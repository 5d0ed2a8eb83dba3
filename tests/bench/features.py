"""Each feature is timed on a small input and on one ten times as large, by the command and from Python.

Nothing was tuned on these inputs. A feature that takes far over ten times as long on the large one has a slow path.
"""

import shlex
import tempfile
from pathlib import Path

import networkx

from tests.bench.figure import Figure
from tests.bench.timing import command_seconds, run_python

SIZES = {
    "small": {"maze": "wilson:13x11", "track": "wilson:4x3", "seeds": 20, "points": 300, "episodes": 3},
    "large": {"maze": "wilson:41x35", "track": "wilson:12x10", "seeds": 200, "points": 3000, "episodes": 30},
}
RUN = {"maze": "{maze}", "loops": 0.07, "seed": 777, "out": "{name}"}
STUDY = {"mazes": "wilson:13x11", "loops": 0.07, "seed": 777, "seeds": "{seeds}", "workers": 1}
# These have a function of the same name in Python, whose options the command takes too.
SIMULATIONS = {
    "run on memory": ("run", RUN | {"engine": "memory"}),
    "run through daemons": ("run", RUN),
    "run compiled": ("run", RUN | {"engine": "compiled"}),
    "run on wheels": ("run", RUN | {"maze": "{track}", "engine": "physics", "robots": 2}),
    "run with bodies": ("run", RUN | {"engine": "memory", "bodies": 1}),
    "run of ferries": ("run", RUN | {"engine": "memory", "task": "ferry", "legs": 6, "change_every": 2}),
    "run on a graph": ("run", {"maze": "{size}.edgelist", "start": "0", "goal": "99", "engine": "memory"}),
    "study": ("study", STUDY | {"csv": "{name}.csv"}),
    "study with wipes": ("study", STUDY | {"faults": {"wipe": 0.1}}),
    "study with lost messages": ("study", STUDY | {"faults": {"drop": 0.1}}),
    "study with bodies": ("study", STUDY | {"bodies": 2}),
    "study of ferries": ("study", STUDY | {"task": "ferry", "change_every": 5}),
    "study of covering": ("study", STUDY | {"task": "cover"}),
    "study of a mixed swarm": ("study", STUDY | {"policy": "signpost+cairn"}),
    "study of radio": ("study", STUDY | {"policy": "radio"}),
}
EPISODES = """
env = waycairn.flat_swarm_env("wilson:13x11", max_steps=400)
for seed in range({episodes}):
    env.reset(seed=seed)
    while not any(env.step(int(env.np_random.integers(4)))[2:4]):
        pass
"""
# Each of these has a command, a program, or both. Some read what the simulations have left.
OTHERS = {
    "results": ("results study-{size}-command.csv", "waycairn.read_study('study-{size}-command.csv')"),
    "export a page": ("view run-on-memory-{size}-command --export {name}.html", None),
    "export a picture": ("view run-on-memory-{size}-command --export {name}.png", None),
    "export an animation": ("view run-on-memory-{size}-command --export {name}.gif", None),
    "maze info": ("maze info {size}.edgelist --start 0 --goal 99", None),
    "maze convert": ("maze convert {maze} {name}.png", None),
    "fleet init": ("fleet init {name} --maze {maze}", None),
    "soak": ("soak --seeds {episodes}0 --seed 777", None),
    "training episodes": (None, EPISODES),
}
TIMED = "import time, waycairn\nbegan = time.perf_counter()\n{}\nprint(time.perf_counter() - began)"


def as_command(function, options):
    words = [function]
    for name, value in options.items():
        if name == "faults":
            words += [f"--fault {kind}={rate}" for kind, rate in value.items()]
        else:
            words.append(str(value) if name in ("maze", "mazes") else f"--{name.replace('_', '-')} {value}")
    return " ".join(words)


def as_program(function, options):
    options = repr(options).replace("{", "{{").replace("}", "}}")
    for field in ("name", "size", *SIZES["small"]):
        options = options.replace(f"{{{{{field}}}}}", f"{{{field}}}")
    return f"waycairn.{function}(**{options})"


def features():
    """A command's time includes its start-up. Python's is that of the call, with the imports that it causes."""
    cases = {name: (as_command(*case), as_program(*case)) for name, case in SIMULATIONS.items()} | OTHERS
    with tempfile.TemporaryDirectory() as folder:
        for size, values in SIZES.items():
            graph = networkx.connected_watts_strogatz_graph(values["points"], 4, 0.05, seed=777)
            networkx.write_edgelist(graph, Path(folder, f"{size}.edgelist"), data=False)
        for task in "search", "ferry":  # fill Numba's cache
            command_seconds(
                ["study", "wilson:4x4", "--loops", 0.1, "--engine", "compiled", "--task", task], folder
            )
        command_seconds(["study", "wilson:4x4", "--engine", "compiled", "--policy", "cairn"], folder)
        for feature, texts in cases.items():
            for interface, text in zip(("command", "Python"), texts, strict=True):
                if text:
                    small, large = (seconds(feature, interface, text, size, folder) for size in SIZES)
                    yield Figure(f"{feature}, {interface}: seconds, small", small)
                    yield Figure(
                        f"{feature}, {interface}: seconds, ten times as large", large, at_most=15 * small
                    )


def seconds(feature, interface, text, size, folder):
    text = text.format(name=f"{feature}-{size}-{interface}".replace(" ", "-"), size=size, **SIZES[size])
    if interface == "command":
        return command_seconds(shlex.split(text), folder)
    return float(run_python(["-c", TIMED.format(text)], folder)[1])


BENCHMARKS = [features]
