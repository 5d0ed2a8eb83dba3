"""How well a driving robot reads the printed labels, on a site that uses all 1,000 ArUco numbers."""

import tempfile
import time
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path

import cv2
import numpy as np

from tests.bench.figure import Figure
from tests.browser import CHROMIUM, chromium
from tests.fleet import label_camera as camera
from tests.programs import waycairn


@cache
def printed_site():
    """Return the site's reader, and each label with its node's name."""
    with tempfile.TemporaryDirectory() as site, chromium() as browser, redirect_stdout(StringIO()):
        waycairn("fleet", "init", site, "--nodes", 1000, "--robots", 1)
        labels = camera.cut_out(camera.print_pages(browser.new_page(), Path(site, "labels.html")))
        return camera.reader_of(site), [(f"n{number:02}", label) for number, label in enumerate(labels, 1)]


def measure_passes(title, count, at_least=None, alter=lambda label, _: label, **conditions):
    reader, labels = printed_site()
    random = np.random.default_rng(0)
    read = misread = 0
    for index in random.permutation(len(labels))[:count]:
        name, label = labels[index]
        drive = camera.Drive.drawn(random, **conditions)
        names = camera.names_read(reader, alter(label, random), drive, random)
        read += name in names
        misread += len(names) - names.count(name)
    yield Figure(f"{title}: share of {count} passes read", read / count, at_least=at_least)
    yield Figure("pictures read as another label", misread, at_most=0)


def labels_while_driving():
    yield from measure_passes("15 cm up, 0.22 m/s", 500, at_least=0.95)
    yield from measure_passes("15 cm up, 0.3 m/s", 100, at_least=0.9, speed_mm_s=300)
    yield from measure_passes("20 cm up, 0.22 m/s", 100, at_least=0.95, height_mm=200)
    yield from measure_passes("20 cm up, 0.3 m/s", 100, at_least=0.95, height_mm=200, speed_mm_s=300)
    yield from measure_passes("12 cm up, 0.22 m/s", 100, height_mm=120)
    yield from measure_passes("10 cm up, 0.22 m/s", 100, height_mm=100)


def spoilt_labels():
    yield from measure_passes("partly hidden", 200, alter=camera.partly_hidden, frames_per_s=10)
    yield from measure_passes("mirrored", 200, alter=lambda label, _: label[:, ::-1], frames_per_s=10)
    yield from measure_passes("60 ms of exposure", 200, exposure_s=0.06, frames_per_s=10)


def label_reading_time():
    reader, labels = printed_site()
    name, label = labels[0]
    random = np.random.default_rng(0)
    picture = camera.Camera(label, camera.Drive(height_mm=200), random).picture()
    cv2.setNumThreads(1)
    for width, height in ((640, 480), (1920, 1080), (3280, 2464)):
        enlarged = cv2.resize(picture, (width, width * 3 // 4 + 4))
        top = (len(enlarged) - height) // 2
        pixels = cv2.cvtColor(enlarged[top : top + height], cv2.COLOR_GRAY2BGR)
        raw, jpeg = camera.image_of(pixels, "bgr8"), cv2.imencode(".jpg", pixels)[1].tobytes()
        for kind, read, image, most_ms in (
            ("bgr8", reader.read, raw, 10),
            ("JPEG", reader.read_compressed, jpeg, 40),
        ):
            began_s = time.process_time()
            assert [read(image) for _ in range(50)] == [name] * 50
            spent_ms = (time.process_time() - began_s) / 50 * 1000
            yield Figure(f"{width}×{height}, {kind}: ms of one core", spent_ms, at_most=most_ms)


BENCHMARKS = [labels_while_driving, spoilt_labels, label_reading_time] if CHROMIUM else []
