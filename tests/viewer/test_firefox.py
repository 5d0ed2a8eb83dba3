"""The offline page also plays in Firefox, which Mozilla's own driver steers here."""

import shutil
from pathlib import Path

import pytest

from tests.viewer.runs import CONTEST, simulate

pytestmark = pytest.mark.system
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
COLOURS_ON_THE_MAZE = """
const canvas = document.querySelector("figure canvas");
const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
return new Set(new Uint32Array(image.data.buffer)).size;
"""


@pytest.fixture
def firefox():
    if not FIREFOX:
        pytest.skip("needs firefox-esr on the PATH")
    driver = pytest.importorskip("marionette_driver.marionette")
    browser = driver.Marionette(
        bin=FIREFOX, headless=True, port=0, prefs={"network.manage-offline-status": False}
    )
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()


def test_the_offline_page_plays_to_its_end_and_takes_keys(firefox):
    from marionette_driver import Wait
    from marionette_driver.keys import Keys

    def find(selector):
        return firefox.find_element("css selector", selector)

    end = simulate(maze=CONTEST, bodies=1, robots=6, faults={"wipe": 0.1}).last_arrival
    firefox.navigate(Path("run/replay.html").absolute().as_uri())
    Wait(firefox, timeout=60).until(lambda _: find("figcaption span").text.startswith("All 6 robots arrived"))
    assert firefox.execute_script(COLOURS_ON_THE_MAZE) > 20

    speed = find("#speed").get_property("value")
    find("#speed").send_keys(Keys.HOME, *[Keys.ARROW_RIGHT] * 20, "r")
    assert (find("#step").text, find("#speed").get_property("value")) == (f"step 20 of {end}", speed)
    assert find("#why").text.startswith(("Left", "Came back"))
    find("#tabs [value=events]").click()
    find("#event-list button").click()
    assert find("#event-list .selected").text
    assert find("#notice").get_property("textContent") == ""
