"""How the page copes with large runs. Making those runs takes most of the time."""

import tempfile
from pathlib import Path
from time import perf_counter

from sim_harness.runs.options import RunOptions
from tests.bench.figure import Figure
from tests.browser import CHROMIUM, Viewer, chromium
from tests.simulations import run

SEEK = """async (share) => {
    const time = document.getElementById("time"), began = performance.now();
    time.value = share * time.max;
    time.dispatchEvent(new Event("input"));
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now() - began;
}"""


def measure(name, open_s, **options):
    with tempfile.TemporaryDirectory() as folder:
        result = run(RunOptions(robots=1000, engine="memory", **options), Path(folder))
        page = Path(folder, "replay.html")
        yield Figure(f"{name}: million moves", result.summary["distance"] / 1e6)
        yield Figure(f"{name}: MiB of page", page.stat().st_size / 2**20)
        with chromium() as browser:
            began = perf_counter()
            viewer = Viewer(browser, page.as_uri())
            yield Figure(f"{name}: seconds to open", perf_counter() - began, at_most=open_s)
            slowest = max(viewer.page.evaluate(SEEK, share) for share in (0.5, 1, 0.95, 0.1, 0.8))
            yield Figure(f"{name}: ms for the slowest of 5 seeks", slowest, at_most=200)


def large_page():
    yield from measure("100x100 maze, 1,000 robots", 3, maze="kruskal:100x100", policy="cairn")


def huge_page():
    yield from measure("ten million moves", None, maze="dfs:100x100", policy="walk", max_steps=10_000)


BENCHMARKS = [large_page, huge_page] if CHROMIUM else []
