"""The docs' programs run, and their links lead somewhere."""

import re
import sys
from pathlib import Path

import pytest

from tests.frames import frame
from tests.programs import finish

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def program(page):
    return re.search(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_simulation_example():
    outcome = finish(sys.executable, "-c", program("simulating.md"))
    assert re.fullmatch(r"\d+ runs/\S+\n", outcome.out), outcome.err


def test_the_robot_example(start_node):
    node = start_node(eui64="02:00:00:00:00:00:00:01")
    outcome = finish(sys.executable, "-c", program("robots.md").replace("tcp://127.0.0.1:7464", node.address))
    assert outcome.out == "arrived\n", outcome.err
    assert node.ask(frame(op="read", node=None, trial=None))["n"][1] == 1


def test_the_study_example():
    Path("mine.py").write_text(program("studies.md"))
    outcome = finish(sys.executable, "mine.py")
    assert outcome.out.startswith("100 Estimate("), outcome.err
