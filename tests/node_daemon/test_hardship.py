import resource
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from node_daemon.store import Store
from tests.frames import NODE, depart, frame, read
from tests.ordeals import bombard, kill_under_load

SAMPLES = Path(__file__).parents[1] / "samples"


def test_kill_9_under_load_loses_and_doubles_nothing():
    assert kill_under_load("node.sqlite", rounds=10) == (0, 0)


def test_bad_traffic_changes_nothing():
    assert bombard("node.sqlite", messages=3000)[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: bytes(100) + data[100:],
        lambda data: data[:3000],
        lambda data: data[:-2048] + b"\xff" * 2048,
    ],
    ids=["header", "cut short", "pages"],
)
def test_a_damaged_store_is_kept_aside_and_reported(start_node, damage):
    for number in (1, 2):
        Path("node.sqlite").write_bytes(damaged := damage((SAMPLES / "store-1.sqlite").read_bytes()))
        with (
            closing(start_node("--store", "node.sqlite", stderr=subprocess.PIPE)) as node,
            node.process.stderr as log,
        ):
            assert f"kept as node.sqlite.damaged-{number}" in log.readline()
            assert "damaged" in node.ask(frame(op="inspect"))["warning"]
            assert node.ask(depart())["n"] == [1, 0]
            node.process.terminate()
            node.process.wait()
        assert Path(f"node.sqlite.damaged-{number}").read_bytes() == damaged


def test_with_a_full_disk_a_visit_is_refused_and_not_counted(start_node):
    Store(Path("node.sqlite"), NODE).close()
    node = start_node(
        "--store", "node.sqlite", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, -1))
    )
    replies = [node.ask(depart(seq=seq)) for seq in range(1, 40)]
    acknowledged = sum(reply["op"] == "routing" for reply in replies)
    assert (acknowledged > 0, replies[-1]["code"]) == (True, "storage")
    assert node.ask(read())["n"] == [acknowledged, 0]
    node.close()
    assert start_node("--store", "node.sqlite").ask(read())["n"] == [acknowledged, 0]


def test_a_store_of_format_1_opens_whole(start_node):
    shutil.copy(SAMPLES / "store-1.sqlite", "node.sqlite")
    node = start_node("--store", "node.sqlite")
    first = node.ask(depart(seq=2))
    assert (first["n"], first["gamma"], first["stopped"]) == ([1, 1], [-1, 0], True)
    assert (first["marks"], first["node_marks"]) == ({"sealed": [1, None]}, {"rank": 2.5})
    status = node.ask(frame(op="inspect"))
    assert (status["trial"], status["goal"], status["trials"], status["warning"]) == (2, True, [1, 2], None)
