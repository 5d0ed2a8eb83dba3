import os
import shutil
from pathlib import Path

import pytest

from deploy.fleet.site.inventory import InventoryFile
from tests.fleet.namespaces import Lan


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
