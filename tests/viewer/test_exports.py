from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from tests.viewer.runs import CONTEST, simulate

TEXTS = """[...document.querySelectorAll("text")]
  .map((text) => [text.textContent, text.getBoundingClientRect().toJSON()])"""


def test_exports(cli):
    simulate(maze="example:tiny")
    for name in ("a.svg", "a.png", "a.gif"):
        assert cli("view", "run", "--export", name, "--size", 300, "--step", 6).status == 0
    drawing = ElementTree.parse("a.svg")
    assert len(drawing.findall(".//{*}circle[@fill='#e69f00']")) == 10 + 1  # in the key
    assert "Step 6: 0 of 10 at the goal" in [each.text for each in drawing.findall("{*}text")]
    with Image.open("a.png") as still, Image.open("a.gif") as animation:
        assert (max(still.size), animation.size, animation.n_frames) == (300, still.size, 7)
    assert "overwrites nothing" in cli("view", "run", "--export", "a.png").complaint
    assert "must end in" in cli("view", "run", "--export", "a.pdf").complaint
    assert "not a run folder" in cli("view", ".").complaint


def test_what_cannot_be_shown_is_refused_with_the_reason(cli):
    end = simulate().last_arrival
    assert (
        f"past the end, which is at step {end}"
        in cli("view", "run", "--export", "a.png", "--step", 9999).complaint
    )
    assert cli("run", "example:tiny", "--engine", "memory", "--no-events", "--out", "bare").status == 0
    for options in (["--no-browser"], ["--export", "a.html"], ["--export", "a.png"]):
        assert "without --no-events" in cli("view", "bare", *options).complaint


@pytest.mark.parametrize("size", [150, 640, pytest.param(3000, marks=pytest.mark.system)])
def test_a_picture_has_the_size_asked_for_and_a_whole_title_and_key_in_proportion(cli, blank_page, size):
    end = simulate(maze=CONTEST).last_arrival
    for name in ("a.svg", "a.png"):
        assert cli("view", "run", "--export", name, "--size", size).status == 0
    with Image.open("a.png") as picture:
        width, height = picture.size
    assert max(width, height) == size

    blank_page.goto(Path("a.svg").absolute().as_uri())
    texts = [(text, box) for text, box in blank_page.evaluate(TEXTS) if text not in "SG"]
    assert (
        " ".join(text for text, _ in texts)
        == f"signpost All 10 robots arrived by step {end} robot node travelled sealed trail"
    )
    for text, box in texts:
        assert 0 <= box["left"] < box["right"] <= width, text
        assert 0 <= box["top"] < box["bottom"] <= height, text
        assert round(box["height"], 4) >= max(7, size / 50), text  # browsers measure in single precision
