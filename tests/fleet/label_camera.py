"""Chromium prints a site's labels, and a simulated Raspberry Pi camera v2 is driven over them.

Lengths on the floor are in millimetres, from the middle of the marker. The robot drives up the floor's picture.
Blur, light and noise act on linear light, as in a real camera, where white bleeds further than black.
"""

import math
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np
import pypdfium2

from agent_client.drivers.camera import LabelReader
from node_daemon.protocol.site import RobotBundle

PIXELS_PER_MM = 3
MARGIN_MM, LABEL_MM, MARKER_MIDDLE_MM = 10, (94, 128), 47
WIDTH, HEIGHT = 640, 480
FOCAL_PIXELS = WIDTH / 2 / math.tan(math.radians(62.2) / 2)
READOUT_S = 0.024  # from the first row to the last
INK, PAPER = 0.06, 0.85  # the share of the light that they reflect
FLOORS = (0.03, 0.1, 0.25, 0.5, 0.8)
_FLOOR_PIXELS = 280 * PIXELS_PER_MM


def reader_of(site):
    return LabelReader(RobotBundle.model_validate_json(Path(site, "bundles/r1/robot.json").read_bytes()))


def print_pages(page, sheet, paper="A4", pixels_per_mm=PIXELS_PER_MM):
    """Print the sheet to a PDF with the browser's defaults, and yield its pages in grey."""
    page.goto(Path(sheet).absolute().as_uri())
    for printed in pypdfium2.PdfDocument(page.pdf(format=paper)):
        yield printed.render(scale=pixels_per_mm * 25.4 / 72, grayscale=True).to_numpy().squeeze().copy()


def cut_out(pages, pixels_per_mm=PIXELS_PER_MM):
    """Yield the four labels of each page."""
    width, height = (side * pixels_per_mm for side in LABEL_MM)
    margin = MARGIN_MM * pixels_per_mm
    for page in pages:
        for top in (margin, margin + height):
            for left in (margin, margin + width):
                yield page[top : top + height, left : left + width]


class Drive(NamedTuple):
    """These are the conditions of one pass over a label. `pitch_deg` is from straight down towards the front."""

    height_mm: float = 150
    speed_mm_s: float = 220
    exposure_s: float = 0.03
    frames_per_s: float = 15
    floor: float = 0.25
    heading_deg: float = 0
    aside_mm: float = 0
    pitch_deg: float = 0
    roll_deg: float = 0
    defocus_pixels: float = 1.5
    noise: float = 0.02
    shade: float = 0.3
    """The darkest edge of the picture lacks this share of the light."""
    jpeg_quality: int = 80

    @classmethod
    def drawn(cls, random, **given):
        return cls(
            frames_per_s=random.choice([10, 15, 30]),
            floor=random.choice(FLOORS),
            heading_deg=random.uniform(0, 360),
            aside_mm=random.uniform(-30, 30),
            pitch_deg=random.uniform(-8, 8),
            roll_deg=random.uniform(-4, 4),
            defocus_pixels=random.uniform(0.7, 4),
            noise=random.uniform(0.01, 0.05),
            shade=random.uniform(0, 0.6),
            jpeg_quality=int(random.integers(50, 95)),
        )._replace(**given)


class Camera:
    def __init__(self, label, drive, random):
        self._drive, self._random = drive, random
        self._floor = self._smear(self._lay(label))
        columns, rows = np.meshgrid(np.arange(WIDTH, dtype="f4"), np.arange(HEIGHT, dtype="f4"))
        right, down = (columns - WIDTH / 2) / FOCAL_PIXELS, (rows - HEIGHT / 2) / FOCAL_PIXELS
        turn, _ = cv2.Rodrigues(np.radians([drive.pitch_deg, drive.roll_deg, 0]))
        x, y, z = (a * right + b * down + c for a, b, c in turn.tolist())
        reach_mm = drive.height_mm / np.maximum(z, 1e-3)
        self._x_mm = x * reach_mm + drive.aside_mm
        self._y_mm = y * reach_mm - drive.speed_mm_s * READOUT_S * (rows / HEIGHT - 0.5)
        towards = random.uniform(0, math.tau)
        slope = right * math.cos(towards) + down * math.sin(towards)
        vignette = 1 / (1 + right**2 + down**2)
        self._light = vignette * (1 - drive.shade * (slope - slope.min()) / np.ptp(slope))

    def picture(self, ahead_mm=0):
        """Return the grey picture that the camera takes while the marker is this far ahead of it."""
        drive = self._drive
        maps = (mm * PIXELS_PER_MM + _FLOOR_PIXELS / 2 for mm in (self._x_mm, self._y_mm + float(ahead_mm)))
        seen = cv2.remap(self._floor, *maps, cv2.INTER_LINEAR, borderValue=float(drive.floor))
        light = cv2.GaussianBlur(seen, (0, 0), drive.defocus_pixels) * self._light
        light *= 0.3 / light.mean()  # automatic gain, which overexposes paper on a dark floor
        light += self._random.standard_normal(light.shape, "f4") * drive.noise * np.sqrt(light + 0.1)
        return (255 * light.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)

    def jpegs(self):
        """Yield the pictures of one pass, from before the marker comes into sight until it has left."""
        drive = self._drive
        step_mm = drive.speed_mm_s / drive.frames_per_s
        reach_mm = 0.55 * drive.height_mm + 40
        for ahead_mm in np.arange(reach_mm + self._random.uniform(0, step_mm), -reach_mm, -step_mm):
            quality = [cv2.IMWRITE_JPEG_QUALITY, drive.jpeg_quality]
            yield cv2.imencode(".jpg", self.picture(ahead_mm), quality)[1].tobytes()

    def _lay(self, label):
        """Return what the floor reflects, with the label on it."""
        grain = self._random.uniform(0.75, 1.25, (60, 60)).astype("f4")
        floor = cv2.resize(grain, (_FLOOR_PIXELS, _FLOOR_PIXELS)) * float(self._drive.floor)
        middle = MARKER_MIDDLE_MM * PIXELS_PER_MM
        placing = cv2.getRotationMatrix2D((middle, middle), self._drive.heading_deg, 1)
        placing[:, 2] += _FLOOR_PIXELS / 2 - middle
        printed = INK + (PAPER - INK) * label.astype("f4") / 255
        return cv2.warpAffine(printed, placing, floor.shape, floor, borderMode=cv2.BORDER_TRANSPARENT)

    def _smear(self, floor):
        """Average the floor over the way that the robot drives during one exposure."""
        way_pixels = self._drive.speed_mm_s * self._drive.exposure_s * PIXELS_PER_MM
        return cv2.blur(floor, (1, max(1, round(way_pixels))))


def image_of(pixels, encoding="mono8", **fields):
    """Return an object with the fields of a sensor_msgs/Image."""
    height, width = pixels.shape[:2]
    usual = {"width": width, "height": height, "step": pixels[0].nbytes, "is_bigendian": 0}
    return SimpleNamespace(encoding=encoding, **{"data": pixels.tobytes(), **usual, **fields})


def names_read(reader, label, drive, random):
    """Return the name that the reader gives for each picture of a pass in which it gives one."""
    return list(filter(None, map(reader.read_compressed, Camera(label, drive, random).jpegs())))


def partly_hidden(label, random):
    """Return the label with a black, grey or white thing across it: a robot's body, or a strip such as a cable."""
    rows, columns = np.indices(label.shape) / PIXELS_PER_MM - MARKER_MIDDLE_MM
    angle = random.choice([random.uniform(0, math.tau), random.integers(4) * math.tau / 4])
    across_mm = columns * math.cos(angle) + rows * math.sin(angle) - random.uniform(-25, 35)
    is_hidden = (across_mm > 0) & (across_mm < random.choice([10, 20, 200]))
    return np.where(is_hidden, random.choice([0, 80, 255]), label).astype(np.uint8)
