"""The viewer's page in the system's Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SCENE = "(await import('waycairn/main.js')).scenes[0]"


@contextmanager
def chromium(program=CHROMIUM):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def chromium_in(namespace):
    """It can then reach that network namespace's loopback."""
    program = Path("chromium-in-namespace").absolute()
    program.write_text(f'#!/bin/sh\nexec ip netns exec {namespace} {CHROMIUM} "$@"\n')
    program.chmod(0o755)
    return chromium(program)


class Viewer:
    def __init__(self, browser, address, loaded="all", **options):
        self.page = browser.new_page(**{"reduced_motion": "reduce", **options})
        self.errors, self.requests = [], []
        self.page.on("pageerror", self.errors.append)
        self.page.on("request", lambda request: self.requests.append(request.url[:100]))
        self.page.goto(address)
        self.await_loaded(loaded)

    def await_loaded(self, how="all"):
        self.page.wait_for_selector(f"body[data-loaded={how}]", timeout=60_000)

    def scene(self, expression):
        return self.page.evaluate(f"async () => {{ const scene = {SCENE}; return {expression} }}")

    def seek(self, step):
        self.page.evaluate("async (step) => (await import('waycairn/main.js')).clock.seek(step)", step)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def select(self, point, title):
        """Click a point of the floor until the inspector has this title."""
        x, y = self.scene(f"scene.toScreen({point})")
        for _ in range(30):
            self.page.locator("figure canvas").first.click(position={"x": x, "y": y})
            if self.text("#inspector h2") == title:
                return
        raise AssertionError(f"{title} is not at {point}")

    def text(self, selector):
        return self.page.text_content(selector).replace("\xa0", " ")

    def table(self, name):
        rows = self.page.eval_on_selector_all(
            f"#{name} tr", "rows => rows.map(row => [...row.cells].map(c => c.textContent))"
        )
        return {row[0]: row[1:] for row in rows}
