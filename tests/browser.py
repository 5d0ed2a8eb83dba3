"""Tests drive the viewer's page in the system's Chromium."""

import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DESKTOP = {"width": 1280, "height": 720}
SCENE = "(await import('waycairn/main.js')).scenes[0]"


class OnThread:
    """This proxy makes every use of a Playwright object on the thread that owns it."""

    def __init__(self, thread, target):
        self._thread, self._target = thread, target

    def __getattr__(self, name):
        return self._run(getattr, self._target, name)

    def __call__(self, *arguments, **options):
        arguments = [each._target if isinstance(each, OnThread) else each for each in arguments]
        return self._run(self._target, *arguments, **options)

    def _run(self, function, *arguments, **options):
        result = self._thread.submit(function, *arguments, **options).result()
        if callable(result) or type(result).__module__.startswith("playwright."):
            return OnThread(self._thread, result)
        return result


@contextmanager
def chromium(program=CHROMIUM):
    """Yield a browser. Playwright takes its thread's event loop, which async tests need, so it gets its own thread."""
    from playwright.sync_api import sync_playwright  # the tests of the base install run without it

    with ThreadPoolExecutor(1) as thread:
        stack = OnThread(thread, ExitStack())
        try:
            yield stack.enter_context(sync_playwright()).chromium.launch(executable_path=program)
        finally:
            stack.close()


class PagePool:
    """A pool lends a browser's pages, and keeps them for later tests, since a new one costs a second of CPU."""

    def __init__(self, browser):
        self._browser = browser
        self._idle = defaultdict(list)  # by the options that a page cannot change
        self._lent = []

    def new_page(self, viewport=DESKTOP, color_scheme="light", reduced_motion="reduce", **fixed):
        idle = self._idle[frozenset(fixed.items())]
        page = idle.pop() if idle else self._browser.new_page(**fixed)
        self._lent.append((page, idle))
        if page.viewport_size != viewport:
            page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=color_scheme, reduced_motion=reduced_motion)
        return page

    def take_back(self):
        """Blank the lent pages. The viewer stores nothing in the browser, so that leaves nothing of it behind."""
        while self._lent:
            page, idle = self._lent.pop()
            page.goto("about:blank")
            idle.append(page)


def chromium_in(namespace):
    """Start a browser that can reach a network namespace's loopback."""
    program = Path("chromium-in-namespace").absolute()
    program.write_text(f'#!/bin/sh\nexec ip netns exec {namespace} {CHROMIUM} "$@"\n')
    program.chmod(0o755)
    return chromium(program)


class Viewer:
    def __init__(self, browser, address, loaded="all", **options):
        self.page = browser.new_page(**{"reduced_motion": "reduce", **options})
        self.errors, self.requests = [], []
        self._listeners = {
            "pageerror": lambda error: self.errors.append(error),
            "request": lambda request: self.requests.append(request.url[:100]),
        }
        for event, listener in self._listeners.items():
            self.page.on(event, listener)
        self.page.goto(address)
        self.await_loaded(loaded)

    def stop_listening(self):
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)

    def await_loaded(self, how="all"):
        self.page.wait_for_selector(f"body[data-loaded={how}]", timeout=60_000)

    def scene(self, expression):
        return self.page.evaluate(f"async () => {{ const scene = {SCENE}; return {expression} }}")

    def await_scene(self, condition):
        self.page.evaluate(f"async () => {{ window.scene = {SCENE} }}")
        self.page.wait_for_function(f"() => {condition}")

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
