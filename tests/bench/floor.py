"""How soon a real site reacts, in network namespaces."""

import os
import sys
import tempfile
import time
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from statistics import median

from tests.bench.figure import Figure
from tests.browser import Viewer, chromium_in
from tests.fleet import watching as watch
from tests.fleet.floor import ROBOTS, Floor, journal_lines
from tests.fleet.namespaces import Lan, await_line

WATCH = """
import asyncio, sys, time, waycairn
async def main():
    async with waycairn.open_site("site/bundles/operator") as site:
        nodes = [await site.locate(name) for name in sys.argv[1:]]
        print("watching", flush=True)
        for node, address in nodes:
            while not (await site.link.request(address, {"op": "read", "node": node, "trial": None}))["stopped"]:
                await asyncio.sleep(0.02)
        print(time.monotonic())
asyncio.run(main())
"""
VISITS = """
import asyncio, random, sys, time, waycairn
from agent_client.agent import Agent
from agent_client.catalog import find_policy
from agent_client.robot import Robot
async def main():
    async with waycairn.open_site("site/bundles/r1") as site:
        robot = Robot(Agent(find_policy("cairn"), robot=1, run=1, random=random.random), None, site, site.link)
        for tag in sys.stdin:
            began = time.monotonic()
            visit = await robot.visit(waycairn.Sighting(tag.strip(), [0, 90]))
            print(visit.acknowledged, time.monotonic() - began, flush=True)
asyncio.run(main())
"""
NOTE_TIMES = """addEventListener("DOMContentLoaded", async () => {
  const [scene] = (await import("waycairn/main.js")).scenes;
  const look = () => {
    for (const { robot } of scene.robots) {
      for (let made = scene.run.visitsMade(robot); made; made--) shown[`${robot} ${made}`] ??= Date.now() / 1000;
    }
    requestAnimationFrame(look);
  };
  window.shown = {};
  look();
})"""


@contextmanager
def site_of(boards, robots=1):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), closing(Lan()) as lan:
        yield Floor(lan, "--maze", "kruskal:8x7", "--robots", robots, "--nodes", boards)


def stopping():
    with site_of(200) as floor:
        names = [each.name for each in floor.inventory.node[:15]]
        floor.lan.add("host")
        await_line(floor.lan.start("host", "waycairn", "fleet", "host", "site", *names), "announced")
        seconds = []
        for _ in range(5):
            floor.fleet("start", "site", "--deadline", 0.5)
            watcher = floor.lan.start("r1", sys.executable, "-c", WATCH, *names)
            await_line(watcher, "watching")
            began = time.monotonic()
            floor.fleet("stop", "site", "--deadline", 1, status=1)
            seconds.append(float(watcher.stdout.readline()) - began)
    yield Figure(
        "from typing `fleet stop` to 15 live nodes, with 185 dead: seconds", median(seconds), at_most=1
    )
    yield Figure("the slowest of 5", max(seconds))


def dead_board():
    with site_of(15) as floor:
        floor.start_hosting(["n02"])
        robot = floor.lan.start("r1", sys.executable, "-c", VISITS, fed=True)

        def visit():
            print("n02", file=robot.stdin, flush=True)
            acknowledged, seconds = robot.stdout.readline().split()
            return acknowledged == "True", float(seconds)

        assert visit()[0]
        floor.pull_plug("n02")
        yield Figure("a dead board, the first visit: seconds", visit()[1], at_most=8.5)
        yield Figure(
            "a dead board, the slowest of 5 later visits: seconds",
            max(visit()[1] for _ in range(5)),
            at_most=1,
        )
        await_line(floor.boot("spare", "n02"), "announced")
        yield Figure("visits that miss its spare", sum(not visit()[0] for _ in range(5)), at_most=0)


def watching():
    """From a visit's line in the robot's journal to its being on the page."""
    with site_of(15, robots=4) as floor:
        floor.start_hosting(["n02", "n03"])
        floor.put_down(ROBOTS, "--wait", step_s=0.1)
        watcher = floor.lan.start("laptop", "waycairn", *watch.WATCH, merged=True)
        with chromium_in(floor.lan.space("laptop")) as browser:
            viewer = Viewer(browser, watch.address_of(watcher), loaded="part")
            viewer.page.add_init_script(NOTE_TIMES)  # the page loads again when the trial begins
            floor.lan.start("laptop", "waycairn", "fleet", "start", "site")
            written = journal_times()
            viewer.page.wait_for_selector("figcaption:has-text('4 of 4')")
            shown = viewer.page.evaluate("new Promise((done) => requestAnimationFrame(() => done(shown)))")
            delays = [shown[visit] - at_s for visit, at_s in written.items()]
            yield Figure("`fleet watch`: visits of 4 robots", len(delays))
            yield Figure("from a visit to the page, the median: seconds", median(delays))
            yield Figure("the slowest", max(delays), at_most=1)
            began = time.monotonic()
            floor.pull_plug("n03")
            viewer.page.wait_for_selector(".trouble:has-text('n03 is silent')")
            yield Figure("from killing a board to the page: seconds", time.monotonic() - began, at_most=5)


def cost_of_watching():
    with site_of(15) as floor:
        floor.start_hosting()
        robot = floor.lan.start("r1", sys.executable, "-c", VISITS, fed=True)

        def visit_s():
            print("n02\n" * 300, end="", file=robot.stdin, flush=True)
            return median(float(robot.stdout.readline().split()[1]) for _ in range(300))

        ratios = []
        for folder in "abcde":
            alone = visit_s()
            watcher = floor.lan.start("laptop", "waycairn", *watch.WATCH, "--out", folder, merged=True)
            assert any(visit_s() and Path(folder, "run.json").exists() for _ in range(100))  # it hears them
            ratios.append(visit_s() / alone)
            watcher.kill()
    yield Figure("a visit's time with `fleet watch`, over that without", median(ratios), at_most=1.5)


def journal_times():
    times, deadline = {}, time.monotonic() + 120
    while time.monotonic() < deadline:
        journals = {robot: journal_lines(robot) for robot in range(1, 5)}
        for robot, lines in journals.items():
            times = {f"{robot} {number + 1}": time.time() for number in range(len(lines))} | times
        if all(lines and lines[-1]["ending"] for lines in journals.values()):
            return times
        time.sleep(0.02)
    raise TimeoutError


BENCHMARKS = [stopping, dead_board, watching, cost_of_watching] if os.geteuid() == 0 else []
