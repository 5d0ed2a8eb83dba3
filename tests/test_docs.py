"""The docs' programs run, and their links lead somewhere."""

import re
import sys
from pathlib import Path

import pytest

from agent_client.policies.cairn import CAIRN
from agent_client.policies.signpost import SIGNPOST
from tests import walkthrough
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


def test_the_robot_example(start_node):
    node = start_node(eui64="02:00:00:00:00:00:00:01")
    outcome = finish(sys.executable, "-c", program("robots.md").replace("tcp://127.0.0.1:7464", node.address))
    assert outcome.out == "arrived\n", outcome.err
    assert node.ask(frame(op="read", node=None, trial=None))["n"][1] == 1


@pytest.mark.parametrize("page", ["python.md", "policies.md", "training.md"])
def test_a_pages_programs_run_one_after_another(page):
    Path("page.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
    )
    outcome = finish(sys.executable, "page.py")
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.out


@pytest.mark.parametrize(
    ("name", "output"), [("simulating", r"\d+ runs/\S+\n"), ("studies", r"100 Estimate\(.*\n")]
)
def test_the_examples_of_0_2_0_run_unchanged(name, output):
    outcome = finish(sys.executable, ROOT / f"tests/samples/docs-0.2.0/{name}.py")
    assert re.fullmatch(output, outcome.out), outcome.err


def test_the_policy_example_of_0_2_0_gets_a_pointer_to_the_changelog(cli, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/samples/docs-0.2.0")
    assert "CHANGELOG.md shows how" in cli("run", "--policy", "old_dead_ends:DeadEnds").complaint


def test_the_walk_through_is_of_a_real_run():
    shown = re.findall(r"^\| \d.*", (ROOT / "docs/walkthrough.md").read_text(), re.MULTILINE)
    assert shown == list(walkthrough.rows(walkthrough.run("run")))


def test_the_page_on_cairn_gives_every_mark_and_parameter():
    text = (ROOT / "docs/cairn.md").read_text()
    assert [
        name for name in (*CAIRN.exit_marks, *CAIRN.node_marks, *CAIRN.settle({})) if f"`{name}`" not in text
    ] == []


def test_the_page_on_signpost_gives_its_own_parameters():
    text = (ROOT / "docs/signpost.md").read_text()
    assert [name for name in SIGNPOST.settle({}).keys() - CAIRN.settle({}) if f"`{name}`" not in text] == []
