"""This module runs nodes on this computer in place of boards, each with its own identity, keys, port and store."""

import logging
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from deploy.fleet.site.inventory import Board, Inventory
from node_daemon.access import Access
from node_daemon.announcing import AnnouncedNode, Announcer
from node_daemon.board import read_bundle
from node_daemon.disk_threads import THREADS
from node_daemon.listener import is_loopback
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Mouths
from node_daemon.server import Server
from node_daemon.store import Store
from sim_harness.system.open_file_limit import raise_descriptor_limit

_DESCRIPTORS_PER_NODE = 10  # two each for its socket, its monitor and its store, and four connections


class HostedNode(NamedTuple):
    """A hosted node without `access` admits anyone. One that `is_goal` is the goal of trial 1 from the outset."""

    name: str
    eui64: EUI64
    address: str
    access: Access | None = None
    is_goal: bool = False
    mouths: Mouths | None = None


def make_room_for(node_count: int, cure: str) -> None:
    """Raise this process's limit on open files. If it is still too low for so many nodes, fail with this cure."""
    if sys.platform == "win32":
        raise InputError("hosting nodes needs Linux, macOS or WSL")
    if node_count > (most := raise_descriptor_limit() // _DESCRIPTORS_PER_NODE):
        raise InputError(f"this account's limit on open files allows {most:,} nodes; {cure}")


def host_nodes(
    nodes: Sequence[HostedNode], folder: Path, on_ready: Callable[[], object], *, mdns: bool, sync: bool
) -> None:
    """Serve the nodes until SIGTERM or Ctrl-C, with their stores in `folder`. With `sync`, those outlive the power."""

    def open_store(node: HostedNode) -> Store:
        return Store(folder / f"{node.eui64.hex()}.sqlite", node.eui64, sync=sync)

    # Making a store takes several syncs, which need not wait for one another.
    with ThreadPoolExecutor(THREADS) as pool:
        stores = list(pool.map(open_store, nodes))
    offers = []
    with Server(len(nodes), with_disk_threads=sync) as server:
        server.stop_on_signals()
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # a closed terminal, unless under `nohup`
            signal.signal(signal.SIGHUP, lambda *_: server.stop())
        for node, store in zip(nodes, stores, strict=True):
            for warning in store.warnings(probe=False):
                logging.getLogger(__name__).warning("%s: %s", node.name, warning)
            if node.is_goal:
                store.begin(store.trial(1), goal=True)
            address = server.add(store, node.address, node.access, node.mouths)
            if mdns and address.startswith("tcp://0.0.0.0:"):
                offers.append(AnnouncedNode(node.eui64, node.name, int(address.rpartition(":")[2])))
        on_ready()
        with Announcer(offers) if offers else nullcontext():
            server.run()


def choose_boards(inventory: Inventory, named: Sequence[str], without: Sequence[str]) -> list[Board]:
    """Return the boards to host: the `named` ones, or else all that are in use, less those in `without`."""
    wanted = {inventory.find_board(name).name for name in named} or {board.name for board in inventory.in_use}
    wanted -= {inventory.find_board(name).name for name in without}
    boards = [board for board in inventory.node if board.name in wanted]
    if not boards:
        raise InputError("that leaves no node to host")
    for board in boards:
        if not (inventory.mdns or board.address):
            cure = "run `waycairn fleet init` with --hosted-at"
            raise InputError(f"without mDNS, robots need an address for {board.name}; {cure}")
    return boards


def host_site(site: Path, inventory: Inventory, boards: list[Board], say: Callable[[str], object]) -> None:
    """Serve these boards' nodes, with the keys in their bundles, until SIGTERM or Ctrl-C."""
    make_room_for(len(boards), cure="name some, and host the rest apart")
    ports = inventory.hosted_ports()
    nodes = []
    for board in boards:
        bundle, access = read_bundle(site / "bundles" / board.name)
        if bundle.eui64 != board.eui64:
            cure = f"run `waycairn fleet init {site}`"
            raise InputError(f"the bundle of {board.name} is not the inventory's; {cure}")
        address = _listening_address(board.address, ports[board.name])
        nodes.append(HostedNode(board.name, EUI64.parse(board.eui64), address, access, mouths=bundle.mouths))
    message = f"hosting {len(boards)} nodes until Ctrl-C; their stores are in {site / 'stores'}"
    host_nodes(nodes, site / "stores", lambda: say(message), mdns=inventory.mdns, sync=True)


def _listening_address(listed: str | None, default_port: int) -> str:
    """Return where a node listens: at its listed address if that is local, and otherwise on every interface."""
    if not listed:
        return f"tcp://*:{default_port}"
    if listed.startswith("ipc://") or is_loopback(listed.replace("//localhost:", "//127.0.0.1:")):
        return listed
    return f"tcp://*:{listed.rpartition(':')[2]}"
