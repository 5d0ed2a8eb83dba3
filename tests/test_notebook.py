"""A notebook is run by Jupyter's own kernel, and its output is shown in a browser."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.system
CELLS = [
    "import pandas, waycairn",
    """def fewest(visit, exits, node, carried, params):
    if visit.at_goal:
        return waycairn.REST, "at the goal"
    best = 0
    for row, exit in enumerate(exits):
        if exit.n < exits[best].n:
            best = row
    return best, "least taken"

Few = waycairn.Policy(fewest)""",
    """study = waycairn.study("dfs:6x6", policies={"Signpost": "signpost", "<b>Few</b>": Few}, loops=0.1,
                       robots=[2, 5, 10], seeds=20)
study""",
    "pandas.DataFrame(study.lines)[['policy', 'robots', 'last', 'last_low', 'last_high', 'last_difference']]",
    "waycairn.run('example:rooms')",
]


def test_a_notebook_shows_a_studys_table_and_figure_and_a_replay_that_plays(blank_page):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    nbclient.NotebookClient(notebook, kernel_name="python3").execute()
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    assert [output.output_type for output in outputs] == ["execute_result"] * 3
    page = "".join(output.data["text/html"] for output in outputs)
    Path("notebook.html").write_text(f"<!doctype html><meta charset=utf-8>{page}", "utf-8")

    blank_page.goto(Path("notebook.html").absolute().as_uri())
    for table in "table >> nth=0", "table.dataframe":
        policies = blank_page.locator(table).locator("tbody td:first-of-type").all_text_contents()
        assert policies == ["Signpost"] * 3 + ["<b>Few</b>"] * 3
    assert "Held fixed: dfs:6x6, loops 0.1." in blank_page.text_content("p")
    assert blank_page.evaluate("document.images[0].naturalWidth") > 500
    replay = blank_page.frame_locator("iframe")
    replay.locator("body[data-loaded=all] #speed").select_option("10000")
    replay.locator("#play").click()
    replay.locator("figcaption :text('All 10 robots arrived')").wait_for()
