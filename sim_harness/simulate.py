"""This module carries out one run from start to end, on the engine that its options name."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import Routing
from sim_harness.engines.compiler_choice import compile_ahead, job_for
from sim_harness.engines.dispatch import run_engine
from sim_harness.engines.policy_checks import check_repeatable, objection_to_compiling
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Figures, Tally, summarise
from sim_harness.system.extras import needs_extra
from sim_harness.viewer.export import export
from sim_harness.viewer.page import PAGE_NAME
from sim_harness.viewer.recording import Recording
from sim_harness.world.daemon_network import count_processes

_MAX_NOTEBOOK_PAGE_BYTES = 20_000_000


@dataclass(frozen=True)
class Result(Figures):
    nodes: Mapping[int, Routing] = field(repr=False)
    """This maps each node that a robot reached to its final routing data."""
    folder: RunFolder

    def _repr_html_(self) -> str:
        """Show the replay in a notebook, which then holds a copy of the page."""
        page = self.folder.path / PAGE_NAME
        if not page.exists():
            return f"<pre>{html.escape(repr(self))}</pre><p>A run without events has no replay.</p>"
        if page.stat().st_size > _MAX_NOTEBOOK_PAGE_BYTES:
            return (
                f"<p>The replay is too large for a notebook. Open {html.escape(str(page))} in a browser.</p>"
            )
        content = html.escape(page.read_text("utf-8"))
        return f'<iframe title="Replay" style="width: 100%; height: 600px; border: 0" srcdoc="{content}"></iframe>'


def open_run(plan: Plan, out: Path | None) -> RunFolder:
    """Create the run's folder, after checking all that an engine may refuse, so that a refusal leaves nothing."""
    if plan.options.engine == "daemons":
        count_processes(len(plan.layout), plan.options.processes)
    if plan.options.engine == "physics":
        with needs_extra("the physics engine", "physics"):
            import mujoco  # noqa: F401
    check_repeatable(plan)
    if job := job_for(plan):
        compile_ahead([job])
    if objection := objection_to_compiling(plan):
        raise InputError(objection)
    options = plan.options.model_dump(mode="json")
    return RunFolder.create(options, plan.policy.paints, plan.maze, out, plan.policy.meanings)


def record(plan: Plan, folder: RunFolder, tally: Tally, events: bool = True) -> Result:
    """Run the plan, and write its events, summary and page. Another thread may watch `tally` and the folder."""
    log = folder.log if plan.options.engine in ("compiled", "memory") else folder.log_and_flush
    with folder:
        nodes = run_engine(plan, tally, log if events else None, folder.stores)
        summary = summarise(plan, tally)
        folder.finish(summary, nodes.values())
    if events:
        export([Recording(folder)], folder.path / PAGE_NAME)
    return Result.of(summary, nodes=nodes, folder=folder)
