import os
import shutil
import signal
from contextlib import ExitStack
from multiprocessing import forkserver
from pathlib import Path

import pytest

from deploy.fleet.site.inventory import InventoryFile
from tests.fleet.forking import Forked
from tests.fleet.namespaces import Lan


@pytest.fixture(scope="session", autouse=True)
def _fork_server():
    yield
    forkserver._forkserver._stop()  # it then does not outlive the tests, and `time` counts its children


@pytest.fixture
def start_board():
    """Give a function that starts a node's daemon, and returns its process with the `address` that it listens on."""
    with ExitStack() as stack:

        def start(*arguments, eui64, listen="tcp://127.0.0.1:*"):
            board = stack.enter_context(
                Forked("node_daemon", "--eui64", eui64, "--listen", listen, *arguments)
            )
            board.address = board.stdout.readline().split()[-1]
            return board

        yield start


@pytest.fixture
def site(cli, start_board):
    """Three boards with keys, on loopback at static addresses, and two robots."""
    assert cli("fleet", "init", "site", "--nodes", 3, "--robots", 2).status == 0
    file, boards = InventoryFile(Path("site")), {}
    file.document["mdns"] = False
    for table in file.document["node"]:
        boards[table["name"]] = start_board("--bundle", f"site/bundles/{table['name']}", eui64=table["eui64"])
        table["address"] = boards[table["name"]].address
    file.save()
    assert cli("fleet", "init", "site").status == 0
    return boards


@pytest.fixture
def hosted(cli, short_dir, request):
    """`fleet host` serves the tiny maze, in which trial 2 has begun. An indirect parameter patches its constants."""
    cli("fleet", "init", "site", "--maze", "example:tiny", "--robots", 3, "--hosted-at", "127.0.0.1")
    file = InventoryFile(Path("site"))
    for table in file.document["node"]:  # tests that run side by side cannot share ports
        table["address"] = f"ipc://{short_dir}/{table['name']}"
    file.save()
    cli("fleet", "init", "site")
    with Forked("waycairn", "fleet", "host", "site", patches=getattr(request, "param", None)) as host:
        assert "hosting 9 nodes" in host.stdout.readline()
        assert cli("fleet", "start", "site").status == 0
        yield
        host.send_signal(signal.SIGTERM)
        assert host.wait() == 0


@pytest.fixture
def lan():
    tools = ("ip", "nft", "avahi-daemon", "avahi-browse", "dbus-daemon", "unshare")
    if os.geteuid() or not all(map(shutil.which, tools)):
        pytest.skip(f"needs root, for network namespaces, and {', '.join(tools)}")
    lan = Lan()
    yield lan
    lan.close()
