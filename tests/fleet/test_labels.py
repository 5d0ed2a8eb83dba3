"""The labels are printed by a real browser, and read as a robot's camera sees them."""

import array
import re
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from agent_client.drivers.interface import DriverError
from deploy.fleet.site import inventory as inventory_module
from deploy.fleet.site.inventory import ARUCO_CODES, InventoryFile
from deploy.fleet.site.labels import aruco_marker
from tests.fleet import label_camera as camera
from tests.fleet.label_camera import Camera, Drive, image_of, reader_of
from tests.programs import finish, waycairn
from tests.test_docs import ROOT

DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_1000)


def marker(number, pixels):
    return cv2.aruco.generateImageMarker(DICTIONARY, number, pixels)


def floor_with(*placed, size=(480, 640)):
    """Return a sharp picture of markers, each given by its number, left edge and width in pixels."""
    picture = np.full(size, 255, np.uint8)
    for number, left, pixels in placed:
        top = (size[0] - pixels) // 2
        picture[top : top + pixels, left : left + pixels] = marker(number, pixels)
    return picture


def aruco_numbers():
    return {board.name: board.aruco_number for board in InventoryFile(Path("site")).read().node}


def edit_inventory(old, new):
    file = Path("site/inventory.toml")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    assert waycairn("fleet", "init", site, "--nodes", 8, "--robots", 1) == 0
    return site


@pytest.fixture(scope="module")
def reader(folder):
    return reader_of(folder)


@pytest.fixture(scope="module")
def labels(folder, page_pool):
    printed = list(camera.cut_out(camera.print_pages(page_pool.new_page(), folder / "labels.html")))
    page_pool.take_back()
    return {f"n{number:02}": label for number, label in enumerate(printed, 1)}


def test_every_marker_is_drawn_as_opencv_draws_it():
    for number in range(ARUCO_CODES):
        path = aruco_marker(number).removeprefix('<svg viewBox="0 0 7 7"><path d="M0 0h7v7H0z')
        holes = [[int(row), int(column)] for column, row in re.findall(r"M(\d) (\d)", path)]
        assert holes == np.argwhere(marker(number, 7)).tolist()


@pytest.mark.system
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_sheet_prints_at_true_size_with_its_margins_and_qr_codes(folder, blank_page, paper):
    pages = list(camera.print_pages(blank_page, folder / "labels.html", paper, pixels_per_mm=10))
    boards = InventoryFile(folder).read().node
    for board, label in zip(boards, camera.cut_out(pages, pixels_per_mm=10), strict=True):
        (outline,), numbers, _ = cv2.aruco.ArucoDetector(DICTIONARY).detectMarkers(label)
        assert numbers.item() == board.marker
        assert outline[0] / 10 == pytest.approx(np.array([(12, 12), (82, 12), (82, 82), (12, 82)]), abs=0.5)
        around = label[10:930, 10:930].copy()
        around[105:815, 105:815] = 255
        assert around.min() == 255
        assert cv2.QRCodeDetectorAruco().detectAndDecode(label[900:, :380])[0] == board.eui64.upper()


@pytest.mark.system
def test_printed_labels_are_read_while_driving(reader, labels):
    random = np.random.default_rng(0)
    for name in [*labels] * 3:
        assert set(camera.names_read(reader, labels[name], Drive.drawn(random), random)) == {name}


@pytest.mark.system
def test_a_label_that_is_partly_hidden_or_mirrored_is_not_taken_for_another(reader, labels):
    random = np.random.default_rng(0)
    for name, label in labels.items():
        for spoilt in (label[:, ::-1], *(camera.partly_hidden(label, random) for _ in range(5))):
            picture = Camera(spoilt, Drive.drawn(random), random).picture()
            assert reader.read(image_of(picture)) in (name, None)


@pytest.mark.system
@pytest.mark.parametrize("pitch_deg", [0, 20, 30, 45, 60, 80])
def test_a_camera_that_looks_ahead_reads_no_label_beyond_20_cm(reader, labels, pitch_deg):
    view = Camera(labels["n01"], Drive(pitch_deg=pitch_deg, speed_mm_s=0), np.random.default_rng(0))
    read_at_mm = [ahead for ahead in range(0, 700, 25) if reader.read(image_of(view.picture(ahead)))]
    assert max(read_at_mm, default=0) <= 200
    assert read_at_mm or pitch_deg > 45


def test_the_known_label_nearest_to_the_middle_is_read(reader):
    assert reader.read(image_of(floor_with((1, 30, 140), (2, 220, 140), (3, 450, 140)))) == "n02"
    assert reader.read(image_of(floor_with((1, 30, 140), (500, 220, 140)))) == "n01"
    assert reader.read(image_of(floor_with())) is None


def test_a_small_flat_cut_mirrored_or_damaged_marker_is_not_read(reader):
    whole = floor_with((1, 215, 210))
    flat = np.pad(whole[::2], ((120, 120), (0, 0)), constant_values=255)
    one_bit_wrong = whole.copy()
    one_bit_wrong[225:255, 305:335] ^= 255
    assert reader.read(image_of(whole)) == "n01"
    for picture in (floor_with((1, 300, 42)), flat, whole[:, 230:], whole[:, ::-1], one_bit_wrong):
        assert reader.read(image_of(picture)) is None


def test_greys_that_only_round_to_a_marker_are_not_read(reader):
    picture = floor_with((1, 215, 210))
    picture[225:255, 305:335] = 110  # a black cell
    picture[225:255, 245:275] = 150  # a white one
    assert cv2.aruco.ArucoDetector(DICTIONARY).detectMarkers(picture)[1].item() == 1
    assert reader.read(image_of(picture)) is None


def encode(grey, encoding):
    """Return the rows of an image whose colours, where it has any, hide the marker from a wrong choice of channel."""
    colour = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    flat = np.full_like(grey, 128)
    if encoding in ("nv12", "nv21", "nv24"):
        return np.vstack([grey, flat, flat] if encoding == "nv24" else [grey, flat[::2]])
    if encoding.startswith("bayer"):
        grey = (grey * np.tile([[0.4, 1], [1, 0.3]], (240, 320))).astype(np.uint8)
    channels = {
        ("rgb8", "bgr8", "8UC3", "rgb16"): [colour],
        ("rgba8", "bgra8", "bgrx8"): [colour, flat],
        ("xrgb8",): [flat, colour],
        ("yuv422", "uyvy"): [flat, grey],
        ("yuv422_yuy2", "yuyv"): [grey, flat],
    }
    pixels = np.dstack(next((each for names, each in channels.items() if encoding in names), [grey]))
    if encoding.endswith("16"):
        pixels = pixels.astype("<u2") * 4  # a sensor of 10 bits
    return pixels.reshape(len(grey), -1)


@pytest.mark.parametrize("padding", [0, 64])
@pytest.mark.parametrize(
    "encoding",
    [
        *("mono8", "8UC1", "mono16", "rgb8", "bgr8", "8UC3", "rgb16", "rgba8", "bgra8", "bgrx8", "xrgb8"),
        *("yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24", "bayer_rggb8", "bayer_gbrg16"),
    ],
)
def test_the_encodings_of_real_cameras(reader, encoding, padding):
    rows = np.pad(encode(floor_with((3, 200, 210)), encoding), ((0, 0), (0, padding)))
    data = array.array("B", rows.tobytes())  # as rclpy gives it
    assert reader.read(image_of(rows, encoding, width=640, height=480, data=data)) == "n03"


def test_big_endian_pixels_a_step_that_counts_all_planes_and_other_sizes(reader):
    grey = floor_with((3, 200, 210))
    deep = np.where(grey, 0x0300, 0x00FF).astype(">u2")
    assert reader.read(image_of(deep, "mono16", is_bigendian=1)) == "n03"
    assert reader.read(image_of(encode(grey, "nv12"), "nv12", height=480, step=960)) == "n03"
    for size in ((160, 120), (3280, 2464)):
        assert reader.read(image_of(cv2.resize(grey, size))) == "n03"
    assert reader.read(image_of(grey[:1, :1])) is None


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"encoding": "32FC1"}, "in the encoding '32FC1'; set it to one of mono8, "),
        ({"encoding": "rgb8"}, "does not hold 640×480 pixels of rgb8"),
        ({"data": bytes(1000)}, "image of 1000 bytes"),
        ({"width": 0, "height": 0, "step": 0, "data": b""}, "does not hold 0×0 pixels"),
    ],
)
def test_an_image_that_is_no_picture(reader, fields, reason):
    with pytest.raises(DriverError, match=reason):
        reader.read(image_of(floor_with(), **fields))


def test_compressed_images(reader):
    for suffix in (".jpg", ".png"):
        data = cv2.imencode(suffix, floor_with((3, 200, 210)))[1].tobytes()
        assert reader.read_compressed(array.array("B", data)) == "n03"
    for broken in (b"", b"\x00\x00\x00\x01h264", data[:40]):
        with pytest.raises(DriverError, match="no whole JPEG or PNG"):
            reader.read_compressed(broken)


def test_a_label_keeps_its_number_when_a_uid_replaces_its_marker(cli):
    cli("fleet", "init", "site", "--nodes", 3, "--robots", 1)
    edit_inventory("marker = 3", 'marker = "04:A2:3B:1A"')
    edit_inventory("marker = 1\n", "marker = 5000\n")
    edit_inventory('"n01"', '"door"')
    assert cli("fleet", "init", "site").status == 0
    assert aruco_numbers() == {"door": 999, "n02": 2, "n03": 3}
    assert reader_of("site").read(image_of(floor_with((999, 200, 210)))) == "door"

    edit_inventory('"n03"', '"dock"')
    edit_inventory("marker = 5000\n", "")
    assert cli("fleet", "init", "site", "--nodes", 4).status == 0
    assert aruco_numbers() == {"door": 999, "n02": 2, "dock": 3, "n03": 998}


def test_a_label_has_no_number_that_is_a_place(cli):
    Path("plan.csv").write_text("place,role\n2,start\n999,\n7,goal\n")
    assert cli("fleet", "init", "site", "--plan", "plan.csv").status == 0
    assert aruco_numbers() == {"n01": 998, "n02": 997, "n03": 996}
    edit_inventory("aruco = 996", "aruco = 999")
    assert "999 is used twice: by n02 and by n03" in cli("fleet", "init", "site").complaint


def test_nodes_past_the_last_aruco_number_get_only_a_qr_code(cli, monkeypatch):
    monkeypatch.setattr(inventory_module, "ARUCO_CODES", 3)
    assert "2 labels have only a QR code. The first is n04." in cli("fleet", "init", "site", "--nodes", 5).out
    assert aruco_numbers() == {"n01": 1, "n02": 2, "n03": 0, "n04": None, "n05": None}
    sheet = Path("site/labels.html").read_text()
    assert (sheet.count('class="qr"'), sheet.count("M0 0h7v7")) == (5, 3)


def test_a_site_of_an_earlier_release_gets_labels_that_its_old_bundles_know(cli):
    shutil.copytree(ROOT / "tests/samples/site-1", "site")
    for path in Path("site").rglob("*.key"):
        path.chmod(0o600)  # git keeps no modes
    old_reader, old_inventory = reader_of("site"), Path("site/inventory.toml").read_text()
    assert cli("fleet", "init", "site").status == 0
    assert Path("site/inventory.toml").read_text() == old_inventory
    assert Path("site/labels.html").read_text().count("M0 0h7v7") == 9
    for name, number in aruco_numbers().items():
        assert old_reader.read(image_of(floor_with((number, 200, 210)))) == name


@pytest.mark.system
def test_labels_are_printed_without_opencv():
    program = (
        "import sys; sys.modules['cv2'] = None; import agent_client.cli, waycairn.__main__ as w; w.main()"
    )
    assert finish(sys.executable, "-c", program, "fleet", "init", "site", "--nodes", 2).status == 0
    assert Path("site/labels.html").read_text().count("M0 0h7v7") == 2
