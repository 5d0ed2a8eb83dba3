"""`waycairn reproduce` runs the experiments of both papers again, and writes a report."""

from pathlib import Path
from typing import Annotated

import typer

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.release import VERSION
from sim_harness.reproduce.report import HtmlReport
from sim_harness.system.atomic_write import write_atomically
from sim_harness.system.extras import needs_extra


def reproduce(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new report.")] = Path("reproduction.html"),
    quick: Annotated[bool, typer.Option("--quick", help="Far fewer runs, to see that it works.")] = False,
) -> None:
    """Run the experiments of both papers, and write our figures beside the published ones."""
    if out.exists():
        raise InputError(f"{out} already exists, and a report overwrites nothing; give --out a new name")
    out.parent.mkdir(parents=True, exist_ok=True)
    report = HtmlReport()
    report.heading("Both papers, reproduced", 1)
    report.text(
        f"By Waycairn {VERSION}. Every run is seeded, and nothing was tuned to match a published figure."
    )
    if quick:
        report.text("This is the quick form: too few runs to rely on.")
    with needs_extra("reproducing the papers"):
        from sim_harness.reproduce import learner_paper, swarm_paper

        for name, paper in (("swarm", swarm_paper), ("single-learner", learner_paper)):
            typer.echo(f"Running the {name} paper's experiments.", err=True)
            paper.write(report, quick)
    write_atomically(out, report.html())
    typer.echo(f"The report is in {out}")
