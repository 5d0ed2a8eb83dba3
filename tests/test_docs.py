"""These tests keep the manual true: its links lead somewhere, its programs run, and it stays short."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import tomlkit

from agent_client.policies.cairn import CAIRN
from agent_client.policies.signpost import SIGNPOST
from tests import walkthrough
from tests.frames import frame
from tests.programs import HARNESS_COMMAND, finish

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
GUIDES = sorted(DOCS.glob("*.md"))
REFERENCE = sorted(DOCS.glob("reference/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *GUIDES, *REFERENCE]
OLD_PROGRAMS = ROOT / "tests/samples/docs-0.6.0"

# A path in the project starts with one of these folders, and is not the end of a longer path or name.
PROJECT_PATH = re.compile(
    r"(?<![\w/:.-])(?:waycairn|deploy|sim_harness|agent_client|node_daemon|tests|docs|\.ci)/[\w./-]*"
)

# These pages' programs need nothing else to run. Those that take more than two seconds are system tests.
QUICK_PROGRAMS = [
    "simulating.md",
    "tasks.md",
    "reference/policy-api.md",
    "reference/reproducing-the-papers.md",
]
SLOW_PROGRAMS = ["studies.md", "training.md", "reference/python-api.md"]


def read(page):
    return (DOCS / page).read_text("utf-8")


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


def program_of(page):
    return "\n".join(code_blocks(page, "python"))


def anchors_of(page):
    """Return the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def page_id(page):
    return str(page.relative_to(ROOT))


def assert_runs_and_prints(program):
    Path("program.py").write_text(program, "utf-8")
    outcome = finish(sys.executable, "program.py")
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.out


def assert_robot_arrives(program, start_node):
    node = start_node(eui64="02:00:00:00:00:00:00:01")
    outcome = finish(sys.executable, "-c", program.replace("tcp://127.0.0.1:7464", node.address))
    assert outcome.out == "arrived\n", outcome.err
    assert node.ask(frame(op="read", node=None, trial=None))["n"][1] == 1


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert anchor in anchors_of(linked), f"{target}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_the_files_that_a_page_names_exist(page):
    named = {path.rstrip(".") for path in PROJECT_PATH.findall(read(page))}
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_pages_that_the_source_cites_exist():
    packages = "node_daemon", "agent_client", "sim_harness", "deploy", "waycairn"
    source = "".join(path.read_text() for package in packages for path in (ROOT / package).rglob("*.py"))
    cited = set(re.findall(r"docs/[\w/-]+\.md", source))
    assert cited
    assert [page for page in cited if not (ROOT / page).exists()] == []


def test_the_guides_are_few_and_short():
    assert len(GUIDES) <= 12
    assert sum(len(read(guide).split()) for guide in GUIDES) <= 15_000


def test_the_readme_links_to_every_page():
    readme = read(ROOT / "README.md")
    assert [page for page in GUIDES + REFERENCE if f"({page_id(page)})" not in readme] == []


def test_every_page_with_a_program_is_tested():
    tested = [*QUICK_PROGRAMS, *SLOW_PROGRAMS, "own-rule.md", "reference/robot-api.md"]
    assert {page for page in GUIDES + REFERENCE if program_of(page)} == {DOCS / page for page in tested}


@pytest.mark.parametrize(
    "page", [*QUICK_PROGRAMS, *(pytest.param(page, marks=pytest.mark.system) for page in SLOW_PROGRAMS)]
)
def test_a_pages_programs_run_one_after_another(page):
    assert_runs_and_prints(program_of(page))


def test_the_robot_built_from_parts_arrives(start_node):
    assert_robot_arrives(program_of("reference/robot-api.md"), start_node)


@pytest.mark.parametrize("page", ["simulating.md", "mazes.md", "own-rule.md", "tasks.md"])
def test_commands_print_what_the_guide_shows(page, cli, monkeypatch, tmp_path):
    shutil.copy(DOCS / "walkthrough/maze.txt", "my-maze.txt")
    Path("mine.py").write_text(program_of("own-rule.md"), "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    # Another test may have imported a module of this name.
    monkeypatch.delitem(sys.modules, "mine", raising=False)

    examples = re.findall(r"```sh\nwaycairn ((?:run|maze) .*)\n```\n\n```\n([^`]*)```", read(page))
    assert examples
    for command, shown in examples:
        assert shown in cli(*shlex.split(command)).out
    sys.modules.pop("mine", None)


def test_the_excerpt_of_the_python_driver_is_from_the_example():
    (excerpt,) = code_blocks("robots.md", "py")
    example = read("examples/my_robot.py").splitlines()
    assert [line for line in excerpt.splitlines() if line not in example] == []


def test_the_walk_through_is_of_a_real_run():
    shown = re.findall(r"^\| \d.*", read("policies.md"), re.MULTILINE)
    assert shown == list(walkthrough.table_rows(walkthrough.run("run")))


def test_the_page_on_cairn_gives_every_mark_and_parameter():
    text = read("reference/cairn.md")
    names = [*CAIRN.exit_marks, *CAIRN.node_marks, *CAIRN.resolve_params({})]
    assert [name for name in names if f"`{name}`" not in text] == []


def test_the_page_on_signpost_gives_its_own_parameters():
    text = read("reference/signpost.md")
    names = SIGNPOST.resolve_params({}).keys() - CAIRN.resolve_params({})
    assert [name for name in names if f"`{name}`" not in text] == []


def test_the_architecture_gives_the_layers_that_are_enforced():
    contracts = tomlkit.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (layers,) = [each["layers"] for each in contracts if each.get("containers") == ["sim_harness"]]
    table = read("architecture.md").split("| In `sim_harness` |")[1].split("\n\n")[0]
    first_cells = re.findall(r"^\| (`.*?`) \|", table, re.MULTILINE)
    assert [cell.replace("`", "").replace(", ", " | ") for cell in first_cells] == layers


@pytest.mark.system
@pytest.mark.parametrize("name", ["python.py", "policies.py", "training.py", "learning.py"])
def test_the_programs_of_0_6_0_run_unchanged(name):
    assert_runs_and_prints((OLD_PROGRAMS / name).read_text("utf-8"))


def test_the_robot_built_from_parts_in_0_6_0_arrives(start_node):
    assert_robot_arrives((OLD_PROGRAMS / "robots.py").read_text("utf-8"), start_node)


def test_the_example_policy_of_0_6_0_arrives(cli, monkeypatch, tmp_path):
    shutil.copy(OLD_PROGRAMS / "examples/dead_ends.py", "old_dead_ends.py")
    monkeypatch.syspath_prepend(tmp_path)
    outcome = cli("run", "example:tiny", "--policy", "old_dead_ends:DeadEnds", "--engine", "memory", "--json")
    assert outcome.json["outcome"] == "arrived"


@pytest.mark.system
def test_the_example_robot_of_0_6_0_arrives(hosted, cli):
    assert cli("fleet", "start", "site", "--start", "n01", "--goal", "n02").status == 0
    outcome = finish(sys.executable, OLD_PROGRAMS / "examples/my_robot.py", "site/bundles/r1")
    assert outcome.out == "arrived\n", outcome.err


@pytest.mark.system
def test_the_example_firmware_of_0_6_0_passes_the_check(cli):
    if not shutil.which("micropython"):
        pytest.skip("needs micropython on the PATH")
    outcome = cli("firmware", "check", "--drive", "--", "micropython", OLD_PROGRAMS / "examples/firmware.py")
    assert (outcome.status, outcome.out.splitlines()[-1]) == (0, "Nothing is wrong.")


@pytest.mark.system
def test_the_example_training_of_0_6_0_gives_a_policy_that_arrives():
    shutil.copy(OLD_PROGRAMS / "examples/train.py", ".")
    assert finish(sys.executable, "train.py").status == 0
    outcome = finish(*HARNESS_COMMAND, "run", "wilson:8x8", "--policy", "train:Trained", "--json")
    assert outcome.json["outcome"] == "arrived"
