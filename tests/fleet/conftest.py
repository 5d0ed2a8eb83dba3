import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sim_harness.fleet.inventory import InventoryFile
from tests.fleet.namespaces import Lan
from tests.programs import HARNESS_COMMAND


@pytest.fixture
def site(cli, start_node):
    """Three boards with keys, on loopback at static addresses, and two robots."""
    assert cli("fleet", "init", "site", "--nodes", 3, "--robots", 2).status == 0
    file, boards = InventoryFile(Path("site")), {}
    file.document["mdns"] = False
    for table in file.document["node"]:
        boards[table["name"]] = start_node("--bundle", f"site/bundles/{table['name']}", eui64=table["eui64"])
        table["address"] = boards[table["name"]].address
    file.save()
    assert cli("fleet", "init", "site").status == 0
    return boards


@pytest.fixture
def lan():
    tools = ("ip", "nft", "avahi-daemon", "avahi-browse", "dbus-daemon", "unshare")
    if os.geteuid() or not all(map(shutil.which, tools)):
        pytest.skip(f"needs root, for network namespaces, and {', '.join(tools)}")
    lan = Lan()
    yield lan
    lan.close()


@pytest.fixture
def hosted(cli, short_dir):
    cli("fleet", "init", "site", "--maze", "example:tiny", "--robots", 3, "--hosted-at", "127.0.0.1")
    file = InventoryFile(Path("site"))
    assert file.document["node"][0]["address"] == "tcp://127.0.0.1:7465"
    for table in file.document["node"]:  # tests that run side by side cannot share ports
        table["address"] = f"ipc://{short_dir}/{table['name']}"
    file.save()
    cli("fleet", "init", "site")
    with subprocess.Popen(
        [*HARNESS_COMMAND, "fleet", "host", "site"], stdout=subprocess.PIPE, text=True
    ) as host:
        assert "hosting 9 nodes" in host.stdout.readline()
        assert cli("fleet", "start", "site").status == 0
        yield
        host.terminate()
