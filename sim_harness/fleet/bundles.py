"""A site's keys, and the bundles made from them and the inventory. A key is made once and never replaced."""

import json
import os
from pathlib import Path

import zmq

from node_daemon.protocol.site import SECRET_FILE, KnownNode, NodeBundle, RobotBundle, parse_secret
from sim_harness.fleet.inventory import OPERATOR, UNLISTED, Inventory


class Keyring:
    def __init__(self, site: Path) -> None:
        self._folder = site / "keys"

    def create_missing(self, inventory: Inventory) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for name in (
            OPERATOR,
            UNLISTED,
            *(each.name for each in inventory.node),
            *(each.name for each in inventory.robot),
        ):
            if not (path := self._folder / f"{name}.key").exists():
                _write_private(path, zmq.curve_keypair()[1] + b"\n")

    def secret(self, name: str) -> bytes:
        path = self._folder / f"{name}.key"
        return parse_secret(path.read_bytes(), path.stat().st_mode, path)

    def public(self, name: str) -> str:
        return zmq.curve_public(self.secret(name)).decode()

    def robot_keys(self, inventory: Inventory, revoked: bool = False) -> list[str]:
        return [self.public(robot.name) for robot in inventory.robot if robot.revoked == revoked]


def write_bundles(site: Path, inventory: Inventory) -> None:
    keys, folder = Keyring(site), site / "bundles"
    keys.create_missing(inventory)
    folder.mkdir(mode=0o700, exist_ok=True)

    def write(file: str, bundle: NodeBundle | RobotBundle) -> None:
        (folder / bundle.name).mkdir(mode=0o700, exist_ok=True)
        _write_private(folder / bundle.name / file, bundle.model_dump_json(indent=1).encode() + b"\n")
        _write_private(folder / bundle.name / SECRET_FILE, keys.secret(bundle.name) + b"\n")

    operators, robots = [keys.public(OPERATOR)], keys.robot_keys(inventory)
    for name, eui64 in (*((node.name, node.eui64) for node in inventory.node), (UNLISTED, None)):
        write("node.json", NodeBundle(name=name, eui64=eui64, operators=operators, robots=robots))

    known = [
        KnownNode(eui64=n.eui64, tags=n.tags, key=keys.public(n.name), address=n.address)
        for n in inventory.node
    ]
    shared = RobotBundle(
        name=OPERATOR,
        swarm_size=len(robots),
        directions=inventory.directions,
        mdns=inventory.mdns,
        nodes=known,
        unlisted_key=keys.public(UNLISTED),
    )
    write("robot.json", shared)
    for robot in inventory.robot:
        if not robot.revoked:
            write("robot.json", shared.model_copy(update={"name": robot.name, "number": robot.number}))

    hosts = {node.name: {"ansible_host": node.host or f"{node.name}.local"} for node in inventory.node}
    _write_private(folder / "hosts.json", json.dumps({"nodes": {"hosts": hosts}}, indent=1).encode() + b"\n")
    if not (site / ".gitignore").exists():
        (site / ".gitignore").write_text("/keys/\n/bundles/\n")


def _write_private(path: Path, data: bytes) -> None:
    """Private from its first moment, and whole or not there."""
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        if path.parent.name == "keys":  # bundles can be made again
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)
